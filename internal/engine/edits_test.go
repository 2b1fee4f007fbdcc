package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/engine"
)

const (
	totals  = "  totals: {from: sales, by: [item], columns: {sales: count(*)}}\n"
	minutes = "  minutes: {from: sales, by: [item], window: 1m, columns: {sales: count(*)}}\n"
)

func reports(nodes ...string) string { return "reports:\n" + strings.Join(nodes, "") }

// with adds keys to a node.
func with(node, keys string) string { return strings.Replace(node, "{from", "{"+keys+", from", 1) }

func withSum(node string) string {
	return strings.Replace(node, "count(*)", "count(*), sold: sum(n)", 1)
}

// pass moves every partition's watermark on to a second, with rows of the item "-".
func (s *site) pass(second int) {
	for partition := range int32(salesPartitions) {
		s.send("sales", partition, fmt.Sprint(second+5, ",0,-,0"))
	}
}

// openShop has the first minute written, and the second open.
func openShop(t *testing.T, job string) *site {
	s := newSite(t)
	s.send("sales", 0, "1,1,apple,1", "2,2,pear,2", "61,3,apple,4")
	s.pass(60)
	s.catchUp(job)
	return s
}

func TestNewNodesGetTheirHistory(t *testing.T) {
	s := openShop(t, reports(minutes))
	s.send("sales", 1, "70,4,apple,8")
	s.catchUp(reports(minutes, totals, strings.Replace(withSum(minutes), "minutes", "sums", 1)) +
		"streams: {large: {from: sales, steps: [{filter: n > 3}, {select: [id]}]}}\nalerts: {sold: {from: minutes, when: item = 'pear'}}")
	s.expectTable("shop.totals", "apple 3", "pear 1", "- 3") // the last sale may come with the history, or after it
	s.expect("shop.sums", "0 60 apple 1 1 *", "0 60 pear 1 2 *")
	s.expect("shop.sold", "0 60 pear 1 firing *")
	s.expect("shop.minutes", "0 60 apple 1", "0 60 pear 1")
	s.expectRows("shop.large", "3", "4")
	s.expect("shop.rejects")
	if log := s.log.String(); !strings.Contains(log, `node=totals state=backfilled detail="over 7 records"`) {
		t.Error("the log does not tell of the backfill")
	}
}

func TestWhatFollowsABackfillIsNotMarked(t *testing.T) {
	s := openShop(t, reports(totals))
	s.catchUp(reports(totals, minutes))
	s.send("sales", 0, "70,4,fig,8")
	s.drain(reports(totals, minutes))
	s.expect("shop.minutes", "0 60 apple 1 *", "0 60 pear 1 *", "60 120 apple 1", "60 120 fig 1", "60 120 - 3")
}

func TestNewAggregatesAreWhole(t *testing.T) {
	s := openShop(t, reports(totals, minutes))
	s.send("sales", 0, "70,4,apple,8")
	s.drain(reports(withSum(totals), withSum(minutes)))
	s.expectTable("shop.totals", "apple 3 13", "pear 1 2", "- 3 0")
	s.expect("shop.minutes", "0 60 apple 1", "0 60 pear 1", "60 120 apple 2 12", "60 120 - 3 0")
	for _, r := range s.records("shop.totals") {
		if row := terse(r); strings.Contains(row, "null") || strings.HasPrefix(row, "delete") {
			t.Errorf("the totals were once %q", row)
		}
	}
}

func TestLostHistoryRefusesANewAggregate(t *testing.T) {
	for remedy, want := range map[string][]string{
		"revision: 1":                {"apple 2 12", "pear 1 2", "- 3 0", "fig 1 16"},
		"revision: 1, start: latest": {"fig 1 16"},
		"start: latest":              {"apple 3 null", "pear 1 null", "- 3 null", "fig 1 16"},
	} {
		t.Run(remedy, func(t *testing.T) {
			s := openShop(t, reports(totals))
			s.expire("sales", 0, 1)
			s.send("sales", 0, "70,4,apple,8")
			err := s.tryDrain(s.job("shop", reports(withSum(totals))))
			if _, refused := errors.AsType[*engine.Refusal](err); !refused || !strings.Contains(err.Error(), "sum(n) cannot be computed") || !strings.Contains(err.Error(), "offsets 0 to 0 of partition 0") {
				t.Fatal("got ", err)
			}
			s.catchUp(reports(with(withSum(totals), remedy)))
			s.send("sales", 0, "71,5,fig,16")
			s.drain(reports(with(withSum(totals), remedy)))
			s.expectTable("shop.totals", want...)
		})
	}
}

// Kafka's timestamps show that the records which are gone were all in windows that have closed.
func TestWindowsNeedOnlyTheirOwnHistory(t *testing.T) {
	s, now := newSite(t), time.Now().Truncate(time.Minute)
	sell := func(ago time.Duration, partition int32, item string) {
		s.sendAt(now.Add(-ago), "sales", partition, fmt.Sprintf("%d,0,%s,2", now.Add(-ago).Unix(), item))
	}
	for partition := range int32(salesPartitions) {
		sell(9*time.Hour, partition, "old")
		sell(8*time.Hour, partition, "old")
		sell(50*time.Second, partition, "new")
	}
	s.catchUp(reports(minutes))
	s.expire("sales", 0, 1)
	s.drain(reports(withSum(minutes)))
	at := now.Unix()
	s.expect("shop.minutes", fmt.Sprint(at-9*3600, at-9*3600+60, " old 3"), fmt.Sprint(at-8*3600, at-8*3600+60, " old 3"), fmt.Sprint(at-60, at, " new 3 6"))
}

func TestRollbackNeedsNoHistory(t *testing.T) {
	const firsts = "streams: {firsts: {from: sales, steps: [{dedupe: {by: [id], within: 1s}}]}}\n"
	const ofFirsts = "  unique: {from: firsts, where: id > 0, columns: {sold: sum(n)}}\n"
	job := firsts + reports(totals, minutes, ofFirsts)
	for name, mistake := range map[string]string{
		"mistyped": strings.NewReplacer("totals", "totls", "minutes", "minuts", "unique", "uniqe").Replace(job),
		"revised":  firsts + reports(with(totals, "revision: 1, where: n = 8"), with(minutes, "revision: 1, where: n < 0, to: other"), with(ofFirsts, "revision: 1")),
	} {
		t.Run(name, func(t *testing.T) {
			s := openShop(t, job)
			s.expire("sales", 0, 2)
			s.send("sales", 0, "70,4,plum,8")
			s.pass(120)
			s.catchUp(mistake)
			s.send("sales", 1, "130,5,apple,16")
			s.drain(job)
			s.expectTable("shop.totals", "apple 3", "pear 1", "plum 1", "- 6")
			s.expectTable("shop.unique", "31")
			s.expectRows("shop.minutes", "0 60 apple 1", "0 60 pear 1", "60 120 apple 1", "60 120 plum 1", "60 120 - 3", "120 180 apple 1", "120 180 - 3")
		})
	}
}

func TestRevisionRemovesRowsAndRepeatsNone(t *testing.T) {
	s := openShop(t, reports(totals, minutes))
	const narrower = "revision: 1, where: item = 'apple'"
	s.drain(reports(with(totals, narrower), with(minutes, narrower)))
	ofTheOld := func(r *kgo.Record) bool { return headerOf(r, "weir-backfill") == "" }
	s.expectRecords("shop.totals", slices.DeleteFunc(s.records("shop.totals"), ofTheOld), []string{"apple 2 *", "delete pear *", "delete - *"}, true)
	s.expectTable("shop.totals", "apple 2")
	s.expectRows("shop.minutes", "0 60 apple 1", "0 60 pear 1", "60 120 apple 1")

	s.drain(reports(with(totals, narrower), with(minutes, narrower+", to: elsewhere")))
	s.expect("elsewhere", "0 60 apple 1 *", "60 120 apple 1 *")
}

// The last rows of these wait for the end of the input, and so are ahead of every frontier.
func TestEditsAfterAFinalDrain(t *testing.T) {
	const next = `views: {next: {sql: "select id, lead(id) over (order by ts, id) as after from sales where id > 0", revision: 0}, `
	s := openShop(t, reports(minutes)+next+"}")
	s.drain(reports(minutes) + next + "}")
	s.drain(reports(minutes) + next + `copy: "from next"}`)
	s.expectRows("shop.copy", "1 2", "2 3", "3 null")
	s.drain(reports(with(minutes, "revision: 1")) + strings.Replace(next, "revision: 0", "revision: 1", 1) + "}")
	s.expectRows("shop.next", "1 2", "2 3", "3 null")
	s.expectRows("shop.minutes", "0 60 apple 1", "0 60 pear 1", "60 120 apple 1", "60 120 - 3")
}

func TestStartOfANode(t *testing.T) {
	rename := func(node, name string) string { return name + node[strings.Index(node, ":"):] }
	job := reports(totals, with(rename(totals, "  since"), "start: 1970-01-01T00:00:02Z"), with(rename(minutes, "  whole"), "start: 1970-01-01T00:00:02Z"),
		with(rename(totals, "  latest"), "start: latest"), with(rename(minutes, "  later"), "start: latest"), with(rename(totals, "  recent"), "start: 1h"))
	for name, first := range map[string]string{"first run": job, "edit": reports(totals)} {
		t.Run(name, func(t *testing.T) {
			s := openShop(t, first)
			s.catchUp(job)
			s.send("sales", 0, "70,4,fig,1", "130,5,kiwi,1")
			s.drain(job)
			s.expectTable("shop.since", "apple 1", "pear 1", "- 3", "fig 1", "kiwi 1")
			s.expectRows("shop.whole", "60 120 apple 1", "60 120 - 3", "60 120 fig 1", "120 180 kiwi 1")
			s.expectTable("shop.latest", "fig 1", "kiwi 1")
			s.expect("shop.later", "120 180 kiwi 1")
			s.expect("shop.recent")
		})
	}
}

func TestStartOfASource(t *testing.T) {
	now := time.Now()
	for _, start := range []string{"90m", now.Add(-90 * time.Minute).Format(time.RFC3339)} {
		t.Run(start[:3], func(t *testing.T) {
			s := newSite(t)
			s.sendAt(now.Add(-2*time.Hour), "sales", 0, "1,1,old,1")
			s.sendAt(now.Add(-2*time.Hour), "sales", 1, "1,1,old,1")
			s.sendAt(now.Add(-time.Hour), "sales", 0, "2,2,new,2")
			sources := shopSources + "    start: " + start + "\n"
			s.drain(sources + reports(totals))
			s.drain(sources + reports(withSum(totals), minutes))
			s.expectTable("shop.totals", "new 1 2")
			s.expectRows("shop.minutes", "0 60 new 1")
		})
	}
}

func TestABackfillRejectsOnlyWhatIsNews(t *testing.T) {
	s := newSite(t)
	s.send("sales", 0, "1,1,apple,1", "never,2,apple,1", "3,3,apple,many", "4,4,apple,9223372036854775807")
	s.drain(reports(totals))
	s.drain(reports(totals, "  doubled: {from: sales, columns: {sold: sum(n * 2)}}\n"))
	s.expectTable("shop.doubled", "2")
	var got []string
	for _, r := range s.records("shop.rejects") {
		got = append(got, strings.Join([]string{headerOf(r, "weir-node"), headerOf(r, "weir-offset"), headerOf(r, "weir-backfill")}, " "))
	}
	if want := "[sales 1  sales 2 true doubled 3 true]"; fmt.Sprint(got) != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestANewSourceIsHistory(t *testing.T) {
	s := openShop(t, reports(totals))
	s.createTopic("returns", 1)
	s.send("returns", 0, "1,1,apple,1", "bad", "2,1,apple,1")
	job := shopSources + "  returns: *rows\n" + reports(totals, "  back: {from: returns, columns: {n: count(*)}}\n")
	s.drain(job)
	s.expect("shop.back", "2 *")
	if rejects := s.records("shop.rejects"); len(rejects) != 1 {
		t.Errorf("got %d rejects", len(rejects))
	}
}

func TestResetLeavesNoRows(t *testing.T) {
	s := openShop(t, reports(totals, minutes))
	s.must(engine.Reset(s.ctx, s.job("shop", reports(totals, minutes)), s.options("b")))
	s.expectTable("shop.totals")
	s.expect("shop.minutes", "0 60 apple 1", "0 60 pear 1")
	s.drain(reports(with(totals, "where: item = 'apple'")))
	s.expectTable("shop.totals", "apple 2")
}

func TestPreviewTellsHowMuchHistoryThereIs(t *testing.T) {
	s := newSite(t)
	yesterday := time.Now().Add(-24 * time.Hour).UTC()
	s.sendAt(yesterday.Add(-time.Hour), "sales", 0, "1,1,apple,1")
	s.sendAt(yesterday, "sales", 0, "2,2,pear,2", "3,3,pear,2")
	s.drain(reports(totals))
	s.expire("sales", 0, 1)
	changes, err := engine.Preview(s.ctx, s.job("shop", reports(totals)), s.job("shop", reports(withSum(totals), minutes)), s.options("b"))
	s.must(err)
	for i, want := range []string{
		"{totals refused sum(n) cannot be computed over all that its other columns cover, as retention has taken 1 record of",
		"{minutes backfilled from " + yesterday.Format(time.RFC3339) + ", over 2 records, as retention has taken those before}",
	} {
		if got := fmt.Sprint(changes[i]); !strings.HasPrefix(got, want) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

const leader = `views: {leader: "select item, sum(n) as sold from sales group by item order by sold desc, item limit 2"}` + "\n"

func TestAChangingViewWritesNothingUntilItHasCaughtUp(t *testing.T) {
	s := openShop(t, reports(totals))
	s.tuning.CommitBytes, s.tuning.BatchRows = 1, 1
	s.catchUp(reports(totals) + leader)
	s.expect("shop.leader", `apple 5 *`, `pear 2 *`)
}

func TestAChangingViewIsRebuiltWithoutARevision(t *testing.T) {
	narrower := strings.Replace(leader, "sales group", "sales where n <> 2 group", 1)
	s := openShop(t, leader)
	s.drain(narrower)
	s.expectTable("shop.leader", "apple 5", "- 0")

	s.expire("sales", 0, 1)
	err := s.tryDrain(s.job("shop", strings.Replace(leader, "limit 2", "limit 3", 1)))
	if _, refused := errors.AsType[*engine.Refusal](err); !refused || !strings.Contains(err.Error(), "retention has taken 1 record") {
		t.Fatal("got ", err)
	}
	s.send("sales", 1, "70,4,apple,8")
	s.drain(leader)
	s.expectTable("shop.leader", "apple 13", "pear 2")
}

func TestAChangingSourceGainsAField(t *testing.T) {
	const job = `
sources: {stock: {changes: upsert, key: item, fields: {item: string}}}
views: {items: "select item from stock"}`
	s := newSite(t)
	s.createTopic("stock", 1)
	for _, change := range [][2]string{{"a", `{"item": "a", "n": 1}`}, {"b", `{"item": "b", "n": 2}`}, {"a", `{"item": "a", "n": 3}`}, {"b", ""}} {
		r := &kgo.Record{Topic: s.prefix + "stock", Key: []byte(change[0])}
		if change[1] != "" {
			r.Value = []byte(change[1])
		}
		s.must(s.client.ProduceSync(s.ctx, r).FirstErr())
	}
	s.drain(job)
	s.drain(strings.NewReplacer("item: string", "item: string, n: int", `stock"`, `stock", counts: "from stock"`).Replace(job))
	s.expect("shop.counts", "a 3 *")
	s.expect("shop.items", "a")
}

func TestARebuiltAlertResolvesWhatNoLongerHolds(t *testing.T) {
	s := openShop(t, leader+"alerts: {selling: {from: leader, when: sold > 1}}")
	s.drain(leader + "alerts: {selling: {from: leader, when: sold > 1}}")
	s.drain(leader + "alerts: {selling: {from: leader, when: sold > 2}}")
	s.expectTable("shop.selling", "apple 5 firing", "pear 2 resolved")
}
