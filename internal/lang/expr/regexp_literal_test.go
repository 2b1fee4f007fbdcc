package expr

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLookingForALiteralFirstChangesNoMatch(t *testing.T) {
	joined := func(parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 12), func(some []string) string { return strings.Join(some, "") })
	}
	patterns := joined("ab", "a", "é", "=", "(&|^)", "^", "$", `\b`, `\B`, "(?m:^)", ".", "a?", "b*", "(a|bé)", "([^&]*)", "(?i:k)", "(ab)", "a{2}", `\x{FFFD}`)
	texts := joined("ab", "a", "b", "é", "=", "&", " ", "\n", "\xff", "\x80", "K", "\u212a", "          ")
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			pattern := patterns.Draw(t, "pattern")
			f, err := regexpOptions{}.compileFinder(pattern[:min(len(pattern), rapid.IntRange(0, 24).Draw(t, "bytes"))])
			if err != nil {
				continue
			}
			for _, text := range rapid.SliceOfN(texts, 20, 20).Draw(t, "texts") {
				match := f.FindStringSubmatchIndex(text)
				if f.matches(text) != (match != nil) || f.extract(text, 0) != submatch(text, match, 0) || f.extract(text, 1) != submatch(text, match, 1) {
					t.Fatalf("%q in %q: got %v and %q, want the match %v", f, text, f.matches(text), f.extract(text, 0), match)
				}
			}
		}
	})
}
