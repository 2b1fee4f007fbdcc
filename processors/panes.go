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

	fields *intern.Strings
	pieces []piece
	heads  []int32 // each group's last piece
	arena  vec.Arena
	states [][][]byte // of one group, by place
	merged [2][]byte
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
		first := p.seek(appendWindowKey(tablePrefix(nil, p.Table), start))
		if first == nil {
			p.cursor = nil
			break
		}
		if earliest, _ := p.report.Window.First(windowOfKey(first[tablePrefixBytes:])); earliest > start {
			start, from = earliest, nil
		}
		window := p.spanFrom(start)
		if window.end > p.open {
			p.cursor = nil
			break
		}
		if rest := p.writeSlice(window, first, from); rest != nil {
			p.cursor = append(appendWindowKey(nil, start), rest...)
		} else {
			p.cursor = appendWindowKey(nil, p.report.Window.Next(start))
		}
	}
	if p.lazy != nil {
		p.lazy.flush()
	}
}

// seek returns what the keys of the first pane from a key on start with, or nil.
func (p *panes) seek(from []byte) (prefix []byte) {
	p.shard.scan(from, tablePrefix(nil, p.Table+1), func(key, _ []byte) bool {
		prefix = bytes.Clone(key[:tablePrefixBytes+p.header])
		return false
	})
	return prefix
}

// writeSlice writes a window's groups from some fields on, and returns the fields to go on from, if any are left.
func (p *panes) writeSlice(window span, first, from []byte) (rest []byte) {
	var prefixes [][]byte
	for prefix := first; prefix != nil && windowOfKey(prefix[tablePrefixBytes:]) < window.end; prefix = p.seek(afterFields(prefix)) {
		if after := windowOfKey(prefix[tablePrefixBytes+windowKeyBytes:]); after < window.end {
			prefixes = append(prefixes, prefix)
		}
	}
	next := p.report.Window.Next(window.start)
	for _, prefix := range prefixes {
		to, room := afterFields(prefix), max(min(sliceBytes, p.shard.budget)/len(prefixes), 1)
		if rest != nil {
			to = slices.Concat(prefix, rest)
		}
		spent := windowOfKey(prefix[tablePrefixBytes:]) < next
		p.shard.scan(slices.Concat(prefix, from), to, func(key, value []byte) bool {
			if room <= 0 {
				rest = bytes.Clone(key[len(prefix):])
				return false
			}
			room -= len(key) + len(value) + 64
			p.gather(key, value, spent)
			return true
		})
	}

	order := make([]uint32, 0, len(p.heads))
	for group := range uint32(len(p.heads)) {
		if rest == nil || p.fields.At(group) < string(rest) {
			order = append(order, group)
		}
	}
	slices.SortFunc(order, func(a, b uint32) int { return cmp.Compare(p.fields.At(a), p.fields.At(b)) })
	for _, group := range order {
		p.writeGroup(window, group)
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
		fields := vec.AsBytes(p.fields.At(number))
		p.emitter().addFinal(group{window: window, fields: fields, flags: p.value[:1], states: p.value[1:]})
		p.shard.budget -= 2*len(fields) + 2*len(p.value) + groupOverhead/2
	}
	for at := p.heads[number]; at >= 0; at = p.pieces[at].previous {
		if piece := &p.pieces[at]; piece.spent {
			p.free(piece.states)
			p.shard.store.Delete(piece.key)
			p.shard.budget -= len(piece.key) + groupOverhead/2
		}
	}
}

// merge's result is valid until its next call.
func (p *panes) merge(place *place, states [][]byte, window span) []byte {
	switch {
	case place.Aggregate == 0 || missed(place.Begun, window.start) || slices.ContainsFunc(states, func(state []byte) bool { return len(state) == 0 }):
		return nil
	case place.Sets != 0:
		p.merged[0] = aggregate.CountSets(p.merged[0][:0], states, p.setsOf(place))
		return p.merged[0]
	}
	all := states[0]
	for i, state := range states[1:] {
		p.merged[i%2] = p.node.functions[place.function].Merge(p.merged[i%2][:0], all, state)
		all = p.merged[i%2]
	}
	return all
}
