package match

import (
	"slices"
	"testing"
)

func FuzzFindsWhatRegexpFinds(f *testing.F) {
	f.Add(`^(?P<a>\S+) \[([^\]]*)\] (\d+)?(.*?)$`, "host [x y] 12 rest")
	f.Add(`(?i)(a|ab)(c|bcd){1,2}\b(?s:.)*`, "xABCD \n")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		p, err := Compile(pattern)
		if err != nil || len(pattern) > 200 {
			return
		}
		if got, want := p.Matcher().Find(text), p.FindStringSubmatchIndex(text); !slices.Equal(got, want) {
			t.Fatalf("%s in %q: got %v, want %v", p, text, got, want)
		}
	})
}
