package format

import (
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// A dialect is how rows are cut into cells: by RFC 4180, except that a quote inside an unquoted cell
// is text, and spaces around a quoted cell are ignored.
type dialect struct {
	separator string
	// In TSV, most writers never quote. So a cell that is not well quoted is text, and no error.
	lenient bool
	// A file whose header has a space after every separator was typed so, and those are no part of its cells.
	spaced bool
}

// padding returns the characters of a blank row, which spreadsheets write as separators alone.
func (d dialect) padding() string {
	const space = " \t\r\n"
	if d.separator == "" || !strings.Contains(",;|", d.separator) {
		return space
	}
	return d.separator + space
}

// A quoting is what a cell does with quotes.
type quoting uint8

const (
	unquoted quoting = iota
	wellQuoted
	unclosed
	textAfterQuote
)

func (d dialect) skipSpaces(text string, i int) int {
	for i < len(text) && text[i] == ' ' && !strings.HasPrefix(text[i:], d.separator) {
		i++
	}
	return i
}

// cutQuoted reads the cell that a text starts with, if it is quoted. It returns the part within the
// quotes, and the place of the separator, line break or end that follows.
func (d dialect) cutQuoted(text string) (inside string, end int, q quoting) {
	start := d.skipSpaces(text, 0)
	if peek(text, start) != '"' {
		return "", 0, unquoted
	}
	start++
	for i := start; ; i += len(`""`) {
		distance := strings.IndexByte(text[i:], '"')
		if distance < 0 {
			return "", len(text), unclosed
		}
		if i += distance; peek(text, i+1) == '"' {
			continue
		}
		end = d.skipSpaces(text, i+1)
		if end == len(text) || text[end] == '\n' || text[end] == '\r' || strings.HasPrefix(text[end:], d.separator) {
			return text[start:i], end, wellQuoted
		}
		return "", end, textAfterQuote
	}
}

// A cellReader takes one row apart.
type cellReader struct {
	dialect
	arena   *vec.Arena
	scratch []byte

	rest  string
	more  bool
	count int // of the cells read
}

func (r *cellReader) start(row string) { r.rest, r.more, r.count = row, true, 0 }

// next returns a cell's text, or else what is wrong with it. Call it while r.more.
func (r *cellReader) next() (cell, complaint string) {
	const lineBreak = "has a line break outside quotes"
	r.count++
	inside, end, q := r.cutQuoted(r.rest)
	switch {
	case q == wellQuoted:
		rest, more := strings.CutPrefix(r.rest[end:], r.separator)
		if !more && rest != "" {
			return r.rest, lineBreak
		}
		r.rest, r.more = rest, more
		return r.unescape(inside), ""
	case q == unclosed && !r.lenient:
		return r.rest, "opens a quote that is never closed"
	case q == textAfterQuote && !r.lenient:
		return r.rest, `has text after its closing quote; within quotes, a quote is written ""`
	}
	cell, r.rest, r.more = strings.Cut(r.rest, r.separator)
	if strings.IndexByte(cell, '\n') >= 0 {
		return cell, lineBreak
	}
	if r.spaced {
		cell = strings.TrimLeft(cell, " ")
	}
	return cell, ""
}

func (r *cellReader) unescape(inside string) string {
	if strings.IndexByte(inside, '"') < 0 {
		return inside
	}
	r.scratch = r.scratch[:0]
	for i := 0; i < len(inside); i++ {
		r.scratch = append(r.scratch, inside[i])
		if inside[i] == '"' {
			i++
		}
	}
	return r.arena.Keep(r.scratch)
}

// split appends a row's cells to dst, unless it is malformed or has too many.
func (r *cellReader) split(dst []string, row string) ([]string, bool) {
	for r.start(row); r.more; {
		cell, complaint := r.next()
		if complaint != "" || r.count > maxColumns {
			return dst, false
		}
		dst = append(dst, cell)
	}
	return dst, true
}

// rowEnd returns the place of the line break that ends the row which a text starts with, or -1 if the
// text ends first. If the text is final, no more of the row will come.
//
// A stray quote must not swallow the rows below it. So line breaks belong to a cell only if it turns out
// to be well quoted; otherwise the row ends with the line on which that cell began.
func (d dialect) rowEnd(text string, lineBreak byte, final bool) int {
	lineEnd := -1
	for i := 0; ; {
		_, end, q := d.cutQuoted(text[i:])
		// Within a separator's length of the end, more text may still change how the cell ends.
		if undecided := q != unquoted && i+end+len(d.separator) > len(text) && strings.IndexByte(text[i+end:], lineBreak) < 0; undecided && !final {
			return -1
		}
		if q == wellQuoted {
			i += end
		}
		if i > lineEnd {
			distance := strings.IndexByte(text[i:], lineBreak)
			if distance < 0 {
				return -1
			}
			lineEnd = i + distance
		}
		distance := strings.Index(text[i:lineEnd], d.separator)
		if distance < 0 || q > wellQuoted && !d.lenient {
			return lineEnd
		}
		i += distance + len(d.separator)
	}
}

// appendCell appends a cell, in quotes if it would otherwise be read as something else.
func (d dialect) appendCell(dst []byte, cell string) []byte {
	if !strings.ContainsAny(cell, "\"\r\n"+byteOrderMark) && !strings.ContainsAny(cell, d.separator) {
		return append(dst, cell...)
	}
	dst = append(dst, '"')
	dst = append(dst, strings.ReplaceAll(cell, `"`, `""`)...)
	return append(dst, '"')
}
