package format

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/weir/weir/internal/format/parquet"
)

// A RandomAccess is a file that can be read in any order, as Parquet must be. Others are first copied to one.
type RandomAccess interface {
	io.ReaderAt
	Size() int64
}

func openParquet(r, buffered io.Reader) (*parquet.File, error) {
	if direct, ok := r.(RandomAccess); ok {
		return parquet.Open(direct, direct.Size())
	}
	spool, err := os.CreateTemp("", "weir-parquet-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name()) // its space is freed when the garbage collector closes it
	size, err := io.Copy(spool, buffered)
	if err != nil {
		return nil, err
	}
	return parquet.Open(spool, size)
}

func (f *File) openParquet(r, buffered io.Reader) error {
	file, err := openParquet(r, buffered)
	if err != nil {
		return err
	}
	columns := file.Columns()
	for _, field := range f.spec.fields {
		if !field.inValue() || !field.needed || f.spec.Kind != Parquet {
			continue
		}
		if path := f.spec.recordPath(&field); len(path) > 0 && len(columnsNamed(columns, path[0])) != 1 {
			return fmt.Errorf("it has no column %q%s", path[0], choices(path[0], columns))
		}
	}
	choose := sync.OnceValue(func() error {
		for _, key := range f.parquetKeys(columns) {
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

// parquetKeys returns the columns to read: those in use, for a topic those declared, and of a sample all.
func (f *File) parquetKeys(columns []string) (keys []string) {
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
