package format

import (
	"encoding/csv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/vec"
)

func TestCSVRows(t *testing.T) {
	expect(t, source(CSV, "s:string", "n:int", "t:string"),
		"ann,12345678,x", "ann|12345678|x",
		"ann,1234567890123456,x,extra", "ann|1234567890123456|x",
		"annabelle,1", "annabelle|1|∅",
		"annabelle,,", "annabelle|∅|∅",
		`"a, ""b""","7",""`, `a, "b"|7|∅`,
		`5" nail,1, "b,c" `, `5" nail|1|b,c`,
		"\"two\nlines\",1,é\r\n", "two\nlines|1|é",
		",,", skipped,
		"annabelle;1;x", `!is the separator really ","?`,
		"annabelle,1x,x", `!field n: "1x" is not a number`,
		`ann,1,x,"open`, "!column 4: \"\\\"open\" opens a quote",
		`"a"b,1,x`, "!text after its closing quote",
	)
	expect(t, source(CSV, "n:int", "_t:string"), "12345678", "!one cell", "12345678,", "12345678")
	expect(t, source(CSV, "c:int:3", "a:int:1", "again:string:1"), "10,20,30,40", "30|10|10")
	expect(t, source(CSV, "a:int", "text:string:a", "b:int"), "1000,2000", "1000|1000|2000")
	expect(t, source(CSV, "a:string", "b:int").with(func(c *Config) { c.Separator = "::" }), `a:b::1`, "a:b|1", `"a::b"::2`, "a::b|2")
	expect(t, source(CSV, "a:string", "b:int", "c:int").with(func(c *Config) { c.Separator = " " }), `"a b"  2`, "a b|∅|2")
	expect(t, source(TSV, "a:string", "b:string"),
		"a,b c\td e f", "a,b c|d e f",
		"\"a\tb\"\t\"so\" he said", "a\tb|\"so\" he said",
		"\"open\tx", `"open|x`,
	)
}

func checkCSVShortcuts(t *testing.T, s *Spec, rows ...string) {
	general := s.Decoder()
	general.parser.(*csvParser).padded = nil
	want := outcomes(s, general, batchOf(rows...))
	for i, got := range outcomes(s, s.Decoder(), batchOf(rows...)) {
		if got != want[i] {
			t.Fatalf("%q:\n with shortcuts %s\n without        %s", rows[i], got, want[i])
		}
	}
}

func TestRandomCSV(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pieces := []string{",", ",", ",", ",", ",", ",", `"`, `""`, `"a,b"`, `"12"`, " ", "\n", "\\", "\x00", "é", "NA", "0", "1234", "1234567", "12345678", ".5"}
	for _, separator := range []string{",", "\t", " "} {
		rows := make([]string, 10_000)
		for i := range rows {
			for range r.IntN(10) {
				rows[i] += strings.ReplaceAll(pieces[r.IntN(len(pieces))], ",", separator)
			}
		}
		c := source(CSV, "s:string", "_x:int", "n:int", "t:unix_ms", "f:float")
		c.Separator, c.Nulls = separator, []string{"NA"}
		checkCSVShortcuts(t, mustCompile(t, c), rows...)
	}
}

func FuzzCSVRow(f *testing.F) {
	for _, seed := range []string{"name,12,1767225600001,1.5,x", `"a""b",-1,,"2",",x"`, "é,1234567890123456,99999999999999,", "a,b\nc", "12345678"} {
		f.Add(seed)
	}
	s := mustCompile(f, source(CSV, "s:string", "n:int", "t:unix_ms", "f:float"))
	f.Fuzz(func(t *testing.T, text string) { checkCSVShortcuts(t, s, text) })
}

// FuzzCSVFile holds the cutting of rows and cells to encoding/csv, for every file which that accepts.
func FuzzCSVFile(f *testing.F) {
	for _, seed := range []string{"a,b\nc,d\n", "\"a\nb\",\"c\"\"\"\r\n\n,\"\"\n\"x,\n\ny\"", "a\"b,\"c\n", "\"a\"b\nc"} {
		f.Add(seed, uint8(0))
	}
	s := mustCompile(f, source(CSV, "unlikely name:string").with(func(c *Config) { c.Separator = "," }))
	f.Fuzz(func(t *testing.T, text string, chunk uint8) {
		file, err := s.OpenFile(&chunkedReader{text, int(chunk) + 1})
		if err != nil {
			return
		}
		var got [][]string
		reader := cellReader{dialect: s.dialect, arena: new(vec.Arena)}
		for _, value := range readAll(t, file).Values {
			if len(value) > 0 {
				cells, _ := reader.split(nil, strings.ReplaceAll(string(value), "\r\n", "\n"))
				got = append(got, cells)
			}
		}
		reference := csv.NewReader(strings.NewReader(text))
		reference.FieldsPerRecord = -1
		want, err := reference.ReadAll()
		loneReturn := strings.Count(text, "\r") != strings.Count(text, "\r\n")
		if err != nil || loneReturn || !utf8.ValidString(text) || strings.HasPrefix(text, byteOrderMark) || file.hasHeader {
			return
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("%q:\n got %q\nwant %q", text, got, want)
		}
	})
}
