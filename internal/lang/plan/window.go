package plan

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/weir/weir/internal/data/calendar"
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

// A Window cuts event time into spans [start, end), which are cut off at the ends of time.
//
// Fixed lengths are counted from the Unix epoch. Days, weeks and months are counted in the job's
// time zone, from 1970-01-01, Monday 1969-12-29 and January 1970.
type Window struct {
	Unit    WindowUnit
	Length  int64
	Every   int64 // less than Length if windows overlap; else 0
	Offset  int64 // of fixed lengths, from the epoch
	Session bool  // Length is the gap
	Zone    *time.Location
}

// MaxPanes may make up a window: a week, every minute. A row can be in as many windows.
const MaxPanes = 10_080

// Moment is the window of the rows that share an event time, as the results of one earlier window do.
var Moment = Window{Unit: Nanoseconds, Length: 1}

// Usual returns the length of a unit when the clocks do not change.
func (u WindowUnit) Usual() time.Duration {
	const day = 24 * time.Hour
	return map[WindowUnit]time.Duration{NoWindow: 1, Nanoseconds: 1, Days: day, Weeks: 7 * day, Months: 366 * day / 12}[u]
}

// Usual returns the length of a window when the clocks do not change.
func (w Window) Usual() time.Duration { return time.Duration(w.Length) * w.Unit.Usual() }

// Hopping returns windows of this size that start at every step, or else w and the reason.
// It counts the size in the unit of the step. Where that is a fixed length, a day has 24 hours.
func (w Window) Hopping(every Window) (Window, error) {
	whole, unit := w.Usual(), every.Unit.Usual()
	hop := Window{Unit: every.Unit, Length: int64(whole / unit), Every: every.Length, Zone: every.Zone}
	switch pane := hop.PaneLength(); {
	case (w.Unit == Months) != (every.Unit == Months):
		return w, errors.New("months differ in length, so size and every must both be in months, or neither")
	case whole < every.Usual():
		return w, errors.New("every is longer than size, so some rows would be in no window")
	case whole%unit != 0:
		return w, errors.New("size must be a whole number of the days or weeks that every counts in")
	case hop.Length/pane > MaxPanes:
		return w, fmt.Errorf("a window may be made of at most %d panes, and this one has %d of %s; choose an every that is longer and divides size",
			MaxPanes, hop.Length/pane, Window{Unit: hop.Unit, Length: pane})
	case hop.Every == hop.Length:
		hop.Every = 0
	}
	return hop, nil
}

// Holding lists the windows that hold t.
func (w Window) Holding(t int64) iter.Seq2[int64, int64] {
	return func(yield func(start, end int64) bool) {
		last, _ := w.Last(t)
		for start, end := w.First(t); yield(start, end) && start < last; end = w.add(start, w.Length) {
			start = w.Next(start)
		}
	}
}

// Fixed reports whether the windows are the same for all groups.
func (w Window) Fixed() bool { return w.Unit != NoWindow && !w.Session }

// Longest returns a time that no window exceeds, or a session's gap. It is 0 for running totals.
func (w Window) Longest() time.Duration {
	const day = 25 * time.Hour // when the clocks go back
	unit := map[WindowUnit]time.Duration{Nanoseconds: 1, Days: day, Weeks: 7 * day, Months: 31 * day}[w.Unit]
	return unit * time.Duration(min(w.Length, math.MaxInt64/int64(max(unit, 1))))
}

// Hops reports whether the windows overlap.
func (w Window) Hops() bool { return w.Every != 0 }

// Pane returns the longest span around t that no window starts or ends within.
func (w Window) Pane(t int64) (start, end int64) {
	return w.around(t, w.PaneLength())
}

// PaneLength is the longest length that divides both Length and Every.
func (w Window) PaneLength() int64 {
	length := w.Length
	for rest := w.Every; rest != 0; {
		length, rest = rest, length%rest
	}
	return length
}

// Last returns the last window that holds t.
func (w Window) Last(t int64) (start, end int64) {
	if !w.Hops() {
		return w.around(t, w.Length)
	}
	start, _ = w.around(t, w.Every)
	return start, w.add(start, w.Length)
}

// First returns the first window that holds t, which is the first to end after it.
func (w Window) First(t int64) (start, end int64) {
	if !w.Hops() {
		return w.around(t, w.Length)
	}
	_, start = w.around(w.add(t, -w.Length), w.Every)
	return start, w.add(start, w.Length)
}

// Due returns when the last window that holds a row of time t ends, unless a later row extends it.
func (w Window) Due(t int64) int64 {
	if w.Session {
		return Shift(t, w.Length)
	}
	_, end := w.Last(t)
	return end
}

// Closed returns the end of the last window that has ended by t.
func (w Window) Closed(t int64) int64 {
	start, end := w.First(t)
	if !w.Hops() {
		return start
	}
	return min(w.add(end, -w.Every), t)
}

// Next returns the start of the window after the one that starts at start.
func (w Window) Next(start int64) int64 {
	if w.Hops() {
		w.Length = w.Every
	}
	_, next := w.around(start, w.Length)
	return next
}

// around returns the one of the spans of that length, laid end to end, that holds t.
func (w Window) around(t, length int64) (start, end int64) {
	switch w.Unit {
	case NoWindow:
		return math.MinInt64, math.MaxInt64
	case Nanoseconds:
		into := floorMod(floorMod(t, length)-w.Offset, length)
		return Shift(t, -into), Shift(t, length-into)
	}
	n := w.unitOf(t)
	n -= floorMod(n, length)
	start, end = w.startOf(n), w.startOf(n+length)
	if t >= end && end != math.MaxInt64 { // the clocks went back across midnight
		return end, w.startOf(n + 2*length)
	}
	return start, end
}

// add returns the start of the unit that is so many after t's.
func (w Window) add(t, units int64) int64 {
	if w.Unit == Nanoseconds {
		return Shift(t, units)
	}
	start, _ := w.around(t, 1)
	return w.startOf(w.unitOf(start) + units)
}

// unitOf numbers the day, week or month of t.
func (w Window) unitOf(t int64) int64 {
	year, month, day := time.Unix(0, t).In(w.Zone).Date()
	if w.Unit == Months {
		return int64(year-1970)*12 + int64(month-1)
	}
	n := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / (24 * 60 * 60)
	if w.Unit == Weeks {
		return (n + 3 - floorMod(n+3, 7)) / 7
	}
	return n
}

func (w Window) startOf(unit int64) int64 {
	switch w.Unit {
	case Months:
		return calendar.StartOfDay(1970, time.Month(1+unit), 1, w.Zone)
	case Weeks:
		unit = 7*unit - 3
	}
	return calendar.StartOfDay(1970, time.January, int(1+unit), w.Zone)
}

// String writes the window as a job file would.
func (w Window) String() string {
	text := w.text(w.Length)
	if w.Session {
		return "session " + text
	}
	if w.Hops() {
		text += " every " + w.text(w.Every)
	}
	if w.Offset != 0 {
		text += " offset " + w.text(w.Offset)
	}
	return text
}

func (w Window) text(length int64) string {
	switch w.Unit {
	case NoWindow:
		return "none"
	case Nanoseconds:
		return DurationText(time.Duration(length))
	default:
		return fmt.Sprint(length, map[WindowUnit]string{Days: "d", Weeks: "w", Months: "mo"}[w.Unit])
	}
}

// DurationText writes 1m where Go writes 1m0s.
func DurationText(d time.Duration) string {
	switch {
	case d == 0 || d%time.Minute != 0:
		return d.String()
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dm", d/time.Minute)
}

// Shift moves a time, but not past the ends of time.
func Shift[D ~int64](t int64, by D) int64 {
	d := int64(by)
	if d < 0 {
		return max(t, math.MinInt64-d) + d
	}
	return min(t, math.MaxInt64-d) + d
}

func floorMod(a, b int64) int64 {
	m := a % b
	if m < 0 {
		m += b
	}
	return m
}
