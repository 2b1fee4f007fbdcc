package yamltree

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

func noVariables(string) (string, bool) { return "", false }

// Each scalar is followed by a marker, which must be found where it is whatever came before.
func TestScalarsKeepTheirTextAndPlace(t *testing.T) {
	for written, want := range map[string]string{
		"plain   ":                 "plain",
		"a\tb # note":              "a\tb",
		"\t007":                    "007",
		"NULL":                     "NULL",
		"one\n  two\n\n  three":    "one two\nthree",
		"'it''s'":                  "it's",
		"'one\n  two'":             "one two",
		`"\u00e9\x41\t\"\\\/"`:     "éA\t\"\\/",
		`"\U0001F600\ud83d\ude00"`: "😀😀",
		"\"one\\\n  two\"":         "onetwo",
		"|\n  one\n    # two":      "one\n  # two\n",
		">- # note\n  one\n  two":  "one two",
		"&anchor 北京":               "北京",
		"a ${X:-b} $${c}":          "a b ${c}",
	} {
		text := "first: " + written + "\nnext: {0: marker}\n"
		file, root := Parse("f", []byte(text), noVariables)
		if err := file.Err(); err != nil {
			t.Errorf("%q: %v", written, err)
			continue
		}
		if got := root.Entries[0].Value.Text; got != want {
			t.Errorf("%q: got %q, want %q", written, got, want)
		}
		marker := root.Entries[1].Value.Entries[0].Value
		if got, want := marker.place(text, 2), strings.Index(text, "rker"); marker.Text != "marker" || got != want {
			t.Errorf("%q: the marker is %q at %d, want it at %d", written, marker.Text, got, want)
		}
	}
}

// Plain scalars are read from their spans, so a wrong span would change a job's meaning.
func FuzzSpans(f *testing.F) {
	f.Add("a: {b: c d, e: [f, \"\\x41\\\"\", 'g''h']} # i\nj: &k\n  - l: |-\n      m\n  - n\n    o\n<<: *k\n")
	f.Add("---\na: \"b\\\n  c\"\nd: > # e\n\n  f\ng:\th - i\n")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.Contains(text, "\r") {
			t.Skip()
		}
		l := lex(text)
		if _, err := parser.Parse(l.tokens, 0); err != nil {
			t.Skip()
		}
		squeeze := strings.NewReplacer(" ", "", "\t", "", "\n", "").Replace
		for _, tk := range l.tokens {
			s := l.spans[tk]
			if tk.Type == token.StringType && squeeze(text[s.start:s.end]) != squeeze(tk.Value) {
				t.Errorf("%q is placed at %q", tk.Value, text[s.start:s.end])
			}
		}
	})
}
