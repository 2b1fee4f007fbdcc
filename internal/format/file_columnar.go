package format

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/weir/weir/internal/format/orc"
	"github.com/weir/weir/internal/format/parquet"
)

// A RandomAccess is a file that can be read in any order, as Parquet and ORC must be. Others are first copied to one.
type RandomAccess interface {
	io.ReaderAt
	Size() int64
}

// A columnarFile hands out the chosen columns of its rows, as lines of JSON.
type columnarFile interface {
	Columns() []string
	Choose(column int, key string) error
	AppendRows(dst []byte, size int) ([]byte, error)
}

// ColumnarKind returns the columnar format of a file that starts so, or else is empty.
func ColumnarKind(head string) Kind {
	switch {
	case strings.HasPrefix(head, parquet.Magic):
		return Parquet
	case orc.Starts(head[:min(len(head), 4096)]):
		return ORC
	}
	return ""
}

func randomAccess(r, buffered io.Reader) (RandomAccess, error) {
	if direct, ok := r.(RandomAccess); ok {
		return direct, nil
	}
	spool, err := os.CreateTemp("", "weir-columns-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name()) // its space is freed when the garbage collector closes it
	size, err := io.Copy(spool, buffered)
	return io.NewSectionReader(spool, 0, size), err
}

func (f *File) openColumnar(kind Kind, r, buffered io.Reader) error {
	direct, err := randomAccess(r, buffered)
	var file columnarFile
	if err == nil && kind == ORC {
		file, err = orc.Open(direct, direct.Size())
	} else if err == nil {
		file, err = parquet.Open(direct, direct.Size())
	}
	if err != nil {
		return err
	}
	columns := file.Columns()
	for _, field := range f.spec.fields {
		if !field.inValue() || !field.needed || f.spec.Kind != kind {
			continue
		}
		if path := f.spec.recordPath(&field); len(path) > 0 && len(columnsNamed(columns, path[0])) != 1 {
			return fmt.Errorf("it has no column %q%s", path[0], choices(path[0], columns))
		}
	}
	choose := sync.OnceValue(func() error {
		for _, key := range f.columnsToRead(columns) {
			if places := columnsNamed(columns, key); len(places) == 1 {
				if err := file.Choose(places[0], key); err != nil {
					return err
				}
			}
		}
		return nil
	})
	f.spec.charset = charset{}
	f.reader = &generator{generate: func(dst []byte) ([]byte, error) {
		if err := choose(); err != nil {
			return nil, err
		}
		return file.AppendRows(dst, blockBytes/2)
	}}
	return nil
}

// columnsToRead returns the columns to read: those in use, for a topic those declared, and of a sample all.
func (f *File) columnsToRead(columns []string) (keys []string) {
	if len(f.spec.fields) == 0 || f.spec.Forwarded {
		return columns
	}
	keys = slices.Clone(f.spec.Each[:min(len(f.spec.Each), 1)])
	for _, field := range f.spec.fields {
		if !field.needed && !f.isFed || !field.inValue() && field.metadata != recordValue {
			continue
		}
		if path := f.spec.recordPath(&field); len(path) == 0 {
			return columns
		} else if !slices.Contains(keys, path[0]) {
			keys = append(keys, path[0])
		}
	}
	return keys
}
