package expr

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// A finder looks for a text that each match must have before it runs its regular expression, which is many times slower.
// Go does that only for a text at the very start of the pattern.
type finder struct {
	*regexp.Regexp
	literal string
	before  int // the most bytes of a match that come before the literal
}

// farBefore stands for any distance.
const farBefore = 1 << 30

func (o regexpOptions) compileFinder(pattern string) (finder, error) {
	re, err := o.compile(pattern)
	if err != nil {
		return finder{}, err
	}
	f := finder{Regexp: re}
	tree, err := syntax.Parse(re.String(), syntax.Perl)
	if err == nil {
		f.choose(tree, 0)
	}
	return f, err
}

// choose takes the longest literal of a part of the pattern that at most that many bytes precede. It returns the same for what follows.
func (f *finder) choose(tree *syntax.Regexp, before int) (after int) {
	switch tree.Op {
	case syntax.OpConcat, syntax.OpCapture:
		for _, part := range tree.Sub {
			before = f.choose(part, before)
		}
		return before
	case syntax.OpLiteral:
		// The replacement character also matches bytes that are not UTF-8.
		if text := string(tree.Rune); tree.Flags&syntax.FoldCase == 0 && len(text) > len(f.literal) && !strings.ContainsRune(text, utf8.RuneError) {
			f.literal, f.before = text, before
		}
	}
	return min(before+longestMatch(tree), farBefore)
}

func longestMatch(tree *syntax.Regexp) (bytes int) {
	switch tree.Op {
	case syntax.OpLiteral:
		return utf8.UTFMax * len(tree.Rune)
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return utf8.UTFMax
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return farBefore
	}
	for _, part := range tree.Sub {
		bytes = min(bytes+longestMatch(part), farBefore)
	}
	return bytes
}

// narrow returns the end of a text that has its first match, if it may have one. That begins with a whole character
// at which no match starts, so anchors and word boundaries mean what they did.
func (f finder) narrow(text string) (rest string, possible bool) {
	at := strings.Index(text, f.literal)
	start := max(at-f.before-1, 0)
	for start > 0 && !utf8.RuneStart(text[start]) {
		start--
	}
	return text[start:], at >= 0
}

func (f finder) matches(text string) bool {
	text, possible := f.narrow(text)
	return possible && f.MatchString(text)
}

func (f finder) extract(text string, group int) string {
	text, possible := f.narrow(text)
	if !possible {
		return ""
	}
	return submatch(text, f.FindStringSubmatchIndex(text), group)
}
