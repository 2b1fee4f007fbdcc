package expr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

// Weir's time is an instant. Where DuckDB gives a timestamp without a zone, the term is the instant at which
// the job's clocks show it. It also has a wall: the instant at which UTC's clocks do, which skip and repeat
// nothing. Functions of time read that one, and so give DuckDB's value.

// A clock says how a function reads its times.
type clock struct {
	zone   *time.Location
	isWall bool
}

// clockOf converts dates and times, in place, to instants that are read in one zone.
func (c *call) clockOf(terms []*term) (clock, bool) {
	isWall := !slices.ContainsFunc(terms, func(t *term) bool { return t.wall == nil && t.typ != vec.Date })
	for i, t := range terms {
		switch {
		case !isWall:
			terms[i] = c.need(t, vec.Time)
		case t.typ == vec.Date:
			terms[i] = c.apply(try1(vec.Time, func(date int64) (int64, error) { return calendar.Instant(calendar.Day(date)) }), t).standingFor(t)
		default:
			terms[i] = t.wall.standingFor(t)
		}
	}
	if isWall {
		return clock{time.UTC, true}, true
	}
	return clock{c.zone(), false}, !slices.Contains(terms, nil)
}

// onClock returns the result of a function that has read its times on k.
func (c *call) onClock(k clock, t *term) *term {
	if t == nil || !k.isWall {
		return t
	}
	c.result.wall = t
	return c.rezone(t, time.UTC, c.zone())
}

func (c *call) rezone(t *term, from, to *time.Location) *term {
	if from == to {
		return t
	}
	return c.apply(try1(vec.Time, func(t int64) (int64, error) { return calendar.Rezone(t, from, to) }), t)
}

func loadZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "UTC") {
		return time.UTC, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" { // which would depend on the machine
		return nil, fmt.Errorf("unknown time zone %q; write a name such as 'Europe/Berlin' or 'UTC'", shorten(name))
	}
	return zone, nil
}

// inZone applies move to a time and the zone that a text names.
func (c *call) inZone(name, t *term, move func(t int64, zone *time.Location) (int64, error)) *term {
	if name = c.need(name, vec.String); name == nil || t == nil {
		return nil
	}
	run := func(f *frame, zone *time.Location, rows vec.Selection) {
		for _, row := range rows {
			var err error
			if f.out.Ints[row], err = move(f.args[1].Ints[row], zone); err != nil {
				f.fail(row, err)
			}
		}
	}
	return patterned[*time.Location]{result: vec.Time, compile: loadZone, run: run, fallible: true}.bind(c, name, t)
}

func fromWall(t int64, zone *time.Location) (int64, error) { return calendar.Rezone(t, time.UTC, zone) }
func toWall(t int64, zone *time.Location) (int64, error)   { return calendar.Rezone(t, zone, time.UTC) }

func bindTimezone(c *call) *term {
	if len(c.args) == 1 {
		return timePart{of: offsetOf}.bind(c)
	}
	if t := c.args[1]; t.writtenIn != nil && t.wall == nil {
		c.zone()
		return c.inZone(c.args[0], c.rezone(t, t.writtenIn, time.UTC), fromWall)
	}
	k, ok := c.clockOf(c.args[1:])
	switch {
	case !ok:
		return nil
	case k.isWall:
		return c.inZone(c.args[0], c.args[1], fromWall)
	}
	return c.onClock(clock{isWall: true}, c.inZone(c.args[0], c.args[1], toWall))
}

// timeToDate takes the date that the time's clock shows.
func (c *call) timeToDate(t *term, lenient bool) *term {
	times := []*term{t}
	k, _ := c.clockOf(times)
	return c.apply(conversion(vec.Date, lenient, func(t int64) (int64, error) { return calendar.DateOf(calendar.Time(t).In(k.zone)) }), times...)
}

func bindDate(c *call) *term {
	if x := c.args[0]; x.typ.IsList() || !castable(x.typ, vec.Date) {
		return c.need(x, vec.Date)
	}
	return c.cast(c.args[0], vec.Date)
}
