package processors

import (
	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// Flush encodes what the Folder has folded since the last Flush, and forgets it.
func (f *Folder) Flush() shuffle.Flushed {
	flushed := make(shuffle.Flushed, len(f.reports))
	for i, r := range f.reports {
		flushed[i] = r.flush()
	}
	for _, s := range f.sources {
		for _, t := range s.tables {
			t.Reset()
		}
	}
	return flushed
}

func (f *reportFolder) flush() shuffle.FlushedReport {
	shards := f.program.run.Shards
	out := shuffle.FlushedReport{ByShard: make([][]byte, shards), LastWindowEnd: shuffle.Never}
	var p shuffle.Partial
	f.keyBytes = 0
	counts := f.counter.Counts()
	for i, records := range counts {
		if records == 0 {
			continue
		}
		group := uint32(i)
		p.Key, p.Records, p.States = f.groups.appendKey(p.Key[:0], group), records, p.States[:0]
		for _, accumulator := range f.states {
			states, start := wire.BeginBytes(p.States)
			p.States = wire.EndBytes(accumulator.AppendState(states, group), start)
		}
		fields := p.Key
		if f.windows != nil {
			window, _ := f.windowed.split(group)
			fields, out.LastWindowEnd = fields[windowKeyBytes:], max(out.LastWindowEnd, f.windows.spans[window].end)
		}
		to := &out.ByShard[shuffle.ShardOf(f.report.id, fields, shards)]
		if *to == nil {
			*to = make([]byte, 0, roomFor((len(counts)-i)/shards+1, len(p.Key)+len(p.States)+4))
		}
		*to = p.Append(*to)
	}
	return out
}

// Pack makes one commit's messages for a shard from what all the workers flushed.
func (f *Folder) Pack(shard int, flushed []shuffle.Flushed, news shuffle.News) [][]byte {
	w := shuffle.NewWriter(news.Spans)
	if news.NewSender {
		w.Layout(f.program.layout)
	}
	var latest []shuffle.Latest
	for i, r := range f.program.reports {
		var parts [][]byte
		end := int64(shuffle.Never)
		for _, worker := range flushed {
			end = max(end, worker[i].LastWindowEnd)
			if part := worker[i].ByShard[shard]; len(part) > 0 {
				parts = append(parts, part)
			}
		}
		w.Partials(i, f.combiner.combine(r, parts))
		if end != shuffle.Never {
			latest = append(latest, shuffle.Latest{Report: i, WindowEnd: end})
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
func (c *combiner) combine(r *report, parts [][]byte) []byte {
	if len(parts) == 1 {
		return parts[0]
	}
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

func (c *combiner) merge(r *report, into *shuffle.Partial, p shuffle.Partial) {
	a, b := wire.NewReader(into.States), wire.NewReader(p.States)
	c.states = c.states[:0]
	for _, function := range r.functions {
		states, start := wire.BeginBytes(c.states)
		c.states = wire.EndBytes(function.Merge(states, a.Bytes(), b.Bytes()), start)
	}
	into.Records += p.Records
	into.States = vec.AsBytes(c.arena.Keep(c.states))
}
