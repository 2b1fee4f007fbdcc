package format

import (
	"errors"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// findJSONLayout sees whether the file holds a record a line, which is the quickest to cut and the safest from
// a broken record. Otherwise it holds arrays of records, or records that spread over lines or share them.
func (f *File) findJSONLayout() error {
	for {
		text := vec.AsString(f.current.data)
		byValues, decided := f.spec.holdsValues(text[skipSpace(text, 0):], f.lineBreak)
		if byValues {
			f.cut = (&valueCutter{File: f}).cut
		}
		if decided || f.atEnd || len(text) > maxRowBytes {
			return nil
		}
		if err := f.fill(); err != nil {
			return err
		}
	}
}

func (s *Spec) holdsValues(text string, lineBreak byte) (byValues, decided bool) {
	first, second := peek(text, 0), skipSpace(text, 1)
	switch {
	case first != '{' && first != '[':
		return false, text != ""
	case second >= len(text):
		return false, false
	case s.opensList(text), strings.IndexByte(text[:second], lineBreak) >= 0:
		return true, true
	}
	end, f := skipValue(text, 0, 0)
	if f != noFault {
		return false, !mayBeCutShort(text, end)
	}
	rest, _, hasBreak := strings.Cut(text[end:], string(lineBreak))
	next := peek(rest, skipSpace(rest, 0))
	byValues = strings.IndexByte(text[:end], lineBreak) >= 0 || next == '{' || next == ','
	return byValues, byValues || hasBreak || next != 0
}

// opensList reports whether a text starts with an array of records, and not with a record that is an array.
func (s *Spec) opensList(text string) bool {
	second := peek(text, skipSpace(text, 1))
	if s.startsWithIndexes(1) {
		return text[0] == '[' && second == '[' && !s.startsWithIndexes(2)
	}
	return text[0] == '[' && (second == '{' || second == ']' || second == 'n' && strings.HasPrefix(text[skipSpace(text, 1):], "null"))
}

// mayBeCutShort reports whether a fault is so near a text's end that more text could mend it.
func mayBeCutShort(text string, fault int) bool {
	return len(text)-fault < len("-Infinity") && strings.IndexByte(text[fault:], '\n') < 0
}

// A valueCutter cuts JSON by its brackets.
type valueCutter struct {
	*File
	inList   bool
	column   int      // of the next byte in its line, from 0
	part     int32    // how many records have started on this line
	overLong brackets // of the record that is being passed over
}

func (c *valueCutter) cut(b *Block) (used int, err error) {
	text := vec.AsString(b.data)
	pass := func(size int) {
		passed := text[used : used+size]
		if last := strings.LastIndexByte(passed, c.lineBreak); last >= 0 {
			c.line, c.column, c.part = c.line+int64(strings.Count(passed, string(c.lineBreak))), -last-1, 0
		}
		used, c.column = used+size, c.column+size
	}
	for used < len(text) {
		if c.skipping {
			size, closed := c.overLong.scan(text[used:])
			pass(size)
			c.skipping = !closed
			continue
		}
		pass(skipSpace(text, used) - used)
		switch rest := text[used:]; {
		case rest == "", rest[0] == '[' && skipSpace(rest, 1)+len("null") > len(rest) && !c.atEnd && !strings.Contains(rest, "]"):
			return used, c.checkEnd()
		case rest[0] == ',':
			pass(1)
		case c.inList && rest[0] == ']', !c.inList && c.spec.opensList(rest):
			pass(1)
			c.inList = !c.inList
		default:
			size := c.recordSize(rest)
			if size == 0 {
				return used, nil
			}
			b.values, b.lines = append(b.values, b.data[used:used+size:used+size]), append(b.lines, c.line)
			c.part++
			b.parts = append(b.parts, c.part)
			pass(size)
		}
	}
	return used, c.checkEnd()
}

func (c *valueCutter) checkEnd() error {
	if c.atEnd && c.inList {
		return errors.New("the file is cut short: its JSON array is never closed")
	}
	return nil
}

// recordSize returns the size of the record that a text starts with, or 0 if more must be read first.
//
// A broken record must not swallow those after it. It ends where its brackets balance, or else before the
// next line that opens a record in the same column.
func (c *valueCutter) recordSize(text string) int {
	overLong := len(text) > MaxRecordBytes
	if overLong {
		text = text[:MaxRecordBytes+1]
	}
	final := c.atEnd || overLong
	end, f := skipValue(text, 0, 0)
	switch isContainer := text[0] == '{' || text[0] == '['; {
	case f == noFault && isContainer:
		return end
	case mayBeCutShort(text, end) && !final:
		return 0
	case f == noFault && c.inList:
		return end
	case !isContainer:
		if end = strings.IndexByte(text, c.lineBreak); end < 0 && final {
			return len(text)
		}
		return max(end, 0)
	}
	var state brackets
	for start := 0; start < len(text); {
		line := text[start:]
		if size := strings.IndexByte(line, c.lineBreak); size >= 0 {
			line = line[:size+1]
		}
		if start > 0 && skipSpace(line, 0) == c.column && peek(line, c.column) == text[0] {
			return len(strings.TrimRight(text[:start], " \t\r\n,"))
		}
		size, closed := state.scan(line)
		if start += size; closed {
			return start
		}
	}
	if !final {
		return 0
	}
	c.overLong, c.skipping = state, overLong
	return len(text)
}

// brackets follows the nesting of a text that need not be valid JSON.
type brackets struct {
	depth             int
	inString, escaped bool
}

// scan reads on until the first bracket is closed, or the text ends.
func (b *brackets) scan(text string) (size int, closed bool) {
	for i := range len(text) {
		switch c := text[i]; {
		case b.inString:
			b.inString, b.escaped = c != '\n' && (b.escaped || c != '"'), c == '\\' && !b.escaped
		case c == '"':
			b.inString = true
		case c == '{' || c == '[':
			b.depth++
		case c == '}' || c == ']':
			if b.depth--; b.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(text), false
}
