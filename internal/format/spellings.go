package format

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const (
	// A field with more values than this holds identifiers or prose, in which look-alikes are no slips.
	maxSpellings = 2000
	// invisibles pass for a space or for nothing: no-break and zero-width spaces, the soft hyphen, a byte order mark and NUL.
	invisibles = "\u00A0\u202F\u200B\u2060\u00AD\uFEFF\x00"
)

// spellings finds, among a field's texts, those that a reader takes for one value and Weir for several.
// Weir never changes a text, so all it can do is to say so.
type spellings struct {
	seen   map[string]struct{}
	byLook map[string]string // the first text with each look
	twins  [2]string

	texts, padded               int
	firstPadded, firstInvisible string
}

func (s *spellings) add(text string) {
	if s.seen == nil {
		s.seen, s.byLook = map[string]struct{}{}, map[string]string{}
	}
	if _, isKnown := s.seen[text]; isKnown || len(s.seen) > maxSpellings || trimSpace(text) == "" {
		return
	}
	text = strings.Clone(text)
	s.seen[text] = struct{}{}
	if s.texts++; strings.Trim(text, " ") != text {
		s.padded, s.firstPadded = s.padded+1, text
	}
	if s.firstInvisible == "" && strings.ContainsAny(text, invisibles) {
		s.firstInvisible = text
	}
	look := lookOf(text)
	if first, ok := s.byLook[look]; !ok {
		s.byLook[look] = text
	} else if s.twins[0] == "" && look != "" {
		s.twins = [2]string{first, text}
	}
}

// lookOf leaves out letter case, spacing, a final period, and the Unicode form of each letter.
func lookOf(text string) string {
	visible := strings.Map(func(r rune) rune {
		if strings.ContainsRune(invisibles, r) {
			return -1
		}
		return r
	}, norm.NFKC.String(text))
	return strings.TrimSuffix(strings.Join(strings.Fields(strings.ToLower(visible)), " "), ".")
}

// note completes a sentence about the field. It is empty if there is nothing to say.
// In whole lines of text, only an invisible character is a slip.
func (s *spellings) note(areLines bool) string {
	first, second := s.twins[0], s.twins[1]
	switch {
	case s.firstInvisible != "":
		r := []rune(s.firstInvisible[strings.IndexAny(s.firstInvisible, invisibles):])[0]
		return fmt.Sprintf("has the invisible character %U in %s, which is not a plain space", r, quote(s.firstInvisible))
	case areLines || len(s.seen) > maxSpellings:
		return ""
	case first != "" && norm.NFC.String(first) == norm.NFC.String(second):
		return fmt.Sprintf("has both %s and %s, which write an accent in two ways and are different values", strconv.QuoteToASCII(first), strconv.QuoteToASCII(second))
	case first != "":
		return fmt.Sprintf("has both %s and %s, which are different values", quote(first), quote(second))
	case s.padded > 0 && 2*s.padded <= s.texts:
		return fmt.Sprintf("has %s, whose spaces are part of the value", quote(s.firstPadded))
	}
	return ""
}
