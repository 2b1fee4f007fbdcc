package processors

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/weir/weir/internal/aggregate"
	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// sliceBytes of a window's panes are merged at a time.
const sliceBytes = 2 << 20

// panes serves overlapping windows. A row is stored once, in its pane, however many windows it is in,
// and a window's panes are merged when it closes. The cursor is a window's start and the next group's fields.
type panes struct {
	*groups

	fields  *intern.Strings
	pieces  []piece
	heads   []int32 // each group's last piece
	arena   vec.Arena
	states  [][][]byte // of one group, by place
	scratch [2][]byte
}

// A piece is one pane's share of a group.
type piece struct {
	key, states []byte
	previous    int32 // of the same group, or -1
	spent       bool  // no later window needs it
}

func newPanes(g *groups) *panes { return &panes{groups: g, fields: intern.NewStrings()} }

func (p *panes) take(r *wire.Reader) {
	var header [2 * windowKeyBytes]byte
	for partial, ok := p.next(r); ok; partial, ok = p.next(r) {
		pane, after := windowOfKey(partial.Key), max(windowOfKey(partial.Key[windowKeyBytes:]), p.open)
		if last := p.spanFrom(pane); last.end <= after {
			p.rejectPartial(partial, last)
		} else if !missed(p.Begun, pane) {
			p.add(appendWindowKey(appendWindowKey(header[:0], pane), after), partial.Key[p.header:], p.arrange(pane))
		}
	}
}

func (p *panes) work() {
	for p.cursor != nil && p.shard.budget > 0 && p.shard.err == nil {
		start, from := windowOfKey(p.cursor), p.cursor[windowKeyBytes:]
		window, first := p.windowFrom(start)
		if first == nil || window.end > p.open {
			p.cursor = nil
			break
		}
		if window.start > start {
			from = nil
		}
		if rest := p.visitSlice(window, first, from, afterFields(nil), func(group uint32) { p.writeGroup(window, group) }); rest != nil {
			p.cursor = append(appendWindowKey(nil, window.start), rest...)
		} else {
			p.cursor = appendWindowKey(nil, p.report.Window.Next(window.start))
		}
	}
	if p.lazy != nil {
		p.lazy.flush()
	}
}

// windowFrom returns the first window from a start on that has a pane, and what that pane's keys start with, or nil.
func (p *panes) windowFrom(start int64) (window span, first []byte) {
	if first = p.seek(appendWindowKey(tablePrefix(nil, p.Table), start), p.header); first == nil {
		return span{}, nil
	}
	earliest, _ := p.report.Window.First(windowOfKey(first[tablePrefixBytes:]))
	return p.spanFrom(max(start, earliest)), first
}

// seek returns the table's prefix and so many more bytes of the first key from one on, or nil.
func (g *groups) seek(from []byte, size int) (prefix []byte) {
	g.shard.scan(from, tablePrefix(nil, g.Table+1), func(key, _ []byte) bool {
		prefix = bytes.Clone(key[:tablePrefixBytes+size])
		return false
	})
	return prefix
}

// visitSlice visits some of a window's groups in a range of fields, and returns the fields to go on from, if any are left.
func (p *panes) visitSlice(window span, first, from, to []byte, visit func(group uint32)) (rest []byte) {
	var prefixes [][]byte
	for prefix := first; prefix != nil && windowOfKey(prefix[tablePrefixBytes:]) < window.end; prefix = p.seek(afterFields(prefix), p.header) {
		if after := windowOfKey(prefix[tablePrefixBytes+windowKeyBytes:]); after < window.end {
			prefixes = append(prefixes, prefix)
		}
	}
	next := p.report.Window.Next(window.start)
	for _, prefix := range prefixes {
		room, spent := max(min(sliceBytes, p.shard.budget)/len(prefixes), 1), windowOfKey(prefix[tablePrefixBytes:]) < next
		p.shard.scan(slices.Concat(prefix, from), slices.Concat(prefix, to), func(key, value []byte) bool {
			if room <= 0 {
				rest = bytes.Clone(key[len(prefix):])
				to = rest
				return false
			}
			room -= len(key) + len(value) + 64
			p.gather(key, value, spent)
			return true
		})
	}

	order := make([]uint32, 0, len(p.heads))
	for group := range uint32(len(p.heads)) {
		if p.fields.At(group) < string(to) {
			order = append(order, group)
		}
	}
	slices.SortFunc(order, func(a, b uint32) int { return cmp.Compare(p.fields.At(a), p.fields.At(b)) })
	for _, group := range order {
		visit(group)
	}
	p.shard.budget -= groupOverhead * len(prefixes)
	p.fields.Reset()
	p.arena.Reset()
	p.pieces, p.heads = intern.Emptied(p.pieces), intern.Emptied(p.heads)
	return rest
}

func (p *panes) gather(key, value []byte, spent bool) {
	group := p.fields.Number(vec.AsString(key[tablePrefixBytes+p.header:]))
	if int(group) == len(p.heads) {
		p.heads = append(p.heads, -1)
	}
	p.pieces = append(p.pieces, piece{vec.AsBytes(p.arena.Keep(key)), vec.AsBytes(p.arena.Keep(value[1:])), p.heads[group], spent})
	p.heads[group] = int32(len(p.pieces) - 1)
}

func (p *panes) writeGroup(window span, number uint32) {
	if !missed(p.Begun, window.start) {
		g := p.merged(window, number)
		p.emitter().addFinal(g)
		p.shard.budget -= 2*len(g.fields) + 2*len(g.states) + groupOverhead/2
	}
	for at := p.heads[number]; at >= 0; at = p.pieces[at].previous {
		if piece := &p.pieces[at]; piece.spent {
			p.free(piece.states)
			p.shard.store.Delete(piece.key)
			p.shard.budget -= len(piece.key) + groupOverhead/2
		}
	}
}

// merged's result is valid until its next call.
func (p *panes) merged(window span, number uint32) group {
	p.states = vec.Resize(p.states, len(p.Places))
	for i := range p.states {
		p.states[i] = p.states[i][:0]
	}
	for at := p.heads[number]; at >= 0; at = p.pieces[at].previous {
		r := wire.NewReader(p.pieces[at].states)
		for i := range p.states {
			p.states[i] = append(p.states[i], r.Bytes())
		}
	}
	p.value = append(p.value[:0], 0)
	for i, states := range p.states {
		p.value = wire.AppendBytes(p.value, p.merge(&p.Places[i], states, window))
	}
	return group{window: window, fields: vec.AsBytes(p.fields.At(number)), flags: p.value[:1], states: p.value[1:]}
}

// merge's result is valid until its next call.
func (p *panes) merge(place *place, states [][]byte, window span) []byte {
	switch {
	case place.Aggregate == 0 || missed(place.Begun, window.start) || slices.ContainsFunc(states, func(state []byte) bool { return len(state) == 0 }):
		return nil
	case place.Sets != 0:
		p.scratch[0] = aggregate.CountSets(p.scratch[0][:0], states, p.setsOf(place))
		return p.scratch[0]
	}
	all := states[0]
	for i, state := range states[1:] {
		p.scratch[i%2] = p.node.functions[place.function].Merge(p.scratch[i%2][:0], all, state)
		all = p.scratch[i%2]
	}
	return all
}
