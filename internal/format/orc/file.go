// Package orc reads an ORC file's rows as JSON, as package parquet does those of its files.
//
// The format is described at https://orc.apache.org/specification/ORCv1/. A file is a run of stripes, each of which
// has a few streams for every column. The streams of the chosen columns are read side by side, a chunk at a time.
package orc

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/weir/weir/internal/format/jsontext"
)

// Magic starts a file.
const Magic = "ORC"

const (
	maxRowBytes      = 256 << 20 // also of a dictionary
	maxMetadataBytes = 64 << 20
	maxBlockBytes    = 16 << 20
	maxDepth         = 250
)

// Starts reports whether a file that starts so is ORC, and not text that starts with the same letters.
func Starts(head string) bool {
	return strings.HasPrefix(head, Magic) && strings.ContainsFunc(head, func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\r\n", r) })
}

// A File hands out rows, with only the chosen columns.
type File struct {
	source
	footer
	stripe  stripe // at hand
	left    uint64 // rows in it
	names   []string
	columns []uint64 // the type of each name
	row     column   // a struct of the chosen ones
}

// An unsupported is the error for a sound file that Weir cannot read.
type unsupported struct{ error }

func explain(err error) error {
	if _, is := errors.AsType[unsupported](err); is || err == nil {
		return err
	}
	return fmt.Errorf("the ORC file is damaged or cut short: %w", err)
}

// Open reads a file's footer.
func Open(r io.ReaderAt, size int64) (*File, error) {
	f := &File{source: source{reader: r, size: uint64(size)}, row: column{kind: structKind}}
	if err := f.readTail(); err != nil {
		return nil, explain(err)
	}
	f.row.file, f.names, f.columns = f, []string{"value"}, []uint64{0}
	if root := f.types[0]; root.kind == structKind {
		f.names, f.columns = root.names, root.children
	}
	return f, nil
}

// Columns returns the names at the top of the file's schema.
func (f *File) Columns() []string { return f.names }

// Choose adds a column, by its place in Columns, to the rows under a key.
func (f *File) Choose(column int, key string) error {
	c, err := f.newColumn(f.columns[column], 0)
	f.row.children, f.row.keys = append(f.row.children, c), append(f.row.keys, keyOf(key))
	return explain(err)
}

func keyOf(name string) string { return string(append(jsontext.AppendString(nil, name), ':')) }

// AppendRows appends lines of JSON until dst has that many bytes. It appends nothing at the file's end.
func (f *File) AppendRows(dst []byte, size int) ([]byte, error) {
	for len(dst) < size && f.err == nil {
		if f.left == 0 {
			if len(f.stripes) == 0 {
				break
			}
			f.nextStripe()
			continue
		}
		f.left--
		if f.row.isNull() { // some writers allow a whole row to be
			dst = append(dst, "{}\n"...)
		} else {
			dst = append(f.row.appendStruct(dst), '\n')
		}
	}
	if f.err != nil {
		return nil, explain(f.err)
	}
	return dst, nil
}

func (f *File) nextStripe() {
	place := f.stripes[0]
	f.stripes, f.left = f.stripes[1:], place.rows
	if f.stripe = f.readStripe(place); f.err != nil {
		return
	}
	if f.types[0].kind == structKind {
		f.row.openPresent()
	}
	for _, c := range f.row.children {
		c.open()
	}
}
