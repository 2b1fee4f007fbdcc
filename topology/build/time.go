package build

import (
	"math"
	"time"

	"github.com/weir/weir/internal/lang/plan"
)

// Unbounded is a distance in time that nothing limits.
const Unbounded time.Duration = math.MaxInt64

// Sum adds two distances, either of which may be Unbounded.
func Sum(a, b time.Duration) time.Duration {
	if a == Unbounded || b == Unbounded {
		return Unbounded
	}
	return time.Duration(plan.Shift(int64(a), b))
}

// A Time says how a column of times relates to its row's event time. A planner needs that to know
// when a result that depends on the column is certain.
type Time struct {
	// Behind and Ahead are the most that the column is before and after the event time. Either may be negative.
	Behind, Ahead time.Duration

	// Window, if it is fixed, says that the column is a bound of the window that holds the event time.
	Window plan.Window
	IsEnd  bool

	Bucket bool // it was made to be shared by the rows of a span of time
	InStep bool // rows have the same value only if they have the same event time, and both rise together

	// Absent is 0 if the column is never null. Else it names the side of an outer join that may be missing,
	// and its negative names the other. It is Anywhere if more is unknown.
	Absent int
}

// Anywhere is the Absent of a column that may be null for any reason.
const Anywhere = math.MaxInt

// EventTime is the Time of a column that is the event time.
var EventTime = Time{InStep: true}

// IsExact reports whether the column is always as far from the event time.
func (t Time) IsExact() bool { return t.Behind != Unbounded && t.Behind == -t.Ahead }

// IsBounded reports whether the column can be made the event time.
func (t Time) IsBounded() bool { return t.Behind != Unbounded && t.Ahead != Unbounded && t.Absent == 0 }

// Delayed returns the Time after the event time has moved on by no more than that.
func (t Time) Delayed(most time.Duration) Time {
	if most <= 0 {
		return t
	}
	return Time{Behind: Sum(t.Behind, most), Ahead: t.Ahead, Bucket: t.Bucket, Absent: t.Absent}
}

// Outer returns the Time on a side of a join that may be missing.
func (t Time) Outer(side int) Time {
	if t.Absent != 0 {
		side = Anywhere
	}
	t.Absent = side
	return t
}

// Or returns the Time of a column that has values of two others.
func (t Time) Or(other Time) Time {
	if t == other && t.Absent == 0 && (t.IsExact() || t.Window.Fixed()) {
		return t
	}
	either := Time{Behind: max(t.Behind, other.Behind), Ahead: max(t.Ahead, other.Ahead), Bucket: t.Bucket && other.Bucket}
	if either.InStep = either.IsExact(); t.Absent != 0 || other.Absent != 0 {
		either.Absent = Anywhere
	}
	return either
}

// WindowBounds returns the Times of a window's start and end in rows that have the window's last moment.
func WindowBounds(w plan.Window) (start, end Time) {
	start, end = Time{Behind: Unbounded, Bucket: true}, Time{Behind: -1, Ahead: 1, Bucket: true, InStep: true}
	if w.Session {
		return start, end
	}
	if start.Behind, start.InStep = w.Longest()-1, true; w.Unit == plan.Nanoseconds {
		start.Ahead, w.Zone = -start.Behind, nil
	}
	start.Window, end.Window, end.IsEnd = w, w, true
	return start, end
}
