package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"
)

const formulaDepth = 2

// A modelJob is a random job. Its file is written as it is drawn.
type modelJob struct {
	yaml    string
	zone    *time.Location
	era     time.Time     // the middle of the input
	tick    time.Duration // the unit of the input's pace and disorder
	sources []*modelNode
	nodes   []*modelNode // all of them
}

// A modelNode is a source, a stream or a report.
type modelNode struct {
	name    string
	fields  []modelField // of the rows that come out
	readers []*modelNode
	topic   string // empty unless it is written
	yaml    string

	lateness time.Duration // of a source
	steps    []namedFormula
	key      *formula
	report   *modelReport
}

// A namedFormula computes a field. Among a stream's steps, one without a name is a filter.
type namedFormula struct {
	name string
	formula
}

type modelReport struct {
	where, having *formula
	window        string // empty for running totals
	updates       bool
	by, columns   []namedFormula
	aggregates    []modelAggregate
}

type modelAggregate struct {
	text, function string
	arg, filter    *formula
}

func (n *modelNode) printf(format string, args ...any) {
	n.yaml += "    " + fmt.Sprintf(format, args...) + "\n"
}

// drawJob draws a job in which no report has a window if totalsOnly is set.
func drawJob(t *rapid.T, totalsOnly bool) *modelJob {
	place := oneOf(t,
		[2]string{"America/New_York", "2024-11-03T06:00:00Z"},    // a day of 25 hours
		[2]string{"Europe/Berlin", "2024-03-31T01:00:00Z"},       // 23 hours, at the end of a week and a month
		[2]string{"America/Sao_Paulo", "2018-11-04T03:00:00Z"},   // no midnight
		[2]string{"America/Havana", "2023-11-05T05:00:00Z"},      // two midnights
		[2]string{"Australia/Lord_Howe", "2024-04-06T15:00:00Z"}, // half an hour more
		[2]string{"Asia/Kathmandu", "2023-12-31T18:15:00Z"},
		[2]string{"UTC", "1970-01-01T00:00:00Z"},
	)
	j := &modelJob{tick: oneOf(t, 15*time.Minute, 6*time.Hour, time.Second)}
	var err error
	if j.zone, err = time.LoadLocation(place[0]); err != nil {
		t.Fatal(err)
	}
	if j.era, err = time.Parse(time.RFC3339, place[1]); err != nil {
		t.Fatal(err)
	}
	for i := range oneOf(t, 1, 1, 1, 2) {
		j.nodes = append(j.nodes, j.drawSource(t, fmt.Sprint("source", i)))
	}
	j.sources = slices.Clone(j.nodes)
	for i := range oneOf(t, 0, 1, 2, 3) {
		j.nodes = append(j.nodes, j.drawStream(t, fmt.Sprint("stream", i), j.drawInput(t, j.nodes)))
	}
	inputs := slices.Clone(j.nodes)
	for i, n := 0, oneOf(t, 1, 2, 3, 5); i < n || j.unread() != nil; i++ {
		j.nodes = append(j.nodes, j.drawReport(t, fmt.Sprint("report", i), j.drawInput(t, inputs), totalsOnly))
	}
	streams := inputs[len(j.sources):]
	for _, stream := range streams {
		j.drawOutput(t, stream)
	}
	j.yaml = "name: job\ntimezone: " + place[0] + "\n" +
		yamlSection("sources", j.sources) + yamlSection("streams", streams) + yamlSection("reports", j.nodes[len(inputs):])
	return j
}

func yamlSection(title string, nodes []*modelNode) (text string) {
	if len(nodes) > 0 {
		text = title + ":\n"
	}
	for _, n := range nodes {
		text += "  " + n.name + ":\n" + n.yaml
	}
	return text
}

func (j *modelJob) unread() *modelNode {
	for _, source := range j.sources {
		if len(source.readers) == 0 {
			return source
		}
	}
	return nil
}

func (j *modelJob) drawInput(t *rapid.T, among []*modelNode) *modelNode {
	if source := j.unread(); source != nil {
		return source
	}
	return oneOf(t, among...)
}

func (j *modelJob) drawSource(t *rapid.T, name string) *modelNode {
	n := &modelNode{name: name, lateness: j.tick * oneOf[time.Duration](t, 2, 0, 8)}
	n.printf("time: ts")
	n.printf("lateness: %ds", n.lateness/time.Second)
	n.printf("idle: never")
	n.printf("fields:")
	n.printf("  ts: {type: time, layout: unix}")
	n.fields = []modelField{{"ts", timeKind, new(true)}}
	for _, f := range []modelField{
		{name: "n", kind: intKind}, {name: "big", kind: intKind}, {name: "s", kind: stringKind},
		{name: "user", kind: stringKind}, {name: "f", kind: floatKind}, {name: "ok", kind: boolKind},
	} {
		n.printf("  %s: %s", f.name, f.kind)
		n.fields = append(n.fields, modelField{f.name, f.kind, new(false)})
	}
	return n
}

func newReaderOf(input *modelNode, name string) *modelNode {
	n := &modelNode{name: name}
	n.printf("from: %s", input.name)
	input.readers = append(input.readers, n)
	return n
}

func (j *modelJob) drawStream(t *rapid.T, name string, input *modelNode) *modelNode {
	n := newReaderOf(input, name)
	n.fields = slices.Clone(input.fields)
	n.printf("steps:")
	for range rapid.IntRange(1, 3).Draw(t, "steps") {
		scope := modelScope{T: t, zone: j.zone, fields: n.fields}
		switch oneOf(t, "set", "filter", "select") {
		case "filter":
			step := namedFormula{formula: scope.formula(boolKind, formulaDepth)}
			n.steps = append(n.steps, step)
			n.printf("  - filter: %q", step.text)
		case "set":
			n.printf("  - set:")
			for _, name := range oneOf(t, []string{"x"}, []string{"n"}, []string{"y", "s"}) {
				scope.fields = n.fields
				step := namedFormula{name, scope.formula(scope.anyKind(), formulaDepth)}
				n.steps = append(n.steps, step)
				n.printf("      %s: %q", name, step.text)
				if i := slices.IndexFunc(n.fields, func(f modelField) bool { return f.name == name }); i >= 0 {
					n.fields[i] = modelField{name: name, kind: step.kind}
				} else {
					n.fields = append(n.fields, modelField{name: name, kind: step.kind})
				}
			}
		case "select":
			n.fields = rapid.Permutation(n.fields).Draw(t, "order")[:max(len(n.fields)-oneOf(t, 1, 3), 1)]
			var names []string
			for _, f := range n.fields {
				names = append(names, f.name)
			}
			n.printf("  - select: [%s]", strings.Join(names, ", "))
		}
	}
	return n
}

func (j *modelJob) drawOutput(t *rapid.T, n *modelNode) {
	switch {
	case rarely(t, 3):
		n.topic = "out-" + n.name
		n.printf("to: %s", n.topic)
	case len(n.readers) == 0:
		n.topic = "job." + n.name
	default:
		return
	}
	for _, f := range n.fields {
		f.use()
	}
	if rarely(t, 2) {
		n.key = new(modelScope{T: t, zone: j.zone, fields: n.fields}.formula(oneOf(t, stringKind, intKind), 1))
		n.printf("key: %q", n.key.text)
	}
}

func (j *modelJob) drawReport(t *rapid.T, name string, input *modelNode, totalsOnly bool) *modelNode {
	n, r := newReaderOf(input, name), &modelReport{updates: true}
	n.report, n.topic = r, "job."+name
	in := modelScope{T: t, zone: j.zone, fields: input.fields}
	if rarely(t, 3) {
		r.where = new(in.formula(boolKind, formulaDepth))
		n.printf("where: %q", r.where.text)
	}
	if !totalsOnly && !rarely(t, 5) {
		r.window = oneOf(t, map[time.Duration][]string{
			time.Second:      {"10s", "1600ms", "1m", "1d"},
			15 * time.Minute: {"1d", "1h", "24h", "90m", "1w"},
			6 * time.Hour:    {"1w", "1mo", "1d", "24h"},
		}[j.tick]...)
		n.printf("window: %s", r.window)
		if r.updates = rarely(t, 3); r.updates {
			n.printf("emit: updates")
		}
		n.fields = []modelField{{name: "window_start", kind: timeKind}, {name: "window_end", kind: timeKind}}
	}
	first := len(n.fields)
	drawGrouping(n, in)

	out := modelScope{T: t, zone: j.zone, aggregate: func(k kind) formula { return r.drawAggregate(in, k) }}
	n.printf("columns:")
	for i := range oneOf(t, 1, 2, 4, 6) {
		out.fields = n.fields[first:]
		column := namedFormula{name: fmt.Sprint("c", i)}
		switch {
		case i == 0 || !rarely(t, 3):
			column.formula = out.aggregate(oneOf(t, intKind, ratioKind, floatKind, intKind, in.ordered()))
		case rarely(t, 3):
			column.formula = out.ratio()
		default:
			column.formula = out.formula(out.anyKind(), formulaDepth)
		}
		r.columns, n.fields = append(r.columns, column), append(n.fields, modelField{name: column.name, kind: column.kind})
		n.printf("  %s: %q", column.name, column.text)
	}
	if out.fields = n.fields[first:]; !totalsOnly && rarely(t, 3) {
		r.having = new(out.formula(boolKind, formulaDepth))
	} else if totalsOnly || r.updates && rarely(t, 2) { // rows come and go
		odd := arithmetic("%", r.add(modelAggregate{text: "count(*)", function: "count"}, intKind), formula{"2", intKind, func(modelRow) modelValue { return int64(2) }})
		r.having = new(strict(boolKind, "%s = 1", func(v []modelValue) modelValue { return v[0] == int64(1) }, odd))
	}
	if r.having != nil {
		n.printf("having: %q", r.having.text)
	}
	return n
}

func drawGrouping(n *modelNode, in modelScope) {
	count, listed := min(oneOf(in.T, 1, 2, 0, 3), len(in.fields)), rarely(in.T, 2)
	var entries []string
	for i, field := range rapid.Permutation(in.fields).Draw(in.T, "by")[:count] {
		var by namedFormula
		if listed {
			by = namedFormula{field.name, field.use()}
			entries = append(entries, by.name)
		} else {
			by = namedFormula{fmt.Sprint("k", i), in.formula(in.anyKind(), formulaDepth)}
			entries = append(entries, fmt.Sprintf("%s: %q", by.name, by.text))
		}
		n.report.by, n.fields = append(n.report.by, by), append(n.fields, modelField{name: by.name, kind: by.kind})
	}
	if count > 0 && listed {
		n.printf("by: [%s]", strings.Join(entries, ", "))
	} else if count > 0 {
		n.printf("by: {%s}", strings.Join(entries, ", "))
	}
}

func (r *modelReport) drawAggregate(in modelScope, k kind) formula {
	a, argKind := modelAggregate{function: oneOf(in.T, "min", "max")}, k
	switch k {
	case intKind:
		if a.function = oneOf(in.T, "sum", "count", a.function); a.function == "count" {
			argKind = in.anyKind()
		}
	case floatKind:
		a.function = oneOf(in.T, "sum", a.function)
	case ratioKind:
		a.function, argKind = "avg", oneOf(in.T, intKind, floatKind)
	}
	if a.text = "count(*)"; a.function != "count" || rarely(in.T, 2) {
		a.arg = new(in.formula(argKind, formulaDepth))
		a.text = a.function + "(" + a.arg.text + ")"
	}
	if rarely(in.T, 3) {
		a.filter = new(in.formula(boolKind, formulaDepth))
		a.text += " filter (where " + a.filter.text + ")"
	}
	return r.add(a, k)
}

// add gives the formula for an aggregate's result, which a result row holds under the call's text.
func (r *modelReport) add(a modelAggregate, k kind) formula {
	r.aggregates = append(r.aggregates, a)
	return modelField{name: a.text, kind: k}.use()
}
