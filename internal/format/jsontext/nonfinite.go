package jsontext

import "strings"

// NonFiniteSize returns the size of the NaN, Infinity or -Infinity that a text starts with, or 0.
// Python writes these words where JSON has no number, and Weir reads them as null.
func NonFiniteSize(text string) int {
	switch {
	case strings.HasPrefix(text, "NaN"):
		return len("NaN")
	case strings.HasPrefix(text, "Infinity"):
		return len("Infinity")
	case strings.HasPrefix(text, "-Infinity"):
		return len("-Infinity")
	}
	return 0
}

// NullNonFinite writes null for those words outside strings, for parsers that take only strict JSON.
func NullNonFinite(text string) string {
	var strict []byte
	copied, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '"':
			inString = !inString
		case text[i] == '\\':
			i++
		case !inString:
			if size := NonFiniteSize(text[i:]); size > 0 {
				strict = append(append(strict, text[copied:i]...), "null"...)
				copied = i + size
				i = copied - 1
			}
		}
	}
	if strict == nil {
		return text
	}
	return string(append(strict, text[copied:]...))
}
