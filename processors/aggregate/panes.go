package aggregate

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// sliceBytes of a window's panes are merged at a time.
const sliceBytes = 1 << 20

// panes serves overlapping windows. A row is stored once, in its pane, however many windows it is in.
//
// A key is a pane's start, the time after which the windows end that it counts in (see paneKey), and the
// group's fields. The cursor is a window's start and the next group's fields.
//
// Windows are read from a slider while that fits in memory. Otherwise each is merged from its panes, a slice of the groups at a time.
type panes struct {
	*groups
	slider    *slider
	slideFrom int64 // the start of the first window for which to try a slider
	trimmed   int64 // no pane before this is stored

	fields  *intern.Strings
	pieces  []piece
	heads   []int32 // each group's last piece
	arena   vec.Arena
	states  [][][]byte // of one group, by part
	scratch [2][]byte
}

// A piece is one pane's share of a group.
type piece struct {
	states   []byte
	previous int32 // of the same group, or -1
}

func newPanes(g *groups) *panes {
	p := &panes{groups: g, fields: intern.NewStrings(), slideFrom: shuffle.Never, trimmed: shuffle.Never}
	if !g.report.Caches() {
		p.slideFrom = shuffle.Forever
	}
	return p
}

func (p *panes) PrefetchEntry(key []byte) { p.State.Prefetch(key, nil) }

func (p *panes) Take(r *wire.Reader) operator.Status {
	partial, ok := p.next(r)
	if !ok {
		return operator.Done
	}
	key := paneKey{keyspace.Time(partial.Key), max(keyspace.Time(partial.Key[keyspace.TimeBytes:]), p.Frontier)}
	if last := p.lastWindow(key.start); last.End <= key.after {
		p.rejectPartial(partial, last)
	} else if !missed(p.Begun, key.start) {
		var header [2 * keyspace.TimeBytes]byte
		p.add(key.append(header[:0]), partial.Key[p.header:], p.arrange(key.start))
		if p.slider != nil && key.start < p.slider.window.End {
			p.slider.waiting[key] = true
		}
	}
	return operator.Done
}

func (p *panes) Work() {
	defer p.sweep()
	if p.Cursor == nil || p.Full() || !p.trim() {
		return
	}
	for first := true; (first || !p.Full()) && !p.Failed(); first = false {
		start, from := keyspace.Time(p.Cursor), p.Cursor[keyspace.TimeBytes:]
		window, found := p.windowFrom(start)
		if !found || window.End > p.Frontier {
			p.Cursor = keyspace.AppendTime(nil, max(start, p.firstOpen()))
			if p.trim() {
				p.Cursor = nil
			}
			break
		}
		if window.Start > start {
			from = nil
		}
		if rest := p.give(window, from); rest != nil {
			p.Cursor = append(keyspace.AppendTime(nil, window.Start), rest...)
		} else {
			p.Cursor = keyspace.AppendTime(nil, p.report.Window.Next(window.Start))
		}
	}
	p.results.flush()
}

// trim deletes the panes before the cursor's window.
func (p *panes) trim() (done bool) {
	end := keyspace.Time(p.Cursor)
	if p.trimmed < end {
		next := p.State.Consume(keyspace.AppendTime(nil, p.trimmed), keyspace.AppendTime(nil, end), func(_, value []byte) { p.free(value[1:]) })
		if next != nil {
			p.trimmed = keyspace.Time(next)
			return false
		}
	}
	p.trimmed = end
	return true
}

// windowFrom returns the first window from a start on that has a pane.
func (p *panes) windowFrom(start int64) (window operator.Span, found bool) {
	if p.slider != nil && p.slider.newest >= start {
		return p.lastWindow(start), true
	}
	first := p.State.First(keyspace.AppendTime(nil, start), nil)
	if first == nil {
		return window, false
	}
	earliest, _ := p.report.Window.First(keyspace.Time(first))
	return p.lastWindow(max(start, earliest)), true
}

// give gives a window's groups from some fields on, and returns the fields to go on from, if any are left.
func (p *panes) give(window operator.Span, from []byte) (rest []byte) {
	if missed(p.Begun, window.Start) {
		return nil
	}
	if p.slider == nil && window.Start >= p.slideFrom {
		p.slider = newSlider(p.groups)
	}
	if p.slider != nil && !p.slider.moveTo(window) {
		p.slider, p.slideFrom = nil, window.End
	}
	if p.slider != nil {
		return p.slider.give(from)
	}
	return p.visitSlice(window, from, keyspace.AfterFields(nil), p.out().addFinal)
}

// visitSlice visits some of a window's groups in a range of fields, and returns the fields to go on from, if any are left.
func (p *panes) visitSlice(window operator.Span, from, to []byte, visit func(group)) (rest []byte) {
	var prefixes [][]byte
	end := keyspace.AppendTime(nil, window.End)
	for key := p.State.First(keyspace.AppendTime(nil, window.Start), end); key != nil; key = p.State.First(keyspace.AfterFields(key[:p.header]), end) {
		if readPaneKey(key).after < window.End {
			prefixes = append(prefixes, key[:p.header])
		}
	}
	for _, prefix := range prefixes {
		room := max(sliceBytes/len(prefixes), 1)
		p.State.Scan(slices.Concat(prefix, from), slices.Concat(prefix, to), func(key, value []byte) bool {
			if room <= 0 {
				rest = bytes.Clone(key[p.header:])
				to = rest
				return false
			}
			room -= len(key) + len(value) + 64
			p.addPiece(key[p.header:], value[1:])
			return true
		})
	}

	order := make([]uint32, 0, len(p.heads))
	for number := range uint32(len(p.heads)) {
		if p.fields.At(number) < string(to) {
			order = append(order, number)
		}
	}
	slices.SortFunc(order, func(a, b uint32) int { return cmp.Compare(p.fields.At(a), p.fields.At(b)) })
	for _, number := range order {
		visit(p.merged(window, number))
	}
	p.fields.Reset()
	p.arena.Reset()
	p.pieces, p.heads = intern.Emptied(p.pieces), intern.Emptied(p.heads)
	return rest
}

func (p *panes) addPiece(fields, states []byte) {
	number := p.fields.Number(vec.AsString(fields))
	if int(number) == len(p.heads) {
		p.heads = append(p.heads, -1)
	}
	p.pieces = append(p.pieces, piece{vec.AsBytes(p.arena.Keep(states)), p.heads[number]})
	p.heads[number] = int32(len(p.pieces) - 1)
}

// merged's result is valid until its next call.
func (p *panes) merged(window operator.Span, number uint32) group {
	p.states = vec.Resize(p.states, len(p.Parts))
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
		p.value = wire.AppendBytes(p.value, p.merge(&p.Parts[i], states, window))
	}
	return group{window: window, fields: vec.AsBytes(p.fields.At(number)), flags: p.value[:1], states: p.value[1:]}
}

// merge's result is valid until its next call.
func (p *panes) merge(part *operator.Part, states [][]byte, window operator.Span) []byte {
	switch {
	case part.ID == 0 || missed(part.Begun, window.Start) || slices.ContainsFunc(states, func(state []byte) bool { return len(state) == 0 }):
		return nil
	case p.spiller(part) != nil:
		p.scratch[0] = p.spiller(part).Gather(p.scratch[0][:0], states, p.bucketsOf(part))
		return p.scratch[0]
	}
	all := states[0]
	for i, state := range states[1:] {
		p.scratch[i%2] = p.functions[part.Own].Merge(p.scratch[i%2][:0], all, state)
		all = p.scratch[i%2]
	}
	return all
}
