package format

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// maxColumns is how many columns a header may have, and the highest that a field may name.
const maxColumns = 16384

func (s *Spec) compileCSV(p *problems) {
	s.dialect = dialect{separator: cmp.Or(s.Separator, ",")}
	switch {
	case s.Kind == TSV:
		s.dialect = dialect{separator: "\t", lenient: true}
	case s.Separator == `\t`: // YAML reads the escape only between double quotes
		s.dialect.separator = "\t"
	case strings.ContainsAny(s.Separator, "\"\r\n"):
		p.add("separator", -1, "a separator cannot contain a quote or a line break")
	}
	numbered := map[int]bool{}
	for i := range s.fields {
		f := &s.fields[i]
		if !f.inValue() {
			continue
		}
		name, mayBeNumber, ok := f.from()
		number, err := strconv.Atoi(name)
		switch {
		case !ok || name == "":
			p.add("from", i, "in %s, from is a header's name or a column's number", s.Kind)
		case !mayBeNumber || err != nil:
			f.label = name
		case number < 1 || number > maxColumns:
			p.add("from", i, "columns are numbered from 1 to %d; for a header named %s, write from: [%q]", maxColumns, name, name)
		default:
			f.position = number - 1
			numbered[f.position] = true
		}
	}
	s.placeInOrder(numbered)
}

// placeInOrder gives the named fields their columns in a row without a header.
func (s *Spec) placeInOrder(numbered map[int]bool) {
	placed := map[string]int{}
	next := 0
	for i := range s.fields {
		f := &s.fields[i]
		if !f.inValue() {
			continue
		}
		if position, ok := placed[f.label]; ok {
			f.position = position
			continue
		}
		if f.label != "" {
			for numbered[next] {
				next++
			}
			f.position, placed[f.label] = next, next
		}
		next++
		s.width = max(s.width, f.position+1)
	}
}

// A cellPlan is what becomes of one of a row's cells.
type cellPlan struct {
	shortcut shortcut
	column   *column // the shortcut's
	columns  []*column
}

type csvParser struct {
	cells     []cellPlan // up to the last one used
	reader    cellReader
	wantsMany bool
	padded    *padded // nil if the separator is one that a word's test cannot find
}

func newCSVParser(s *Spec, columns []*column, arena *vec.Arena) *csvParser {
	p := &csvParser{reader: cellReader{dialect: s.dialect, arena: arena}, wantsMany: s.width > 1}
	if separator := s.dialect.separator; len(separator) == 1 && separator[0] != 0 && !isDigit(separator[0]) && !s.dialect.spaced {
		p.padded = new(padded)
	}
	for _, c := range columns {
		for len(p.cells) <= c.position {
			p.cells = append(p.cells, cellPlan{})
		}
		p.cells[c.position].columns = append(p.cells[c.position].columns, c)
	}
	for i := range p.cells {
		plan := &p.cells[i]
		plan.shortcut, plan.column = shortcutFor(plan.columns)
	}
	return p
}

func (p *csvParser) parse(text string, row int32) error {
	r := &p.reader
	quick := p.padded != nil && p.padded.fill(text)
	var failure error // a fault of the whole row explains more than a field's, so that comes first
	for r.start(text); r.more; {
		if r.count >= max(len(p.cells), 1) && !mayBeMalformed(r.rest) {
			r.count++
			break
		}
		var cell, complaint string
		if quick && r.count < len(p.cells) {
			before := r.count
			var next int
			r.count, next, cell = p.takeShortcuts(text, len(text)-len(r.rest), r.count, row)
			r.rest, r.more = text[min(next, len(text)):], next <= len(text)
			if cell == "" && r.count > before {
				continue
			}
		}
		if cell == "" {
			if cell, complaint = r.next(); complaint != "" {
				return fmt.Errorf("column %d: %s %s", r.count, quote(cell), complaint)
			}
		}
		if r.count <= len(p.cells) {
			for _, c := range p.cells[r.count-1].columns {
				if failure == nil {
					failure = c.setCell(row, cell)
				}
			}
		}
	}
	if r.count == 1 && p.wantsMany {
		return fmt.Errorf("the row %s is one cell where several are declared; is the separator really %q?", quote(text), r.separator)
	}
	for k := r.count; k < len(p.cells); k++ {
		for _, c := range p.cells[k].columns {
			c.vector.SetNull(row)
		}
	}
	return failure
}

// mayBeMalformed reports whether cells that nothing uses must still be read.
func mayBeMalformed(cells string) bool {
	return strings.IndexByte(cells, '"') >= 0 || strings.IndexByte(cells, '\n') >= 0
}

// takeShortcuts reads cells from the kth, at a place in the text, for as long as they are plain ASCII.
// It returns the number and place of the next cell. If it ends on one that has no shortcut, it returns its text.
//
// It calls nothing, so that its variables stay in registers.
func (p *csvParser) takeShortcuts(text string, at, k int, row int32) (int, int, string) {
	in, separators := p.padded, uint64(p.reader.separator[0])*eachByte
	for ; k < len(p.cells) && at <= len(text); k++ {
		w := in.word(at)
		start, end := at, at
		stops := cellStops(w, separators)
		for stops == 0 {
			end += wordBytes
			stops = cellStops(in.word(end), separators)
		}
		end += firstMarked(stops)
		after := end
		if byte(w) == '"' {
			start++
			if w, end = in.word(start), in.stringEnd(start); byte(in.word(end)) != '"' {
				break
			}
			after = end + 1
		}
		plan := &p.cells[k]
		if byte(in.word(after)) != byte(separators) && after < len(text) || start == end && plan.shortcut != passOver {
			break
		}
		at = after + 1

		switch c, size := plan.column, end-start; {
		case plan.shortcut == passOver:
			continue
		case plan.shortcut == storeText && !c.mayBeNull(size):
			c.vector.Strings[row] = text[start:end]
			continue
		case plan.shortcut == storeCount:
			digits := leadingDigits(w)
			count := digitsValue(w, digits)
			if digits == wordBytes && size > wordBytes {
				w = in.word(start + wordBytes)
				more := leadingDigits(w)
				count, digits = count*powerOfTen(more)+digitsValue(w, more), digits+more
			}
			if digits == size && c.counts.has(count) {
				c.vector.Ints[row] = count * c.unit
				continue
			}
		}
		return k + 1, at, text[start:end]
	}
	return k, at, ""
}
