package engine_test

import (
	"maps"
	"slices"
	"time"
)

func (g *modelGraph) addAlert() {
	report := g.anyFlow()
	if report.result == nil || report.result.windows == nil {
		report = g.addReport(g.anyInputs(), true)
	}
	f, r := g.reading("alert", report), report.result
	when, needed := g.condition(report), g.choose(1, 1, 2, 3)
	remember, text := g.ticks(1, 4, 10, 30)
	f.printf("when: %q\n    for: %d\n    remember: %s", when.text, needed, text)
	f.put("alert_state", stringKind)
	f.rows, f.key = nil, append([]modelField{}, r.by...)
	raise := func(row modelRow, state string) {
		row = maps.Clone(row)
		row["alert_state"] = state
		f.rows = append(f.rows, timedRow{modelRow: row, arrival: arrival{time: row["window_end"].(time.Time).Add(-1)}})
	}

	groups, cut := map[string]map[int]modelRow{}, g.endOfInput(f.sources)
	for _, row := range r.results {
		if groups[row.group] == nil {
			groups[row.group] = map[int]modelRow{}
		}
		groups[row.group][row.window] = row.modelRow
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		rows := groups[name]
		numbers := slices.Sorted(maps.Keys(rows))
		seen, streak, known := 0, 0, false
		for n := numbers[0]; n <= numbers[len(numbers)-1] || known && !r.windows.end(n).After(cut); n++ {
			row := rows[n]
			switch {
			case row != nil:
				seen, known = n, true
			case !known || r.windows.end(n).After(cut):
				continue
			default:
				if row = r.emptyRow(rows[seen], n); r.windows.end(n-1).Sub(r.windows.end(seen)) >= remember {
					if streak >= needed {
						raise(row, "expired")
					}
					streak, known = 0, false
					continue
				}
			}
			switch when.eval(row) {
			case true:
				if streak++; streak == needed {
					raise(row, "firing")
				}
			case false:
				if streak >= needed {
					raise(row, "resolved")
				}
				streak = 0
			}
		}
	}
	g.publish("alerts", f)
}

func (r *reportSpec) emptyRow(group modelRow, window int) modelRow {
	row := modelRow{"window_start": r.windows.start(window), "window_end": r.windows.end(window)}
	for _, field := range r.by {
		row[field.name] = group[field.name]
	}
	for text, over := range r.aggregates {
		row[text] = over(nil)
	}
	for _, column := range r.columns {
		row[column.name] = column.eval(row)
	}
	return row
}

// dependsOnClock reports whether the rows that an alert gives in a silence meet another source's. Being
// idle, the alert does not hold that one back, so they may be late.
func (g *modelGraph) dependsOnClock() bool {
	below := slices.Clone(g.sections["alerts"])
	for _, f := range g.flows {
		if slices.Contains(below, f.modelNode) {
			below = append(below, f.readers...)
			if slices.Contains(g.sections["alerts"], f.modelNode) {
				continue
			}
			if g.ending == silence && slices.ContainsFunc(f.sources, func(other *modelNode) bool { return other != f.sources[0] }) {
				return true
			}
		}
	}
	return false
}
