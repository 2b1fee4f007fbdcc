package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"
)

// An ending is what happens after the last record.
type ending string

const (
	endOfFiles ending = "the end of the files" // and so nothing is late
	drained    ending = "a drain"
	timePasses ending = "time passes"
	silence    ending = "silence"
)

// maxRows keeps a chain of joins and explodes small.
const maxRows = 4000

// A modelGraph is a random job of all the operators, its input, and what the contract says comes of it.
// Each node's rows are worked out as it is drawn. No formula in it can fail.
type modelGraph struct {
	*modelJob
	t      *rapid.T
	ending ending
	input  modelInput
	table  []modelRecord
	newest map[*modelNode][]time.Time // by partition; zero for none
	flows  []*flow
	late   map[string]bool
	want   outcome

	sections map[string][]*modelNode
	eternal  bool // it has running totals that never expire
	crowded  bool // so many rows share a key that they fill blocks, and their distinct values spill
}

// A flow is a node and all its rows.
type flow struct {
	*modelNode
	rows    []timedRow
	key     []modelField // of a report's or an alert's records
	sources []*modelNode
	direct  bool // no step above it holds rows
	order   orderliness
	result  *reportSpec // nil unless it is a report
}

// orderliness is how much is known about the order among a flow's rows of one time.
type orderliness int

const (
	unspecified orderliness = iota
	specified
	asRead // and each record makes one row at most
)

type timedRow struct {
	modelRow
	arrival // has only a time, once a step has held the row
	order   []int
}

func drawGraph(t *rapid.T, end ending, sizes ...int) *modelGraph {
	g := &modelGraph{
		modelJob: &modelJob{tick: time.Second, zone: time.UTC, era: time.Unix(oneOf[int64](t, 1_700_000_000, 0), 0)},
		t:        t, ending: end, input: modelInput{}, newest: map[*modelNode][]time.Time{}, late: map[string]bool{}, sections: map[string][]*modelNode{},
	}
	if end != silence && rarely(t, 6) {
		zone, err := time.LoadLocation("America/New_York")
		if err != nil {
			t.Fatal(err)
		}
		g.tick, g.zone, g.era = 24*time.Hour, zone, time.Date(2024, oneOf(t, time.November, time.March), 6, 0, 0, 0, 0, zone)
	}
	if g.crowded = rarely(t, 10); g.crowded {
		g.addCrowd()
	} else {
		g.addAnything(sizes)
	}
	for _, f := range g.flows[:len(g.sources)] {
		if len(f.readers) == 0 {
			g.publish("streams", g.reading("stream", f))
		}
	}
	g.finish()
	return g
}

func (g *modelGraph) addAnything(sizes []int) {
	for range g.choose(1, 2, 2) {
		g.addSource(g.choose(1, 2, 3), sizes, g.choose(40, 40, 6, 100), g.choose(5, 40, 2000))
	}
	for range g.choose(2, 3, 5, 8) {
		switch g.choose(0, 0, 1, 1, 1, 2) {
		case 0:
			g.addStream()
		case 1:
			g.addReport(g.anyInputs(), false)
		case 2:
			g.addAlert()
		}
	}
}

func (g *modelGraph) addCrowd() {
	span := g.choose(2, 6)
	crowd, few := g.addSource(g.choose(1, 2), []int{1900}, span, 3000), g.addSource(1, []int{8}, span, 5)
	sides := evenly(g.t, [2]*flow{crowd, few}, [2]*flow{few, crowd})
	joined := g.reading("stream", sides[0])
	joined.printf("steps:\n      - filter: true")
	g.join(joined, sides[1], []modelField{evenly(g.t, plainFields...)})
	g.publish("streams", joined)
	for range 3 {
		g.addReport([]*flow{crowd}, false)
	}
}

// evenly draws without rapid's liking for the first choices, which would leave the others rare.
func evenly[T any](t *rapid.T, choices ...T) T {
	return choices[rapid.Uint64().Draw(t, "choice")*0x9e3779b97f4a7c15>>32%uint64(len(choices))]
}

func (g *modelGraph) choose(choices ...int) int { return evenly(g.t, choices...) }

// ticks draws a duration, and writes it as a fixed length.
func (g *modelGraph) ticks(choices ...int) (time.Duration, string) {
	d := g.tick * time.Duration(g.choose(choices...))
	return d, fmt.Sprintf("%ds", d/time.Second)
}

func (g *modelGraph) scope(fields []modelField) modelScope {
	return modelScope{T: g.t, zone: g.zone, fields: fields, safe: true}
}

func (g *modelGraph) publish(section string, f *flow) *flow {
	g.flows, g.nodes, g.sections[section] = append(g.flows, f), append(g.nodes, f.modelNode), append(g.sections[section], f.modelNode)
	return f
}

// addSource spreads each partition's records over span ticks.
func (g *modelGraph) addSource(partitions int, sizes []int, span, users int) *flow {
	n := &modelNode{name: fmt.Sprint("source", len(g.sources))}
	var lateness string
	n.lateness, lateness = g.ticks(2, 0, 8)
	n.printf("time: ts\n    lateness: %s\n    idle: never\n    fields:\n      ts: {type: time, layout: unix}", lateness)
	n.fields = []modelField{{name: "ts", kind: timeKind}}
	for _, f := range []modelField{{name: "n", kind: intKind}, {name: "s", kind: stringKind}, {name: "user", kind: stringKind}, {name: "f", kind: floatKind}} {
		n.printf("  %s: %s", f.name, f.kind)
		n.fields = append(n.fields, f)
	}
	f := &flow{modelNode: n, sources: []*modelNode{n}, direct: true, order: asRead}
	for p := range partitions {
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(g.t, "seed"), uint64(p)))
		records, newest := make([]modelRecord, g.choose(sizes...)), time.Time{}
		for i := range records {
			quarters := 4*span*i/len(records) - 2*span + pick(rng, 0, 0, 0, 0, 1, -1, -5, -rng.IntN(50))
			at := g.era.Add(g.tick/4*time.Duration(quarters) + pick(rng, 0, 0, 0, -time.Millisecond))
			records[i] = recordOf(rng, modelRow{
				"n": rng.Int64N(6) - 2, "s": pick(rng, "a", "a", "a", "7", "", "a\x00", "b a  7"), "f": float64(rng.IntN(41)-20) / 4,
				"user": fmt.Sprint(pick(rng, "", "a user with a name that is longer than a digest "), rng.IntN(users)),
			}, at)
			row := timedRow{records[i].row, arrival{origin: showOrigin(n.name, p, i, records[i].text), time: at}, []int{len(g.sources), p, i}}
			if !newest.IsZero() && g.ending != endOfFiles {
				row.watermark = newest.Add(-n.lateness)
			}
			f.rows, newest = append(f.rows, row), later(newest, at)
		}
		g.input[n], g.newest[n] = append(g.input[n], records), append(g.newest[n], newest)
	}
	g.sources = append(g.sources, n)
	return g.publish("sources", f)
}

// recordOf makes some of the fields null.
func recordOf(rng *rand.Rand, row modelRow, at time.Time) modelRecord {
	for _, name := range []string{"n", "s", "user", "f"} {
		if rng.IntN(10) == 0 {
			delete(row, name)
		}
	}
	row["ts"] = json.Number(unixSeconds(at))
	text, _ := json.Marshal(row) // scalars cannot fail
	row["ts"] = at
	return modelRecord{text: string(text), row: row}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// anyFlow prefers the latest nodes, which makes long chains.
func (g *modelGraph) anyFlow() *flow {
	readable := slices.DeleteFunc(slices.Clone(g.flows), func(f *flow) bool {
		return f.report != nil && f.report.window == "" || len(f.rows) > maxRows
	})
	if rarely(g.t, 2) {
		return readable[len(readable)-1]
	}
	return evenly(g.t, readable...)
}

// reading starts a node that has the rows of its inputs.
func (g *modelGraph) reading(kind string, inputs ...*flow) *flow {
	f := &flow{modelNode: &modelNode{name: fmt.Sprint(kind, len(g.flows)), fields: slices.Clone(inputs[0].fields)}, direct: true, order: asRead}
	var names []string
	for branch, in := range inputs {
		names, in.readers = append(names, in.name), append(in.readers, f.modelNode)
		f.sources, f.direct, f.order = append(f.sources, in.sources...), f.direct && in.direct, min(f.order, in.order)
		for _, row := range in.rows {
			f.rows = append(f.rows, row.nth(branch))
		}
	}
	if len(inputs) == 1 {
		f.printf("from: %s", names[0])
		return f
	}
	if f.printf("from: [%s]", strings.Join(names, ", ")); f.order == asRead {
		f.order = specified
	} else {
		f.order = unspecified
	}
	return f
}

func (g *modelGraph) anyInputs() []*flow {
	switch {
	case !rarely(g.t, 4):
		return []*flow{g.anyFlow()}
	case len(g.sources) > 1 && rarely(g.t, 3):
		return []*flow{g.flows[1], g.flows[0]}
	}
	first, second := g.anyFlow(), g.anyFlow()
	return []*flow{g.addPlainStream(first), g.addPlainStream(second)}
}

func (g *modelGraph) finish() {
	for _, f := range g.flows[len(g.sources):] {
		if len(f.readers) > 0 && rarely(g.t, 2) {
			f.printf("to: none")
			continue
		}
		f.topic = "job." + f.name
		f.printf("to: %s", f.topic)
		for _, row := range f.rows {
			key := noKey
			if f.key != nil && g.ending != endOfFiles {
				key = showRow(f.key, row.modelRow, g.zone)
			}
			g.want.row(f.modelNode, key, showRow(f.fields, row.modelRow, g.zone))
		}
	}
	g.yaml = "name: job\ntimezone: " + g.zone.String() + "\n"
	for _, title := range []string{"sources", "tables", "streams", "reports", "alerts"} {
		g.yaml += yamlSection(title, g.sections[title])
	}
}

// rejectLate rejects a record once for each node, however many of its rows are late there.
func (g *modelGraph) rejectLate(by *flow, row timedRow) {
	if key := by.name + " " + row.origin; !g.late[key] {
		g.late[key] = true
		g.want.reject(by.name, "late", row.origin)
	}
}
