package watch

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/lang/plan"
)

const (
	reportDepth = 8192 // offsets
	streamDepth = 256
	maxRows     = 50
)

// Rows are the last that a node has written: a report's last window or its totals, or a stream's last rows.
type Rows struct {
	Fields  []string `json:"fields"`
	Rows    []row    `json:"rows"`
	Total   int      `json:"total"`             // that those were chosen from
	Largest string   `json:"largest,omitempty"` // the field that they were chosen by
	Partial bool     `json:"partial,omitempty"` // there are more than were read
	Chart   *Chart   `json:"chart,omitempty"`
	Reach
}

// Rows reads the end of a node's topic.
func (w *Watcher) Rows(node string) (rows Rows, err error) {
	i := slices.IndexFunc(w.graph, func(n Node) bool { return n.Name == node && n.output != nil })
	if i < 0 {
		return Rows{}, ErrNoSuchNode
	}
	n := &w.graph[i]
	depth, sum := int64(streamDepth), n.lastRows
	if n.output.Sink != nil || n.output.IsOriginal() {
		sum = lastValues
	} else if n.Like == plan.ReportNode && n.window.Fixed() {
		depth, sum = reportDepth, n.lastWindow
	} else if n.Like == plan.ReportNode && n.Window == "" {
		depth, sum = reportDepth, n.totals
	}
	err = w.ask(func(ctx context.Context, conn *connection) {
		rows = summaryOf(conn.rows, node).get(ctx, conn, n.Writes, depth, decoding(n, sum))
	})
	return rows, err
}

func (n *Node) lastRows(t tail) Rows {
	var rows []row
	for _, e := range newestFirst(t.entries) {
		if len(rows) == maxRows {
			break
		}
		if r := n.parse(e); r != nil && (n.Like != plan.ReportNode || isFinal(e)) {
			rows = append(rows, r)
		}
	}
	return Rows{Fields: n.output.Fields, Rows: keepRows(rows, maxRows), Total: len(rows), Reach: t.Reach}
}

// lastValues is for records of any format: a Go program's, and a source's own.
func lastValues(t tail) Rows {
	entries := newestFirst(t.entries)
	rows := make([]row, min(len(entries), maxRows))
	for i := range rows {
		rows[i] = row{textCell(printable(entries[i].key)), textCell(printable(entries[i].value))}
	}
	return Rows{Fields: []string{"key", "value"}, Rows: rows, Total: len(rows), Reach: t.Reach}
}

// hasOwnKeys reports whether the job sets the records' keys, which then need not tell groups apart.
func (n *Node) hasOwnKeys() bool { return n.output.Parts != nil && n.output.Parts.Key != nil }

func (n *Node) groupOf(e entry, r row) string {
	if n.hasOwnKeys() {
		return r.key(n.columns(n.By...))
	}
	return string(e.key)
}

func isFinal(e entry) bool { return e.header("weir-final") == "true" }

func (n *Node) totals(t tail) Rows {
	latest := map[string]entry{}
	for _, e := range t.entries {
		latest[string(e.key)] = e
	}
	var rows []row
	for _, e := range latest {
		if r := n.parse(e); r != nil {
			rows = append(rows, r)
		}
	}
	out := n.table(rows, t.Reach)
	out.Partial = !t.Whole
	return out
}

func (n *Node) lastWindow(t tail) Rows {
	windows := map[int64]map[string]row{} // by start, and by key: a job that was reset writes its rows again
	startAt := slices.Index(n.output.Fields, n.Bounds[0])
	// A partition has its final rows in the order of their windows, so only the first that was read can lack some.
	incompleteUntil, unseen := int64(math.MinInt64), maps.Clone(t.cut)
	for _, e := range t.entries {
		if !isFinal(e) {
			continue
		}
		r := n.parse(e)
		if r == nil {
			continue
		}
		at, err := time.Parse(time.RFC3339Nano, r[startAt].Str)
		if err != nil {
			continue
		}
		start := at.UnixMilli()
		if unseen[e.partition] {
			incompleteUntil, unseen[e.partition] = max(incompleteUntil, start), false
		}
		if windows[start] == nil {
			windows[start] = map[string]row{}
		}
		windows[start][n.groupOf(e, r)] = r
	}
	starts := slices.Sorted(maps.Keys(windows))
	if len(starts) == 0 {
		return n.table(nil, t.Reach)
	}
	last := starts[len(starts)-1]
	out := n.table(slices.Collect(maps.Values(windows[last])), t.Reach)
	// A partition that gave only updates may have had final rows before them.
	out.Partial = last <= incompleteUntil || n.output.Updates && slices.Contains(slices.Collect(maps.Values(unseen)), true)
	starts = slices.DeleteFunc(starts, func(start int64) bool { return start <= incompleteUntil })
	out.Chart = n.chart(starts[max(len(starts)-chartWindows, 0):], windows)
	return out
}

// table shows rows by rank or by group. Of too many without a rank it takes the largest.
func (n *Node) table(rows []row, reach Reach) Rows {
	out := Rows{Fields: n.output.Fields, Total: len(rows), Reach: reach}
	if n.Ranked {
		sortRows(rows, n.columns(append(slices.Clone(n.per), plan.RankField)...))
	} else {
		sortRows(rows, n.columns(n.By...))
	}
	if measures := n.measures(rows); len(rows) > maxRows && !n.Ranked && len(measures) > 0 {
		first := measures[0]
		out.Largest = out.Fields[first]
		slices.SortStableFunc(rows, func(a, b row) int {
			if a[first].Type != b[first].Type {
				return cmp.Compare(b[first].Type, a[first].Type) // nulls last
			}
			return compareCells(b[first], a[first])
		})
	}
	out.Rows = keepRows(rows, maxRows)
	return out
}

// measures finds the report's columns that hold numbers.
func (n *Node) measures(rows []row) (indexes []int) {
	for i, name := range n.output.Fields {
		isKey := slices.Contains(n.By, name) || n.Ranked && name == plan.RankField
		if !isKey && slices.ContainsFunc(rows, func(r row) bool { return r[i].Type == gjson.Number }) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
