package watch

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tidwall/gjson"
)

const (
	chartWindows = 60
	chartGroups  = 6
	chartColumns = 24
)

// A Chart has a report's last windows that were read whole.
type Chart struct {
	Starts  []int64       `json:"starts"`
	Groups  int           `json:"groups"` // in those windows
	Columns []ChartColumn `json:"columns"`
}

// A ChartColumn has a line for each of the groups that are largest in it.
type ChartColumn struct {
	Name  string `json:"name"`
	Lines []Line `json:"lines"`
}

// A Line has a value for each of the chart's windows.
type Line struct {
	Group  row    `json:"group"`
	Values []cell `json:"values"`
}

func (n *Node) chart(starts []int64, windows map[int64]map[string]row) *Chart {
	by := n.columns(n.By...)
	groups := map[string]map[int]row{} // by window
	var all []row
	for i, start := range starts {
		for _, r := range windows[start] {
			key := r.key(by)
			if groups[key] == nil {
				groups[key] = map[int]row{}
			}
			groups[key][i], all = r, append(all, r)
		}
	}
	measures := n.measures(all)
	if len(measures) == 0 {
		return nil
	}
	chart, keys := &Chart{Starts: starts, Groups: len(groups)}, slices.Sorted(maps.Keys(groups))
	for _, column := range measures[:min(len(measures), chartColumns)] {
		out := ChartColumn{Name: n.output.Fields[column]}
		for _, key := range largest(keys, groups, column) {
			line := Line{Values: make([]cell, len(starts))}
			for i, r := range groups[key] {
				if line.Group == nil {
					line.Group = r.pick(by).kept()
				}
				if r[column].Type == gjson.Number {
					line.Values[i] = r[column].kept()
				}
			}
			out.Lines = append(out.Lines, line)
		}
		chart.Columns = append(chart.Columns, out)
	}
	return chart
}

// largest picks some of the sorted keys, and keeps their order.
func largest(keys []string, groups map[string]map[int]row, column int) []string {
	type sized struct {
		key  string
		size float64
	}
	var best []sized
	for _, key := range keys {
		g := sized{key: key}
		for _, r := range groups[key] {
			g.size += math.Abs(r[column].Num)
		}
		if len(best) < chartGroups || g.size > best[chartGroups-1].size {
			best = append(best[:min(len(best), chartGroups-1)], g)
			slices.SortStableFunc(best, func(a, b sized) int { return cmp.Compare(b.size, a.size) })
		}
	}
	picked := make([]string, len(best))
	for i, g := range best {
		picked[i] = g.key
	}
	slices.Sort(picked)
	return picked
}
