package expr

import (
	"errors"
	"regexp"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/data/vec"
)

func bindLike(c *call) *term {
	if !c.want(vec.String, vec.String, vec.String) {
		return nil
	}
	escape, ok := setting(c, 2, "escape", "")
	if !ok {
		return nil
	}
	if runeCount(escape) > 1 {
		return c.fail(c.args[2].offset, "the escape of %s must be one character", c.name)
	}
	text, fold := c.args[0], func(r rune) rune { return r }
	if c.name == "ilike" {
		text, fold = c.apply(changeCase(unicode.ToLower), text).standingFor(text), unicode.ToLower
	}
	return patterned[func(string) bool]{
		result:  vec.Bool,
		index:   1,
		compile: func(pattern string) (func(string) bool, error) { return compileLike(pattern, escape, fold) },
		run:     testEach,
	}.bind(c, text, c.args[1])
}

func testEach(f *frame, matches func(string) bool, rows vec.Selection) {
	for _, row := range rows {
		f.out.Ints[row] = bit(matches(f.args[0].Strings[row]))
	}
}

// compileLike searches for the plain pieces between a pattern's % signs. Only one with _ needs
// a regular expression.
func compileLike(pattern, escape string, fold func(rune) rune) (func(string) bool, error) {
	if len(pattern) > maxPatternBytes {
		return nil, errPatternTooLong
	}
	var pieces []string
	var piece, expression strings.Builder
	escaped, hasAnyCharacter := false, false
	for _, r := range pattern {
		switch {
		case !escaped && string(r) == escape:
			escaped = true
		case !escaped && r == '%':
			pieces = append(pieces, piece.String())
			piece.Reset()
			expression.WriteString(".*")
		case !escaped && r == '_':
			hasAnyCharacter = true
			expression.WriteString(".")
		default:
			escaped = false
			piece.WriteRune(fold(r))
			expression.WriteString(regexp.QuoteMeta(string(fold(r))))
		}
	}
	if escaped {
		return nil, errors.New("the pattern ends with its escape character")
	}
	if hasAnyCharacter {
		re, err := regexp.Compile("(?s)^" + expression.String() + "$")
		if err != nil {
			return nil, err
		}
		return re.MatchString, nil
	}
	pieces = append(pieces, piece.String())
	return func(text string) bool { return matchPieces(text, pieces) }, nil
}

func matchPieces(text string, pieces []string) bool {
	last := len(pieces) - 1
	if last == 0 {
		return text == pieces[0]
	}
	text, found := strings.CutPrefix(text, pieces[0])
	for i := 1; found && i < last; i++ {
		_, text, found = strings.Cut(text, pieces[i])
	}
	return found && strings.HasSuffix(text, pieces[last])
}
