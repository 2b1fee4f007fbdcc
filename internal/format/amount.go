package format

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// amountPattern matches a number as a spreadsheet shows money or a percentage.
	amountPattern = regexp.MustCompile(`^[-(]?(\p{Sc} ?-?\d[\d.,]*|\d[\d.,]*[ \x{A0}]?[\p{Sc}%])\)?$`)
	currencySign  = regexp.MustCompile(`\p{Sc}`)
	commaFraction = regexp.MustCompile(`,\d\d?\D*$`)
)

// amountRecipe is an expression for the number in a field with such a text. Parentheses mean a negative one.
func amountRecipe(field, text, mark string) string {
	if commaFraction.MatchString(text) {
		mark = ","
	}
	digits := fmt.Sprintf("regexp_replace(replace(%s, '(', '-'), '[^0-9%s-]', '', 'g')", field, mark)
	if mark != "." {
		digits = fmt.Sprintf("replace(%s, '%s', '.')", digits, mark)
	}
	if strings.Contains(text, "%") {
		return fmt.Sprintf("cast(%s as float)", digits)
	}
	return fmt.Sprintf("cast(%s as decimal(2))", digits)
}

// NumberIn returns an expression for the number in a column of amounts, given its field's name. For any other it is empty.
func (g *Guess) NumberIn(c *GuessedColumn, name string) string {
	if len(c.texts) == 0 || c.isList || !nearlyAll(count(c.texts, amountPattern.MatchString), len(c.texts)) {
		return ""
	}
	telling := max(slices.IndexFunc(c.texts, commaFraction.MatchString), 0)
	return amountRecipe(name, c.texts[telling], cmp.Or(g.DecimalMark, "."))
}

// explainAmount returns nil for a text that is no amount.
func (c *column) explainAmount(text string) error {
	if len(text) > maxQuotedBytes || !amountPattern.MatchString(text) {
		return nil
	}
	mark := "."
	if c.notation != nil {
		mark = c.notation.mark
	}
	return fmt.Errorf("field %s: %s is not a plain number; declare the field as a string, and use %s", c.Name, quote(text), amountRecipe(c.Name, text, mark))
}
