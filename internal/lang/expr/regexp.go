package expr

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

// maxPatternBytes bounds what a record can have compiled, where a pattern is a field.
const maxPatternBytes = 16 << 10

var errPatternTooLong = fmt.Errorf("a pattern may have at most %d KiB", maxPatternBytes>>10)

type regexpOptions struct {
	ignoreCase, dotAll, literal, global, whole bool
}

// regexpOptions reads the optional argument at index. Of two letters that disagree, the later wins.
func (c *call) regexpOptions(index int) (o regexpOptions, ok bool) {
	letters, ok := setting(c, index, "options", "")
	for _, letter := range letters {
		switch {
		case letter == 'i', letter == 'c':
			o.ignoreCase = letter == 'i'
		case letter == 's', letter == 'm', letter == 'n', letter == 'p':
			o.dotAll = letter == 's'
		case letter == 'l':
			o.literal = true
		case letter == 'g' && c.name == "regexp_replace":
			o.global = true
		default:
			c.fail(c.args[index].offset, "%s has no option %q", c.name, letter)
			return o, false
		}
	}
	return o, ok
}

func (o regexpOptions) compile(pattern string) (*regexp.Regexp, error) {
	if len(pattern) > maxPatternBytes {
		return nil, errPatternTooLong
	}
	if o.literal {
		pattern = regexp.QuoteMeta(pattern)
	}
	if o.whole {
		if _, err := syntax.Parse(pattern, syntax.Perl); err == nil { // or the parentheses could mend it
			pattern = `\A(?:` + pattern + `)\z`
		}
	}
	if o.ignoreCase {
		pattern = "(?i)" + pattern
	}
	if o.dotAll {
		pattern = "(?s)" + pattern
	}
	re, err := regexp.Compile(pattern)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("invalid regular expression: %s: %s", fault.Code, shorten(fault.Expr))
	}
	return re, err
}

func bindRegexpMatches(c *call) *term {
	if !c.want(vec.String, vec.String, vec.String) {
		return nil
	}
	options, ok := c.regexpOptions(2)
	if !ok {
		return nil
	}
	options.whole = c.name == "regexp_full_match"
	run := func(f *frame, re finder, rows vec.Selection) { testEach(f, re.matches, rows) }
	return patterned[finder]{result: vec.Bool, index: 1, compile: options.compileFinder, run: run}.bind(c, c.args[:2]...)
}

// extractSettings checks the arguments of a function that extracts a group.
func (c *call) extractSettings() (group int64, options regexpOptions, ok bool) {
	if !c.want(vec.String, vec.String, vec.Int, vec.String) {
		return 0, options, false
	}
	group, groupOK := setting[int64](c, 2, "group", 0)
	options, ok = c.regexpOptions(3)
	return group, options, ok && groupOK
}

func bindRegexpExtract(c *call) *term {
	group, options, ok := c.extractSettings()
	if !ok {
		return nil
	}
	if group < 0 || group > 9 {
		return c.fail(c.args[2].offset, "the group of %s must be from 0 to 9", c.name)
	}
	run := func(f *frame, re finder, rows vec.Selection) {
		for _, row := range rows {
			f.out.Strings[row] = re.extract(f.args[0].Strings[row], int(group))
		}
	}
	return patterned[finder]{result: vec.String, index: 1, compile: options.compileFinder, run: run}.bind(c, c.args[:2]...)
}

// submatch is empty for a group that took no part in the match.
func submatch(text string, match []int, group int) string {
	if 2*group >= len(match) || match[2*group] < 0 {
		return ""
	}
	return text[match[2*group]:match[2*group+1]]
}

func bindRegexpReplace(c *call) *term {
	if !c.want(vec.String, vec.String, vec.String, vec.String) {
		return nil
	}
	options, ok := c.regexpOptions(3)
	if !ok {
		return nil
	}
	if pattern, replacement := c.args[1], c.args[2]; pattern.isKnown() && replacement.isKnown() {
		re, err := options.compile(pattern.constant.Strings[0])
		if err != nil {
			return c.fail(pattern.offset, "%s", err)
		}
		if err := checkReplacement(replacement.constant.Strings[0], re); err != nil {
			return c.fail(replacement.offset, "%s", err)
		}
	}
	return patterned[*regexp.Regexp]{result: vec.String, index: 1, compile: options.compile, run: options.replace, fallible: true}.
		bind(c, c.args[:3]...)
}

func (o regexpOptions) replace(f *frame, re *regexp.Regexp, rows vec.Selection) {
	limit := 1
	if o.global {
		limit = -1
	}
	for _, row := range rows {
		text, replacement := f.args[0].Strings[row], f.args[2].Strings[row]
		if err := checkReplacement(replacement, re); err != nil {
			f.fail(row, err)
			continue
		}
		result, copied := f.scratch[:0], 0
		for _, match := range re.FindAllStringSubmatchIndex(text, limit) {
			result = appendReplacement(append(result, text[copied:match[0]]...), replacement, text, match)
			copied = match[1]
		}
		f.setString(row, append(result, text[copied:]...))
	}
}

func checkReplacement(replacement string, re *regexp.Regexp) error {
	for {
		_, rest, found := strings.Cut(replacement, `\`)
		switch {
		case !found:
			return nil
		case rest == "" || rest[0] != '\\' && !isDigit(rest[0]):
			return errors.New(`in a replacement, \ must be followed by a digit or another \`)
		case isDigit(rest[0]) && int(rest[0]-'0') > re.NumSubexp():
			return fmt.Errorf(`the replacement uses \%c, but the pattern has no such group`, rest[0])
		}
		replacement = rest[1:]
	}
}

// appendReplacement expands a checked replacement. It stops once dst is too long to be a result.
func appendReplacement(dst []byte, replacement, text string, match []int) []byte {
	for len(dst) <= maxStringBytes {
		plain, rest, found := strings.Cut(replacement, `\`)
		if dst = append(dst, plain...); !found {
			break
		}
		if rest[0] == '\\' {
			dst = append(dst, '\\')
		} else {
			dst = append(dst, submatch(text, match, int(rest[0]-'0'))...)
		}
		replacement = rest[1:]
	}
	return dst
}

func bindRegexpSplit(c *call) *term {
	if !c.want(vec.String, vec.String, vec.String) {
		return nil
	}
	options, ok := c.regexpOptions(2)
	if !ok {
		return nil
	}
	run := func(f *frame, re *regexp.Regexp, rows vec.Selection) {
		for _, row := range rows {
			list := f.beginList()
			splitAt(re, f.args[0].Strings[row], list)
			f.endList(row, list)
		}
	}
	parts := patterned[*regexp.Regexp]{result: vec.List(vec.String), index: 1, compile: options.compile, run: run, fallible: true}.bind(c, c.args[:2]...)
	if parts == nil || c.args[1].isKnown() {
		return parts
	}
	// A null pattern does not split.
	return c.coalesce(parts.typ, parts, c.apply(splitting(), c.args[0], nullTerm(vec.String)))
}

// splitAt searches anew after each match, and takes one character where an empty match leads, as DuckDB does.
func splitAt(re *regexp.Regexp, text string, list rowList) {
	if text == "" && re.String() == "" {
		return
	}
	for text != "" {
		match := re.FindStringIndex(text)
		if match == nil {
			break
		}
		if match[1] == 0 {
			size := runeOffset(text, 1)
			if match[0], match[1] = size, size; size == len(text) {
				break
			}
		}
		if !list.add(text[:match[0]]) {
			return
		}
		text = text[match[1]:]
	}
	list.add(text)
}
