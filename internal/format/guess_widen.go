package format

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
)

// This file revises a guess for values that its sample did not have.

// Misfit returns the value that a reject's cause blames on a field, if it is about that field's type.
func Misfit(cause, field string) (text string, ok bool) {
	rest, ok := strings.CutPrefix(cause, "field "+field+": ")
	quoted, err := strconv.QuotedPrefix(rest)
	if !ok || err != nil {
		return "", false
	}
	text, err = strconv.Unquote(quoted)
	return text, err == nil
}

// Widen guesses a column's type anew, as if the sample had held those texts too. It reports whether the column
// takes them all then. If it does not, they only fit a string, and the column is left as it was.
func (g *Guess) Widen(c *GuessedColumn, texts []string) bool {
	texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return trimSpace(text) == "" })
	wider, tried := *c, Guess{Config: g.Config}
	tried.Nulls = slices.Clone(g.Nulls)
	wider.texts, wider.Filled = slices.Concat(c.texts, texts), c.Filled+len(texts)
	wider.Layout = wider.unixLayout()
	if tried.guessType(&wider); wider.Type == vec.String {
		return false
	}
	wider.refineType()
	if wider.RefuseClocks(); !tried.fits(&wider, texts) {
		return false
	}
	*c, g.Nulls = wider, tried.Nulls
	return true
}

// fits reports whether a source would read all the texts as values of a column, or as its items.
func (g *Guess) fits(c *GuessedColumn, texts []string) bool {
	config := g.Config
	config.Changes = ""
	config.Fields = []Field{{Name: "value", Type: c.Type.Item(), Layout: c.Layout, Used: true}}
	if config.Kind != Logfmt && config.Kind.isIn(textKinds) {
		config.Kind, config.Pattern, config.Separator = Logfmt, "", ""
	}
	spec, problems := Compile(config)
	if problems != nil {
		return false
	}
	probe := spec.newColumn(0, new(vec.Arena))
	probe.vector = new(vec.Vector)
	probe.vector.Reset(probe.Type, 1)
	return !slices.ContainsFunc(texts, func(text string) bool { return probe.set(0, text) != nil })
}

// RefuseClocks gives a column of ISO dates their layout. Without one, a later time would be cut to its date unnoticed.
func (c *GuessedColumn) RefuseClocks() {
	isOther := func(text string) bool { return len(text) != len(time.DateOnly) || text[4] != '-' }
	if c.Type.Item() == vec.Date && c.Layout == "" && !c.isDeclared && 2*count(c.texts, isOther) < len(c.texts) {
		c.Layout = "%Y-%m-%d"
	}
}

// WidenToText makes a column a string, which any value fits, and reports whether it was not one.
func (c *GuessedColumn) WidenToText() bool {
	was := c.Type
	c.Type, c.Layout, c.isList = vec.String, "", false
	return was != vec.String
}

// NullWords are the texts that a guess takes for null among numbers or times.
func NullWords() []string { return nullWords }

// IsUntyped reports whether the sample had no value to tell the column's type by.
func (c *GuessedColumn) IsUntyped() bool {
	return c.Type == vec.String && !c.isDeclared && !c.isMixed && len(c.texts) == 0
}
