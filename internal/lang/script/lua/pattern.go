package lua

import "strings"

const (
	maxPatternDepth = 200
	noMatch         = -1

	// The ends of a capture that has none.
	stillOpen, positionOnly = -1, -2
)

// A matcher tries one of Lua's patterns by backtracking, and pays a step for each try.
type matcher struct {
	*Machine
	text, pattern string
	start, end    int // of the last match
	captures      []span
}

type span struct{ start, end int }

func (m *Machine) newMatcher(args []Value) *matcher {
	return &matcher{Machine: m, text: m.stringAt(args, 0), pattern: m.stringAt(args, 1)}
}

// next finds the first match from an offset on that does not end where the one before did.
func (s *matcher) next(from, lastEnd int) bool {
	pattern, anchored := strings.CutPrefix(s.pattern, "^")
	for s.start = from; s.start <= len(s.text) && (!anchored || s.start == from); s.start++ {
		s.captures = s.captures[:0]
		if s.end = s.match(s.start, pattern, 0); s.end != noMatch && s.end != lastEnd {
			return true
		}
	}
	return false
}

// capture gives the whole match as the first, if the pattern has none.
func (s *matcher) capture(i int) Value {
	if i == 0 && len(s.captures) == 0 {
		return String(s.text[s.start:s.end])
	}
	if i >= len(s.captures) || s.captures[i].end == stillOpen {
		s.fail("the pattern has no finished capture %d", i+1)
	}
	if c := s.captures[i]; c.end != positionOnly {
		return String(s.text[c.start:c.end])
	}
	return Int(int64(s.captures[i].start + 1))
}

func (s *matcher) pushCaptures() {
	for i := range max(1, len(s.captures)) {
		s.push(s.capture(i))
	}
}

// match returns where a match of the pattern that begins at i ends.
func (s *matcher) match(i int, pattern string, depth int) int {
	if depth > maxPatternDepth {
		s.fail("the pattern is too complex")
	}
	for s.spend(1); pattern != "" && i != noMatch; {
		switch {
		case pattern[0] == '(' || pattern[0] == ')':
			return s.matchBracket(i, pattern, depth+1)
		case pattern == "$" && i == len(s.text):
			return i
		case pattern == "$":
			return noMatch
		case len(pattern) > 1 && pattern[0] == '%' && strings.IndexByte("bf123456789", pattern[1]) >= 0:
			i, pattern = s.matchSpecial(i, pattern[1], pattern[2:])
			continue
		}
		class, rest := s.cutClass(pattern)
		if rest != "" && strings.IndexByte("?*+-", rest[0]) >= 0 {
			return s.matchRepeat(i, class, rest[0], rest[1:], depth+1)
		}
		if !s.has(i, class) {
			return noMatch
		}
		i, pattern = i+1, rest
	}
	return i
}

func (s *matcher) matchBracket(i int, pattern string, depth int) (end int) {
	if pattern[0] == '(' {
		opened, rest := span{i, stillOpen}, pattern[1:]
		if strings.HasPrefix(rest, ")") {
			opened.end, rest = positionOnly, rest[1:]
		}
		s.captures = append(s.captures, opened)
		if end = s.match(i, rest, depth); end == noMatch {
			s.captures = s.captures[:len(s.captures)-1]
		}
		return end
	}
	for c := len(s.captures) - 1; c >= 0; c-- {
		if s.captures[c].end == stillOpen {
			s.captures[c].end = i
			if end = s.match(i, pattern[1:], depth); end == noMatch {
				s.captures[c].end = stillOpen
			}
			return end
		}
	}
	s.fail("the pattern closes a capture that is not open")
	return noMatch
}

// matchSpecial matches a balanced pair, a frontier or an earlier capture.
func (s *matcher) matchSpecial(i int, kind byte, rest string) (int, string) {
	switch {
	case kind == 'b' && len(rest) >= 2:
		for end, open := i, 0; end < len(s.text) && s.text[i] == rest[0]; end++ {
			if s.spend(1); s.text[end] == rest[1] && end > i {
				open--
			} else if s.text[end] == rest[0] {
				open++
			}
			if open == 0 {
				return end + 1, rest[2:]
			}
		}
	case kind == 'f' && strings.HasPrefix(rest, "["):
		set, after := s.cutClass(rest)
		in := func(i int) bool { return s.has(i, set) || (i < 0 || i >= len(s.text)) && inClass(0, set) }
		if !in(i-1) && in(i) {
			return i, after
		}
	case kind > '9' || int(kind-'1') >= len(s.captures):
		s.fail("malformed pattern at %%%c", kind)
	default:
		earlier := s.capture(int(kind - '1'))
		if s.spend(1 + len(earlier.Text)/32); earlier.Kind == StringKind && strings.HasPrefix(s.text[i:], earlier.Text) {
			return i + len(earlier.Text), rest
		}
	}
	return noMatch, rest
}

func (s *matcher) matchRepeat(i int, class string, how byte, rest string, depth int) int {
	if how == '-' {
		for ; ; i++ {
			if end := s.match(i, rest, depth); end != noMatch || !s.has(i, class) {
				return end
			}
		}
	}
	count := 0
	for (how != '?' || count == 0) && s.has(i+count, class) {
		count++
	}
	for ; count > 0 || count == 0 && how != '+'; count-- {
		if end := s.match(i+count, rest, depth); end != noMatch {
			return end
		}
	}
	return noMatch
}

// cutClass cuts off what matches one byte: a literal, a dot, an escape or a set.
func (s *matcher) cutClass(pattern string) (class, rest string) {
	size := 1
	switch pattern[0] {
	case '%':
		size = 2
	case '[':
		if strings.HasPrefix(pattern, "[^") {
			size++
		}
		for first := size; size < len(pattern) && (pattern[size] != ']' || size == first); size++ {
			if pattern[size] == '%' {
				size++
			}
		}
		size++
	}
	if s.spend(size / 8); size > len(pattern) {
		s.fail("malformed pattern: it ends within %.20q", pattern)
	}
	return pattern[:size], pattern[size:]
}

func (s *matcher) has(i int, class string) bool {
	s.spend(1 + len(class)/8)
	return uint(i) < uint(len(s.text)) && inClass(s.text[i], class)
}

func inClass(c byte, class string) bool {
	switch class[0] {
	case '.':
		return true
	case '%':
		return inEscape(c, class[1])
	case '[':
		set, negated := strings.CutPrefix(class[1:len(class)-1], "^")
		for set != "" {
			found, size := c == set[0], 1
			if set[0] == '%' && len(set) > 1 {
				found, size = inEscape(c, set[1]), 2
			} else if len(set) > 2 && set[1] == '-' {
				found, size = set[0] <= c && c <= set[2], 3
			}
			if set = set[size:]; found {
				return !negated
			}
		}
		return negated
	}
	return c == class[0]
}

func inEscape(c, name byte) bool {
	const lowerCase = 'a' - 'A'
	letter, digit, visible := (c|lowerCase)-'a' < 26, c-'0' < 10, c > ' ' && c < 0x7f
	var in bool
	switch name | lowerCase {
	case 'a':
		in = letter
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = digit
	case 'g':
		in = visible
	case 'l':
		in = c-'a' < 26
	case 'p':
		in = visible && !letter && !digit
	case 's':
		in = strings.IndexByte(spaces, c) >= 0
	case 'u':
		in = c-'A' < 26
	case 'w':
		in = letter || digit
	case 'x':
		in = digit || (c|lowerCase)-'a' < 6
	case 'z':
		in = c == 0
	default:
		return c == name
	}
	return in == (name&lowerCase != 0)
}
