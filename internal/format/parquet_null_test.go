package format

import (
	"bytes"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
)

// likeSpark compresses no data to no bytes.
type likeSpark struct{ compress.Codec }

func (c likeSpark) Encode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Encode(dst, src)
}

func TestParquetPagesOfOnlyNulls(t *testing.T) {
	type row struct {
		N int64    `parquet:"n"`
		F *float64 `parquet:"f"`
		S *string  `parquet:"s,plain"`
		B *bool    `parquet:"b"`
	}
	for _, codec := range []compress.Codec{&parquet.Snappy, &parquet.Gzip, &parquet.Brotli, &parquet.Zstd, &parquet.Lz4Raw} {
		var file bytes.Buffer
		rows := []row{{N: 1}, {N: 2, F: new(1.5), S: new("s"), B: new(true)}}
		if err := parquet.Write(&file, rows, parquet.DataPageVersion(2), parquet.Compression(likeSpark{codec}), parquet.MaxRowsPerRowGroup(1)); err != nil {
			t.Fatal(err)
		}
		expectFile(t, source(Parquet, "n:int", "f:float", "s:string", "b:bool"), file.String(), "1:1|∅|∅|∅", "2:2|1.5|s|true")
	}
}
