package display

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/rivo/uniseg"
)

// Escape makes text safe to print on one line of a terminal. Control characters, those that reorder
// text and bytes that are not UTF-8 become escapes such as \n and \x1b.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, steersTerminal) {
		return text
	}
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if steersTerminal(r) || r == utf8.RuneError && size == 1 {
			escaped.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}

func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// clip escapes text and cuts it to at most width columns, between characters as a reader sees them.
func clip(text string, width int) string {
	const bytesPerColumn = 32 // more than any real character takes; it bounds the work on huge values
	long := len(text) > width*bytesPerColumn
	if long {
		text = strings.ToValidUTF8(text[:width*bytesPerColumn], "")
	}
	text = Escape(text)
	if !long && uniseg.StringWidth(text) <= width {
		return text
	}
	rest := text
	for used := 0; rest != ""; {
		_, after, columns, _ := uniseg.FirstGraphemeClusterInString(rest, -1)
		if used += columns; used >= width {
			break
		}
		rest = after
	}
	return text[:len(text)-len(rest)] + "…"
}

// Count writes a number of things, such as "1 record" or "12,000 records".
func Count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}
