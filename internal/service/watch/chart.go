package watch

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/service/sift"
)

const (
	recentWindows = 60 // are charted beside the last
	chartWindows  = 2000
	chartGroups   = 6
)

// A Chart follows one column of a page's first groups through the windows that were read whole.
type Chart struct {
	Column  string  `json:"column"`
	Starts  []int64 `json:"starts"`
	Lines   []Line  `json:"lines"`
	Partial bool    `json:"partial,omitempty"` // the range has earlier windows too
}

// A Line has a value for each of the chart's windows.
type Line struct {
	Group  row `json:"group"`
	Values row `json:"values"`
}

func groupKey(dst []byte, cells []gjson.Result) []byte {
	for _, cell := range cells {
		dst = append(append(dst, cell.Raw...), ',')
	}
	return dst
}

func (f *finding) addChart(ctx context.Context, s *snapshot, r *Request) error {
	measures := r.measures()
	if len(measures) == 0 || len(f.page.Rows) == 0 {
		return nil
	}
	chart, by := &Chart{Column: measures[max(slices.Index(measures, *r.chart), 0)]}, r.node.Key
	fields, lines := append(slices.Clone(by), chart.Column), map[string]int{}
	rows, _ := r.question.InOrder(f.page)
	for _, found := range rows {
		group := cellsOf(found.JSON, by)
		if _, known := lines[string(groupKey(nil, group))]; !known && len(lines) < chartGroups {
			lines[string(groupKey(nil, group))], chart.Lines = len(lines), append(chart.Lines, Line{Group: shown(group)})
		}
	}
	windows, key := map[int64]*[chartGroups]json.RawMessage{}, []byte(nil)
	w := &walk{from: r.from, to: r.to, depth: r.depth}
	if f.Window != nil {
		w.from, w.to, w.depth = max(r.from, *f.Window-(recentWindows-1)*r.node.Step), *f.Window+1, defaultDepth
	}
	w.visit = func(at int64, found sift.Row) {
		cells := cellsOf(found.JSON, fields)
		key = groupKey(key[:0], cells[:len(by)])
		if line, charted := lines[string(key)]; charted && cells[len(by)].Type == gjson.Number {
			if windows[at] == nil {
				windows[at] = new([chartGroups]json.RawMessage)
			}
			windows[at][line] = shown(cells[len(by):])[0]
		}
	}
	if r.latest && f.page.Total > defaultDepth/2 { // not even two windows could be read
		return nil
	} else if err := f.walk(ctx, s, r.node, w); err != nil {
		return err
	}
	starts := slices.DeleteFunc(slices.Sorted(maps.Keys(windows)), func(start int64) bool { return w.Partial && start <= w.Since })
	chart.Starts, chart.Partial = starts[max(len(starts)-chartWindows, 0):], w.Partial || len(starts) > chartWindows
	for i := range chart.Lines {
		for _, start := range chart.Starts {
			chart.Lines[i].Values = append(chart.Lines[i].Values, windows[start][i])
		}
	}
	if len(chart.Starts) > 0 {
		f.Chart = chart
	}
	return nil
}
