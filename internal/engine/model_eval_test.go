package engine_test

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"sort"
	"time"
)

// A model applies the contract to one record at a time, and keeps every row until the end.
// It shares no code with the engine.
type model struct {
	job     *modelJob
	bounded bool // nothing is late
	groups  map[*modelNode]map[string]*modelGroup
	outcome
}

type modelGroup struct {
	key  modelRow
	rows []modelRow
}

// An arrival is a record on its way through the graph.
type arrival struct {
	origin          string
	time, watermark time.Time
}

func runModel(j *modelJob, input modelInput, bounded bool) outcome {
	m := &model{job: j, bounded: bounded, groups: map[*modelNode]map[string]*modelGroup{}}
	for source, partitions := range input {
		for p, records := range partitions {
			m.read(source, p, records)
		}
	}
	for n, groups := range m.groups {
		for _, g := range groups {
			m.finish(n, g)
		}
	}
	return m.outcome
}

func (m *model) read(source *modelNode, partition int, records []modelRecord) {
	var watermark time.Time
	for i, r := range records {
		a := arrival{origin: showOrigin(source.name, partition, i, r.text), watermark: watermark}
		a.time, _ = r.row["ts"].(time.Time)
		switch {
		case r.text == "":
		case r.unreadable || slices.ContainsFunc(source.fields, func(f modelField) bool { return f.name == r.mistyped && *f.used }):
			m.reject(source.name, "decode", a.origin)
		case time.Until(a.time) > time.Hour:
			m.reject(source.name, "future", a.origin)
		default:
			m.pass(source, r.row, a)
			if reached := a.time.Add(-source.lateness); reached.After(watermark) {
				watermark = reached
			}
		}
	}
}

func (m *model) pass(from *modelNode, row modelRow, a arrival) {
	for _, n := range from.readers {
		take := m.stream
		if n.report != nil {
			take = m.report
		}
		if reason := take(n, maps.Clone(row), a); reason != "" {
			m.reject(n.name, reason, a.origin)
		}
	}
}

// stream gives the reason if it rejects the row.
func (m *model) stream(n *modelNode, row modelRow, a arrival) string {
	for _, step := range n.steps {
		switch v := step.eval(row); {
		case v == failed{}:
			return "eval"
		case step.name != "":
			row[step.name] = v
		case v != true:
			return ""
		}
	}
	m.pass(n, row, a)
	key := evalOr(n.key, row, nil)
	if key == (failed{}) {
		return "eval"
	}
	if n.topic != "" {
		shownKey := noKey
		if key != nil && !m.bounded {
			shownKey = fmt.Sprint(key)
		}
		m.row(n, shownKey, showRow(n.fields, row, m.job.zone))
	}
	return ""
}

func evalOr(f *formula, row modelRow, absent modelValue) modelValue {
	if f == nil {
		return absent
	}
	return f.eval(row)
}

// report gives the reason if it rejects the row.
func (m *model) report(n *modelNode, row modelRow, a arrival) string {
	r, key := n.report, modelRow{}
	if wanted := evalOr(r.where, row, true); wanted == (failed{}) {
		return "eval"
	} else if wanted != true {
		return ""
	}
	if r.window != "" {
		start, end := windowAround(r.window, a.time, m.job.zone)
		if !m.bounded && !a.watermark.Before(end) {
			return "late"
		}
		key["window_start"], key["window_end"] = start, end
	}
	for _, by := range r.by {
		if key[by.name] = by.eval(row); key[by.name] == (failed{}) {
			return "eval"
		}
	}
	if slices.ContainsFunc(r.aggregates, func(a modelAggregate) bool { return a.input(row) == failed{} }) {
		return "eval"
	}
	if m.groups[n] == nil {
		m.groups[n] = map[string]*modelGroup{}
	}
	name := showRow(n.keyFields(), key, m.job.zone)
	if m.groups[n][name] == nil {
		m.groups[n][name] = &modelGroup{key: key}
	}
	m.groups[n][name].rows = append(m.groups[n][name].rows, row)
	return ""
}

func (n *modelNode) keyFields() []modelField {
	fields := slices.Clone(n.fields[:len(n.fields)-len(n.report.columns)])
	return slices.DeleteFunc(fields, func(f modelField) bool { return f.name == "window_end" })
}

func (m *model) finish(n *modelNode, g *modelGroup) {
	row, key := g.key, showRow(n.keyFields(), g.key, m.job.zone)
	set := func(name string, v modelValue) bool {
		row[name] = v
		return v != failed{}
	}
	ok := true
	for _, a := range n.report.aggregates {
		ok = ok && set(a.text, a.over(g.rows))
	}
	for _, column := range n.report.columns {
		ok = ok && set(column.name, column.eval(row))
	}
	if !ok || !set("having", evalOr(n.report.having, row, true)) {
		m.reject(n.name, "eval", key)
	} else if row["having"] == true {
		if m.bounded {
			key = noKey
		}
		m.row(n, key, showRow(n.fields, row, m.job.zone))
	}
}

// input is what a row gives to the aggregate, or nil.
func (a modelAggregate) input(row modelRow) modelValue {
	switch evalOr(a.filter, row, true) {
	case true:
		return evalOr(a.arg, row, true)
	case failed{}:
		return failed{}
	}
	return nil
}

func (a modelAggregate) over(rows []modelRow) modelValue {
	var values []modelValue
	ints, floats := new(big.Int), 0.0
	for _, row := range rows {
		v := a.input(row)
		if v != nil {
			values = append(values, v)
		}
		switch v := v.(type) {
		case int64:
			ints.Add(ints, big.NewInt(v))
		case float64:
			floats += v
		}
	}
	switch {
	case a.function == "count":
		return int64(len(values))
	case len(values) == 0:
		return nil
	case a.function == "min":
		return slices.MinFunc(values, compareValues)
	case a.function == "max":
		return slices.MaxFunc(values, compareValues)
	case a.function == "avg":
		whole, _ := ints.Float64()
		return (whole + floats) / float64(len(values))
	case a.arg.kind == intKind:
		return narrowInt(ints)
	}
	return floats
}

// windowAround finds a calendar window by searching for the quarter hours at which the local date changes.
func windowAround(window string, t time.Time, zone *time.Location) (start, end time.Time) {
	if size, err := time.ParseDuration(window); err == nil {
		start = t.Add(-(time.Duration(t.UnixNano())%size + size) % size)
		return start, start.Add(size)
	}
	period := func(t time.Time) [2]int {
		t = t.In(zone)
		year, week := t.ISOWeek()
		switch window {
		case "1w":
			return [2]int{year, week}
		case "1mo":
			return [2]int{t.Year(), int(t.Month())}
		}
		return [2]int{t.Year(), t.YearDay()}
	}
	const quarter = 15 * time.Minute
	firstOutside := func(step time.Duration) time.Time {
		at := func(i int) time.Time { return t.Truncate(quarter).Add(step * time.Duration(i)) }
		return at(sort.Search(32*24*4, func(i int) bool { return period(at(i)) != period(t) }))
	}
	return firstOutside(-quarter).Add(quarter), firstOutside(quarter)
}
