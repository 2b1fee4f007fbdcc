package engine_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

var (
	editSeed  = flag.Int("edits.seed", 0, "the first seed of TestEditedJobsEndAsFreshOnes")
	editSeeds = flag.Int("edits.seeds", 3, "how many seeds it tries")
)

// An editable is a node that edits add, change and remove. Its forms give the same appended rows, but for added columns.
type editable struct {
	section, name string
	needs         []string
	forms         []string
	rebuilds      bool // each form needs a revision of its own
	fixed         bool // it takes no revision
}

var editables = []editable{
	{section: "streams", name: "large", forms: []string{`from: sales, steps: [{filter: n > 3}], to: JOB.large`}, fixed: true},
	{section: "streams", name: "strict", fixed: true, forms: []string{ // the first rejects some records, until they are replayed under the second
		`from: sales, steps: [{filter: n * 2305843009213693951 > 0}, {select: [id]}]`,
		`from: sales, steps: [{filter: n > 0}, {select: [id]}]`}},
	{section: "streams", name: "firsts", forms: []string{`from: sales, steps: [{dedupe: {by: [item, n], within: 20s}}], to: none`}, fixed: true},
	{section: "streams", name: "copied", needs: []string{"firsts"}, forms: []string{`from: firsts, to: JOB.copied`}, fixed: true},
	{section: "streams", name: "unique", forms: []string{
		`from: sales, steps: [{dedupe: {by: [item], within: 7s}}, {select: [ts, id, item]}]`,
		`from: sales, steps: [{dedupe: {by: [item], within: 7s}}, {select: [ts, id, item, n]}]`}},
	{section: "reports", name: "base", forms: []string{
		`from: sales, by: [item], window: 10s, columns: {sales: count(*)}`,
		`from: sales, by: [item], window: 10s, columns: {sales: count(*), sold: sum(n)}`}, fixed: true},
	{section: "reports", name: "minutes", forms: []string{
		`from: sales, by: [item], window: 1m, columns: {sales: count(*)}`,
		`from: sales, by: [item], window: 1m, columns: {sales: count(*), kinds: count(distinct n)}`,
		`from: sales, by: [item], window: 1m, columns: {sales: count(*), sold: sum(n)}`}},
	{section: "reports", name: "sliding", forms: []string{
		`from: sales, window: {size: 40s, every: 10s}, columns: {sold: sum(n)}`,
		`from: sales, window: {size: 40s, every: 10s}, columns: {sold: sum(n), most: max(id)}`}},
	{section: "reports", name: "visits", forms: []string{
		`from: sales, by: [item, n], window: {session: 15s}, columns: {sales: count(*)}`,
		`from: sales, by: [item, n], window: {session: 15s}, columns: {sales: count(*), last: max(id)}`}},
	{section: "reports", name: "running", forms: []string{
		`from: sales, by: [item], window: 30s, emit: updates, columns: {sales: count(*)}`,
		`from: sales, by: [item], window: 30s, emit: updates, columns: {sales: count(*), sold: sum(n)}`}},
	{section: "reports", name: "best", forms: []string{`from: sales, by: [item], window: 20s, columns: {sold: sum(n)}, order: [sold desc, item], limit: 2`}},
	{section: "reports", name: "totals", forms: []string{
		`from: sales, by: [item], columns: {sales: count(*)}`,
		`from: sales, by: [item], columns: {sales: count(*), sold: sum(n), twice: sales * 2}`,
		`from: sales, by: [item], columns: {kinds: count(distinct id), sold: sum(n)}, having: sold % 2 = 0`}},
	{section: "reports", name: "narrowed", rebuilds: true, forms: []string{
		`from: sales, by: [item, n], columns: {sales: count(*)}`,
		`from: sales, by: [item, n], where: n < 3, columns: {sales: count(*)}`,
		`from: sales, by: [n], columns: {sales: count(*)}`}},
	{section: "reports", name: "leaders", forms: []string{
		`from: sales, by: [item], columns: {sold: sum(n)}, order: [sold desc, item], limit: 3`,
		`from: sales, by: [item], columns: {sold: sum(n), sales: count(*)}, having: sales % 3 > 0, order: [sold desc, item], limit: 3`}},
	{section: "reports", name: "of_firsts", needs: []string{"firsts"}, forms: []string{
		`from: firsts, by: [item], columns: {sales: count(*)}`,
		`from: firsts, by: [item], columns: {sales: count(*), ids: sum(id)}`}},
	{section: "reports", name: "of_base", needs: []string{"base"}, forms: []string{
		`from: base, window: 1m, columns: {most: max(sales)}`,
		`from: base, window: 1m, columns: {most: max(sales), all_sales: sum(sales)}`}},
	{section: "alerts", name: "busy", needs: []string{"base"}, forms: []string{`from: base, when: sales > 2`}, fixed: true},
	{section: "views", name: "pairs", forms: []string{
		`sql: "select a.id, b.id as other from sales a join returns b on a.item = b.item and b.ts between a.ts and a.ts + interval '4 seconds'"`,
		`sql: "select a.id, b.id as other, b.n from sales a join returns b on a.item = b.item and b.ts between a.ts and a.ts + interval '4 seconds'"`}},
	{section: "views", name: "steps", forms: []string{
		`sql: "select id, n - lag(n) over (partition by item order by ts, id) as step from sales"`}},
	{section: "views", name: "mixed", needs: []string{"firsts"}, forms: []string{
		`sql: "select item, count(*) as rows from (select item from firsts union all select item from returns) group by item"`}},
	{section: "views", name: "ahead", fixed: true, forms: []string{
		`sql: "select item, sum(n) as sold, rank() over (order by sum(n) desc, item) as place from sales group by item qualify place <= 3"`,
		`sql: "select n, count(*) as sales, rank() over (order by count(*) desc, n) as place from sales where item <> 'fig' group by n"`}},
	{section: "views", name: "shares", needs: []string{"totals"}, forms: []string{
		`sql: "select count(*) as items from totals"`,
		`sql: "select t.item, count(r.id) as back from totals t left join returns r on r.item = t.item group by all"`}},
	{section: "views", name: "peaks", needs: []string{"base"}, fixed: true, forms: []string{
		`sql: "select item, max(sales) as most from base group by item order by most desc, item limit 2"`}},
	{section: "views", name: "stocked", fixed: true, forms: []string{
		`sql: "select item, n from stock"`,
		`sql: "select item, n, id from stock where n > 1"`,
		`sql: "select s.item, s.n, count(*) as sales from stock s join sales using (item) group by all"`}},
}

// A version has a form and a revision for each of its nodes.
type version map[string][2]int

func (v version) yaml(job string) string {
	var text strings.Builder
	section := ""
	for _, e := range editables {
		own, has := v[e.name]
		if has && e.section != section {
			section = e.section
			text.WriteString(section + ":\n")
		}
		if revision := ""; has {
			if !e.fixed {
				revision = fmt.Sprintf(", revision: %d", own[1])
			}
			if e.rebuilds {
				revision = fmt.Sprintf(", revision: %d", 10*own[1]+own[0])
			}
			fmt.Fprintf(&text, "  %s: {%s%s}\n", e.name, strings.ReplaceAll(e.forms[own[0]], "JOB", job), revision)
		}
	}
	sources := shopSources
	if strings.Contains(text.String(), "returns") {
		sources += "  returns: *rows\n"
	}
	if own, has := v["stocked"]; has {
		id := []string{"", "id: int, ", ""}[own[0]]
		sources += "  stock: {changes: upsert, key: item, fields: {" + id + "item: string, n: int}}\n"
	}
	return sources + text.String()
}

// edited adds, removes, changes or revises a few nodes.
func (v version) edited(rng *rand.Rand, edits int) version {
	v = maps.Clone(v)
	for range edits {
		e := pick(rng, editables...)
		switch own, has := v[e.name]; {
		case !has:
			v[e.name] = [2]int{rng.IntN(len(e.forms)), 0}
		case rng.IntN(4) == 0:
			delete(v, e.name)
		case rng.IntN(3) == 0 && !e.fixed:
			v[e.name] = [2]int{own[0], own[1] + 1}
		default:
			v[e.name] = [2]int{(own[0] + 1) % len(e.forms), own[1]}
		}
	}
	for _, always := range []string{"totals", "strict"} {
		own := v[always]
		v[always] = own
	}
	for _, e := range editables {
		for _, needed := range e.needs {
			if _, has := v[e.name]; has {
				own := v[needed]
				v[needed] = own
			}
		}
	}
	return v
}

// A life is what happens to one job.
type life struct {
	*site
	rng      *rand.Rand
	versions []version
	running  map[string]*process
	tight    bool // commits are so small that a window may take several
	second   int
	ids      int
}

// After any sequence of input, edits, rollbacks, replays, kills and changes of scale, a job's topics hold what a fresh run of its last
// version gives. For more: go test ./internal/engine -run EditedJobs -edits.seed 100 -edits.seeds 50.
func TestEditedJobsEndAsFreshOnes(t *testing.T) {
	for seed := *editSeed; seed < *editSeed+*editSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(uint64(seed), 14))
			l := newLife(t, rng, pick(rng, 1, 3, 4), seed%3 == 2)
			for range 14 {
				l.step()
			}
			l.compare()
		})
	}
}

// newLife starts a random job on its first input.
func newLife(t *testing.T, rng *rand.Rand, shards int, tight bool) *life {
	l := &life{site: newSite(t), rng: rng, running: map[string]*process{}, tight: tight, second: 1000}
	if l.tuning.Shards = shards; tight {
		l.tuning.CommitBytes, l.tuning.BatchRows = 6000, 7
	}
	l.createTopic("returns", 2)
	l.createTopic("stock", 1)
	l.feed(150)
	l.versions = []version{version{}.edited(rng, 8)}
	l.restart("a")
	return l
}

func (l *life) current() version { return l.versions[len(l.versions)-1] }

func (l *life) feed(records int) {
	rows := map[[2]int][]string{}
	for range records {
		l.second, l.ids = l.second+l.rng.IntN(2), l.ids+1
		to := pick(l.rng, [2]int{0, 0}, [2]int{0, 1}, [2]int{0, 2}, [2]int{0, 0}, [2]int{1, 0}, [2]int{1, 1})
		rows[to] = append(rows[to], fmt.Sprintf("%d,%d,%s,%d", l.second-l.rng.IntN(5), l.ids, pick(l.rng, "apple", "pear", "plum", "fig", "kiwi"), 1+l.rng.IntN(6)))
	}
	for range records / 10 {
		item := pick(l.rng, "apple", "pear", "plum", "fig", "kiwi")
		change := &kgo.Record{Topic: l.prefix + "stock", Key: []byte(item)}
		if l.rng.IntN(4) > 0 {
			change.Value = fmt.Appendf(nil, `{"item": %q, "n": %d, "id": %d}`, item, l.rng.IntN(4), l.ids)
		}
		l.must(l.client.ProduceSync(l.ctx, change).FirstErr())
	}
	for to, own := range rows {
		l.send([]string{"sales", "returns"}[to[0]], int32(to[1]), own...)
	}
}

func (l *life) restart(name string) {
	if p := l.running[name]; p != nil && l.rng.IntN(2) == 0 {
		l.note("kill %s", name)
		p.kill()
	} else if p != nil {
		l.note("stop %s", name)
		p.stop()
	}
	l.running[name] = l.start(name, l.job("shop", l.current().yaml("shop")))
}

func (l *life) deploy(v version) {
	l.note("deploy %v", v)
	l.versions = append(l.versions, v)
	for _, name := range slices.Sorted(maps.Keys(l.running)) {
		l.restart(name)
	}
}

func (l *life) step() {
	switch l.rng.IntN(10) {
	case 0, 1, 2, 3:
		l.deploy(l.current().edited(l.rng, 1+l.rng.IntN(6)))
	case 4, 5:
		l.deploy(l.versions[max(len(l.versions)-2-l.rng.IntN(2), 0)])
	case 8:
		l.replay()
	case 6:
		l.restart("a")
	case 7:
		if b := l.running["b"]; b != nil {
			b.stop()
			delete(l.running, "b")
		} else {
			l.restart("b")
		}
	}
	a := l.running["a"]
	l.feed(l.rng.IntN(60))
	switch l.rng.IntN(5) {
	case 0:
	case 1:
		a.awaitCaughtUp()
	default: // the next step is likely to fall into a backfill
		a.await("at work", func() bool { return a.Ready() == nil })
	}
	for range l.rng.IntN(4) {
		l.feed(l.rng.IntN(20))
		time.Sleep(time.Duration(l.rng.IntN(25)) * time.Millisecond)
	}
}

// replay asks the job to take its rejects again.
func (l *life) replay() {
	l.note("replay")
	o := l.options("rejects")
	cluster, err := kafka.Connect(l.ctx, o.Conn, o.Logger)
	l.must(err)
	defer cluster.Close()
	if found, err := cluster.Exists(l.ctx, l.prefix+"shop.rejects"); err != nil || !found {
		l.must(err)
		return
	}
	rejects := engine.OpenRejects(cluster, l.job("shop", l.current().yaml("shop")), o)
	l.must(rejects.Read(l.ctx, func(record.Reject, time.Time, engine.Standing) {}))
	l.must(rejects.Request(l.ctx))
}

func (l *life) compare() {
	for _, name := range []string{"b", "a"} {
		if p := l.running[name]; p != nil {
			p.await("at work", func() bool { return p.Ready() == nil }) // or it could not give up its place
			p.stop()
		}
	}
	l.note("drain")
	l.current()["strict"] = [2]int{1, 0}
	l.replay()
	job := l.job("shop", l.current().yaml("shop"))
	l.must(l.tryDrain(job))
	l.tuning.CommitBytes, l.tuning.BatchRows = 0, 0
	l.must(l.tryDrain(l.job("fresh", l.current().yaml("fresh"))))
	for _, out := range job.Outputs {
		got, want := l.records(out.Topic), l.records("fresh."+out.Node)
		if err := l.differs(out, got, want); err != nil {
			l.Errorf("%s: %v", out.Node, err)
		}
	}
	isReplayed := func(r *kgo.Record) bool { return headerOf(r, "weir-node") == "strict" }
	if rejects := slices.DeleteFunc(l.records("shop.rejects"), isReplayed); len(rejects) > 0 {
		l.Errorf("%d rejects, such as %s %s", len(rejects), rejects[0].Value, rejects[0].Headers)
	}
}

// differs allows a row that an earlier version has finished to have that version's columns.
func (l *life) differs(out *plan.Output, got, want []*kgo.Record) error {
	isTable := out.Updates && out.Window == 0
	if out.Updates && !isTable {
		if last := compacted(got); slices.ContainsFunc(last, func(r *kgo.Record) bool { return headerOf(r, "weir-final") == "" }) {
			return fmt.Errorf("an update is left")
		}
		isUpdate := func(r *kgo.Record) bool { return headerOf(r, "weir-final") == "" }
		got, want = slices.DeleteFunc(got, isUpdate), slices.DeleteFunc(want, isUpdate)
	} else if isTable {
		got, want = compacted(got), compacted(want)
	}
	parse := func(r *kgo.Record) (row map[string]json.RawMessage) {
		l.must(json.Unmarshal(r.Value, &row))
		return row
	}
	times, wanted := make([]int, len(want)), make([]map[string]json.RawMessage, len(want))
	for i, r := range want {
		wanted[i] = parse(r)
	}
	for _, r := range got {
		row := parse(r)
		fits := func(own map[string]json.RawMessage) bool {
			for name, value := range row {
				// What had closed before an edit, and was still being written or on its way to an alert, lacks the new column.
				if own[name] != nil && string(own[name]) != string(value) && (isTable || !l.tight && out.Node != "busy" || string(value) != "null") {
					return false
				}
			}
			return !isTable || len(row) == len(own)
		}
		i := slices.IndexFunc(wanted, fits)
		if i < 0 {
			return fmt.Errorf("%s is wrong", r.Value)
		} else if times[i]++; times[i] > 1 && !l.tight {
			return fmt.Errorf("%s is written twice", r.Value)
		}
	}
	if i := slices.Index(times, 0); i >= 0 {
		return fmt.Errorf("%s is missing, of %d rows", want[i].Value, len(want))
	}
	if out.Node == "large" && !keepsOrder(got, func(r *kgo.Record) string { return string(parse(r)["id"]) }, l.tuning.Shards) {
		return fmt.Errorf("the rows are out of order")
	}
	return nil
}

// keepsOrder reports whether the IDs rise in each partition. That can only be told if no two of the source's share one.
func keepsOrder(records []*kgo.Record, idOf func(*kgo.Record) string, partitions int) bool {
	last := map[int32]string{}
	for _, r := range records {
		id := fmt.Sprintf("%10s", idOf(r))
		if id <= last[r.Partition] && partitions >= salesPartitions {
			return false
		}
		last[r.Partition] = id
	}
	return true
}
