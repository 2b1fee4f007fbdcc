package aggregate

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// A slider moves a window along the stored panes, reading each of them once. It is only a cache.
//
// Aggregates such as max cannot take a pane out again, so each group has two stacks.
// New panes go on the back, beside their running total. The front has the older panes, each
// merged with all the newer ones there. A window is then the front's top and the back's total. When the
// front runs out, the back is turned over into it. That is three merges for a pane, however long the window.
type slider struct {
	*groups
	window operator.Span
	newest int64 // among the panes that it has taken

	byFields map[string]*series
	sorted   []*series
	bytes    int
	// waiting has the panes of late rows that lie before the window's end, and have yet to be taken.
	waiting map[paneKey]bool

	scratch [2][]byte
	turning []stacked
}

// A series is one group's panes in the window.
type series struct {
	fields      string
	front, back stack
	frontNewest int64
	backOldest  int64
	backTotal   []byte
	strays      []stacked // late panes that belong within the front
}

// seriesOverhead is the memory of a series besides its bytes.
const seriesOverhead = 256

type stacked struct {
	pane   int64
	states []byte
}

// A stack has each entry's states, then its pane and the states' length.
type stack []byte

const stackedTrailer = 12

func (s stack) push(e stacked) stack {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(append(s, e.states...), uint64(e.pane)), uint32(len(e.states)))
}

func (s stack) pop() (stack, stacked) {
	end := len(s) - stackedTrailer
	start := end - int(binary.LittleEndian.Uint32(s[end+8:]))
	return s[:start], stacked{int64(binary.LittleEndian.Uint64(s[end:])), s[start:end]}
}

func newSlider(g *groups) *slider {
	return &slider{groups: g, window: operator.Span{End: shuffle.Never}, newest: shuffle.Never, byFields: map[string]*series{}, waiting: map[paneKey]bool{}}
}

// moveTo moves on to a closed window. It fails if that does not fit in memory.
func (s *slider) moveTo(window operator.Span) (fits bool) {
	if window == s.window {
		return true
	}
	unread, known := max(s.window.End, window.Start), len(s.sorted)
	s.window = window
	for key := range s.waiting {
		if key.after < window.End {
			delete(s.waiting, key)
			s.State.Scan(key.append(nil), keyspace.AfterFields(key.append(nil)), s.take)
		}
	}
	s.State.Scan(keyspace.AppendTime(nil, unread), keyspace.AppendTime(nil, window.End), s.take)
	if s.bytes > s.Memory {
		return false
	}
	if len(s.sorted) > known {
		slices.SortFunc(s.sorted, func(a, b *series) int { return strings.Compare(a.fields, b.fields) })
	}
	s.bytes = 0
	s.sorted = slices.DeleteFunc(s.sorted, func(g *series) bool {
		s.evict(g)
		if len(g.front)+len(g.back)+len(g.strays) == 0 {
			delete(s.byFields, g.fields)
			return true
		}
		s.bytes += seriesOverhead + len(g.fields) + cap(g.front) + cap(g.back) + cap(g.backTotal)
		for _, stray := range g.strays {
			s.bytes += len(stray.states) + 32
		}
		return false
	})
	return true
}

func (s *slider) take(key, value []byte) (fits bool) {
	pane, fields := readPaneKey(key), key[s.header:]
	if pane.after >= s.window.End {
		s.waiting[pane] = true
		return true
	}
	g, e := s.byFields[string(fields)], stacked{pane.start, value[1:]}
	if g == nil {
		g = &series{fields: string(fields)}
		s.byFields[g.fields], s.sorted, s.bytes = g, append(s.sorted, g), s.bytes+seriesOverhead+len(fields)
	}
	switch {
	case len(g.front) > 0 && e.pane < g.frontNewest:
		g.strays = append(g.strays, stacked{e.pane, bytes.Clone(e.states)})
	case len(g.back) == 0:
		g.back, g.backOldest, g.backTotal = g.back.push(e), e.pane, append(g.backTotal[:0], e.states...)
	default:
		g.back, g.backOldest, g.backTotal = g.back.push(e), min(g.backOldest, e.pane), append(g.backTotal[:0], s.merge(g.backTotal, e.states)...)
	}
	s.newest, s.bytes = max(s.newest, e.pane), s.bytes+len(e.states)+stackedTrailer
	return s.bytes <= s.Memory
}

// evict drops a group's panes that lie before the window.
func (s *slider) evict(g *series) {
	start := s.window.Start
	g.strays = slices.DeleteFunc(g.strays, func(e stacked) bool { return e.pane < start })
	for len(g.front) > 0 {
		rest, top := g.front.pop()
		if top.pane >= start {
			return
		}
		g.front = rest
	}
	if len(g.back) == 0 || g.backOldest >= start {
		return
	}
	s.turning = s.turning[:0]
	for back := g.back; len(back) > 0; {
		var e stacked
		if back, e = back.pop(); e.pane >= start {
			s.turning = append(s.turning, e)
		}
	}
	slices.SortFunc(s.turning, func(a, b stacked) int { return cmp.Compare(b.pane, a.pane) })
	g.front = make(stack, 0, len(g.back))
	for i, e := range s.turning {
		if i == 0 {
			g.frontNewest = e.pane
		} else {
			_, newer := g.front.pop()
			e.states = s.merge(e.states, newer.states)
		}
		g.front = g.front.push(e)
	}
	clear(s.turning)
	g.back = nil
}

// merge merges two groups' states. Its result is valid until the call after the next.
func (s *slider) merge(a, b []byte) []byte {
	s.scratch[0], s.scratch[1] = s.scratch[1], s.scratch[0]
	s.sent = splitStates(s.sent, b)
	stored := wire.NewReader(a)
	s.scratch[0] = s.appendMerged(s.scratch[0][:0], &stored, true, s.sent)
	return s.scratch[0]
}

// give gives the window's groups from some fields on. If the commit fills up, it returns the next group's fields.
func (s *slider) give(from []byte) (rest []byte) {
	first, _ := slices.BinarySearchFunc(s.sorted, from, func(g *series, from []byte) int { return strings.Compare(g.fields, vec.AsString(from)) })
	for i := first; i < len(s.sorted); i++ {
		s.out().addFinal(s.group(s.sorted[i]))
		if s.Full() && i+1 < len(s.sorted) {
			return []byte(s.sorted[i+1].fields)
		}
	}
	return nil
}

func (s *slider) group(g *series) group {
	var total []byte
	first := true
	include := func(states []byte) {
		if first {
			total, first = states, false
		} else {
			total = s.merge(total, states)
		}
	}
	if len(g.front) > 0 {
		_, top := g.front.pop()
		include(top.states)
	}
	if len(g.back) > 0 {
		include(g.backTotal)
	}
	for _, stray := range g.strays {
		include(stray.states)
	}
	s.value = append(s.value[:0], 0)
	states := wire.NewReader(total)
	for i := range s.Parts {
		state := states.Bytes()
		if missed(s.Parts[i].Begun, s.window.Start) {
			state = nil
		}
		s.value = wire.AppendBytes(s.value, state)
	}
	return group{window: s.window, fields: vec.AsBytes(g.fields), flags: s.value[:1], states: s.value[1:]}
}
