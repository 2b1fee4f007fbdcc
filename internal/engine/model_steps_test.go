package engine_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const listKind kind = "list" // of strings

// nth returns one of several rows that are made from a row.
func (r timedRow) nth(i int) timedRow {
	r.modelRow, r.order = maps.Clone(r.modelRow), append(slices.Clone(r.order), i)
	return r
}

func (f *flow) has(name string) bool {
	return slices.ContainsFunc(f.fields, func(field modelField) bool { return field.name == name })
}

func (f *flow) put(name string, k kind) {
	if i := slices.IndexFunc(f.fields, func(field modelField) bool { return field.name == name }); i >= 0 {
		f.fields[i].kind = k
	} else {
		f.fields = append(f.fields, modelField{name: name, kind: k})
	}
}

func (f *flow) set(name string, to formula) {
	f.printf("  - set: {%s: %q}", name, to.text)
	f.put(name, to.kind)
	for _, row := range f.rows {
		row.modelRow[name] = to.eval(row.modelRow)
	}
}

func (f *flow) keep(fields []modelField) {
	f.printf("  - select: [%s]", namesOf(fields))
	f.fields = fields
}

func namesOf(fields []modelField) string {
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	return strings.Join(names, ", ")
}

// someOf draws up to count fields that rows can be matched by.
func (g *modelGraph) someOf(fields []modelField, count int) []modelField {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f modelField) bool { return f.kind == ratioKind || f.kind == listKind })
	var drawn []modelField
	for ; count > 0 && len(fields) > 0; count-- {
		f := evenly(g.t, fields...)
		drawn, fields = append(drawn, f), slices.DeleteFunc(fields, func(other modelField) bool { return other == f })
	}
	return drawn
}

var plainFields = []modelField{{name: "s", kind: stringKind}, {name: "n", kind: intKind}}

// addPlainStream gives any node's rows the fields that let them meet any other's.
func (g *modelGraph) addPlainStream(in *flow) *flow {
	f := g.reading("stream", in)
	f.printf("steps:")
	for _, field := range plainFields {
		f.set(field.name, g.scope(f.fields).formula(field.kind, g.choose(0, 0, 1)))
	}
	f.keep(slices.Clone(plainFields))
	return g.publish("streams", f)
}

func (g *modelGraph) addStream() {
	inputs, other := g.anyInputs(), g.anyFlow()
	if rarely(g.t, 4) {
		other = inputs[0]
	} else if len(sharedFields(inputs[0], other)) == 0 {
		inputs, other = []*flow{g.addPlainStream(inputs[0])}, g.addPlainStream(other)
	}
	f := g.reading("stream", inputs...)
	f.printf("steps:\n      - filter: true")
	for range g.choose(1, 2, 3) {
		scope := g.scope(f.fields)
		switch evenly(g.t, "join", "join", "dedupe", "dedupe", "explode", "list", "lookup", "filter", "set") {
		case "join":
			g.join(f, other, g.someOf(sharedFields(f, other), g.choose(1, 1, 2)))
		case "dedupe":
			g.dedupe(f)
		case "explode":
			g.explode(f)
		case "list":
			f.set("words", wordsOf(scope.leaf(stringKind)))
		case "lookup":
			g.lookup(f)
		case "set":
			k := scope.ordered()
			f.set(evenly(g.t, "x", "n", "s"), scope.formula(k, 1))
		case "filter":
			wanted := scope.formula(boolKind, 1)
			f.printf("  - filter: %q", wanted.text)
			f.rows = slices.DeleteFunc(f.rows, func(r timedRow) bool { return wanted.eval(r.modelRow) != true })
		}
	}
	g.publish("streams", f)
}

func wordsOf(text formula) formula {
	return strict(listKind, "string_split(%s, ' ')", func(v []modelValue) modelValue {
		var words []modelValue
		for word := range strings.SplitSeq(v[0].(string), " ") {
			words = append(words, word)
		}
		return words
	}, text)
}

func (g *modelGraph) explode(f *flow) {
	scope := g.scope(f.fields)
	list, name := wordsOf(scope.leaf(stringKind)), evenly(g.t, "word", "s")
	if lists := scope.fieldsOf(listKind); len(lists) > 0 {
		list = evenly(g.t, lists...).use()
	}
	var rows []timedRow
	for _, row := range f.rows {
		words, _ := list.eval(row.modelRow).([]modelValue)
		for i, word := range words {
			rows = append(rows, row.nth(i))
			rows[len(rows)-1].modelRow[name] = word
		}
	}
	if len(rows) <= maxRows {
		f.printf("  - explode: {%s: %q}", name, list.text)
		f.put(name, stringKind)
		f.rows, f.order = rows, min(f.order, specified)
	}
}

func (g *modelGraph) lookup(f *flow) {
	keys := g.scope(f.fields).fieldsOf(intKind)
	if len(keys) == 0 || f.has("label") || f.has("names_s") {
		return
	}
	if g.table == nil {
		table := &modelNode{name: "names"}
		table.printf("key: id\n    fields: {id: int, label: string, s: string}")
		g.sections["tables"] = []*modelNode{table}
		for i, id := range []int64{1, 0, -1, 1, 3} {
			row := modelRow{"id": id, "label": fmt.Sprint("label ", i), "s": "a"}
			g.table = append(g.table, modelRecord{text: fmt.Sprintf(`{"id": %d, "label": %q, "s": "a"}`, id, row["label"]), row: row})
		}
	}
	by, second := evenly(g.t, keys...), "s"
	if f.has(second) {
		second = "names_s"
	}
	f.printf("  - lookup: {table: names, by: %s}", by.name)
	f.put("label", stringKind)
	f.put(second, stringKind)
	for _, row := range f.rows {
		var match modelRow
		for _, entry := range g.table {
			if entry.row["id"] == row.modelRow[by.name] {
				match = entry.row
			}
		}
		row.modelRow["label"], row.modelRow[second] = match["label"], match["s"]
	}
}

// timely returns the rows that are not older than their watermark.
func (g *modelGraph) timely(by *flow, rows []timedRow) (kept []timedRow) {
	for _, row := range rows {
		if row.time.Before(row.watermark) {
			g.rejectLate(by, row)
		} else {
			row.arrival = arrival{time: row.time}
			kept = append(kept, row)
		}
	}
	slices.SortStableFunc(kept, func(a, b timedRow) int { return cmp.Or(a.time.Compare(b.time), slices.Compare(a.order, b.order)) })
	return kept
}

func (g *modelGraph) dedupe(f *flow) {
	by := g.someOf(f.fields, g.choose(1, 2))
	within, text := g.ticks(1, 3, 10)
	f.printf("  - dedupe: {by: [%s], within: %s}", namesOf(by), text)
	kept := map[string]time.Time{}
	f.direct, f.rows = false, slices.DeleteFunc(g.timely(f, f.rows), func(row timedRow) bool {
		key := showRow(by, row.modelRow, g.zone)
		if at, found := kept[key]; found && row.time.Sub(at) < within {
			return true
		}
		kept[key] = row.time
		return false
	})
	if f.order = min(f.order, specified); f.order == unspecified {
		f.keep(by) // any of the earliest rows will do
	}
}

func sharedFields(a, b *flow) []modelField {
	return slices.DeleteFunc(slices.Clone(a.fields), func(f modelField) bool {
		return f.kind == ratioKind || f.kind == listKind || !slices.Contains(b.fields, f)
	})
}

func (g *modelGraph) join(f, other *flow, by []modelField) {
	fields, names := slices.Clone(f.fields), map[string]string{} // by the other side's
	for _, field := range other.fields {
		if name := field.name; !slices.Contains(by, field) {
			if f.has(name) {
				if name = other.name + "_" + name; f.has(name) || other.has(name) {
					return
				}
			}
			fields, names[field.name] = append(fields, modelField{name: name, kind: field.kind}), name
		}
	}
	within, text := g.ticks(0, 1, 2, 10)
	if len(by) == 0 || len(fields) > 20 || len(pairUp(f.rows, other.rows, by, within)) > maxRows {
		return
	}
	kind := evenly(g.t, "full", "left", "right", "inner")
	f.printf("  - join: {with: %s, by: [%s], within: %s, kind: %s}", other.name, namesOf(by), text, kind)

	left, right := g.timely(f, f.rows), g.timely(f, other.rows)
	f.rows = nil
	add := func(at time.Time, l, r modelRow) {
		row := modelRow{}
		for _, field := range by {
			row[field.name] = r[field.name]
		}
		for _, field := range f.fields {
			if l != nil {
				row[field.name] = l[field.name]
			}
		}
		for from, to := range names {
			row[to] = r[from]
		}
		f.rows = append(f.rows, timedRow{modelRow: row, arrival: arrival{time: at}})
	}
	leftPaired, rightPaired := map[int]bool{}, map[int]bool{}
	for _, pair := range pairUp(left, right, by, within) {
		l, r := left[pair[0]], right[pair[1]]
		leftPaired[pair[0]], rightPaired[pair[1]] = true, true
		add(later(l.time, r.time), l.modelRow, r.modelRow)
	}
	for i, row := range left {
		if !leftPaired[i] && (kind == "left" || kind == "full") {
			add(row.time.Add(within), row.modelRow, nil)
		}
	}
	for i, row := range right {
		if !rightPaired[i] && (kind == "right" || kind == "full") {
			add(row.time.Add(within), nil, row.modelRow)
		}
	}
	other.readers = append(other.readers, f.modelNode)
	f.fields, f.sources, f.direct, f.order = fields, slices.Concat(f.sources, other.sources), false, unspecified
}

// pairUp gives up once there are too many pairs.
func pairUp(left, right []timedRow, by []modelField, within time.Duration) (pairs [][2]int) {
	byKey := map[string][]int{}
	for i, r := range right {
		if !slices.ContainsFunc(by, func(f modelField) bool { return r.modelRow[f.name] == nil }) {
			key := showRow(by, r.modelRow, time.UTC)
			byKey[key] = append(byKey[key], i)
		}
	}
	for i := 0; i < len(left) && len(pairs) <= maxRows; i++ {
		for _, j := range byKey[showRow(by, left[i].modelRow, time.UTC)] {
			if left[i].time.Sub(right[j].time).Abs() <= within {
				pairs = append(pairs, [2]int{i, j})
			}
		}
	}
	return pairs
}
