package join

import (
	"math"
	"time"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/processors/ordered"
)

// Forever is the Reach of a side that has no bound.
const Forever time.Duration = math.MaxInt64

// A Spec says which rows pair, and what a join gives. Arrays are by side: left, then right.
//
// A pair has the later of its two event times. A row that is given alone or marked false has its time
// plus Reach, or its Until if that is earlier, but never less than its own time. A row that is marked
// true has the time of its first pair.
type Spec struct {
	// Reach is how much later than a row of this side its partners may be. If it is negative, they are
	// at least that much earlier.
	Reach [2]time.Duration
	// Until, unless it is nil, is a time over that side's fields in the stage. A row has no partner with
	// a later event time, and none at all if it is null. If it fails, the row is rejected.
	Until [2]*expr.Expr
	// Condition, unless it is nil, is over the stage's fields. A pair counts only if it is true. If it
	// fails, the pair is rejected.
	Condition *expr.Expr
	// Outer gives a row without a partner alone. It is only for Pairs.
	Outer [2]bool

	// Wanted is Pairs, unless this is a semi or an anti join.
	Wanted Wanted
	// Mark is the stage's bool slot that says whether a left row has a partner, or -1 for none. Pairs ignores it.
	Mark int
}

// Wanted says which rows a join gives.
type Wanted uint8

// All but Pairs give a left row at most once: as soon as it has a partner, or once it can have none.
const (
	Pairs         Wanted = iota
	Both                 // every left row
	OnlyMatched          // a semi join
	OnlyUnmatched        // an anti join
)

// The sides of a join.
const (
	left = iota
	right
)

// symmetric reports whether a row pairs with all the rows of its key that are within one distance, and that is all.
func (s *Spec) symmetric() bool { return s.Reach[left] == s.Reach[right] && s.Logged() }

// Logged reports whether a join's rows can be held in logs, which costs about half as much as holding them by key.
func (s *Spec) Logged() bool {
	if min(s.Reach[left], s.Reach[right]) < 0 || s.Until != [2]*expr.Expr{} || s.Condition != nil || s.Wanted != Pairs {
		return false
	}
	equal, bounded, inner := s.Reach[left] == s.Reach[right], max(s.Reach[left], s.Reach[right]) != Forever, s.Outer == [2]bool{}
	return inner && (equal || bounded) || equal && bounded
}

// givesAlone reports whether a row of a side is owed to the output if it finds no partner.
func (s *Spec) givesAlone(side int) bool {
	if s.Wanted == Pairs {
		return s.Outer[side]
	}
	return side == left && s.Wanted != OnlyMatched
}

// waitsWithoutBound reports whether such a row may be due any time later.
func (s *Spec) waitsWithoutBound(side int) bool {
	return s.givesAlone(side) && s.Reach[side] == Forever
}

// longestWait is how much later the other such rows are due at most.
func (s *Spec) longestWait() (wait time.Duration) {
	for side, reach := range s.Reach {
		if s.givesAlone(side) && reach != Forever {
			wait = max(wait, reach)
		}
	}
	return wait
}

// grace is how far behind a straggler may be, and so how much longer rows are kept while a partition is idle.
func (s *Spec) grace() (grace time.Duration) {
	if s.Reach == [2]time.Duration{Forever, Forever} && s.Until == [2]*expr.Expr{} {
		return Forever
	}
	for _, reach := range s.Reach {
		if reach == Forever {
			reach = ordered.DefaultGrace
		}
		grace = max(grace, reach)
	}
	return grace
}
