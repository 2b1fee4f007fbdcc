package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/weir/weir/internal/data/record"
)

type chunkedReader struct {
	text  string
	chunk int
}

func (r *chunkedReader) Read(p []byte) (int, error) {
	if r.text == "" {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), r.chunk)], r.text)
	r.text = r.text[n:]
	return n, nil
}

func readAll(t testing.TB, f *File) *record.Batch {
	t.Helper()
	var all, part record.Batch
	for {
		block, err := f.Next()
		if errors.Is(err, io.EOF) {
			return &all
		} else if err != nil {
			t.Fatal(err)
		}
		if cap(block.data) > 2*MaxRecordBytes {
			t.Errorf("a block grew to %d bytes", cap(block.data))
		}
		for block.Split(&part, 3) {
			for _, value := range part.Values {
				all.Values = append(all.Values, slices.Clone(value))
			}
			all.Offsets, all.Timestamps = append(all.Offsets, part.Offsets...), append(all.Timestamps, part.Timestamps...)
		}
		block.Release()
	}
}

func inUTF16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

// Each file is read in several sizes of chunk, and then as feed would send it, which must mean the same.
func TestFiles(t *testing.T) {
	sales := source(CSV, "shop_name:string", "n:int", "_note:string")
	words := source(CSV, "level:string", "error:string")
	encoded := func(name string) Config { return sales.with(func(c *Config) { c.Encoding = name }) }
	for _, test := range []struct {
		name   string
		config Config
		file   string
		want   []string // each record's line and outcome, or the error
	}{
		{"empty", sales, "", nil},
		{"no header", sales, "a,1\r\n\r\nb,2", []string{"1", "a|1", "2", skipped, "3", "b|2"}},
		{"header alone", sales, "shop_name,n", nil},
		{"header in another order", sales, "x, N ,\"Shop Name\"\n0,1,\"a,\"\"b\"\"\"\n0,,\n", []string{"2", `a,"b"|1`, "3", "∅|∅"}},
		{"titles", sales, "Sales by shop,,\nn,all\n\nn,shop_name,note\n1,a,\n,,\n", []string{"1", skipped, "2", skipped, "3", skipped, "5", "a|1", "6", skipped}},
		{"joined files", sales, "n,shop_name\n1,a\n\uFEFFn,shop_name\n2,b\n", []string{"2", "a|1", "3", skipped, "4", "b|2"}},
		{"semicolons", source(CSV, "s:string", "f:float"), "s;f\nx;1,5\ny,z;2\nw,3\n", []string{"2", "!decimal_mark", "3", "y,z|2", "4", "!one cell"}},
		{"spaces after separators", sales, "n, shop_name\n1, a\n2,b\n3, \" c\"\n4, \n", []string{"2", "a|1", "3", "b|2", "4", " c|3", "5", "∅|4"}},
		{"a space in a cell", sales, "n,shop_name\n1, a\n", []string{"2", " a|1"}},
		{"tabs", sales, "n\tshop_name\n1\ta\n", []string{"2", "a|1"}},
		{"named separator", sales.with(func(c *Config) { c.Separator = "|" }), "a;1\n", []string{"1", `!"|"`}},
		{"numbered columns", source(CSV, "n:int:2"), "x,n\n0,1\n", []string{"2", "1"}},
		{"missing column", sales, "shop_nam,n\na,1\n", []string{`!no column "shop_name" (did you mean from: "shop_nam"?)`}},
		{"missing column of strings", words, "level,text\na,b\n", []string{`!no column "error"`}},
		{"repeated column", sales, "shop_name,n,n\n", []string{`!several columns named "n"`}},
		{"closest column", sales, "shop_name,N,n\na,1,2\n", []string{"2", "a|2"}},
		{"a name as data", sales, "n,1\n", []string{"1", "n|1"}},
		{"a name among strings", words, "info,a\nerror,b\n", []string{"1", "info|a", "2", "error|b"}},
		{"a name in a list", source(CSV, "word:string"), "a\nword\n", []string{"1", "a", "2", "word"}},
		{"quoted line breaks", sales, "\"a\r\n\nb\",1\nc,2,\"\n\"\nd,3", []string{"1", "a\r\n\nb|1", "4", "c|2", "6", "d|3"}},
		{"stray quotes", sales, "\"a,1\nb,2\n\"c\",3\n\"d,4\ne,5\n", []string{"1", "!never closed", "2", "b|2", "3", "c|3", "4", "!never closed", "5", "e|5"}},
		{"carriage returns", sales, "n,shop_name\r1,a\r2,b\r", []string{"2", "a|1", "3", "b|2"}},
		{"UTF-8 mark", encoded("gbk"), "\uFEFFn,shop_name\n1,白\n2,😀", []string{"2", "白|1", "3", "?"}},
		{"UTF-16 mark", sales, inUTF16(unicode.BigEndian, unicode.UseBOM, "n\tshop_name\r\n1\t上\r\n"), []string{"2", "上|1"}},
		{"UTF-16 by name", encoded("utf-16le"), inUTF16(unicode.LittleEndian, unicode.IgnoreBOM, "上,1\n"), []string{"1", "上|1"}},
		{"UTF-16 unannounced", sales, inUTF16(unicode.LittleEndian, unicode.IgnoreBOM, "a,1\n"), []string{"!utf-16le"}},
		{"GBK header", source(CSV, "n:int", "菜:string").with(func(c *Config) { c.Encoding = "gbk" }), "\xb2\xcb,n\n\xb0\xd7,1\n\xff,2", []string{"2", "1|白", "3", "!not valid gbk"}},
		{"JSON", source(JSON, "n:int"), "\uFEFF{\"n\":1}\r\n{\"n\n{\"n\":3}", []string{"1", "1", "2", "!malformed", "3", "3"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := mustCompile(t, test.config)
			for _, chunk := range []int{1, 5, blockBytes} {
				var got []string
				f, err := s.OpenFile(&chunkedReader{test.file, chunk})
				if err != nil {
					got = []string{"!" + err.Error()}
				} else {
					got = readAndFeed(t, s, f)
				}
				if !slices.EqualFunc(got, test.want, matches) {
					t.Fatalf("in chunks of %d:\n got %q\nwant %q", chunk, got, test.want)
				}
			}
		})
	}
}

// readAndFeed returns each record's line and outcome, which is "?" if only the source's topic rejects it.
func readAndFeed(t *testing.T, s *Spec, f *File) (results []string) {
	in := readAll(t, f)
	for i, outcome := range outcomes(f.Spec(), f.Spec().Decoder(), in) {
		fed := outcomes(s, s.Decoder(), batchOf(string(f.AppendWire(nil, in.Values[i]))))[0]
		switch {
		case fed[0] == '!' && outcome[0] != '!':
			outcome = "?"
		case fed[0] != '!' && fed != outcome:
			t.Errorf("line %d is %q in the file and %q on the topic", in.Offsets[i], outcome, fed)
		}
		results = append(results, fmt.Sprint(in.Offsets[i]), outcome)
	}
	return results
}

func TestRecordsAcrossBlocks(t *testing.T) {
	var file strings.Builder
	var want []string
	for i := 0; file.Len() < 5*blockBytes; i++ {
		text := strings.Repeat("x\n", i%7) + "y"
		if i == 9000 {
			text = strings.Repeat("z\n", blockBytes)
		}
		fmt.Fprintf(&file, "%d,\"%s\"\r\n", i, text)
		want = append(want, fmt.Sprint(i, "|", text))
	}
	s := mustCompile(t, source(CSV, "n:int", "s:string"))
	f, err := s.OpenFile(strings.NewReader(file.String()))
	if err != nil {
		t.Fatal(err)
	}
	if got := outcomes(s, s.Decoder(), readAll(t, f)); !slices.Equal(got, want) {
		t.Errorf("the %d records differ from the %d written", len(got), len(want))
	}
}

func TestOverLongLineIsRejectedAlone(t *testing.T) {
	padding := strings.Repeat("x", MaxRecordBytes-len("1,"))
	var parts []io.Reader
	for _, text := range []string{"1,", padding, "\r\n2,x", padding, "\n3,\"", padding, padding, padding, "\n4,x\n"} {
		parts = append(parts, strings.NewReader(text))
	}
	s := mustCompile(t, source(CSV, "n:int", "_s:string"))
	f, err := s.OpenFile(io.MultiReader(parts...))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"1", "1", "2", "!larger than 16 MiB", "3", "!larger than 16 MiB", "4", "4"}
	if got := readAndFeed(t, s, f); !slices.EqualFunc(got, want, matches) {
		t.Errorf("got %q", got)
	}
}

func TestRecordsAreHandedOutBeforeAReadFails(t *testing.T) {
	broken := errors.New("broken")
	f, err := mustCompile(t, source(Text)).OpenFile(io.MultiReader(strings.NewReader("one\ntw"), iotest.ErrReader(broken)))
	if err != nil {
		t.Fatal(err)
	}
	var in record.Batch
	if block, err := f.Next(); err != nil || !block.More() || !block.Split(&in, 9) || block.More() || len(in.Values) != 1 {
		t.Fatalf("got %q, %v", in.Values, err)
	}
	if _, err := f.Next(); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
