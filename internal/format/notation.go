package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/weir/weir/internal/data/vec"
)

// A notation is how a text format writes numbers, where that is not as in JSON.
type notation struct{ mark, thousands string }

func (s *Spec) compileNotation(p *problems) {
	mark := cmp.Or(s.DecimalMark, ".")
	switch {
	case mark != "." && mark != ",":
		p.add("decimal_mark", -1, `decimal_mark is "." or ","`)
	case !slices.Contains([]string{"", ",", ".", " ", "'"}, s.Thousands):
		p.add("thousands", -1, `thousands is ",", ".", " " or "'"`)
	case s.Thousands == mark:
		p.add("thousands", -1, "%q cannot be both thousands and decimal_mark", mark)
	case mark != "." || s.Thousands != "":
		s.notation = &notation{mark, s.Thousands}
	}
}

// twins are the other characters that spreadsheets write between thousands.
var twins = map[string][]string{" ": {"\u00A0", "\u202F"}, "'": {"’"}}

func (n *notation) cutThousands(text string) (rest string, ok bool) {
	if rest, ok = strings.CutPrefix(text, n.thousands); ok || text == "" {
		return rest, ok && n.thousands != ""
	}
	for _, twin := range twins[n.thousands] {
		if rest, ok = strings.CutPrefix(text, twin); ok {
			break
		}
	}
	return rest, ok
}

// appendPlain rewrites a number as JSON has it. Thousands must come in threes, so that a fraction is not taken for them.
func (n *notation) appendPlain(dst []byte, text string) (_ []byte, ok bool) {
	_, unsigned := cutSign(text)
	first, rest := cutDigits(unsigned)
	dst = append(dst, text[:len(text)-len(rest)]...)
	for after, grouped := n.cutThousands(rest); grouped; after, grouped = n.cutThousands(rest) {
		var group string
		if group, rest = cutDigits(after); len(group) != 3 || first == "" || len(first) > 3 || first[0] == '0' {
			return dst, false
		}
		dst = append(dst, group...)
	}
	if rest, ok = strings.CutPrefix(rest, n.mark); ok {
		dst = append(dst, '.')
	}
	return append(dst, rest...), !strings.ContainsAny(rest, ".,")
}

// respell rewrites the signs and digits that accountants, typesetters and East Asian keyboards use.
// What is still no number after that, in any notation, it returns as it was.
func respell(text string) string {
	mayDiffer := func(r rune) bool { return r == '(' || r == '-' || r >= utf8.RuneSelf }
	if len(text) > maxQuotedBytes || !strings.ContainsFunc(text, mayDiffer) {
		return text
	}
	plain := strings.TrimSpace(strings.ReplaceAll(width.Narrow.String(text), "\u2212", "-"))
	if inside, ok := strings.CutPrefix(plain, "("); ok && strings.HasSuffix(inside, ")") {
		plain = "-" + strings.TrimSuffix(inside, ")")
	} else if digits, ok := strings.CutSuffix(plain, "-"); ok {
		plain = "-" + digits
	}
	if plain == text || !isNumber(plain) {
		return text
	}
	return plain
}

// isNumber reports whether a text is a number in any notation.
func isNumber(text string) bool {
	return new(numeral).parse(text) || slices.ContainsFunc(notations, func(n notation) bool { _, ok := n.reads(text); return ok })
}

// plainNumber returns a text that is valid until the column's next value.
func (c *column) plainNumber(text string) (string, error) {
	var ok bool
	if c.scratch, ok = c.notation.appendPlain(c.scratch[:0], text); ok {
		return vec.AsString(c.scratch), nil
	}
	if err := c.explainAmount(text); err != nil {
		return "", err
	}
	thousands := "no thousands"
	if c.notation.thousands != "" {
		thousands = fmt.Sprintf("thousands: %q", c.notation.thousands)
	}
	return "", fmt.Errorf("field %s: %s is not a number with decimal_mark: %q and %s", c.Name, quote(text), c.notation.mark, thousands)
}

var (
	plainNotation    = notation{".", ""}
	pointedThousands = notation{",", "."}
)

// notations are the usual ones beside the plain one, the simplest first.
var notations = []notation{{",", ""}, {".", ","}, pointedThousands, {",", " "}, {".", " "}, {".", "'"}}

func (n notation) reads(text string) (plain string, ok bool) {
	rewritten, ok := n.appendPlain(nil, text)
	return string(rewritten), ok && new(numeral).parse(string(rewritten))
}

func (n notation) String() string {
	var keys []string
	if n.mark != "." || n.thousands == "" {
		keys = append(keys, fmt.Sprintf("decimal_mark: %q", n.mark))
	}
	if n.thousands != "" {
		keys = append(keys, fmt.Sprintf("thousands: %q", n.thousands))
	}
	return strings.Join(keys, " and ")
}

// explainNumber names the settings that would make a text a number.
func (c *column) explainNumber(text string) error {
	var remedies, meanings []string
	for _, n := range notations {
		if plain, ok := n.reads(text); ok && !slices.Contains(meanings, plain) {
			remedies, meanings = append(remedies, fmt.Sprintf("%v to read it as %s", n, plain)), append(meanings, plain)
		}
	}
	switch {
	case len(remedies) == 0 || len(text) > maxQuotedBytes:
		return errNotNumber
	case !c.hasNotation:
		return fmt.Errorf("%w; declare the field as a string, and replace its separators and cast it in a stream", errNotNumber)
	}
	return fmt.Errorf("%w; give the source %s", errNotNumber, strings.Join(remedies, ", or "))
}
