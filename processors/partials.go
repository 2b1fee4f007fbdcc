package processors

import (
	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// Flush encodes what the Folder has gathered since the last Flush, and forgets it.
func (f *Folder) Flush() shuffle.Flushed {
	flushed := make(shuffle.Flushed, len(f.parts))
	for i, part := range f.parts {
		flushed[i] = part.flush()
	}
	for _, flow := range f.flows {
		for _, t := range flow.tables {
			t.Reset()
		}
	}
	return flushed
}

func (f *reportFolder) bytes() int { return 2*f.keyBytes + 16*len(f.extents) }

// headerBytes is what a partial's key has before the group's fields: a window's start, a pane's start
// and its paneKey.after, or the extent of some rows of a session.
func headerBytes(r *plan.Report) int {
	switch {
	case r.Window.Hops() || r.Gap() != 0:
		return 2 * windowKeyBytes
	case r.Window.Fixed():
		return windowKeyBytes
	}
	return 0
}

func (f *reportFolder) flush() shuffle.FlushedNode {
	shards, header := f.program.run.Shards, headerBytes(f.node.report)
	out := shuffle.FlushedNode{ByShard: make([][]byte, shards), Last: shuffle.Never}
	var p shuffle.Partial
	counts := f.counter.Counts()
	for i, records := range counts {
		if records == 0 {
			continue
		}
		group := uint32(i)
		var last int64
		p.Key, last = f.appendKey(p.Key[:0], group)
		p.Records, p.States, out.Last = records, p.States[:0], max(out.Last, last)
		for _, accumulator := range f.states {
			states, start := wire.BeginBytes(p.States)
			p.States = wire.EndBytes(accumulator.AppendState(states, group), start)
		}
		to := &out.ByShard[shuffle.ShardOf(f.node.stage.ID, p.Key[header:], shards)]
		if *to == nil {
			*to = make([]byte, 0, roomFor((len(counts)-i)/shards+1, len(p.Key)+len(p.States)+4))
		}
		if *to = p.Append(*to); f.node.hasSets {
			*to = f.appendRest(*to, p.Key, group)
		}
	}
	f.keyBytes, f.extents = 0, intern.Emptied(f.extents)
	return out
}

// appendKey also returns how far the shards have to close for the group's rows to be written.
func (f *reportFolder) appendKey(dst []byte, group uint32) (key []byte, last int64) {
	if f.windows == nil {
		return f.groups.appendKey(dst, group), shuffle.Never
	}
	pane, fields := f.windowed.split(group)
	r := f.node.report
	if r.Gap() == 0 {
		return f.groups.appendKey(dst, group), f.windows.panes[pane].lastEnd
	}
	e := f.extents[group]
	key = f.windowed.second.appendKey(appendWindowKey(appendWindowKey(dst, e.first), e.last), fields)
	if r.Window.Session {
		return key, plan.Shift(e.last, r.Gap())
	}
	return key, e.last + 1
}

// appendRest appends the distinct values that did not fit a group's partial, as partials of no rows.
func (f *reportFolder) appendRest(dst, key []byte, group uint32) []byte {
	for i, accumulator := range f.states {
		for values, ok := accumulator.(*aggregate.Values); ok && values.More(group); {
			p := shuffle.Partial{Key: key}
			for j, function := range f.node.functions {
				states, start := wire.BeginBytes(p.States)
				if j == i {
					states = values.AppendState(states, group)
				} else {
					states = aggregate.AppendEmpty(states, function)
				}
				p.States = wire.EndBytes(states, start)
			}
			dst = p.Append(dst)
		}
	}
	return dst
}

// Pack makes one commit's messages for a shard from what all the workers flushed.
func (f *Folder) Pack(shard int, flushed []shuffle.Flushed, news shuffle.News) [][]byte {
	w := shuffle.NewWriter(news.Spans)
	if news.NewSender {
		w.Layout(f.program.layout)
	}
	var latest []shuffle.Latest
	for i, n := range f.program.nodes {
		var parts [][]byte
		last := int64(shuffle.Never)
		for _, worker := range flushed {
			last = max(last, worker[i].Last)
			if part := worker[i].ByShard[shard]; len(part) > 0 {
				parts = append(parts, part)
			}
		}
		if len(parts) > 1 && n.report != nil && !n.hasSets && n.report.Gap() == 0 {
			parts = [][]byte{f.combiner.combine(n, parts)}
		}
		for _, part := range parts {
			w.Partials(i, part)
		}
		if last != shuffle.Never {
			latest = append(latest, shuffle.Latest{Node: i, End: last})
		}
	}
	w.Latest(latest)
	w.Progress(news.Progress)
	return w.Messages()
}

// A combiner merges the partials that several workers have for one group.
type combiner struct {
	keys     *intern.Strings
	partials []shuffle.Partial
	arena    vec.Arena
	states   []byte
	out      []byte
}

// combine's result is valid until its next call.
func (c *combiner) combine(r *node, parts [][]byte) []byte {
	for _, part := range parts {
		for in := wire.NewReader(part); in.More(); {
			p := shuffle.ReadPartial(&in)
			if n := int(c.keys.Number(vec.AsString(p.Key))); n < len(c.partials) {
				c.merge(r, &c.partials[n], p)
			} else {
				c.partials = append(c.partials, p)
			}
		}
	}
	c.out = c.out[:0]
	for _, p := range c.partials {
		c.out = p.Append(c.out)
	}
	if len(c.partials) > 0 {
		clear(c.partials)
		c.partials = c.partials[:0]
		c.keys.Reset()
		c.arena.Reset()
	}
	return c.out
}

func (c *combiner) merge(r *node, into *shuffle.Partial, p shuffle.Partial) {
	a, b := wire.NewReader(into.States), wire.NewReader(p.States)
	c.states = c.states[:0]
	for _, function := range r.functions {
		states, start := wire.BeginBytes(c.states)
		c.states = wire.EndBytes(function.Merge(states, a.Bytes(), b.Bytes()), start)
	}
	into.Records += p.Records
	into.States = vec.AsBytes(c.arena.Keep(c.states))
}
