// Package parquet reads a Parquet file's rows as JSON.
//
// Columns could be copied straight into a batch. But rejects and topics need each row as a record of its own,
// and so a row means the same whether it is read from the file or fed to Kafka.
package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/weir/weir/internal/format/jsontext"
)

// Magic starts and ends a file.
const Magic = "PAR1"

const (
	readBytes    = 128 << 10
	valuesAtOnce = 512
	maxRowBytes  = 256 << 20
)

// A File hands out rows, with only the chosen columns.
type File struct {
	groups []parquet.RowGroup // still to come
	left   int64              // rows in the group at hand
	all    *parquet.Column
	fields []*node
	leaves []*leaf
}

// Open reads a file's footer.
func Open(r io.ReaderAt, size int64) (_ *File, err error) {
	defer explain(&err)
	file, err := parquet.OpenFile(r, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(readBytes),
		parquet.FileCompressionCodecs(emptyAsIs{&parquet.Snappy}, emptyAsIs{&parquet.Gzip}, emptyAsIs{&parquet.Brotli}, emptyAsIs{&parquet.Lz4Raw}))
	if err != nil {
		return nil, err
	}
	return &File{groups: file.RowGroups(), all: file.Root()}, nil
}

// emptyAsIs takes no bytes for no data. Spark and others store a v2 page that holds only nulls so, and still call it compressed.
type emptyAsIs struct{ compress.Codec }

func (c emptyAsIs) Decode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Decode(dst, src)
}

// explain words an error. The library trusts parts of a file, and may panic where they are damaged.
func explain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if *err != nil {
		*err = fmt.Errorf("the Parquet file is damaged or cut short: %v", *err)
	}
}

// Columns returns the names at the top of the file's schema.
func (f *File) Columns() (names []string) {
	for _, c := range f.all.Columns() {
		names = append(names, c.Name())
	}
	return names
}

// Choose adds a column, by its place in Columns, to the rows under a key.
func (f *File) Choose(column int, key string) (err error) {
	defer explain(&err)
	n := newNode(f.all.Columns()[column])
	n.key = append(jsontext.AppendString(nil, key), ':')
	f.fields, f.leaves = append(f.fields, n), append(f.leaves, n.leaves...)
	return nil
}

// AppendRows appends lines of JSON until dst has that many bytes. It appends nothing at the file's end.
func (f *File) AppendRows(dst []byte, size int) (_ []byte, err error) {
	defer explain(&err)
	for len(dst) < size {
		for f.left <= 0 {
			if !f.nextGroup() {
				return dst, nil
			}
		}
		dst, f.left = append(appendObject(dst, f.fields), '\n'), f.left-1
		if i := slices.IndexFunc(f.leaves, func(l *leaf) bool { return l.err != nil }); i >= 0 {
			return nil, f.leaves[i].err
		}
		if len(dst) > maxRowBytes {
			return nil, fmt.Errorf("a row has more than %d MiB", maxRowBytes>>20)
		}
	}
	return dst, nil
}

func (f *File) nextGroup() bool {
	for _, l := range f.leaves {
		l.close()
	}
	if len(f.groups) == 0 {
		return false
	}
	chunks := f.groups[0].ColumnChunks()
	for _, l := range f.leaves {
		l.pages = chunks[l.column].Pages()
	}
	f.groups, f.left = f.groups[1:], f.groups[0].NumRows()
	return true
}

// A leaf reads the values of one stored column.
type leaf struct {
	column int
	pages  parquet.Pages
	page   parquet.Page
	reader parquet.ValueReader
	buffer [valuesAtOnce]parquet.Value
	values []parquet.Value // read and not yet taken
	err    error
}

// peek returns the next value. Past the group's end that is a null at the top level.
func (l *leaf) peek() parquet.Value {
	if len(l.values) == 0 && !l.fill() {
		return parquet.Value{}
	}
	return l.values[0]
}

func (l *leaf) take() parquet.Value {
	if len(l.values) == 0 && !l.fill() {
		if l.err == nil {
			l.err = errors.New("a column has fewer values than there are rows")
		}
		return parquet.Value{}
	}
	v := l.values[0]
	l.values = l.values[1:]
	return v
}

func (l *leaf) fill() bool {
	for l.err == nil {
		var err error
		if l.reader != nil {
			var n int
			if n, err = l.reader.ReadValues(l.buffer[:]); n > 0 && (err == nil || errors.Is(err, io.EOF)) {
				l.values = l.buffer[:n]
				return true
			}
			l.release()
		} else if l.page, err = l.pages.ReadPage(); err == nil {
			l.reader = l.page.Values()
		} else if errors.Is(err, io.EOF) {
			return false
		}
		if !errors.Is(err, io.EOF) {
			l.err = err
		}
	}
	return false
}

func (l *leaf) release() {
	if l.reader != nil {
		parquet.Release(l.page)
	}
	l.page, l.reader, l.values = nil, nil, nil
}

func (l *leaf) close() {
	if l.release(); l.pages != nil {
		_ = l.pages.Close() // only read
		l.pages = nil
	}
}
