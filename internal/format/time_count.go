package format

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
)

// This file has what is particular to times that are written as numbers.

// unixLayouts go from seconds to nanoseconds, each a thousandth of the one before.
var unixLayouts = []string{"unix", "unix_ms", "unix_us", "unix_ns"}

// The years 2001 to 2039, in Unix seconds. Read in a finer unit, such a count falls into January 1970.
const recentFrom, recentUntil int64 = 1e9, 2.2e9

// leastSureCount is the count from which on no coarser unit can have been meant.
func (l timeLayout) leastSureCount() int64 {
	if !l.isCount || l.scale == 9 {
		return 0
	}
	return recentUntil * powerOfTen(6-l.scale)
}

// checkUnit refuses a count that is a recent time in a coarser unit than the layout's.
// A field other than the event time may really be in January 1970, as a date of birth is. It is then a round time.
func (c *column) checkUnit(nanos int64) error {
	if nanos >= int64(c.counts.least)*c.unit || !c.isEventTime && nanos%int64(15*time.Minute) == 0 {
		return nil
	}
	count := nanos / c.unit
	for _, layout := range unixLayouts {
		if recentFrom <= count && count < recentUntil {
			return fmt.Errorf("would be in January 1970 with layout: %s; give the field layout: %s", c.Layout, layout)
		}
		count /= 1000
	}
	return nil
}

// plainCount rewrites a Unix time that a spreadsheet has formatted as a number. It has too many digits to be ambiguous.
func plainCount(text string) string {
	text = respell(text)
	for _, n := range notations {
		plain, ok := n.reads(text)
		if whole, _, _ := strings.Cut(plain, "."); ok && len(whole) >= len("100000000") {
			return plain
		}
	}
	return text
}

// parseFarCount reads a number of 10^scale nanoseconds that may be too large for an int64 of them.
func parseFarCount(text string, scale int) (int64, error) {
	var n numeral
	n.parse(text)
	seconds, err := parseScaled(text, scale-9)
	switch {
	case errors.Is(err, errIntRange) && n.negative:
		return 0, calendar.ErrBeforeRange
	case errors.Is(err, errIntRange):
		return 0, calendar.ErrAfterRange
	}
	digits := n.whole + n.fraction
	fraction := digits[min(len(n.whole)+n.exponent+scale-9, len(digits)):]
	nanos := appendDigits(0, (fraction + "000000000")[:9])
	if n.negative {
		nanos = -nanos
	}
	return calendar.Instant(time.Unix(seconds, nanos))
}

// serialLayout counts days from 30 December 1899, on the clocks of the job's zone.
const serialLayout = "excel"

func parseSerial(text string, zone *time.Location) (calendar.Instants, error) {
	// Before day 61, spreadsheets disagree on whether 1900 was a leap year.
	const firstDay, unixEpochDay, lastDay = 61, 25569, 2958465
	days, err := parseFloat(strings.Replace(text, ",", ".", 1))
	if err != nil || days < firstDay || days >= lastDay+1 {
		return calendar.Instants{}, errNotNumber
	}
	// A spreadsheet keeps milliseconds, but saves a day with too few digits for them unless it writes ten.
	step := time.Millisecond
	if len(text) < len("45000.1234567890") {
		step = time.Second
	}
	wall := time.UnixMilli(int64(math.Round((days - unixEpochDay) * 86_400_000))).UTC().Round(step)
	return calendar.ReadISO(wall.Format("2006-01-02T15:04:05.000"), zone)
}
