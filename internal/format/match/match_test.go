package match

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func randomPattern(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	var pattern string
	for range 1 + r.IntN(3) {
		atom := pick("a", "b", "ab", " ", ".", `\S`, `\w`, "[^a]", "[ab]", "(?i:k)", "(?i:aB)", "é", "(?:^)", "(?:$)", `(?:\b)`, "(?m:$)")
		if depth > 0 && r.IntN(2) == 0 {
			atom = pick("(", "(", "(?:") + randomPattern(r, depth-1) + pick("", "", "|", "|"+randomPattern(r, depth-1)) + ")"
		}
		pattern += atom + pick("", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{0,2}?", "{2,}")
	}
	return pattern
}

func TestFindsWhatRegexpFinds(t *testing.T) {
	r, own := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		p, err := Compile(randomPattern(r, 2))
		if err != nil {
			t.Fatal(err)
		}
		m := p.Matcher()
		for range 20 {
			text := make([]rune, r.IntN(9))
			for i := range text {
				text[i] = []rune("aaaaaaabbbbbb   BK\né")[r.IntN(20)]
			}
			m.steps = 0
			if got, want := m.Find(string(text)), p.FindStringSubmatchIndex(string(text)); !slices.Equal(got, want) {
				t.Fatalf("%s in %q: got %v, want %v", p, string(text), got, want)
			}
			if m.steps > 0 {
				own++
			}
		}
	}
	if own < 20_000 {
		t.Errorf("only %d texts did without regexp", own)
	}
}

func TestGivesUpOnMuchBacktracking(t *testing.T) {
	p, err := Compile(`^(a+)+b|(a)$`)
	if err != nil {
		t.Fatal(err)
	}
	if got := p.Matcher().Find(strings.Repeat("a", 5000)); !slices.Equal(got, []int{4999, 5000, -1, -1, 4999, 5000}) {
		t.Errorf("got %v", got)
	}
}
