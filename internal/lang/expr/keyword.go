package expr

import "slices"

// IsKeyword reports whether a word in lower case needs quotes to be a field's name.
func IsKeyword(word string) bool {
	return isReserved(word) || slices.Contains([]string{"null", "true", "false", "case", "not", "cast", "try_cast"}, word)
}
