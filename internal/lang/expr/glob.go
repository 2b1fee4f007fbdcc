package expr

import (
	"fmt"
	"regexp"

	"github.com/weir/weir/internal/data/vec"
)

func bindGlob(c *call) *term {
	if !c.want(vec.String, vec.String) {
		return nil
	}
	return patterned[func(string) bool]{result: vec.Bool, index: 1, compile: compileGlob, run: testEach}.bind(c, c.args...)
}

// compileGlob makes a regular expression. As in DuckDB, a malformed pattern matches nothing.
func compileGlob(text string) (func(string) bool, error) {
	if len(text) > maxPatternBytes {
		return nil, errPatternTooLong
	}
	never := func(string) bool { return false }
	pattern, expression := []rune(text), []byte("(?s)^")
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '*':
			expression = append(expression, ".*"...)
		case '?':
			expression = append(expression, '.')
		case '[':
			class, size := globClass(pattern[i+1:])
			if size == 0 {
				return never, nil
			}
			expression, i = append(expression, class...), i+size
		case '\\':
			if i++; i == len(pattern) {
				return never, nil
			}
			fallthrough
		default:
			expression = fmt.Appendf(expression, `\x{%x}`, pattern[i])
		}
	}
	re, err := regexp.Compile(string(expression) + "$")
	return re.MatchString, err
}

// globClass reads what follows a [. The size is 0 if the class is never closed.
func globClass(pattern []rune) (class []byte, size int) {
	class, first := []byte("["), 0
	if len(pattern) > 0 && pattern[0] == '!' {
		class, first = append(class, '^'), 1
	}
	class = append(class, `\x{d800}`...) // no text has this, and it keeps the class from being empty
	for i := first; i < len(pattern); i++ {
		switch {
		case pattern[i] == ']' && i > first:
			return append(class, ']'), i + 1
		case i+2 < len(pattern) && pattern[i+1] == '-':
			if pattern[i] <= pattern[i+2] {
				class = fmt.Appendf(class, `\x{%x}-\x{%x}`, pattern[i], pattern[i+2])
			}
			i += 2
		default:
			class = fmt.Appendf(class, `\x{%x}`, pattern[i])
		}
	}
	return nil, 0
}
