package send

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/kafka"
)

// A backfill keeps a node's history from a target that pages people.
//
// An alert that still fires when its backfill ends is no history: no later row will tell of it until it is resolved.
// So the last backfilled row of each group is held until then, and the sender's position stays before it.
type backfill struct {
	*Link
	held map[string]*Row
	ends map[kafka.Partition]kafka.Bounds // of the topic, once the backfill was over
}

func (b *backfill) holds() bool { return b != nil && len(b.held) > 0 }

// filter returns the rows that are to be sent now.
func (b *backfill) filter(ctx context.Context, rows []*Row) (passed []*Row, err error) {
	if b.State < 0 {
		return slices.DeleteFunc(rows, func(row *Row) bool { return row.Backfill }), nil
	}
	for _, row := range rows {
		key := b.KeyOf(b.Cells(row))
		// An end whose beginning is not in the backfill is that of an alert which the target has been told of.
		if row.Backfill && (b.held[key] != nil || b.Firing(b.Cells(row))) {
			b.held[key] = row
			continue
		}
		if earlier := b.held[key]; earlier != nil {
			passed = b.release(passed, earlier)
			delete(b.held, key)
		}
		passed = append(passed, row)
	}
	if b.holds() && b.ends == nil && !b.options.Backfilling(b.Output.Node) {
		if b.ends, err = b.Term.Cluster.Bounds(ctx, b.Term.Topic.Name); err != nil {
			return nil, err
		}
	}
	if b.ends == nil || slices.ContainsFunc(b.Term.Cursors, func(c *relay.Cursor) bool { return c.Next < b.ends[c.Partition].End }) {
		return passed, nil
	}
	byOffset := func(x, y *Row) int {
		return cmp.Or(cmp.Compare(x.Partition, y.Partition), cmp.Compare(x.Offset, y.Offset))
	}
	for _, row := range slices.SortedFunc(maps.Values(b.held), byOffset) {
		passed = b.release(passed, row)
	}
	clear(b.held)
	b.ends = nil
	return passed, nil
}

// release passes on a row that fires. A target that keeps the firing alerts also gets one that has ended.
func (b *backfill) release(rows []*Row, row *Row) []*Row {
	if b.Firing(b.Cells(row)) || b.KeepsAlerts {
		return append(rows, row)
	}
	return rows
}
