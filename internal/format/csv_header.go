package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/suggest"
)

// maxHeaderRow is how far down a file its header may be, below titles and blank lines.
const maxHeaderRow = 30

// A header is a row that names some of the source's fields.
type header struct {
	dialect dialect
	cells   []string
	named   int // how many fields it names
	row     int // from 0
}

// findHeader looks at the start of the file. If there is a header, the file's Spec takes its order and separator.
func (f *File) findHeader() error {
	separators := []string{f.spec.dialect.separator}
	if f.spec.Kind == CSV && f.spec.Separator == "" {
		separators = []string{",", ";", "\t"}
	}
	var best header
	rows := maxHeaderRow
	for _, separator := range separators {
		h, searched, err := f.bestHeader(dialect{separator: separator, lenient: f.spec.dialect.lenient}, rows)
		if err != nil {
			return err
		}
		if h.named > best.named {
			best = h
		}
		rows = searched
	}
	if best.named == 0 {
		return nil
	}
	f.titleRows, f.hasHeader = best.row, true
	return f.spec.adopt(best)
}

// bestHeader returns the one of the first rows that names most fields. It stops at a row that names them all
// or is clearly data, and returns how many rows are above that one.
func (f *File) bestHeader(d dialect, rows int) (best header, searched int, err error) {
	s := &f.spec
	reader := cellReader{dialect: d, arena: new(vec.Arena)}
	decoder := s.charset.decoder()
	widest := 0 // of the rows above, in cells that are filled
	for row, offset := 0, 0; row < rows; row++ {
		line, size, err := f.peekRow(d, offset)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return header{}, 0, err
		}
		offset += size
		cells, ok := reader.split(nil, strings.Clone(trimLine(decoder.convert(line))))
		if !ok {
			continue
		}
		h := header{d, cells, s.countNamed(cells), row}
		good, bad := s.tryAsData(cells)
		// A cell of data may happen to be a field's name, so one name alone needs more evidence.
		width := countFilled(cells)
		standsOut := h.named > 1 || width > widest || bad > 0 && width == widest
		widest = max(widest, width)
		switch {
		case standsOut && h.named == s.fieldsInValue():
			return h, row, nil
		case good > 0 && bad == 0 && len(cells) >= s.width:
			return best, row, nil
		case standsOut && good == 0 && h.named > best.named:
			best = h
		case best.named > 0 && h.named == 0 && len(cells) == len(best.cells) && width > len(cells)/2 && offset == len(f.current.data) && len(f.current.data) < blockBytes:
			return best, row, nil // a pipe has paused after what looks like a row of that header, and may never bring a better one
		}
	}
	return best, rows, nil
}

func countFilled(cells []string) (count int) {
	for _, cell := range cells {
		if trimSpace(cell) != "" {
			count++
		}
	}
	return count
}

func (s *Spec) fieldsInValue() (count int) {
	for i := range s.fields {
		if s.fields[i].inValue() {
			count++
		}
	}
	return count
}

func (s *Spec) countNamed(cells []string) (count int) {
	for i := range s.fields {
		switch f := &s.fields[i]; {
		case !f.inValue():
		case f.label != "" && len(columnsNamed(cells, f.label)) > 0,
			f.label == "" && f.position < len(cells) && fold(cells[f.position]) == fold(f.Name):
			count++
		}
	}
	return count
}

// tryAsData counts the fields, other than strings, that the row has a good or a bad value for.
func (s *Spec) tryAsData(cells []string) (good, bad int) {
	for i := range s.fields {
		f := &s.fields[i]
		if !f.inValue() || f.Type == vec.String || f.position >= len(cells) {
			continue
		}
		c := s.newColumn(i, nil)
		c.vector = new(vec.Vector)
		c.vector.Reset(c.Type, 1)
		if c.setCell(0, cells[f.position]) != nil {
			bad++
		} else if !c.vector.IsNull(0) {
			good++
		}
	}
	return good, bad
}

// columnsNamed returns the places of the cells that are closest to a name, if any is the same but for case and spacing.
func columnsNamed(cells []string, name string) (places []int) {
	lower := func(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
	for _, normal := range []func(string) string{strings.TrimSpace, lower, fold} {
		want := normal(name)
		for i, cell := range cells {
			if want != "" && normal(cell) == want {
				places = append(places, i)
			}
		}
		if len(places) > 0 {
			break
		}
	}
	return places
}

// fold makes "User ID", "user-id" and "user_id" one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// adopt moves the fields to the header's columns.
func (s *Spec) adopt(h header) error {
	s.dialect, s.width, s.fields = h.dialect, len(h.cells), slices.Clone(s.fields)
	s.dialect.spaced = len(h.cells) > 1 && !slices.ContainsFunc(h.cells[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
	var faults []string
	for i := range s.fields {
		f := &s.fields[i]
		if !f.inValue() {
			continue
		}
		if f.label == "" {
			if f.needed && f.position >= len(h.cells) {
				faults = append(faults, fmt.Sprintf("no column %d", f.position+1))
			}
			continue
		}
		switch places := columnsNamed(h.cells, f.label); {
		case len(places) == 1:
			f.position = places[0]
		case !f.needed:
			f.position = -1
		case len(places) > 1:
			faults = append(faults, fmt.Sprintf("several columns named %q (choose one by its number, as in from: %d)", f.label, places[0]+1))
		default:
			fault := fmt.Sprintf("no column %q", f.label)
			if meant, ok := suggest.Closest(f.label, h.cells); ok {
				fault += fmt.Sprintf(" (did you mean from: %s?)", quote(meant))
			}
			faults = append(faults, fault)
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("the header in row %d has %s; its columns are %s", h.row+1, strings.Join(faults, " and "), quoteList(h.cells))
	}
	return nil
}
