package format

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/vec"
)

var (
	nullWords  = []string{"NA", "N/A", "n/a", "#N/A", "NULL", "null", `\N`, "None", "NaN", "-", ""}
	timeNames  = regexp.MustCompile(`(?i:^column_|time|date|epoch|created|updated|(^|[^a-z])(ts|t|at|when)($|[^a-z]))|[a-z](At|Ts)$`)
	moneyNames = regexp.MustCompile(`(?i)price|amount|cost|total|revenue|fee|fare|tax|balance`)
)

func (g *Guess) guessTypes() {
	if g.Kind.isIn(textKinds) {
		g.guessNotation()
	}
	for _, c := range g.Columns {
		all := c.texts
		c.texts = withoutNulls(all)
		if c.Type = vec.String; !c.isMixed && len(c.texts) > 0 && !g.guessNumber(c) && !g.guessTime(c) && count(c.texts, isBoolWord) == len(c.texts) {
			c.Type = vec.Bool
		}
		for _, word := range nullWords {
			if c.Type != vec.String && slices.Contains(all, word) && !slices.Contains(g.Nulls, word) {
				g.Nulls = append(g.Nulls, word)
			}
		}
		if g.measure(c); c.isList && !c.isMixed {
			c.Type = vec.List(c.Type)
		}
	}
}

func withoutNulls(texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return len(text) <= len("NULL") && slices.Contains(nullWords, text) })
}

func isBoolWord(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// A few bad values are faults in the data, and no reason to give a column up as text.
func nearlyAll(part, whole int) bool { return 50*part >= 49*whole }

// guessNotation takes the notation that makes numbers of most columns.
func (g *Guess) guessNotation() {
	const enough = 2000
	candidates := append([]notation{{".", ""}}, notations...)
	if g.Separator == "," { // where commas separate cells, they do not mark fractions
		candidates[1], candidates[2] = candidates[2], candidates[1]
	}
	scores := make([]int, len(candidates))
	for _, c := range g.Columns {
		var texts []string
		for i := 0; i < len(c.texts); i += len(c.texts)/enough + 1 {
			texts = append(texts, c.texts[i])
		}
		texts = withoutNulls(texts)
		for i, n := range candidates {
			if good := count(texts, func(text string) bool { _, ok := n.reads(text); return ok }); nearlyAll(good, len(texts)) {
				scores[i] += good
			}
		}
	}
	best := slices.Index(scores, slices.Max(scores))
	if best == 0 {
		return
	}
	chosen := candidates[best]
	if g.Thousands = chosen.thousands; chosen.mark != "." {
		g.DecimalMark = chosen.mark
	}
	for i, other := range candidates {
		if scores[i] == scores[best] && other.mark != chosen.mark {
			g.Doubts = append(g.Doubts, fmt.Sprintf("the numbers are read with %v, but could also mean %v", chosen, other))
			break
		}
	}
}

func (g *Guess) guessNumber(c *GuessedColumn) bool {
	n := notation{".", g.Thousands}
	if g.DecimalMark != "" {
		n.mark = g.DecimalMark
	}
	var numbers, fractions, mostDigits int
	var keepsZeros, hasExponent bool
	fewestDigits, least, greatest := math.MaxInt, math.Inf(1), math.Inf(-1)
	for _, text := range c.texts {
		plain, ok := n.reads(text)
		value, err := parseFloat(plain)
		if !ok || err != nil {
			continue
		}
		var parts numeral
		parts.parse(plain)
		isWhole := !strings.ContainsAny(plain, ".eE")
		if _, err := parseScaled(plain, 0); len(parts.whole) > 1 && parts.whole[0] == '0' || isWhole && (err != nil || plain[0] == '+') {
			return false // a code, such as a postal one, or a telephone number
		}
		if numbers++; !isWhole {
			fractions++
		}
		fewestDigits, mostDigits = min(fewestDigits, len(parts.fraction)), max(mostDigits, len(parts.fraction))
		keepsZeros, hasExponent = keepsZeros || strings.HasSuffix(parts.fraction, "0"), hasExponent || strings.ContainsAny(plain, "eE")
		least, greatest = min(least, value), max(greatest, value)
	}
	if !nearlyAll(numbers, len(c.texts)) {
		return false
	}
	for i, layout := range []string{"unix", "unix_ms", "unix_us", "unix_ns"} {
		if perSecond := math.Pow10(3 * i); timeNames.MatchString(c.Name) && least > 3e8*perSecond && greatest < 4e9*perSecond {
			c.Type, c.Layout = vec.Time, layout
			return true
		}
	}
	switch mayBeDecimal := !hasExponent && max(-least, greatest) < 1e11; {
	case fractions == 0 && c.isQuoted:
		return false
	case fractions == 0:
		c.Type = vec.Int
	case mayBeDecimal && mostDigits <= 2 && moneyNames.MatchString(c.Name):
		c.Type = vec.Decimal(2)
	case mayBeDecimal && keepsZeros && fewestDigits == mostDigits && mostDigits >= 2 && mostDigits <= 6:
		c.Type = vec.Decimal(mostDigits)
	default:
		c.Type = vec.Float
	}
	return true
}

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
		g.Doubts = append(g.Doubts, fmt.Sprintf("%s is read with layout: %q, but could also be %q", quote(c.Name), best.Layout, rival.Layout))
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
	c.Filled, c.Least, c.Greatest = 0, math.MaxInt64, math.MinInt64
	for i, text := range c.texts {
		if t, err := layout.parse(text, time.UTC); err == nil {
			c.Filled, c.Least, c.Greatest = c.Filled+1, min(c.Least, t), max(c.Greatest, t)
		} else if i > 100 && c.Filled == 0 {
			return
		}
	}
}
