// Package distance measures how much two texts differ, as DuckDB does.
package distance

import "errors"

// The work grows with the product of the texts' lengths. The limit takes a few hundredths of a second.
const maxPairs = 4096 * 4096

var (
	errTooLong = errors.New("the texts are too long to compare: the product of their lengths may be at most 4096 × 4096")
	errEmpty   = errors.New("a text is empty")
	errLengths = errors.New("the texts differ in length")
)

// Levenshtein counts the characters to insert, delete or replace.
func Levenshtein(first, second string) (int64, error) {
	a, b := []rune(first), []rune(second)
	if len(a)*len(b) > maxPairs {
		return 0, errTooLong
	}
	costs := make([]int, len(b)+1)
	for j := range costs {
		costs[j] = j
	}
	for i := range a {
		diagonal := costs[0]
		costs[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, costs[j+1] = costs[j+1], min(diagonal, costs[j]+1, costs[j+1]+1)
		}
	}
	return int64(costs[len(b)]), nil
}

// Hamming counts the places at which texts of one length differ.
func Hamming(first, second string) (differences int64, _ error) {
	a, b := []rune(first), []rune(second)
	switch {
	case len(a) != len(b):
		return 0, errLengths
	case len(a) == 0:
		return 0, errEmpty
	}
	for i := range a {
		if a[i] != b[i] {
			differences++
		}
	}
	return differences, nil
}

// Jaccard is the share of the characters in either text that are in both.
func Jaccard(a, b string) (float64, error) {
	if a == "" || b == "" {
		return 0, errEmpty
	}
	const inA, inB = 1, 2
	found := map[rune]int{}
	for _, r := range a {
		found[r] |= inA
	}
	for _, r := range b {
		found[r] |= inB
	}
	both := 0
	for _, in := range found {
		if in == inA|inB {
			both++
		}
	}
	return float64(both) / float64(len(found)), nil
}

// Jaro is from 0 to 1 for texts that are alike, by the characters that match near their places.
func Jaro(first, second string) (float64, error) {
	a, b := []rune(first), []rune(second)
	if len(a)*len(b) > maxPairs {
		return 0, errTooLong
	}
	reach := max(max(len(a), len(b))/2-1, 0)
	taken := make([]bool, len(a))
	var matched []rune // of b, in its order
	for j := range len(b) {
		for i := max(0, j-reach); i < min(len(a), j+reach+1); i++ {
			if !taken[i] && a[i] == b[j] {
				taken[i], matched = true, append(matched, b[j])
				break
			}
		}
	}
	if len(matched) == 0 {
		return 0, nil
	}
	misplaced, next := 0, 0
	for i := range taken {
		if taken[i] {
			if a[i] != matched[next] {
				misplaced++
			}
			next++
		}
	}
	m := float64(len(matched))
	return (m/float64(len(a)) + m/float64(len(b)) + (m-float64(misplaced/2))/m) / 3, nil
}

// JaroWinkler is Jaro with a bonus for a common start.
func JaroWinkler(first, second string) (float64, error) {
	similarity, err := Jaro(first, second)
	a, b, prefix := []rune(first), []rune(second), 0
	for prefix < min(len(a), len(b), 4) && a[prefix] == b[prefix] {
		prefix++
	}
	if similarity > 0.7 {
		similarity += float64(prefix) * 0.1 * (1 - similarity)
	}
	return similarity, err
}

// DamerauLevenshtein is Levenshtein where swapping two neighbours also counts as one.
func DamerauLevenshtein(first, second string) (int64, error) {
	a, b := []rune(first), []rune(second)
	if len(a) == 0 || len(b) == 0 {
		return int64(len(a) + len(b)), nil
	}
	if len(a)*len(b) > maxPairs {
		return 0, errTooLong
	}
	width := len(b) + 1
	costs := make([]int32, (len(a)+1)*width) // of the first i characters of a and j of b, at i*width+j
	for j := range width {
		costs[j] = int32(j)
	}
	lastInA := map[rune]int{}
	for i := 1; i <= len(a); i++ {
		costs[i*width] = int32(i)
		lastInB := 0
		for j := 1; j <= len(b); j++ {
			cost := min(costs[(i-1)*width+j-1], costs[(i-1)*width+j], costs[i*width+j-1]) + 1
			if a[i-1] == b[j-1] {
				cost, lastInB = costs[(i-1)*width+j-1], j
			} else if k := lastInA[b[j-1]]; k > 0 && lastInB > 0 {
				cost = min(cost, costs[(k-1)*width+lastInB-1]+int32(i-k+j-lastInB-1))
			}
			costs[i*width+j] = cost
		}
		lastInA[a[i-1]] = i
	}
	return int64(costs[len(costs)-1]), nil
}
