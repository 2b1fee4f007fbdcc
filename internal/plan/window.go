package plan

import (
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/internal/calendar"
)

// A WindowUnit is what a window's length is counted in.
type WindowUnit uint8

const (
	NoWindow WindowUnit = iota // running totals
	Nanoseconds
	Days
	Weeks
	Months
)

// A Window cuts event time into spans that do not overlap.
//
// Fixed lengths are counted from the Unix epoch. Days, weeks and months are counted in the job's
// time zone, from 1970-01-01, Monday 1969-12-29 and January 1970.
type Window struct {
	Unit   WindowUnit
	Length int64
	Zone   *time.Location
}

// Around returns the span [start, end) that holds t. Spans are cut off at the ends of time.
func (w Window) Around(t int64) (start, end int64) {
	switch w.Unit {
	case NoWindow:
		return math.MinInt64, math.MaxInt64
	case Nanoseconds:
		into := floorMod(t, w.Length)
		return max(t, math.MinInt64+into) - into, min(t, math.MaxInt64-(w.Length-into)) + (w.Length - into)
	}
	year, month, day := time.Unix(0, t).In(w.Zone).Date()
	var boundary func(n int64) int64
	var n int64
	if w.Unit == Months {
		n = int64(year-1970)*12 + int64(month-1)
		boundary = func(n int64) int64 { return calendar.StartOfDay(1970, time.Month(1+n), 1, w.Zone) }
	} else {
		days, first := int64(1), int64(0)
		if w.Unit == Weeks {
			days, first = 7, -3
		}
		n = time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()/(24*60*60) - first
		n = (n - floorMod(n, days)) / days
		boundary = func(n int64) int64 { return calendar.StartOfDay(1970, time.January, int(1+first+n*days), w.Zone) }
	}
	n -= floorMod(n, w.Length)
	start, end = boundary(n), boundary(n+w.Length)
	if t >= end && end != math.MaxInt64 { // the clocks went back across midnight
		return end, boundary(n + 2*w.Length)
	}
	return start, end
}

// String writes the window as a job file would.
func (w Window) String() string {
	switch w.Unit {
	case NoWindow:
		return "none"
	case Nanoseconds:
		return time.Duration(w.Length).String()
	default:
		return fmt.Sprint(w.Length, map[WindowUnit]string{Days: "d", Weeks: "w", Months: "mo"}[w.Unit])
	}
}

func floorMod(a, b int64) int64 {
	m := a % b
	if m < 0 {
		m += b
	}
	return m
}
