package format

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// rowsOf decodes messages as the engine does, and gives the outcomes of each one's rows.
func rowsOf(s *Spec, messages ...string) [][]string {
	in, d, rows := batchOf(messages...), s.Decoder(), make([][]string, len(messages))
	for more := true; more; more = in.NextRows() {
		for row, outcome := range outcomes(s, d, in) {
			rows[in.Offsets[row]] = append(rows[in.Offsets[row]], outcome)
		}
	}
	return rows
}

func TestEachRowOfAMessageIsRead(t *testing.T) {
	utf16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(text)
		return encoded
	}
	pattern := func(text string) Config { return source(Regex, "n:string").with(func(c *Config) { c.Pattern = text }) }
	// A message's rows are separated by semicolons.
	for _, test := range []struct {
		config Config
		cases  []string
	}{
		{source(Logfmt, "n:string"), []string{
			"n=1\nn=2\r\nn=3\n", "1;2;3", "n=1 \n\n n=2", "1;skipped;2", "n=1\rn=2", "1;2", "\nn=1\n\n", "1", "n=1\x00", "1",
			"n=\"a\nb\"", "a\nb", "n=\"a\nb\"\nn=2", "a\nb;2", "n=\"a\nn=\"2\"\nn=3", "!never closed;2;3", "n=1\noops\nn=3", "1;!no key=value;3",
		}},
		{source(CSV, "n:int", "s:string"), []string{
			"1,a\n2,b\r\n3,c\n", "1|a;2|b;3|c", "1,\"a\nb\"\n2,\"c\"\r\n", "1|a\nb;2|c", "1,a\n\n", "1|a", ",\n,", "skipped",
			"1,\"a\n2,b\nx,c\n4,d", "!never closed;2|b;!not a number;4|d",
		}},
		{source(TSV, "n:int", "_s:string"), []string{"1\ta\n2\t\"b\n3\tc", "1;2;3"}},
		{pattern(`n=(?P<n>\d)`), []string{"n=1\nx\r\nn=3\n", "1;!does not match;3", "n=1\n", "1"}},
		{pattern(`(?s)n=(?P<n>.*)`), []string{"n=1\nn=2", "1\nn=2"}},
		{source(Text, "line:string"), []string{"a\nb\n", "a\nb"}},
		{source(JSON, "n:int"), []string{
			"{\"n\":1}\n{\"n\":2}\r\n\n{\"n\":3}\n", "1;2;3", `{"n":1}{"n":2} {"n":3}`, "1;2;3", "{\"n\":1}\x00{\"n\":2}\x00", "1;2",
			`[{"n":1},{"n":2}]`, "1;2", ` [ {"n":1} ] `, "1", `[]`, "skipped", "[{\"n\":1}]\n[{\"n\":2}]", "1;2", "{\n\"n\": 1\n}\n", "1",
			"{\n  \"n\": 1\n}\n{\n  \"n\": 2\n}", "1;2", "\x00\x00\x00\x00\n[{\"n\":1},{\"n\":2}]", "1;2", "{\"n\":1}\n\x00", "1", "{\"n\":1}\x00\x00", "1",
			`[{"n":1},"a,b",null,oops,{"n":},{"n":"x"},{"n":2}]`, `1;!a,b;!null;!oops;!malformed;!not a number;2`, `[7,{"n":1}]`, "!not a JSON object;1",
			"{\"n\":1\n{\"n\":2}\noops\n{\"n\":4}", "!breaks off;2;!oops;4", `[{"n":1},{"n":`, "1;!breaks off", `[{"n":1},`, "1;!before its ]",
			`[{"n":1}`, "1;!before its ]", `{"n":1},"m":2}`, "!malformed", "{\"n\":1}}\n{\"n\":2}", "!malformed;2", `[INFO] started`, "!not a JSON object",
		}},
		{source(JSON, "s:string:0"), []string{`[1,2]`, "1", `[[1],[2]]`, "1;2", "[1]\n[2]", "1;2"}},
		{source(Logfmt, "n:string").with(func(c *Config) { c.Encoding = "utf-16le" }), []string{utf16("n=上\nn=Ċ\n"), "上;Ċ"}},
		{source(JSON, "n:string").with(func(c *Config) { c.Encoding = "shift_jis" }), []string{"[{\"n\":\"\x95\x5c\"},{\"n\":\"b\"}]", "表;b"}},
	} {
		s := mustCompile(t, test.config)
		var messages []string
		for i := 0; i < len(test.cases); i += 2 {
			messages = append(messages, test.cases[i])
		}
		together := rowsOf(s, messages...)
		for i, message := range messages {
			want := strings.Split(test.cases[2*i+1], ";")
			if alone := rowsOf(s, message)[0]; !slices.EqualFunc(alone, want, matches) || !slices.Equal(alone, together[i]) {
				t.Errorf("%s %q: got %q alone and %q among others, want %q", s.Kind, message, alone, together[i], want)
			}
		}
	}
}

func TestAMessageOfManyRowsIsDecodedInPieces(t *testing.T) {
	var want []string
	for i := range 5000 {
		want = append(want, fmt.Sprint(i))
	}
	s, message := mustCompile(t, source(CSV, "n:int")), strings.Join(want, "\n")
	if first := outcomes(s, s.Decoder(), batchOf(message)); len(first) != 2048 {
		t.Errorf("the first piece has %d rows", len(first))
	}
	if got := rowsOf(s, "7", message, "8"); !slices.Equal(slices.Concat(got...), slices.Concat([]string{"7"}, want, []string{"8"})) {
		t.Errorf("got %d rows of the message, and %q and %q around it", len(got[1]), got[0], got[2])
	}
}

// A message gives the same rows whether or not a neighbour has its batch split.
func FuzzMessagesAreCutAlikeInAnyBatch(f *testing.F) {
	for _, seed := range []string{"n=1\nn=\"2\n\"", "[{\"n\":1},\"a\",{\"n\":[2]}]\n{\"n\":3}", "1,\"a\n\"\r\n2,b", "[[1],[2]]"} {
		f.Add(seed)
	}
	var specs []*Spec
	for _, c := range []Config{source(JSON, "n:string"), source(JSON, "n:string:0"), source(Logfmt, "n:string"), source(CSV, "n:string"), source(TSV, "n:string", "m:string")} {
		specs = append(specs, mustCompile(f, c))
	}
	f.Fuzz(func(t *testing.T, message string) {
		for _, s := range specs {
			if alone, among := rowsOf(s, message)[0], rowsOf(s, "[1]\n[2]", message)[1]; !slices.Equal(alone, among) {
				t.Fatalf("%s: %q alone, and %q in a split batch", s.Kind, alone, among)
			}
		}
	})
}

func TestAGuessSeesEachRowOfALine(t *testing.T) {
	g, err := GuessFile(strings.NewReader("{\"n\":1}\x00\n[{\"n\":2},{\"n\":NaN}]\n{\"n\":4}{\"n\":5}\n"))
	if err != nil || g.Kind != JSON || g.Records != 5 || len(g.Doubts) > 0 || g.Columns[0].Filled != 4 {
		t.Errorf("got %+v, %v", g, err)
	}
}
