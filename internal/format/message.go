package format

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Causes of failure that have their own reject reason.
var (
	ErrTooLarge = errors.New("the record is larger than 16 MiB")
	ErrFuture   = errors.New("after the year 2261")
)

const (
	maxQuotedBytes = 60
	maxListed      = 20
)

// quote returns the start of a text, fit for a message.
func quote(text string) string {
	if len(text) <= maxQuotedBytes {
		return strconv.Quote(text)
	}
	end := maxQuotedBytes
	for end > maxQuotedBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(text[:end] + "…")
}

func quoteList(texts []string) string {
	var quoted []string
	for _, text := range texts[:min(len(texts), maxListed)] {
		quoted = append(quoted, quote(text))
	}
	if len(texts) > maxListed {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, ", ")
}
