package lua

import (
	"math"
	"slices"
	"strings"
)

// grow appends to a string that is being built.
func (m *Machine) grow(built []byte, more string) []byte {
	m.allocate(len(more))
	return append(built, more...)
}

// slice returns the bytes from one position to another. Both count from 1, or from the end if they are negative.
func slice(s string, from, to int64) string {
	size := int64(len(s))
	if from < 0 {
		from += size + 1
	}
	if to < 0 {
		to += size + 1
	}
	if from, to = max(from, 1), min(to, size); from > to {
		return ""
	}
	return s[from-1 : to]
}

func stringLibrary() natives {
	editing := func(edit func([]byte)) func(*Machine, []Value) {
		return func(m *Machine, args []Value) {
			b := m.grow(nil, m.stringAt(args, 0))
			edit(b)
			m.push(String(string(b)))
		}
	}
	changingCase := func(first byte) func([]byte) {
		return func(b []byte) {
			for i, c := range b {
				if c-first < 26 {
					b[i] ^= 'a' - 'A'
				}
			}
		}
	}
	return natives{
		"lower": editing(changingCase('A')), "upper": editing(changingCase('a')), "reverse": editing(slices.Reverse[[]byte]),
		"format": format, "gsub": substitute, "gmatch": matchAll, "pack": pack, "packsize": packSize, "unpack": unpack,
		"find":  func(m *Machine, args []Value) { search(m, args, true) },
		"match": func(m *Machine, args []Value) { search(m, args, false) },
		"len":   func(m *Machine, args []Value) { m.push(Int(int64(len(m.stringAt(args, 0))))) },
		"sub": func(m *Machine, args []Value) {
			m.push(String(slice(m.stringAt(args, 0), m.intAt(args, 1), m.optionalInt(args, 2, -1))))
		},
		"byte": func(m *Machine, args []Value) {
			from := m.optionalInt(args, 1, 1)
			for _, c := range []byte(slice(m.stringAt(args, 0), from, m.optionalInt(args, 2, from))) {
				m.push(Int(int64(c)))
			}
		},
		"char": func(m *Machine, args []Value) {
			m.allocate(len(args))
			b := make([]byte, len(args))
			for i := range args {
				code := m.intAt(args, i)
				if b[i] = byte(code); int64(b[i]) != code {
					m.fail("bad argument #%d (value out of range)", i+1)
				}
			}
			m.push(String(string(b)))
		},
		"rep": func(m *Machine, args []Value) {
			s, separator := m.stringAt(args, 0), m.optionalString(args, 2)
			count := min(max(m.intAt(args, 1), 0), MaxBytes+1)
			m.allocate(int(min(max(count, 1)*int64(len(s)+len(separator)), MaxBytes+1)))
			m.push(String(strings.TrimSuffix(strings.Repeat(s+separator, int(count)), separator)))
		},
	}
}

func search(m *Machine, args []Value, withPlace bool) {
	s := m.newMatcher(args)
	m.scan(len(s.pattern))
	start := m.optionalInt(args, 2, 1)
	from := len(s.text) - len(slice(s.text, start, -1))
	switch {
	case start > int64(len(s.text))+1:
	case withPlace && (at(args, 3).isTrue() || !strings.ContainsAny(s.pattern, "^$*+?.([%-")):
		i := strings.Index(s.text[from:], s.pattern)
		if i >= 0 {
			m.scan(i + len(s.pattern))
			m.push(Int(int64(from+i+1)), Int(int64(from+i+len(s.pattern))))
			return
		}
		m.scan(len(s.text) - from)
	case s.next(from, -1):
		if withPlace {
			m.push(Int(int64(s.start+1)), Int(int64(s.end)))
		}
		if !withPlace || len(s.captures) > 0 {
			s.pushCaptures()
		}
		return
	}
	m.push(Value{})
}

func matchAll(m *Machine, args []Value) {
	m.allocate(4 * objectBytes)
	s, last := m.newMatcher(args), -1
	start := m.optionalInt(args, 2, 1)
	from := len(s.text) - len(slice(s.text, start, -1))
	if start > int64(len(s.text))+1 {
		from++
	}
	if strings.HasPrefix(s.pattern, "^") { // it is no anchor here
		m.allocate(len(s.pattern))
		s.pattern = "%" + s.pattern
	}
	m.push(native(func(*Machine, []Value) {
		if s.next(from, last) {
			from, last = s.end, s.end
			s.pushCaptures()
		}
	}))
}

func substitute(m *Machine, args []Value) {
	s, with, most := m.newMatcher(args), at(args, 2), m.optionalInt(args, 3, math.MaxInt64)
	if with.Kind == NilKind || with.Kind == BoolKind {
		m.badArgument(args, 2, "string, function or table")
	}
	if strings.HasPrefix(s.pattern, "^") {
		most = min(most, 1)
	}
	var built []byte
	var count int64
	copied := 0
	for last := -1; count < most && s.next(copied, last); count++ {
		built = s.appendReplacement(m.grow(built, s.text[copied:s.start]), with)
		copied, last = s.end, s.end
	}
	m.push(String(string(m.grow(built, s.text[copied:]))), Int(count))
}

func (s *matcher) appendReplacement(built []byte, with Value) []byte {
	var result Value
	switch base := len(s.stack); with.Kind {
	case TableKind:
		result = s.index(with, s.capture(0), "")
	case FunctionKind:
		s.pushCaptures()
		s.call(with.fn, base)
		result = s.pop(base)
	default:
		for rest := s.Machine.text(with, " (the replacement)"); ; rest = rest[1:] {
			s.spend(1)
			plain, after, more := strings.Cut(rest, "%")
			switch built, rest = s.grow(built, plain), after; {
			case !more:
				return built
			case strings.HasPrefix(rest, "%"):
				built = s.grow(built, "%")
			case strings.HasPrefix(rest, "0"):
				built = s.grow(built, s.text[s.start:s.end])
			case rest != "" && rest[0]-'1' < 9:
				built = s.grow(built, s.capture(int(rest[0]-'1')).String())
			default:
				s.fail("invalid use of '%%' in a replacement")
			}
		}
	}
	if !result.isTrue() {
		return s.grow(built, s.text[s.start:s.end])
	}
	return s.grow(built, s.Machine.text(result, " (the replacement)"))
}
