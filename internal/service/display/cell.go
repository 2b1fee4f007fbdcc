package display

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rivo/uniseg"
	"github.com/tidwall/gjson"
)

const maxCellWidth = 80

// A cell is one value as a table shows it.
type cell struct {
	kind     gjson.Type
	text     string
	width    int
	fraction int     // of a number: the columns from its decimal point on
	order    float64 // of a number or a time
}

// newCell shows a number with all its digits if it is exact.
func newCell(value gjson.Result, exact bool) cell {
	c := cell{kind: value.Type}
	switch value.Type {
	case gjson.Null:
		c.text = "null"
	case gjson.Number:
		if c.text, c.order = value.Raw, value.Num; !exact {
			c.text = shortNumber(value)
		}
		if point := strings.IndexByte(c.text, '.'); point >= 0 {
			c.fraction = len(c.text) - point
		}
	default:
		c.text = clip(value.String(), maxCellWidth)
		// Times do not sort as text across a change of the clocks, or with fractions of a second.
		if t, err := time.Parse(time.RFC3339Nano, c.text); err == nil {
			c.order = float64(t.UnixMicro())
		}
	}
	c.width = uniseg.StringWidth(c.text)
	return c
}

// shortNumber leaves integers alone, and rounds a float to four decimals or, below 1, four significant digits.
func shortNumber(value gjson.Result) string {
	if !strings.ContainsAny(value.Raw, ".eE") {
		return value.Raw
	}
	if size := math.Abs(value.Num); size < 1 || size >= 1e15 {
		return strconv.FormatFloat(value.Num, 'g', 4, 64)
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value.Num, 'f', 4, 64), "0"), ".")
}

func compareCells(a, b cell) int {
	if aNull, bNull := a.kind == gjson.Null, b.kind == gjson.Null; aNull != bNull {
		if aNull {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.order, b.order), strings.Compare(a.text, b.text))
}

// A column is as wide as everything that it has shown. Its numbers line up at the decimal point.
type column struct {
	width           int
	whole, fraction int // the widest of its numbers' two parts
}

func (c *column) fit(value cell) {
	if value.kind == gjson.Number {
		c.whole, c.fraction = max(c.whole, value.width-value.fraction), max(c.fraction, value.fraction)
	}
	c.width = max(c.width, value.width, c.whole+c.fraction)
}

// padding returns the spaces before and after a value.
func (c *column) padding(value cell) (before, after int) {
	switch {
	case c.whole == 0:
		after = c.width - value.width
	case value.kind == gjson.Number:
		after = c.fraction - value.fraction
	}
	return c.width - value.width - after, after
}
