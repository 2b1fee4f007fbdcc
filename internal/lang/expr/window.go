package expr

import (
	"math"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/lang/syntax"
)

// over hands an aggregate across a window's groups to the scope, and returns a reference to its result.
func (c *checker) over(n *syntax.Node, name string, fn aggregateFunction) *term {
	switch {
	case c.inAggregate:
		return c.fail(n.Over.Start, "over cannot be used inside an aggregate")
	case c.inOver:
		return c.fail(n.Over.Start, "over cannot be used inside another over; give the inner one a column of its own")
	case c.scope.Over == nil:
		return c.fail(n.Over.Start, "over is only for the columns and having of a report with a window and emit: final")
	}
	c.inOver = true
	agg, ok := c.aggregateCall(n, name, fn)
	c.inOver = false

	over, forms := Over{Aggregate: agg}, []string{agg.Canonical}
	for _, key := range n.Over.Partition {
		field, found := c.column(key, "partition by")
		over.Partition, forms, ok = append(over.Partition, field), append(forms, field.Canonical), ok && found
	}
	if !ok {
		return nil
	}
	over.Canonical = canonicalCall("over", forms...)
	return fieldTerm(Field{Type: agg.Type, Slot: c.scope.Over(over), Canonical: over.Canonical})
}

// column returns the field that n must name.
func (c *checker) column(n *syntax.Node, user string) (Field, bool) {
	if n.Kind != syntax.Name && n.Kind != syntax.QuotedName {
		c.fail(n.Start, "%s needs the name of a by field or an earlier column; give %s a column of its own", user, shorten(c.textOf(n)))
		return Field{}, false
	}
	call := call{checker: c, node: n, name: user}
	if t := c.check(n); t == nil || !call.wantScalars(t) {
		return Field{}, false
	}
	return findField(c.scope.Fields, n.Value)
}

// lag hands a look at an earlier window to the scope, and returns a reference to its result.
func (c *checker) lag(n *syntax.Node) *term {
	switch {
	case c.inAggregate || c.inOver:
		return c.fail(n.Start, "lag cannot be used inside an aggregate")
	case c.scope.Lag == nil:
		return c.fail(n.Start, "lag is only for the columns and having of a report with a window and emit: final")
	case len(n.Args) != 2 || n.Args[1].Kind != syntax.Interval:
		return c.fail(n.Start, "lag takes a column and an interval: write lag(calls, interval '1 day')")
	}
	field, found := c.column(n.Args[0], "lag")
	span := c.checkOperand(n.Args[1])
	if !found || span == nil {
		return nil
	}
	by, zone, name := calendar.DecodeInterval(span.constant.Strings[0]), c.scope.Zone, "lag"
	longest, ok := longestSpan(by, zone)
	switch {
	case min(by.Months, by.Days, by.Nanos) < 0 || by == calendar.Interval{}:
		return c.fail(span.offset, "the interval of lag must be positive")
	case !ok:
		return c.fail(span.offset, "the interval of lag may be at most %d years", maxLagYears)
	case by.Months != 0 || by.Days != 0:
		name += "@" + zone.String()
	}
	back := by.Negated()
	lag := Lag{Field: field, Longest: longest, Canonical: canonicalCall(name, field.Canonical, span.canonical)}
	lag.Earlier = func(t int64) int64 {
		earlier, err := back.After(t, zone)
		if err != nil || !calendar.IsNear(t) || !calendar.IsNear(earlier) {
			return math.MinInt64
		}
		return earlier
	}
	return fieldTerm(Field{Type: field.Type, Slot: c.scope.Lag(lag), Canonical: lag.Canonical})
}

const maxLagYears = 100

// longestSpan bounds the time that a positive interval can span, unless that is beyond maxLagYears.
func longestSpan(iv calendar.Interval, zone *time.Location) (time.Duration, bool) {
	const day, widestClockChange = 24 * time.Hour, 3 * time.Hour
	days := iv.Months*31 + iv.Days
	if days+iv.Nanos/int64(day) > maxLagYears*12*31 {
		return 0, false
	}
	span := time.Duration(days)*day + time.Duration(iv.Nanos)
	if days > 0 && zone != time.UTC {
		span += widestClockChange
	}
	return span, true
}
