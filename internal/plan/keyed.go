package plan

import (
	"time"

	"github.com/weir/weir/internal/expr"
)

// A Keyed brings rows to the shards of their keys, where an operator takes them in order.
type Keyed struct {
	From     []*Exchange
	Operator Operator
	Text     string // what it does, for people; it differs if the behaviour does

	// Identity says what its state means, besides its inputs and keys.
	Identity string
	Revision int
	// Report is set where the stage finishes that report's rows or watches them. Its state then
	// stands and falls with the report's.
	Report *Report
}

// An Exchange is an edge through the shuffle.
type Exchange struct {
	Edge
	Key []*expr.Expr

	// A window's rows meet on one shard, or on one for each value of the first Spread fields of the key.
	ByWindow bool
	Spread   int

	Order     []SortKey  // instead of the order of reading, among rows of one time
	AtEnd     bool       // every row takes the time EndOfInput, and those of equal Order keep the order of reading
	Aggregate *Aggregate // its state for the row is sent instead of the fields
}

// A SortKey puts nulls last in either direction.
type SortKey struct {
	Expr       *expr.Expr
	Descending bool
}

// An Operator is a *Dedupe, *Join, *Over, *Lag, *Rank, *Alert, *Process, *Group or *Sort.
type Operator interface{ operator() }

// A Dedupe keeps a key's earliest row, and drops those less than Within after it.
type Dedupe struct{ Within time.Duration }

// A Join pairs the rows of its two exchanges.
type Join struct {
	Within time.Duration
	Lone   [2]bool // by exchange: a row without a partner is kept
}

// An Over gives the rows of its first exchange the totals of the aggregates that the others send.
type Over struct{}

// A Lag gives a report's rows values from their groups' earlier windows.
type Lag struct{ Calls []LagCall }

// A LagCall is one such value.
type LagCall struct {
	expr.Lag
	Slot int
}

// A Rank numbers a report's rows in the order of its exchange, whose first keys are Per.
type Rank struct {
	Per   []expr.Field
	Limit int // 0 is none
	Slot  int
	// Updates is the stream whose output also gets the ranks as they change; nil if only final rows are written.
	Updates *Stream
}

// An Alert watches a report's groups. Its batches have the report's slots.
type Alert struct {
	When     *expr.Expr
	For      int
	Remember time.Duration
	Slot     int // of alert_state
}

// A Process runs a Go program's own code, with state and timers for each key. Each of its exchanges
// carries one string field, and so do its key and its rows.
type Process struct {
	New func() Processor // called once for each shard
}

// A Processor handles one event of a key. If it fails, its effects are discarded and the event is rejected.
type Processor interface {
	Handle(event Event, effects *Effects) error
}

// An Event is a row or a timer, with its key's state. Its bytes are valid during the call.
type Event struct {
	Time  int64
	Key   string
	State []byte
	Timer bool
	Side  int // the exchange that a row came through
	Value string
}

// Effects start empty.
type Effects struct {
	State    []byte // what is kept for the key if SetState; empty deletes it
	SetState bool
	Timers   []int64 // a key's timer fires once however often it was set
	Rows     []string
}

func (*Dedupe) operator()  {}
func (*Join) operator()    {}
func (*Over) operator()    {}
func (*Lag) operator()     {}
func (*Rank) operator()    {}
func (*Alert) operator()   {}
func (*Process) operator() {}
