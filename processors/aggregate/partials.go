package aggregate

import (
	"cmp"
	"slices"
	"sync"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/keyspace"
)

func (f *folder) Flush() shuffle.FlushedNode {
	header, spills := f.report.headerBytes(), f.report.spills()
	out := shuffle.FlushedNode{ByShard: make([][]byte, f.Shards), Last: shuffle.Never}
	var p shuffle.Partial
	counts := f.counter.Counts()
	order := f.flushOrder(len(counts))
	for i := range counts {
		group := uint32(i)
		if order != nil {
			group = order[i]
		}
		records := counts[group]
		if records == 0 {
			continue
		}
		var last int64
		p.Key, last = f.appendKey(p.Key[:0], group)
		p.Records, p.States, out.Last = records, p.States[:0], max(out.Last, last)
		for _, accumulator := range f.states {
			states, start := wire.BeginBytes(p.States)
			if spills {
				states = appendChunk(states, accumulator, group)
			} else {
				states = accumulator.AppendState(states, group)
			}
			p.States = wire.EndBytes(states, start)
		}
		to := &out.ByShard[shuffle.ShardOf(f.env.Seed, p.Key[header:], f.Shards)]
		if *to == nil {
			*to = make([]byte, 0, batch.RoomFor((len(counts)-i)/f.Shards+1, len(p.Key)+len(p.States)+4))
		}
		*to = p.Append(*to)
		if spills {
			*to = f.appendRest(*to, p.Key, group)
		}
	}
	return out
}

// flushOrder is nil if any order will do. Where overlapping windows write updates, a group's panes go
// together. They change nearly the same windows, and each commit writes every window that it has changed.
func (f *folder) flushOrder(groups int) []uint32 {
	if !f.report.Window.Hops() || !f.report.Updates || f.env.Bounded {
		return nil
	}
	order := make([]uint32, groups)
	for i := range order {
		order[i] = uint32(i)
	}
	slices.SortFunc(order, func(a, b uint32) int {
		_, fieldsOfA := f.inPanes.split(a)
		_, fieldsOfB := f.inPanes.split(b)
		return cmp.Or(cmp.Compare(fieldsOfA, fieldsOfB), cmp.Compare(a, b))
	})
	return order
}

// appendKey also returns how far the shards have to close for the group's rows to be written.
func (f *folder) appendKey(dst []byte, group uint32) (key []byte, last int64) {
	if f.panes == nil {
		return f.groups.appendKey(dst, group), shuffle.Never
	}
	pane, fields := f.inPanes.split(group)
	if f.report.Gap() == 0 {
		return f.groups.appendKey(dst, group), f.panes.panes[pane].lastEnd
	}
	e := f.extents[group]
	key = f.inPanes.second.appendKey(keyspace.AppendTime(keyspace.AppendTime(dst, e.first), e.last), fields)
	if f.report.Window.Session {
		return key, f.report.Window.Due(e.last)
	}
	return key, e.last + 1
}

func appendChunk(dst []byte, accumulator accumulate.Accumulator, group uint32) []byte {
	if chunker, ok := accumulator.(accumulate.Chunker); ok {
		return chunker.AppendChunk(dst, group)
	}
	return accumulator.AppendState(dst, group)
}

// appendRest appends the values that did not fit a group's partial, as partials of no rows.
func (f *folder) appendRest(dst, key []byte, group uint32) []byte {
	for i, accumulator := range f.states {
		for values, ok := accumulator.(accumulate.Chunker); ok && values.More(group); {
			p := shuffle.Partial{Key: key}
			for j, function := range f.functions {
				states, start := wire.BeginBytes(p.States)
				if j == i {
					states = values.AppendChunk(states, group)
				} else {
					states = accumulate.AppendEmpty(states, function)
				}
				p.States = wire.EndBytes(states, start)
			}
			dst = p.Append(dst)
		}
	}
	return dst
}

// A combiner merges the partials that several workers have for one group.
type combiner struct {
	keys     *intern.Strings
	partials []shuffle.Partial
	arena    vec.Arena
	states   []byte

	waiting    []shuffle.Partial
	unnumbered intern.Batch // their keys
}

// combiners are shared by the reports, since a worker combines for one at a time.
var combiners = sync.Pool{New: func() any { return &combiner{keys: intern.NewStrings()} }}

func (f *folder) Combine(entries [][]byte) [][]byte {
	if f.report.sendsPieces() && !f.env.Bounded {
		return markPieces(entries)
	}
	if len(entries) == 1 || f.report.spills() || f.report.Gap() != 0 {
		return entries
	}
	c := combiners.Get().(*combiner)
	defer combiners.Put(c)
	size := 0
	for _, partials := range entries {
		size += len(partials)
		for in := wire.NewReader(partials); in.More(); {
			p := shuffle.ReadPartial(&in)
			c.waiting = append(c.waiting, p)
			if c.unnumbered.Add(p.Key); c.unnumbered.Full() || !in.More() {
				c.mergeWaiting(f.functions)
			}
		}
	}
	out := make([]byte, 0, size)
	for _, p := range c.partials {
		out = p.Append(out)
	}
	clear(c.partials)
	c.partials = c.partials[:0]
	c.keys.Reset()
	c.arena.Reset()
	return [][]byte{out}
}

func (c *combiner) mergeWaiting(functions []accumulate.Function) {
	for i, n := range c.unnumbered.Number(c.keys) {
		if int(n) < len(c.partials) {
			c.merge(functions, &c.partials[n], c.waiting[i])
		} else {
			c.partials = append(c.partials, c.waiting[i])
		}
	}
	clear(c.waiting)
	c.waiting = c.waiting[:0]
}

func (c *combiner) merge(functions []accumulate.Function, into *shuffle.Partial, p shuffle.Partial) {
	a, b := wire.NewReader(into.States), wire.NewReader(p.States)
	c.states = c.states[:0]
	for _, function := range functions {
		states, start := wire.BeginBytes(c.states)
		c.states = wire.EndBytes(function.Merge(states, a.Bytes(), b.Bytes()), start)
	}
	into.Records += p.Records
	into.States = vec.AsBytes(c.arena.Keep(c.states))
}
