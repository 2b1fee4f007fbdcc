// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import "strings"

// maxLength bounds the quadratic comparison. Nobody types a longer name.
const maxLength = 256

// Closest returns the known name that word is a likely typo of. Letter case costs nothing, and of
// equally close names the first wins.
func Closest(word string, known []string) (string, bool) {
	if word == "" || len(word) > maxLength {
		return "", false
	}
	typed := []rune(strings.ToLower(word))
	// About a third of a word may be wrong, but never all of it.
	tooFar := min((len(typed)+1)/3, 3) + 1
	best, found := "", false
	for _, name := range known {
		if len(name) > maxLength {
			continue
		}
		if edits := distance(typed, []rune(strings.ToLower(name))); edits < tooFar {
			best, found, tooFar = name, true, edits
		}
	}
	return best, found
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b []rune) int {
	older, previous, current := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := range a {
		current[0] = i + 1
		for j := range b {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			current[j+1] = min(replace, previous[j+1]+1, current[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				current[j+1] = min(current[j+1], older[j-1]+1)
			}
		}
		older, previous, current = previous, current, older
	}
	return previous[len(b)]
}
