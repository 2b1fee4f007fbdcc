package format

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

var (
	timeNames  = regexp.MustCompile(`(?i:time|date|datum|stamp|epoch|created|updated|(^|[^a-z])(ts|t|at|when)($|[^a-z]))|[a-z](At|Ts)$`)
	dayNames   = regexp.MustCompile(`(?i)(ed|day|[^a-z]on|due|start|end)$`)
	moneyNames = regexp.MustCompile(`(?i)price|amount|cost|total|revenue|fee|fare|tax|balance`)
	codeNames  = regexp.MustCompile(`(?i:(^|[^a-z])(id|no|nr|number|code|key|zip|postcode|phone|sku|version)$)|[a-z](Id|ID|No|Code)$`)
)

// IsMoney reports whether the column's name is that of an amount of money.
func (c *GuessedColumn) IsMoney() bool { return moneyNames.MatchString(c.Name) }

// guessNotation takes the notation that makes numbers of most texts.
func (g *Guess) guessNotation() {
	const enough = 2000
	candidates := append([]notation{plainNotation}, notations...)
	switch g.Separator {
	case ",": // where commas separate cells, they do not mark fractions
		candidates[1], candidates[2] = candidates[2], candidates[1]
	case ";": // and spreadsheets write semicolons because they do
		if slices.ContainsFunc(g.Columns, (*GuessedColumn).hasOnlyPointedThousands) {
			candidates = slices.Insert(candidates, 0, pointedThousands)
		}
	}
	readings := make([][]string, len(candidates))
	for _, c := range g.Columns {
		var texts []string
		for i := 0; i < len(c.texts) && c.Layout == ""; i += len(c.texts)/enough + 1 {
			texts = append(texts, c.texts[i])
		}
		texts = withoutNulls(texts)
		for i, n := range candidates {
			if numbers := n.numbersIn(texts); nearlyAll(len(numbers), len(texts)) {
				readings[i] = append(readings[i], numbers...)
			}
		}
	}
	best := 0
	for i := range candidates {
		if len(readings[i]) > len(readings[best]) {
			best = i
		}
	}
	chosen := candidates[best]
	if g.Thousands = chosen.thousands; chosen.mark != "." {
		g.DecimalMark = chosen.mark
	}
	isTyped := g.Kind == CSV || g.Kind == TSV || chosen != plainNotation
	for i, other := range candidates {
		if isTyped && len(readings[i]) == len(readings[best]) && !slices.Equal(readings[i], readings[best]) {
			g.doubt("the numbers are read with %v, but could also mean %v", chosen, other)
			break
		}
	}
}

func (c *GuessedColumn) hasOnlyPointedThousands() bool {
	texts := withoutNulls(c.texts)
	return c.Layout == "" && slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, ".") }) &&
		nearlyAll(len(pointedThousands.numbersIn(texts)), len(texts))
}

// numbersIn returns the texts that are numbers, as JSON writes them.
func (n notation) numbersIn(texts []string) (numbers []string) {
	for _, text := range texts {
		plain, ok := n.reads(text)
		if !ok {
			plain, ok = n.reads(respell(text))
		}
		if ok {
			numbers = append(numbers, plain)
		}
	}
	return numbers
}

func (g *Guess) notation() notation { return notation{cmp.Or(g.DecimalMark, "."), g.Thousands} }

// A numberShape is what all the numbers of a column have in common.
type numberShape struct {
	least, greatest          float64
	fewestDigits, mostDigits int // after the point

	hasCode                   bool // such as a postal one, or a telephone number
	hasPoint, hasExponent     bool
	hasFraction, exceedsCents bool // by value
	keepsZeros                bool
}

func shapeOf(numbers []string) numberShape {
	s := numberShape{least: math.Inf(1), greatest: math.Inf(-1), fewestDigits: math.MaxInt}
	for _, plain := range numbers {
		var parts numeral
		parts.parse(plain)
		value, notFloat := parseFloat(plain)
		_, notInt := parseScaled(plain, 0)
		_, notCents := parseScaled(plain, 2)
		isDigits := !strings.ContainsAny(plain, ".eE")
		s.hasCode = s.hasCode || notFloat != nil || len(parts.whole) > 1 && parts.whole[0] == '0' || isDigits && (notInt != nil || plain[0] == '+')
		s.hasPoint, s.hasExponent = s.hasPoint || !isDigits, s.hasExponent || strings.ContainsAny(plain, "eE")
		s.hasFraction, s.exceedsCents = s.hasFraction || notInt != nil, s.exceedsCents || notCents != nil
		s.keepsZeros = s.keepsZeros || strings.HasSuffix(parts.fraction, "0")
		s.fewestDigits, s.mostDigits = min(s.fewestDigits, len(parts.fraction)), max(s.mostDigits, len(parts.fraction))
		s.least, s.greatest = min(s.least, value), max(s.greatest, value)
	}
	return s
}

func (g *Guess) guessNumber(c *GuessedColumn) bool {
	numbers := g.notation().numbersIn(c.texts)
	if !nearlyAll(len(numbers), len(c.texts)) {
		return false
	}
	s := shapeOf(numbers)
	isSmall := max(-s.least, s.greatest) < 1e11
	switch isCode := codeNames.MatchString(c.Name); {
	case s.hasCode, isCode && c.isQuoted:
		return false
	case g.guessSerial(c, s):
	case !s.hasPoint, isCode && !s.hasFraction:
		c.Type = vec.Int
	case isSmall && c.IsMoney() && !s.exceedsCents && (s.hasFraction || s.mostDigits == 2 && !s.hasExponent):
		c.Type = vec.Decimal(2)
	case isSmall && !s.hasExponent && s.keepsZeros && s.fewestDigits == s.mostDigits && s.mostDigits >= 2 && s.mostDigits <= 6:
		c.Type = vec.Decimal(s.mostDigits)
	default:
		c.Type = vec.Float
	}
	return true
}

// unixLayout needs both a name that suits a time and numbers that are recent ones. It is empty otherwise.
// The notation of the other columns does not matter to it, nor it to them.
func (c *GuessedColumn) unixLayout() string {
	if c.isMixed || !timeNames.MatchString(c.Name) && !strings.HasPrefix(c.Name, "column_") {
		return ""
	}
	texts := withoutNulls(c.texts)
	for i, text := range texts {
		if !new(numeral).parse(text) {
			texts[i] = plainCount(text)
		}
	}
	numbers := plainNotation.numbersIn(texts)
	if len(numbers) == 0 || !nearlyAll(len(numbers), len(texts)) {
		return ""
	}
	s := shapeOf(numbers)
	for i, layout := range unixLayouts {
		if perSecond := math.Pow10(3 * i); !s.hasCode && s.least > 3e8*perSecond && s.greatest < 4e9*perSecond {
			return layout
		}
	}
	return ""
}

// guessSerial knows a spreadsheet's dates by their range, and by their name or their times of day.
func (g *Guess) guessSerial(c *GuessedColumn, s numberShape) bool {
	const day1990, day2060 = 32874, 58441
	isSheet := (g.Kind == CSV || g.Kind == TSV) && g.Thousands == ""
	isNamed := timeNames.MatchString(c.Name) || dayNames.MatchString(c.Name)
	hasClock := s.mostDigits >= 5 && s.greatest-s.least < 3660 // a time of day is an endless fraction
	if !isSheet || s.least < day1990 || s.greatest > day2060 || !isNamed && !hasClock {
		return false
	}
	c.Type, c.Layout = vec.Time, serialLayout
	g.doubt("%s is read as a spreadsheet's dates, but could also be plain numbers", quote(c.Name))
	return true
}
