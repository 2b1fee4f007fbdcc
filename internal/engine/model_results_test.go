package engine_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A reportSpec is what it takes to work out a report's rows, and an alert's empty ones.
type reportSpec struct {
	windows    *fixedWindows // nil unless they are fixed
	by         []modelField
	results    []*resultRow
	aggregates map[string]func([]modelRow) modelValue // by their text
	columns    []namedFormula
	records    int // that its first column counts or it rejects, each once; 0 if that is not so
}

func (g *modelGraph) addReport(inputs []*flow, fixed bool) *flow {
	f := g.reading("report", inputs...)
	f.report, f.result = new(modelReport), &reportSpec{aggregates: map[string]func([]modelRow) modelValue{}}
	in, r := g.scope(f.fields), f.result
	if rarely(g.t, 5) {
		where := in.formula(boolKind, 1)
		f.printf("where: %q", where.text)
		f.rows = slices.DeleteFunc(f.rows, func(row timedRow) bool { return where.eval(row.modelRow) != true })
	}
	if f.order == asRead {
		r.records = len(f.rows)
	}
	split := g.drawTime(f, fixed)
	for _, group := range g.drawGroups(f, in) {
		r.results = append(r.results, split(group)...)
	}
	f.fields = nil
	if f.report.window != "" {
		f.fields = []modelField{{name: "window_start", kind: timeKind}, {name: "window_end", kind: timeKind}}
		f.key = f.fields[:1]
	}
	windowKey := append([]modelField{}, f.key...)
	f.fields, f.key = slices.Concat(f.fields, r.by), append(slices.Clone(windowKey), r.by...)
	g.drawColumns(f, in)
	if rarely(g.t, 4) {
		having := g.condition(f)
		f.printf("having: %q", having.text)
		r.records = 0
		r.results = slices.DeleteFunc(r.results, func(row *resultRow) bool { return having.eval(row.modelRow) != true })
	}
	if (r.windows != nil || f.report.window == "") && rarely(g.t, 3) {
		f.key = append(windowKey, g.drawRanks(f)...)
	}
	f.rows, f.direct, f.order = nil, false, unspecified
	for _, row := range r.results {
		end, _ := row.modelRow["window_end"].(time.Time)
		f.rows = append(f.rows, timedRow{modelRow: row.modelRow, arrival: arrival{time: end.Add(-1)}})
	}
	return g.publish("reports", f)
}

// drawTime returns what splits a group's rows among its results.
func (g *modelGraph) drawTime(f *flow, fixed bool) (split func(rowGroup) []*resultRow) {
	gap, gapText := g.ticks(1, 2, 5, 15)
	switch choice := evenly(g.t, "fixed", "fixed", "fixed", "session", "session", "expire", "total"); {
	case fixed || choice == "fixed":
		f.result.windows, f.report.window = g.drawWindows()
		if w := f.result.windows; w.every < w.size {
			f.result.records = 0
		}
		split = func(group rowGroup) []*resultRow { return g.inFixedWindows(f, f.result.windows, group) }
	case choice == "session":
		f.report.window = "{session: " + gapText + "}"
		split = func(group rowGroup) []*resultRow { return g.inSessions(f, gap, group) }
	case choice == "expire" && (f.direct || g.ending == timePasses):
		f.printf("expire: %s", gapText)
		f.report.updates, f.result.records = true, 0
		now := g.reached(f)
		return func(group rowGroup) []*resultRow { return g.unexpired(f, gap, now, group) }
	default:
		f.report.updates, g.eternal = true, true
		return func(group rowGroup) []*resultRow {
			total := &resultRow{modelRow: group.key, group: group.name}
			for _, row := range group.rows {
				total.inputs = append(total.inputs, row.modelRow)
			}
			return []*resultRow{total}
		}
	}
	f.printf("window: %s", f.report.window)
	if f.report.updates = rarely(g.t, 3); f.report.updates {
		f.printf("emit: updates")
	}
	return split
}

func (g *modelGraph) drawGroups(f *flow, in modelScope) (groups []rowGroup) {
	from := g.someOf(in.fields, g.choose(1, 1, 2, 0))
	if g.crowded {
		from = plainFields[:g.choose(0, 1)]
	}
	var entries []string
	for i, field := range from {
		f.result.by = append(f.result.by, modelField{name: fmt.Sprint("k", i), kind: field.kind})
		entries = append(entries, fmt.Sprintf("k%d: %s", i, field.name))
	}
	if entries != nil {
		f.printf("by: {%s}", strings.Join(entries, ", "))
	}
	numbers := map[string]int{}
	for _, row := range f.rows {
		name := showRow(from, row.modelRow, g.zone)
		if _, known := numbers[name]; !known {
			key := modelRow{}
			for i, field := range from {
				key[f.result.by[i].name] = row.modelRow[field.name]
			}
			numbers[name], groups = len(groups), append(groups, rowGroup{name: name, key: key})
		}
		groups[numbers[name]].rows = append(groups[numbers[name]].rows, row)
	}
	return groups
}

// drawCall draws an aggregate of some fields: one that over can take, or one of some more.
func (g *modelGraph) drawCall(in modelScope, more ...string) (result modelField, over func([]modelRow) modelValue) {
	arg, by := in.leaf(in.ordered()), in.leaf(in.ordered())
	a := modelAggregate{function: evenly(g.t, append(more, "sum", "arg_min", "arg_max", "min", "max", "count")...), arg: &arg}
	if g.crowded && more != nil && !rarely(g.t, 3) {
		a.function, arg = "distinct", modelField{name: "user"}.use()
	}
	var filter string
	if rarely(g.t, 5) {
		a.filter = new(in.formula(boolKind, 1))
		filter = " filter (where " + a.filter.text + ")"
	}
	switch a.function {
	case "distinct":
		return modelField{name: "count(distinct " + arg.text + ")" + filter, kind: intKind}, func(rows []modelRow) modelValue {
			seen := map[string]bool{}
			for _, row := range rows {
				if v := a.input(row); v != nil {
					seen[showValue(v, g.zone)] = true
				}
			}
			return int64(len(seen))
		}
	case "arg_min", "arg_max":
		sign := map[string]int{"arg_min": 1, "arg_max": -1}[a.function]
		return modelField{name: fmt.Sprintf("%s(%s, %s)%s", a.function, arg.text, by.text, filter), kind: arg.kind}, func(rows []modelRow) modelValue {
			if rows = slices.DeleteFunc(slices.Clone(rows), func(r modelRow) bool { return a.input(r) == nil || by.eval(r) == nil }); len(rows) == 0 {
				return nil
			}
			return arg.eval(slices.MinFunc(rows, func(x, y modelRow) int {
				return cmp.Or(sign*compareValues(by.eval(x), by.eval(y)), compareValues(arg.eval(x), arg.eval(y)))
			}))
		}
	case "sum":
		arg = in.leaf(evenly(g.t, intKind, floatKind))
	}
	if result = (modelField{name: a.function + "(" + arg.text + ")" + filter, kind: arg.kind}); a.function == "count" {
		result.kind = intKind
	}
	return result, a.over
}

func (g *modelGraph) drawColumns(f *flow, in modelScope) {
	r := f.result
	f.printf("columns:")
	for i := range g.choose(2, 3, 4, 6) {
		out, choice := g.scope(f.fields), evenly(g.t, "aggregate", "aggregate", "formula", "over", "over", "lag")
		var column formula
		switch final := r.windows != nil && !f.report.updates; {
		case i == 0:
			column = r.aggregate(modelField{name: "count(*)", kind: intKind}, modelAggregate{function: "count"}.over)
		case choice == "formula":
			column = out.formula(out.ordered(), 1)
		case choice == "over" && final:
			column = g.drawOver(r, out)
		case choice == "lag" && final:
			column = g.drawLag(r, evenly(g.t, r.columns...))
		default:
			column = r.aggregate(g.drawCall(in, "distinct", "distinct"))
		}
		name := fmt.Sprint("c", i)
		f.printf("  %s: %q", name, column.text)
		f.fields, r.columns = append(f.fields, modelField{name: name, kind: column.kind}), append(r.columns, namedFormula{name, column})
		for _, row := range r.results {
			row.modelRow[name] = column.eval(row.modelRow)
		}
	}
}

func (r *reportSpec) aggregate(call modelField, over func([]modelRow) modelValue) formula {
	r.aggregates[call.name] = over
	for _, row := range r.results {
		row.modelRow[call.name] = over(row.inputs)
	}
	return call.use()
}

// divide groups the results by window and some fields.
func (r *reportSpec) divide(fields []modelField) map[string][]*resultRow {
	parts := map[string][]*resultRow{}
	for _, row := range r.results {
		key := fmt.Sprint(row.window, showRow(fields, row.modelRow, time.UTC))
		parts[key] = append(parts[key], row)
	}
	return parts
}

func (g *modelGraph) drawOver(r *reportSpec, out modelScope) formula {
	call, over := g.drawCall(out)
	partition := g.someOf(out.fields, g.choose(0, 0, 1, 2))
	if call.name += " over ()"; partition != nil {
		call.name = strings.TrimSuffix(call.name, ")") + "partition by " + namesOf(partition) + ")"
	}
	for _, part := range r.divide(partition) {
		var rows []modelRow
		for _, row := range part {
			rows = append(rows, row.modelRow)
		}
		total := over(rows)
		for _, row := range rows {
			row[call.name] = total
		}
	}
	return call.use()
}

func (g *modelGraph) drawLag(r *reportSpec, of namedFormula) formula {
	back, unit := g.choose(1, 2, 5), map[bool]string{true: "seconds", false: "days"}[g.tick == time.Second]
	call := modelField{name: fmt.Sprintf("lag(%s, interval '%d %s')", of.name, back*r.windows.every, unit), kind: of.kind}
	values := map[string]modelValue{}
	for _, row := range r.results {
		values[fmt.Sprint(row.window+back, row.group)] = row.modelRow[of.name]
	}
	for _, row := range r.results {
		row.modelRow[call.name] = values[fmt.Sprint(row.window, row.group)]
	}
	return call.use()
}

// condition draws one that often changes as a report's rows come.
func (g *modelGraph) condition(report *flow) formula {
	if rarely(g.t, 3) {
		return g.scope(report.fields).formula(boolKind, 2)
	}
	rest := int64(g.choose(0, 1))
	return strict(boolKind, "%s %% 2 = "+fmt.Sprint(rest), func(v []modelValue) modelValue { return v[0].(int64)%2 == rest }, modelField{name: "c0"}.use())
}

// drawRanks returns the fields that stand in for the by fields in a record's key.
func (g *modelGraph) drawRanks(f *flow) []modelField {
	r := f.result
	own := slices.DeleteFunc(slices.Clone(f.fields), func(field modelField) bool { return strings.HasPrefix(field.name, "window_") })
	keys, per, limit := g.someOf(own, g.choose(1, 2)), g.someOf(own, g.choose(0, 0, 1, 2)), g.choose(0, 1, 3)
	signs, texts := slices.Repeat([]int{1}, len(keys)+len(r.by)), make([]string, len(keys))
	for i, key := range keys {
		if signs[i], texts[i] = g.choose(-1, 1), key.name; signs[i] < 0 {
			texts[i] += " desc"
		}
	}
	if f.printf("order: %s", strings.Join(texts, ", ")); per != nil {
		f.printf("per: [%s]", namesOf(per))
	}
	if limit > 0 {
		f.printf("limit: %d", limit)
		r.records = 0
	}
	parts := r.divide(per)
	r.results, keys = nil, slices.Concat(keys, r.by)
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		slices.SortFunc(parts[name], func(a, b *resultRow) (order int) {
			for i, key := range keys {
				switch x, y := a.modelRow[key.name], b.modelRow[key.name]; {
				case x != nil && y != nil:
					order = cmp.Or(order, signs[i]*compareValues(x, y))
				case x != nil:
					order = cmp.Or(order, -1)
				case y != nil:
					order = cmp.Or(order, 1)
				}
			}
			return order
		})
		for i, row := range parts[name] {
			if row.modelRow["rank"] = int64(i + 1); limit == 0 || i < limit {
				r.results = append(r.results, row)
			}
		}
	}
	f.put("rank", intKind)
	return append(per, f.fields[len(f.fields)-1])
}
