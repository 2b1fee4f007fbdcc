package expr

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/vec"
)

func bindRegexpExtractAll(c *call) *term {
	group, options, ok := c.extractSettings()
	if !ok {
		return nil
	}
	if group < 0 {
		return c.fail(c.args[2].offset, "the group of %s cannot be negative", c.name)
	}
	compile := func(pattern string) (extractor, error) { return newExtractor(pattern, options, group) }
	run := func(f *frame, e extractor, rows vec.Selection) {
		for _, row := range rows {
			list := f.beginList()
			e.extract(f.args[0].Strings[row], list)
			f.endList(row, list)
		}
	}
	return patterned[extractor]{result: vec.List(vec.String), index: 1, compile: compile, run: run, fallible: true}.bind(c, c.args[:2]...)
}

// An extractor adds every match in a text to a list.
type extractor interface {
	extract(text string, list rowList)
}

func newExtractor(pattern string, options regexpOptions, group int64) (extractor, error) {
	re, err := options.compile(pattern)
	if err != nil {
		return nil, err
	}
	if group > int64(re.NumSubexp()) {
		return nil, fmt.Errorf("the pattern has no group %d", group)
	}
	tree, err := syntax.Parse(re.String(), syntax.Perl)
	if err != nil {
		return nil, err
	}
	if runs, ok := runsOf(tree); ok {
		return runs, nil
	}
	m := &matches{re: re, group: int(group)}
	if mayBeEmpty(tree) {
		m.afterOne, err = regexp.Compile(`\A(?s:.)(?:` + tree.String() + `)`)
	}
	return m, err
}

type matches struct {
	re    *regexp.Regexp
	group int

	// Go skips an empty match right behind another match, and DuckDB does not. To find one, this is
	// re behind the one character that \b and ^ need to see. It is nil if no match is empty.
	afterOne *regexp.Regexp
}

func (m *matches) extract(text string, list rowList) {
	var found [][]int
	if m.group == 0 {
		found = m.re.FindAllStringIndex(text, maxListItems+1)
	} else {
		found = m.re.FindAllStringSubmatchIndex(text, maxListItems+1)
	}
	for i, match := range found {
		m.add(list, text, match)
		end := match[1]
		if m.afterOne == nil || match[0] == end || i+1 < len(found) && found[i+1][0] == end {
			continue
		}
		_, size := utf8.DecodeLastRuneInString(text[:end])
		if empty := m.afterOne.FindStringSubmatchIndex(text[end-size:]); empty != nil {
			empty[0] = size
			m.add(list, text[end-size:], empty)
		}
	}
}

func (m *matches) add(list rowList, text string, match []int) {
	if list.add(submatch(text, match, m.group)); match[2*m.group] < 0 {
		list.items.SetNull(int32(list.items.Len() - 1))
	}
}

func mayBeEmpty(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpRepeat:
		return tree.Min == 0 || mayBeEmpty(tree.Sub[0])
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return slices.ContainsFunc(tree.Sub, mayBeEmpty)
	case syntax.OpConcat:
		return !slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return !mayBeEmpty(sub) })
	}
	return true
}

// runs finds the matches of a pattern such as \w+ or [a-z']+, the usual way to take the words from
// a text, without the regexp package and its allocation for each match.
type runs struct {
	ascii  [utf8.RuneSelf]bool
	ranges []rune // ascending pairs of first and last
}

func runsOf(tree *syntax.Regexp) (*runs, bool) {
	if tree.Op == syntax.OpCapture {
		tree = tree.Sub[0]
	}
	if tree.Op != syntax.OpPlus || tree.Flags&syntax.NonGreedy != 0 || tree.Sub[0].Op != syntax.OpCharClass {
		return nil, false
	}
	r := &runs{ranges: tree.Sub[0].Rune}
	for c := range r.ascii {
		r.ascii[c] = r.has(rune(c))
	}
	return r, true
}

func (r *runs) has(c rune) bool {
	at, found := slices.BinarySearch(r.ranges, c)
	return found || at%2 == 1
}

func (r *runs) extract(text string, list rowList) {
	start := -1
	for at, c := range text {
		switch inside := c < utf8.RuneSelf && r.ascii[c] || c >= utf8.RuneSelf && r.has(c); {
		case inside && start < 0:
			start = at
		case !inside && start >= 0:
			if !list.add(text[start:at]) {
				return
			}
			start = -1
		}
	}
	if start >= 0 {
		list.add(text[start:])
	}
}
