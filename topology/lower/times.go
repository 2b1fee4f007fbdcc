package lower

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

const day, widestClockChange = 24 * time.Hour, 3 * time.Hour

// timeOf returns how an expression relates to event time, if that is known.
func (s *stream) timeOf(n *syntax.Node) (t build.Time, known bool) {
	if n.Kind == syntax.Bound {
		t, known = s.times[n.Column]
		return t, known
	}
	if n.Kind != syntax.Call && n.Kind != syntax.Operator || len(n.Args) == 0 {
		return t, false
	}
	first, last := n.Args[0], n.Args[len(n.Args)-1]
	switch pair := len(n.Args) == 2; {
	case pair && (n.Is("+") || n.Is("-") || n.Value == "date_add"):
		if bind.IsConstant(first) && !n.Is("-") {
			first, last = last, first
		}
		least, most, ok := s.span(last)
		if t, known = s.timeOf(first); n.Is("-") {
			least, most = -most, -least
		}
		t = build.Time{Behind: build.Sum(t.Behind, -least), Ahead: build.Sum(t.Ahead, most), Bucket: t.Bucket, InStep: t.InStep && least == most, Absent: t.Absent}
		return t, known && ok
	case pair && (n.Value == "date_trunc" || n.Value == "datetrunc" || n.Value == "time_bucket"):
		w, isAligned := s.bucketWindow(n.Value, first)
		if t, known = s.timeOf(last); !isAligned {
			t = t.Delayed(1)
			t.Ahead = build.Sum(t.Ahead, time.Hour) // the clocks may go back
		}
		return bucketOf(t, w, false), known && w.Fixed()
	case n.Value == "time_bucket" && len(n.Args) == 3: // with an origin, an offset or a zone
		w, _ := s.bucketWindow(n.Value, first)
		if t, known = s.timeOf(n.Args[1]); s.Check(last).Type() == vec.String {
			t = t.Delayed(widestClockChange)
			t.Ahead = build.Sum(t.Ahead, widestClockChange)
		}
		return bucketOf(t.Delayed(1), w, false), known && w.Fixed() && s.Check(last).Constant() != nil
	case n.Is("cast") && s.Check(n).Type() == vec.Time:
		return s.timeOf(first)
	case n.Value == "coalesce" || n.Value == "greatest" || n.Value == "least":
		return s.timeOfAny(n.Args)
	}
	return t, false
}

// timeOfAny is for an expression that has the value of one of its arguments, and is null only if all are.
func (s *stream) timeOfAny(args []*syntax.Node) (all build.Time, known bool) {
	var absent []int
	for i, arg := range args {
		t, ok := s.timeOf(arg)
		if !ok {
			return all, false
		}
		if absent, t.Absent = append(absent, t.Absent), 0; i == 0 {
			all = t
		}
		all = all.Or(t)
	}
	if !slices.ContainsFunc(absent, func(side int) bool { return slices.Contains(absent, -side) }) {
		all.Absent = build.Anywhere
	}
	return all, true
}

// span returns the least and the most by which a constant interval moves a time.
func (p *planner) span(n *syntax.Node) (least, most time.Duration, ok bool) {
	const longestYears = 100
	months, days, clock, err := expr.ParseInterval(p.ConstantText(n))
	if err != nil || max(months, -months)/12+max(days, -days)/365+int64(clock.Abs()/(365*day)) > longestYears {
		return 0, 0, false
	}
	least = time.Duration(days+min(28*months, 31*months))*day + clock
	most = time.Duration(days+max(28*months, 31*months))*day + clock
	if (months != 0 || days != 0) && p.builder.Job.Zone.String() != "UTC" {
		least, most = least-widestClockChange, most+widestClockChange
	}
	return least, most, true
}

// shifted returns a time that is later by a fixed length.
func shifted(n *syntax.Node, by time.Duration) *syntax.Node {
	if by == 0 {
		return n
	}
	sign := "+"
	if by < 0 {
		sign, by = "-", -by
	}
	return syntax.Template(n, fmt.Sprintf("_0 %s interval '%d.%03d microseconds'", sign, by/time.Microsecond, by%time.Microsecond), n)
}

// bucketWindow returns the windows that a function cuts time into. Unless they are aligned, only their length is right.
func (p *planner) bucketWindow(function string, size *syntax.Node) (w plan.Window, isAligned bool) {
	text, zone := p.ConstantText(size), time.UTC // which time_bucket counts in, as DuckDB's does
	if function != "time_bucket" {
		text, zone = "1 "+text, p.builder.Job.Zone
	}
	months, days, clock, err := expr.ParseInterval(text)
	length, _, isShort := p.span(&syntax.Node{Kind: syntax.Interval, Value: text})
	switch {
	case err != nil || !isShort || length <= 0 || months != 0 && (days != 0 || clock != 0):
		return w, false
	case months != 0: // time_bucket counts them from the year 2000
		return plan.Window{Unit: plan.Months, Length: months, Zone: zone}, 30*12%months == 0
	case clock == 0 && days == 1:
		return plan.Window{Unit: plan.Days, Length: 1, Zone: zone}, true
	case clock == 0 && days == 7:
		return plan.Window{Unit: plan.Weeks, Length: 1, Zone: zone}, true
	}
	w = plan.Window{Unit: plan.Nanoseconds, Length: days*int64(day) + int64(clock)}
	if function == "time_bucket" {
		w.Offset = time.Date(2000, time.January, 3, 0, 0, 0, 0, time.UTC).UnixNano() % w.Length
		return w, true
	}
	return w, keepsMultiples(zone, clock)
}

// keepsMultiples reports whether a zone has been a whole number of some length from UTC since clocks were set by the minute.
func keepsMultiples(zone *time.Location, length time.Duration) bool {
	for t := time.Date(1973, time.January, 1, 0, 0, 0, 0, zone); !t.IsZero() && t.Year() < 2040; _, t = t.ZoneBounds() {
		if _, offset := t.Zone(); time.Duration(offset)*time.Second%length != 0 {
			return false
		}
	}
	return true
}

// bucketOf returns the Time of a bound of a window that holds a column.
func bucketOf(t build.Time, w plan.Window, isEnd bool) build.Time {
	bucket := build.Time{Behind: build.Sum(t.Behind, w.Longest()-1), Ahead: t.Ahead, Bucket: true, Absent: t.Absent}
	if isEnd {
		bucket.Behind, bucket.Ahead = build.Sum(t.Behind, -1), build.Sum(t.Ahead, w.Longest())
	}
	if isEventTime(t) && !w.Hops() || t.Window.Fixed() && !t.IsEnd && nests(t.Window, w) {
		bucket.Window, bucket.IsEnd, bucket.Behind, bucket.Ahead = w, isEnd, w.Longest()-1, 0
		if isEnd {
			bucket.Behind, bucket.Ahead = -1, w.Longest()
		}
	}
	return bucket
}

func isEventTime(t build.Time) bool { return t.Behind == 0 && t.Ahead == 0 }

// nests reports whether each inner window lies within one outer window.
func nests(inner, outer plan.Window) bool {
	switch {
	case inner.Hops() || outer.Hops():
		return false
	case inner.Unit == plan.Nanoseconds && outer.Unit == plan.Nanoseconds:
		return outer.Length%inner.Length == 0 && (outer.Offset-inner.Offset)%inner.Length == 0
	case inner.Unit == plan.Nanoseconds:
		return inner.Offset == 0 && int64(day)%inner.Length == 0 && keepsMultiples(outer.Zone, time.Duration(inner.Length))
	}
	return outer.Unit != plan.Nanoseconds && inner.Zone.String() == outer.Zone.String() &&
		(inner.Unit == plan.Days && inner.Length == 1 || inner.Unit == outer.Unit && outer.Length%inner.Length == 0)
}

// eventTimeAdvice says what could be used as event time.
func (s *stream) eventTimeAdvice() string {
	var names []string
	for _, column := range slices.Sorted(maps.Keys(s.times)) {
		if name := s.Columns[column].Name; s.times[column].IsBounded() && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	switch {
	case names != nil:
		return "event time here is " + strings.Join(names, " or ")
	case len(s.times) > 0:
		return "no column here keeps its order, which is lost after lead, an unbounded join or the missing side of an outer one"
	}
	return "these rows have no event time; a source names its own in the key time"
}
