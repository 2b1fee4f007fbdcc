package format

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weir/weir/internal/data/record"
)

func TestReview(t *testing.T) {
	for file, want := range map[string]string{
		"k,n\nOslo,1\nBergen,2\nOslo,3\n": "",
		"k, n\nOslo, 1\nBergen, 2\n":      "",
		"k,n,note\na,1,x\nb,2,X\n":        "",
		"k;n\na;1.5\nb;1.250\n":           "",
		"k,n\nOslo,1\nOSLO,2\n":           `field k has both "Oslo" and "OSLO"`,
		"k,n\nOslo,1\nOslo.,2\n":          `both "Oslo" and "Oslo."`,
		"k,n\nOslo,1\nＯｓｌｏ,2\n":           `both "Oslo" and "Ｏｓｌｏ"`,
		"k,n\nSüd,1\nSu\u0308d,2\n":       `both "S\u00fcd" and "Su\u0308d"`,
		"k,n\nOslo ,1\nBergen,2\n":        `"Oslo ", whose spaces`,
		"k,n\nSan\u00A0Jose,1\n":          "invisible character U+00A0",
		"k,n\na,1\nSubtotal,1\nb,2\n":     `has "Subtotal", and that row counts`,
		"k;n\na;300\nb;1.250\n":           `field n has "1.250", which is read as a fraction`,
	} {
		review := mustCompile(t, source(CSV, "k:string", "n:float")).NewReview()
		review.Read(strings.NewReader(file))
		if got := strings.Join(review.Notes(), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q:\n got %s\nwant %s", file, got, want)
		}
	}
}

func TestOnlyAProvenRowOfTotalsIsSkipped(t *testing.T) {
	s := mustCompile(t, source(CSV, "k:string", "n:float"))
	lastRecord := func(r io.Reader) (last string) {
		file, err := s.OpenFile(r)
		for err == nil {
			var block *Block
			if block, err = file.Next(); err == nil {
				var batch record.Batch
				block.Split(&batch, blockBytes)
				for _, value := range batch.Values {
					if !isBlank(string(value), ",") {
						last = string(value)
					}
				}
			}
		}
		if !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		return last
	}
	long := "k,n\n" + strings.Repeat("a,2\n", 100_000)
	for file, want := range map[string]string{
		"k,n\na,1\nb,2\nTotal,3\n":                   "b,2",
		"a,0.1\r\nb,0.2\r\nGrand Total,0.3\r\n,\r\n": "b,0.2",
		"k,n\na,1\nb,(3)\n合计,-2":                     "b,(3)",
		long + "Total,200000\n":                      "a,2",
		long + "Total,2\n":                           "Total,2",
		"k,n\na,1\nb,2\nTotal,4\n":                   "Total,4",
		"k,n\na,1\nTotal,1\n":                        "Total,1",
		"k,n\na,1\nb,2\nc,3\n":                       "c,3",
	} {
		for _, r := range []io.Reader{strings.NewReader(file), iotest.DataErrReader(strings.NewReader(file))} {
			if got := lastRecord(r); got != want {
				t.Errorf("%.40q: the last record is %q, want %q", file, got, want)
			}
		}
	}
}
