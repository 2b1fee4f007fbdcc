package over

import (
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/window"
)

// peersOf returns the ranks of the rows that have an entry's sort key.
func (p *partition) peersOf(e entry) (from, to int64) {
	return p.rows.Rank(e.sortKey()), p.rows.Rank(keyspace.AfterFields(e.sortKey()))
}

// frameOf returns a call's frame for a row. It may end before it starts.
func (p *partition) frameOf(c *call, e entry, rank int64) span {
	return span{p.boundOf(c.Frame.Unit, c.Frame.Start, e, c.startEdge, rank, 0), p.boundOf(c.Frame.Unit, c.Frame.End, e, c.endEdge, rank, 1)}
}

// boundOf returns the rank of the first row at a bound, or with past set to 1, of the first row after it.
func (p *partition) boundOf(unit window.Unit, b window.Bound, e entry, edge int, rank, past int64) int64 {
	rows := p.rows.Len()
	distance := min(b.Offset, rows)
	switch b.Kind {
	case window.UnboundedPreceding:
		return 0
	case window.UnboundedFollowing:
		return rows
	case window.Preceding:
		distance = -distance
	}
	key := e.sortKey()
	switch {
	case unit == window.Rows:
		return min(max(rank+distance+past, 0), rows)
	case unit == window.Groups:
		group := max(p.peers.Rank(key)+distance+past, 0)
		if group >= p.peers.Len() {
			return rows
		}
		return p.rows.Rank(p.peers.At(group).Key)
	case b.Edge != nil:
		key = e.input(edge)
	}
	if past == 1 {
		key = keyspace.AfterFields(key)
	}
	return p.rows.Rank(key)
}

// A frameCache has the last states that were merged, since rows next to each other often share a frame.
// It holds while the partition settles. The summaries are under nil.
type frameCache map[*call]merged

type merged struct {
	span
	state []byte
}

// stateOf returns an aggregate's state of a frame.
func (p *partition) stateOf(c *call, frame span) (state []byte) {
	owner := c
	if c.summary >= 0 {
		owner = nil
	}
	last, known := p.frames[owner]
	switch {
	case frame.from >= frame.to:
		return accumulate.AppendEmpty(nil, c.function)
	case known && last.span == frame:
	case owner == nil:
		last.state = p.rows.Summary(frame.from, frame.to)
	case known && last.from == frame.from && last.to < frame.to:
		last.state = merge(c.function, nil, last.state, p.mergeRows(c, span{last.to, frame.to}))
	default:
		last.state = p.mergeRows(c, frame)
	}
	p.frames[owner] = merged{frame, last.state}
	if p.Charge(len(last.state)); owner != nil {
		state = last.state
	}
	for r, i := wire.NewReader(last.state), 0; i <= c.summary; i++ {
		state = r.Bytes()
	}
	if len(state) == 0 {
		return accumulate.AppendEmpty(nil, c.function)
	}
	return state
}

// mergeRows is for an aggregate that collects its values, whose summaries would be as large as the rows. It merges
// halves, so that no state is copied for each row.
func (p *partition) mergeRows(c *call, rows span) []byte {
	if rows.to-rows.from == 1 {
		return entry(p.rows.At(rows.from).Key).input(c.element)
	}
	middle := (rows.from + rows.to) / 2
	return merge(c.function, nil, p.mergeRows(c, span{rows.from, middle}), p.mergeRows(c, span{middle, rows.to}))
}
