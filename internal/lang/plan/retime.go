package plan

import (
	"fmt"
	"time"

	"github.com/weir/weir/internal/lang/expr"
)

// A Retime gives rows another event time, so that an operator can follow one of their columns.
//
// It only moves rows forwards. So whatever a watermark has promised of the old time holds of the new one too.
// A row is late only if the watermark has passed its new time.
type Retime struct {
	From *Edge

	// The new time is the value of To plus Shift. Without To, it is the last moment of the row's Window, or else LastMoment.
	To     *expr.Expr
	Shift  time.Duration
	Window Window

	Ahead time.Duration // the furthest that a row moves
	// Backwards lifts the rule, for a bounded run: below it, event time stands still until the input has ended.
	Backwards bool
}

// LastMoment is the event time at which all the rows of an input that ends can meet.
const LastMoment = EndOfInput - 1

// Inputs implements Origin.
func (r *Retime) Inputs() []Input { return []Input{r.From.Input} }

// Describe implements Origin.
func (r *Retime) Describe() []string {
	switch {
	case r.To != nil:
		return []string{"takes event time from " + r.To.Text()}
	case r.Window.Fixed():
		return []string{"brings rows to the end of their window of " + r.Window.String()}
	}
	return []string{"brings rows to the end of the input"}
}

// Lineage implements Origin.
func (r *Retime) Lineage(*Stage) []string {
	return append(r.From.Lineage(), fmt.Sprint("retime ", Canonical(r.To), int64(r.Shift), r.Window, r.Window.Zone))
}

// Prune implements Origin.
func (r *Retime) Prune(s *Stage, used Usage) {
	used.Exprs(r.From.Stage, r.To)
	used.Carry(s, r.From)
}

// Reach returns the latest time that a row of time t can get.
func (r *Retime) Reach(t int64) int64 {
	switch {
	case r.Window.Fixed():
		return r.Window.Due(t) - 1
	case r.To == nil || r.Backwards:
		return LastMoment
	}
	return Shift(t, r.Ahead)
}

// AwaitsEnd reports whether some rows reach the stage in no order of time, straight from a Retime that goes Backwards.
func (s *Stage) AwaitsEnd() bool {
	for _, up := range s.upstream(func(up *Stage) bool { return !up.IsSender() }) {
		if r, ok := up.Origin.(*Retime); ok && r.Backwards {
			return true
		}
	}
	return false
}
