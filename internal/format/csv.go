package format

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/vec"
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
	columns   []*column
	reader    cellReader
	wantsMany bool
	quick     bool // the separator is one that a word's test can find
}

func newCSVParser(s *Spec, columns []*column, arena *vec.Arena) *csvParser {
	p := &csvParser{columns: columns, reader: cellReader{dialect: s.dialect, arena: arena}, wantsMany: s.width > 1}
	first := s.dialect.separator[0]
	p.quick = len(s.dialect.separator) == 1 && first != 0 && !isDigit(first)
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
	if p.quick && p.parsePlain(text, row) {
		return nil
	}
	unset(p.columns, row)
	return p.parseInFull(text, row)
}

// parsePlain reports whether the row was unquoted ASCII with every used cell, all of which converted.
func (p *csvParser) parsePlain(text string, row int32) bool {
	if len(text) < wordBytes {
		return false
	}
	separator := p.reader.separator[0]
	separators := uint64(separator) * eachByte
	start := 0
	for k := range p.cells {
		if start > len(text) {
			return false
		}
		plan := &p.cells[k]
		w := wordAt(text, start)
		end := start
		stops := cellStops(w, separators)
		for stops == 0 {
			end += wordBytes
			stops = cellStops(wordAt(text, end), separators)
		}
		if end += firstMarked(stops); end < len(text) && text[end] != separator {
			return false
		}
		cell := text[start:end]
		start = end + 1

		switch c, n := plan.column, len(cell); {
		case plan.shortcut == passOver:
			continue
		case n == 0:
		case plan.shortcut == storeText && len(c.nulls) == 0:
			c.vector.Strings[row] = cell
			continue
		case plan.shortcut == storeCount:
			digits := leadingDigits(w)
			count := digitsValue(w, digits)
			if digits == wordBytes && n > wordBytes {
				w = wordAt(text, end-n+wordBytes)
				more := leadingDigits(w)
				count, digits = count*powerOfTen(more)+digitsValue(w, more), digits+more
			}
			if digits == n && count <= c.maxCount {
				c.vector.Ints[row] = count * c.unit
				continue
			}
		}
		for _, c := range plan.columns {
			if c.setCell(row, cell) != nil {
				return false
			}
		}
	}
	if len(p.cells) < 2 && p.wantsMany && strings.IndexByte(text, separator) < 0 {
		return false
	}
	// The cells that nothing uses can only be malformed by a quote or a line break.
	rest := text[min(start, len(text)):]
	return rest == "" || strings.IndexByte(rest, '"') < 0 && strings.IndexByte(rest, '\n') < 0
}

func (p *csvParser) parseInFull(text string, row int32) error {
	r := &p.reader
	var failure error // a fault of the whole row explains more than a field's, so that comes first
	for r.start(text); r.more; {
		cell, complaint := r.next()
		if complaint != "" {
			return fmt.Errorf("column %d: %s %s", r.count, quote(cell), complaint)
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
	for _, plan := range p.cells[min(r.count, len(p.cells)):] {
		for _, c := range plan.columns {
			c.vector.SetNull(row)
		}
	}
	return failure
}
