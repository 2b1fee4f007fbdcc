package format

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

var (
	nullWords = []string{"NA", "N/A", "n/a", "n.a.", "NULL", "null", `\N`, "None", "NaN", "nan", "-", "--", "–", "—", ""}
	// failedValue is what a spreadsheet or a program writes for a number that it could not work out.
	failedValue = regexp.MustCompile(`^(#[\p{Lu}/0¡¿]{2,10}[!?]|#N/?[ABDV]|#{3,}|Err:\d{3}|-?[Ii]nf(inity)?)$`)
)

func isNullWord(text string) bool {
	return slices.Contains(nullWords, text) || strings.IndexByte("#EIi-", text[0]) >= 0 && failedValue.MatchString(text)
}

func withoutNulls(texts []string) []string { return slices.DeleteFunc(slices.Clone(texts), isNullWord) }

func (g *Guess) guessTypes() {
	for _, c := range g.Columns {
		c.Layout = c.unixLayout()
	}
	if g.Kind.isIn(textKinds) {
		g.guessNotation()
	}
	for _, c := range g.Columns {
		g.guessType(c)
	}
	for _, c := range g.Columns {
		if c.Type == vec.String && slices.Contains(g.Nulls, "NA") && slices.Contains(c.texts, "NA") && c.Distinct > 1 {
			g.doubt(`%s has the text "NA", which nulls makes null in every field`, quote(c.Name))
		}
		if c.Type == vec.String {
			c.texts = withoutNulls(c.texts)
		}
		doubts := len(g.Doubts)
		g.doubtColumn(c)
		c.refineType()
		guessed := len(g.Doubts)
		if g.takeDeclaredType(c); c.isDeclared {
			g.Doubts = slices.Delete(g.Doubts, doubts, guessed)
		}
	}
}

func (g *Guess) guessType(c *GuessedColumn) {
	all := c.texts
	c.texts = withoutNulls(all)
	c.Type = vec.String
	switch {
	case c.Layout != "":
		c.Type = vec.Time
	case c.isMixed, len(c.texts) == 0, g.guessNumber(c), g.guessTime(c):
	case count(c.texts, isBoolWord) == len(c.texts):
		c.Type = vec.Bool
	}
	if c.Type == vec.String {
		c.texts = all
	} else {
		g.addNulls(c, all)
	}
	g.measure(c)
}

// refineType takes the type of a column's texts, and gives it that of its values.
func (c *GuessedColumn) refineType() {
	switch {
	case c.isMixed || c.isNested:
		c.Type, c.Layout = vec.JSON, ""
	case c.Type == vec.Time && c.lacksClock():
		c.Type = vec.Date
	}
	if c.isList && !c.isMixed {
		c.Type = vec.List(c.Type)
	}
}

// lacksClock reports whether a column of times is written as dates alone.
func (c *GuessedColumn) lacksClock() bool {
	if c.Layout != "" {
		return strings.Contains(c.Layout, "%d") && !strings.Contains(c.Layout, "%M")
	}
	return !slices.ContainsFunc(c.texts, func(text string) bool { return strings.Contains(text, ":") })
}

func (g *Guess) addNulls(c *GuessedColumn, texts []string) {
	for _, text := range texts {
		if !isNullWord(text) || slices.Contains(g.Nulls, text) {
			continue
		}
		if g.Nulls = append(g.Nulls, text); failedValue.MatchString(text) {
			g.doubt("%s has %s, which is read as null", quote(c.Name), quote(text))
		}
	}
}

func isBoolWord(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// A few bad values are faults in the data, and no reason to give a column up as text. In a small sample, one is few.
func nearlyAll(part, whole int) bool { return 50*part >= 49*whole || part == whole-1 && part > 1 }

// guessTime takes the layout that reads most texts. Between two that read as many, it takes the one that keeps them closest.
func (g *Guess) guessTime(c *GuessedColumn) bool {
	candidates := []string{""}
	for _, i := range []int{0, len(c.texts) / 2, len(c.texts) - 1} {
		candidates = append(candidates, slices.DeleteFunc(layoutsOf(c.texts[i]), func(l string) bool { return slices.Contains(candidates, l) })...)
	}
	var best, rival GuessedColumn
	for _, layout := range candidates {
		tried := GuessedColumn{Field: Field{Type: vec.Time, Layout: layout}, texts: c.texts}
		tried.measureTimes()
		if tried.Filled > best.Filled || tried.Filled == best.Filled && tried.Greatest-tried.Least < best.Greatest-best.Least {
			best, rival = tried, best
		} else if tried.Filled > rival.Filled {
			rival = tried
		}
	}
	if !most(best.Filled, len(c.texts)) {
		return false
	}
	if c.Type, c.Layout = vec.Time, best.Layout; rival.Filled == best.Filled {
		g.doubt("%s is read with layout: %q, but could also be %q", quote(c.Name), best.Layout, rival.Layout)
	}
	return true
}

func (g *Guess) measure(c *GuessedColumn) {
	seen := map[string]struct{}{}
	for _, text := range c.texts {
		seen[text] = struct{}{}
	}
	if c.Distinct = len(seen); c.Type == vec.Time {
		c.measureTimes()
	}
}

// measureTimes counts as filled only the texts that are times.
func (c *GuessedColumn) measureTimes() {
	layout, _ := newTimeLayout(c.Layout) // it is Weir's own
	c.Filled, c.Far, c.Least, c.Greatest = 0, 0, math.MaxInt64, math.MinInt64
	for i, text := range c.texts {
		if t, err := layout.parse(text, time.UTC); err == nil && !calendar.IsNear(t) {
			c.Filled, c.Far = c.Filled+1, c.Far+1
		} else if err == nil {
			c.Filled, c.Least, c.Greatest = c.Filled+1, min(c.Least, t), max(c.Greatest, t)
			c.Disorder = max(c.Disorder, time.Unix(0, c.Greatest).Sub(time.Unix(0, t)))
		} else if c.misfit = text; i > 100 && c.Filled == 0 {
			return
		}
	}
}
