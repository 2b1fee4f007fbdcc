package format

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/weir/weir/internal/data/vec"
)

// This file words what a guess does with values that do not fit it.

var (
	numberWithUnit = regexp.MustCompile(`^-?\d[\d.,]*[ \x{A0}]?[\pL°/]{1,4}$`)
	dateLike       = regexp.MustCompile(`^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]\S{1,9}[-/. ]\d{4})($|[ T,])`)
)

func (g *Guess) doubt(format string, args ...any) {
	g.Doubts = append(g.Doubts, fmt.Sprintf(format, args...))
}

// doubtOthers is for the lines that are not among the records.
func (g *Guess) doubtOthers(lines int) {
	if g.Records < lines {
		g.doubt("%d of %d lines do not fit the format, and will be rejected", lines-g.Records, lines)
	}
}

func (g *Guess) doubtColumn(c *GuessedColumn) {
	name := quote(c.Name)
	isNoNumber := func(text string) bool { return len(g.notation().numbersIn([]string{text})) == 0 }
	switch {
	case c.isMixed || len(c.texts) == 0 || c.Type == vec.Bool:
	case c.Type == vec.Time:
		if c.misfit != "" {
			g.doubt("%s is read as a time, so a record with %s will be rejected", name, quote(c.misfit))
		}
	case c.Type != vec.String:
		if i := slices.IndexFunc(c.texts, isNoNumber); i >= 0 {
			g.doubt("%s is read as a number, so a record with %s will be rejected", name, quote(c.texts[i]))
		}
	case g.NumberIn(c, c.Name) != "":
		g.doubt("%s has amounts such as %s, and is read as text; the comment above its field gives the number", name, quote(c.texts[0]))
	default:
		g.doubtText(c, isNoNumber)
	}
}

func (c *GuessedColumn) firstTexts() []string { return c.texts[:min(len(c.texts), 500)] }

// LooksNumeric reports whether half of the column's texts are numbers, codes of digits, or amounts with a unit.
func (c *GuessedColumn) LooksNumeric() bool {
	first := c.firstTexts()
	return 2*count(first, func(text string) bool {
		return isNumber(respell(text)) || numberWithUnit.MatchString(text) || amountPattern.MatchString(text)
	}) >= len(first)
}

func (g *Guess) doubtText(c *GuessedColumn, isNoNumber func(string) bool) {
	name, first := quote(c.Name), c.firstTexts()
	if !codeNames.MatchString(c.Name) && c.LooksNumeric() {
		if i := slices.IndexFunc(c.texts, isNoNumber); i >= 0 {
			g.doubt("%s is read as text, since %s is not a number", name, quote(c.texts[i]))
			return
		}
	}
	if 2*count(first, dateLike.MatchString) >= len(first) {
		g.doubt("%s is read as text, since no known layout fits its times, such as %s", name, quote(first[slices.IndexFunc(first, dateLike.MatchString)]))
	}
	if note := c.spellings.note(false); note != "" && c.Distinct <= MaxGroups && c.Name != "message" {
		g.doubt("%s %s", name, note)
	}
	if i := slices.IndexFunc(c.texts, isTotalWord); i >= 0 && (g.Kind == CSV || g.Kind == TSV) {
		g.doubt("%s %s", name, totalWordNote(c.texts[i]))
	}
}
