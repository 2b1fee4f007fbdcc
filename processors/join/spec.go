package join

import (
	"math"
	"strings"
	"time"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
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

// Bound says in words what state the join keeps and what bounds it. It is empty if the state grows for ever.
func (o *Operator) Bound() string {
	var sides []string
	for side, name := range []string{"left", "right"} {
		var limits []string
		if reach := o.Spec.Reach[side]; reach != Forever {
			limits = append(limits, "for "+plan.DurationText(max(reach, 0)))
		}
		if until := o.Until[side]; until != nil {
			limits = append(limits, "until "+until.Text())
		}
		if limits == nil {
			return ""
		}
		sides = append(sides, "each "+name+" row "+strings.Join(limits, ", or if that is sooner "))
	}
	return strings.Join(sides, "; ")
}
