package match

import (
	"encoding/binary"
	"regexp/syntax"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// A Matcher runs a Pattern. Each worker has its own.
type Matcher struct {
	pattern *Pattern
	text    string
	bounds  []int
	steps   int // that are left
}

// Matcher returns a new Matcher.
func (p *Pattern) Matcher() *Matcher {
	return &Matcher{pattern: p, bounds: make([]int, 2*(p.NumSubexp()+1))}
}

// Find is regexp's FindStringSubmatchIndex. The result is valid until the next call.
func (m *Matcher) Find(text string) []int {
	if first := m.pattern.start; first != nil && isASCII(text) {
		for i := range m.bounds {
			m.bounds[i] = -1
		}
		m.text, m.steps = text, stepsPerByte*(len(text)+len(m.bounds))
		for start := 0; m.steps > 0; start++ {
			if m.try(first, start, 0) {
				m.bounds[0] = start
				return m.bounds
			}
			if m.steps > 0 && (start == len(text) || first.empty == syntax.EmptyBeginText) {
				return nil
			}
		}
	}
	return m.pattern.FindStringSubmatchIndex(text)
}

func isASCII(text string) bool {
	var all uint64
	rest := vec.AsBytes(text)
	for ; len(rest) >= 8; rest = rest[8:] {
		all |= binary.LittleEndian.Uint64(rest)
	}
	for _, b := range rest {
		all |= uint64(b)
	}
	return all&0x8080808080808080 == 0
}

// try reports whether the nodes from n on match at a place. Once the steps have run out, nothing does.
func (m *Matcher) try(n *node, at, depth int) bool {
	if depth > maxDepth {
		m.steps = 0
	}
	for text := m.text; ; n = n.next {
		if m.steps--; m.steps <= 0 {
			return false
		}
		switch n.kind {
		case accept:
			m.bounds[1] = at
			return true
		case literal:
			if at == len(text) || text[at] != n.text[0] || len(n.text) > 1 && !strings.HasPrefix(text[at:], n.text) {
				return false
			}
			at += len(n.text)
		case assert:
			if syntax.EmptyOpContext(runeAt(text, at-1), runeAt(text, at))&n.empty == 0 {
				return false
			}
		case save:
			before := m.bounds[n.slot]
			if m.bounds[n.slot] = at; m.try(n.next, at, depth+1) {
				return true
			}
			m.bounds[n.slot] = before
			return false
		case choice:
			return m.try(n.next, at, depth+1) || m.try(n.other, at, depth+1)
		case run:
			limit := len(text)
			if n.most >= 0 {
				limit = min(limit, at+n.most)
			}
			return m.tryRun(n, at, text[:limit], depth+1)
		}
	}
}

func (m *Matcher) tryRun(n *node, start int, text string, depth int) bool {
	class, end, shortest := n.class, start, start+n.least
	if n.lazy {
		for ; m.steps > 0; end++ {
			if m.steps--; end >= shortest && m.try(n.next, end, depth) {
				return true
			}
			if end == len(text) || !class[text[end]] {
				break
			}
		}
		return false
	}
	for uint(end) < uint(len(text)) && class[text[end]] {
		end++
	}
	for m.steps -= end - start; end >= shortest && m.steps > 0; end-- {
		if m.try(n.next, end, depth) {
			return true
		}
	}
	return false
}

func runeAt(text string, i int) rune {
	if uint(i) < uint(len(text)) {
		return rune(text[i])
	}
	return -1
}
