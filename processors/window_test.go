package processors_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/window"
	"github.com/weir/weir/topology/build"
)

const eventSource = `
name: t
sources:
  in:
    format: csv
    fields: {ts: {type: time, layout: unix}, k: string, o: int, n: int, id: int}
    time: ts
    lateness: 5s
streams:
  all: {from: in}
`

// A chain is a plan that is built by hand: the events, then one operator after another.
type chain struct {
	testing.TB
	*build.Builder
	build.Rows
}

func newChain(t testing.TB) *chain {
	c, parsed := &chain{TB: t, Builder: build.New()}, parse(t, eventSource)
	c.Rows.Stage = c.Source(parsed.Sources[0], parsed.Streams[0].Fields...)
	c.Fields = c.Rows.Stage.Fields
	return c
}

// expr compiles over the present rows. An aggregate is returned by itself.
func (c *chain) expr(format string, args ...any) (e *expr.Expr, call *expr.Aggregate) {
	e, errs := expr.Compile(fmt.Sprintf(format, args...), expr.Scope{Fields: c.Fields, Input: c.Fields, Aggregate: func(a expr.Aggregate) int {
		call = &a
		return 0
	}})
	if len(errs) > 0 {
		c.Fatal(fmt.Sprintf(format, args...), errs)
	}
	return e, call
}

func (c *chain) value(format string, args ...any) *expr.Expr {
	e, _ := c.expr(format, args...)
	return e
}

// shuffle starts an operator's stage. The caller sets its origin.
func (c *chain) shuffle(key string, order ...plan.SortKey) plan.Keyed {
	x := &plan.Exchange{Key: []*expr.Expr{c.value("%s", key)}, Order: order}
	c.Rows = c.Carry("w", nil, c.Rows, &x.Edge)
	return plan.Keyed{From: []*plan.Exchange{x}, Text: "test"}
}

func (c *chain) give(name string, t vec.Type) int {
	field := build.Give(c.Rows.Stage, expr.Field{Name: name, Type: t, Canonical: name})
	c.Fields = append(c.Fields, field)
	return field.Slot
}

func (c *chain) sessions(key string, gap time.Duration) *chain {
	keyed := c.shuffle(key)
	c.Rows.Stage.Origin = build.Sessions(keyed, gap, c.give("from", vec.Time), c.give("to", vec.Time))
	return c
}

func (c *chain) window(m windowModel) *chain {
	byO := func() (order []plan.SortKey) {
		if m.byO {
			order = append(order, plan.SortKey{Expr: c.value("o"), Descending: m.descending, NullsFirst: m.nullsFirst})
		}
		return order
	}
	keyed := c.shuffle("k", byO()...)
	spec := window.Spec{Instant: m.instant, Order: byO(), First: m.first}
	if !m.instant {
		spec.Order = slices.Insert(spec.Order, 0, plan.SortKey{Expr: c.value("ts")})
	}
	for i, model := range m.calls {
		call := c.call(m, model)
		call.Slot = c.give(fmt.Sprint("c", i), call.Type)
		spec.Calls = append(spec.Calls, call)
	}
	c.Rows.Stage.Origin = build.Window(keyed, spec)
	return c
}

func (c *chain) call(m windowModel, model callModel) window.Call {
	call := window.Call{Func: model.name, Offset: int64(model.offset), IgnoreNulls: model.ignoreNulls, Type: vec.Int}
	switch {
	case model.name == "percent_rank" || model.name == "cume_dist":
		call.Type = vec.Float
	case slices.Contains(pickingCalls, model.name):
		call.Args = []*expr.Expr{c.value("n")}
		if model.fallback && (model.name == "lag" || model.name == "lead") {
			call.Args = append(call.Args, c.value("id"))
		}
	case !slices.Contains(countingCalls, model.name):
		text := cmp.Or(aggregateOf[model.name], model.name)
		if model.filtered {
			text += " filter (where id % 2 = 0)"
		}
		_, call.Aggregate = c.expr("%s", text)
		call.Func, call.Type = "", call.Aggregate.Type
	}
	boundOf := func(b boundModel) window.Bound {
		bound := window.Bound{Kind: b.kind, Offset: int64(b.offset)}
		if model.unit != window.Range || !b.hasOffset() {
			return bound
		}
		sign, edge := "+", "o %s %d"
		if b.kind == window.Preceding != (m.instant && m.descending) {
			sign = "-"
		}
		if !m.instant {
			bound.Offset, edge = bound.Offset*int64(time.Second), "ts %s interval '%d seconds'"
		}
		short := b.distance(event{})
		bound.Edge = c.value("case when id %% 3 = 0 then "+edge+" else "+edge+" end", sign, max(short, -short), sign, b.offset)
		return bound
	}
	call.Frame = window.Frame{Unit: model.unit, Start: boundOf(model.start), End: boundOf(model.end)}
	return call
}

// write ends the plan with an output of the id and of the fields that the operators have given.
func (c *chain) write() *plan.Job {
	stream := c.Begin("w", &c.Rows)
	stream.Fields, stream.Output = c.Fields[c.Index("id"):], c.Builder.Output(&plan.Output{Node: "w"})
	for _, f := range stream.Fields {
		stream.Output.Fields, stream.Output.Types = append(stream.Output.Fields, f.Name), append(stream.Output.Types, f.Type)
	}
	c.Prune()
	return c.Finish()
}

// feed reads events with commits here and there, and then drains.
func (r *rig) feed(rng *rand.Rand, events []event) {
	for rest := events; len(rest) > 0; {
		n := 1 + rng.IntN(min(len(rest), 60))
		var rows [2][]string
		for _, e := range rest[:n] {
			rows[e.partition] = append(rows[e.partition], e.csv())
		}
		r.read(0, rows[0]...)
		r.read(1, rows[1]...)
		if rest = rest[n:]; rng.IntN(2) == 0 {
			r.commit(1 << rng.IntN(20))
			r.reopenShards()
		}
	}
	r.drain(1)
	r.settle(1 << 16)
}

// writtenByID returns the values of the rows that were written, with times as seconds.
func (r *rig) writtenByID() map[int][]string {
	rows := map[int][]string{}
	for _, line := range r.written {
		var values []string
		for _, field := range strings.Fields(line)[1:] {
			_, value, _ := strings.Cut(field, ":")
			var minutes, seconds float64
			if _, err := fmt.Sscanf(value, ":%f:%f", &minutes, &seconds); err == nil {
				value = strconv.FormatFloat(60*minutes+seconds, 'f', -1, 64)
			} else if f, err := strconv.ParseFloat(value, 64); err == nil {
				value = fmt.Sprintf("%.6g", f)
			}
			values = append(values, value)
		}
		id, err := strconv.Atoi(values[0])
		if err != nil || rows[id] != nil {
			r.Fatal("written twice, or rejected: ", line)
		}
		rows[id] = values[1:]
	}
	return rows
}

func (r *rig) expectByID(got, want map[int][]string) {
	r.Helper()
	for _, id := range slices.Sorted(maps.Keys(want)) {
		if !slices.Equal(got[id], want[id]) {
			r.Fatalf("the row %d has %v, want %v", id, got[id], want[id])
		}
	}
	if len(got) != len(want) {
		r.Fatalf("%d rows were written, want %d", len(got), len(want))
	}
}

var windowSeeds = flag.Int("window-seeds", 60, "how many random windows to try")

// windowCase makes every fifth case long enough for its frames to fill stored blocks.
func windowCase(seed int) (*rand.Rand, windowModel, []event) {
	rng := rand.New(rand.NewPCG(uint64(seed), 12))
	if seed%5 > 0 {
		return rng, randomWindow(rng, 7), randomEvents(rng, 60, 4, 1+rng.IntN(12))
	}
	m := randomWindow(rng, 120)
	if m.instant {
		return rng, m, randomEvents(rng, 400, 1, 300)
	}
	return rng, m, randomEvents(rng, 300, 1, 8)
}

func randomSetup(rng *rand.Rand) setup {
	return setup{shards: 1 + rng.IntN(3), tiny: rng.IntN(8) == 0, resharded: rng.IntN(4) == 0}
}

// A session of each row alone shows the event time at which the row was given, and would reject it if it were late.
func TestWindowFunctionsMatchTheModel(t *testing.T) {
	for seed := range *windowSeeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			rng, m, events := windowCase(seed)
			t.Logf("%+v", m)
			r := openRig(t, randomSetup(rng), newChain(t).window(m).sessions("id", time.Second).write())
			r.feed(rng, events)
			got := r.writtenByID()
			for id, values := range got {
				second := values[len(m.calls)]
				if strings.Contains(second, ".") {
					second = "end"
				}
				got[id] = append([]string{second}, values[:len(m.calls)]...)
			}
			r.expectByID(got, m.results(events))
		})
	}
}

func TestSessionsMatchTheModel(t *testing.T) {
	for seed := range 8 {
		rng := rand.New(rand.NewPCG(uint64(seed), 13))
		events, gap, want := randomEvents(rng, 200, 1+rng.IntN(4), 1+rng.IntN(9)), 1+rng.IntN(8), map[int][]string{}
		for _, p := range (windowModel{}).partitions(events) {
			for first, i := 0, 0; i < len(p.rows); i++ {
				if end := p.rows[i].second + gap; i+1 == len(p.rows) || p.rows[i+1].second >= end {
					for _, e := range p.rows[first : i+1] {
						want[e.id] = []string{strconv.Itoa(p.rows[first].second), strconv.Itoa(end)}
					}
					first = i + 1
				}
			}
		}
		r := openRig(t, randomSetup(rng), newChain(t).sessions("k", time.Duration(gap)*time.Second).write())
		r.feed(rng, events)
		if r.expectByID(r.writtenByID(), want); r.groups() != 0 {
			t.Fatalf("seed %d leaves %d keys", seed, r.groups())
		}
	}
}

func trailing(name string, unit window.Unit, offset int) callModel {
	return callModel{name: name, unit: unit, start: boundModel{kind: window.Preceding, offset: offset}, end: boundModel{kind: window.CurrentRow}}
}

func windowRig(t testing.TB, calls ...callModel) *rig {
	return openRig(t, setup{shards: 1}, newChain(t).window(windowModel{calls: calls}).write())
}

func TestBoundedWindowsLeaveNothing(t *testing.T) {
	bounded := 0
	for seed := 0; bounded < 12; seed++ {
		rng, m, events := windowCase(seed)
		if !m.instant && seed%2 == 0 {
			m = windowModel{calls: []callModel{trailing("distinct", window.Range, 100), trailing("min", window.Range, 60)}}
		}
		c := newChain(t).window(m)
		if c.Rows.Stage.Origin.(*window.Operator).Bound() == "" {
			continue
		}
		bounded++
		r := openRig(t, randomSetup(rng), c.write())
		r.feed(rng, events)
		// These rows are never handled, and wait in one block.
		r.read(0, "3000,z,,,0")
		r.read(1, "3000,z,,,0")
		if r.settle(ample); r.groups() > 2 {
			t.Fatalf("seed %d leaves %d keys: %+v", seed, r.groups(), m)
		}
	}
}

func TestWindowStragglers(t *testing.T) {
	r := windowRig(t, trailing("sum", window.Range, 10))
	r.read(1, "1,x,,1,1")
	r.idle(1, time.Second)
	r.read(0, "10,a,,1,2", "20,b,,1,3", "40,x,,1,4")
	r.expect("w id:1 c0:1", "w id:2 c0:1", "w id:3 c0:1")
	// The first finds a frame that has passed. The others are older than a row that was given, and its peer.
	r.read(1, "15,a,,2,5", "19,b,,2,6", "20,b,,2,7")
	r.expect("w id:5 c0:3", lateRow(19, 6), lateRow(20, 7))
}

func lateRow(second, id int) string {
	return fmt.Sprintf(`w late {"ts":"1970-01-01T00:00:%02dZ","n":2,"id":%d}`, second, id)
}

func TestWindowRejectsOnlyTheRowsThatFail(t *testing.T) {
	r := windowRig(t, trailing("sum(n * 2)", window.Rows, 1), callModel{name: "row_number"})
	r.read(0, "1,a,,1,1", "2,a,,9000000000000000000,2", "3,a,,4000000000000000000,3", "4,a,,4000000000000000000,4", "5,a,,-1,5")
	r.drain(1)
	r.settle(ample)
	want := []string{"w eval (2)", "w id:1 c0:2 c1:1 (1)", "w id:3 c0:8000000000000000002 c1:2 (1)", "w id:5 c0:7999999999999999998 c1:4 (1)"}
	if got := r.outcome(); !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
}

func TestLeadWaitsThroughADrainThatIsNotFinal(t *testing.T) {
	r := windowRig(t, callModel{name: "lead", offset: 1})
	r.read(0, "1,a,,1,1", "2,a,,2,2")
	r.drainUntil(1, int64(time.Minute))
	r.expect("w id:1 c0:2")
	r.read(0, "70,a,,3,3")
	r.drain(2)
	r.expect("w id:2 c0:3", "w id:3 c0:null")
	if r.groups() != 0 {
		t.Fatalf("%d keys are left", r.groups())
	}
}

func TestLeadEndsEveryKey(t *testing.T) {
	rng, m := rand.New(rand.NewPCG(1, 14)), windowModel{calls: []callModel{{name: "lead", offset: 1}}}
	events := randomEvents(rng, 400, 1, 5)
	for i := range events {
		events[i].k = strconv.Itoa(i % 200)
	}
	r, want := windowRig(t, m.calls...), m.results(events)
	for id := range want {
		want[id] = want[id][1:]
	}
	r.feed(rng, events)
	if r.expectByID(r.writtenByID(), want); r.groups() != 0 {
		t.Fatalf("%d keys are left", r.groups())
	}
}

func TestWindowKeepsItsStateWhenAFieldIsAdded(t *testing.T) {
	m := windowModel{calls: []callModel{{name: "lead", offset: 1}}}
	r := openRig(t, setup{shards: 1}, newChain(t).window(m).write())
	r.read(0, "1,a,7,1,1")
	r.drainUntil(1, int64(time.Minute))
	r.expect()
	edited := newChain(t).window(m)
	edited.Fields = append(edited.Fields, edited.Fields[edited.Index("o")])
	r.restartAs(edited.write())
	r.read(0, "70,a,8,2,2")
	r.drain(2)
	r.expect("w id:1 c0:2 o:null", "w id:2 c0:null o:8")
}

// Rows of 100 KB make values and blocks that are far larger than a Kafka record.
func TestWindowStoresLargeRowsInSmallRecords(t *testing.T) {
	r := windowRig(t, trailing("count(k)", window.Rows, 1), callModel{name: "lead", offset: 45})
	for id := range 50 {
		r.read(0, fmt.Sprintf("%d,%s,,%d,%d", id, strings.Repeat("k", 100<<10), id, id))
	}
	r.drainUntil(1, int64(time.Minute))
	r.settle(ample)
	for key, value := range r.changelog {
		if len(key)+len(value) > 700<<10 {
			t.Fatalf("a record takes %d bytes", len(key)+len(value))
		}
	}
	r.reopenShards()
	r.drain(2)
	r.settle(ample)
	if got := r.writtenByID(); len(got) != 50 || !slices.Equal(got[4], []string{"2", "49"}) || !slices.Equal(got[49], []string{"2", "null"}) {
		t.Fatal(got)
	}
}

// BenchmarkWindowFrame takes rows of one key through both tiers, once its frame is full. Its cost for a row should hardly depend on the frame's length.
func BenchmarkWindowFrame(b *testing.B) {
	for _, length := range []int{10, 100_000} {
		b.Run(fmt.Sprint(length, "_rows"), func(b *testing.B) {
			const batch = 10_000
			r, id := windowRig(b, trailing("sum", window.Rows, length-1), trailing("min", window.Rows, length-1)), 0
			r.cache = 32 << 20
			r.reopenShards()
			r.idle(1, time.Second)
			step := func() {
				rows := make([]string, batch)
				for i := range rows {
					rows[i], id = fmt.Sprintf("%d,a,,%d,%d", id/100, id*7919%1000, id), id+1
				}
				r.read(0, rows...)
				r.settle(ample)
				r.written, r.net = nil, map[string]int{}
			}
			for id < length {
				step()
			}
			for b.Loop() {
				step()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch), "ns/row")
		})
	}
}
