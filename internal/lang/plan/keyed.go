package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/expr"
)

// Keyed is what all operators that take whole rows have in common. They embed it, and override what differs.
type Keyed struct {
	From []*Exchange
	Text string // what it does, for people; it differs if the behaviour does

	// Identity says what its state means, besides its inputs and keys.
	Identity string
	Revision int
	// Report is set where the operator finishes that report's rows or watches them. Its state then
	// stands and falls with the report's.
	Report *Report
}

// An Exchange is an edge through the shuffle, which brings each row to the shard of its key.
type Exchange struct {
	Edge
	Key []*expr.Expr

	// A window's rows meet on one shard, or on one for each value of the first Spread fields of the key.
	ByWindow bool
	Spread   int

	Nulls NullKeys

	// Changes are Local if they are on the shard of their key already. With Broadcast they go to all shards.
	Local, Broadcast bool

	Order     []SortKey  // instead of the order of reading, among rows of one time
	Stable    bool       // rows of equal Order keep the order of reading
	AtEnd     bool       // every row takes the time EndOfInput, and those of equal Order keep the order of reading
	Aggregate *Aggregate // its state for the row is sent instead of the fields
}

// NullKeys says what becomes of a row that has a null in its key.
type NullKeys uint8

// The ways to treat a null key.
const (
	NullsMatch   NullKeys = iota // null is a key like any other
	NullsDropped                 // the row can have no effect
	NullsApart                   // the row gets a key of its own
)

// A SortKey puts nulls last in either direction, unless it says otherwise.
type SortKey struct {
	Expr       *expr.Expr
	Descending bool
	NullsFirst bool
}

// Base returns the Keyed that an operator embeds.
func (k *Keyed) Base() *Keyed { return k }

// Inputs implements Origin.
func (k *Keyed) Inputs() (inputs []Input) {
	for _, exchange := range k.From {
		inputs = append(inputs, exchange.Input)
	}
	return inputs
}

// Describe implements Origin.
func (k *Keyed) Describe() []string {
	first := k.From[0]
	by := List(first.Key, (*expr.Expr).Text, "one group")
	if first.ByWindow {
		by = strings.TrimSuffix("window, "+List(first.Key[:first.Spread], (*expr.Expr).Text, ""), ", ")
	}
	shuffle := "shuffles rows by " + by
	for i, exchange := range k.From {
		carried := List(exchange.Fields, func(f Carried) string { return f.Name }, "no fields")
		if i == 0 {
			shuffle += ", with " + carried
		} else if exchange.Aggregate == nil {
			shuffle += "; and of " + exchange.Node() + " " + carried
		}
	}
	return []string{shuffle, k.Text}
}

// Lineage implements Origin.
func (k *Keyed) Lineage(s *Stage) []string { return []string{fmt.Sprint(s.ID)} }

// Prune implements Origin.
func (k *Keyed) Prune(s *Stage, used Usage) {
	for _, exchange := range k.From {
		used.Carry(s, &exchange.Edge)
		used.Exprs(exchange.Stage, exchange.Key...)
		for _, key := range exchange.Order {
			used.Exprs(exchange.Stage, key.Expr)
		}
		if call := exchange.Aggregate; call != nil {
			used.Exprs(exchange.Stage, call.Inputs()...)
		}
	}
}

// Fingerprint implements Operator.
func (k *Keyed) Fingerprint(j *Job, s *Stage) uint64 {
	parts := []string{k.Identity}
	if k.Report != nil {
		parts = append(parts, fmt.Sprint(k.Report.Stage.ID))
	} else {
		parts = append(parts, j.Zone.String(), fmt.Sprint(withEventTime(0, s)))
		for _, exchange := range k.From {
			parts = append(parts, fmt.Sprint(Fingerprint(exchange.Lineage()...)))
			for _, key := range exchange.Key {
				parts = append(parts, key.Canonical())
			}
		}
	}
	return Fingerprint(s.Node, fmt.Sprint(k.Revision, Fingerprint(parts...)))
}

// Declare implements Operator.
func (k *Keyed) Declare(_ *Job, s *Stage, m *Manifest) {
	m.behaviour[s] = []string{k.Text}
	if k.Report != nil {
		return
	}
	i := slices.IndexFunc(m.Streams, func(other StreamManifest) bool { return other.Name == s.Node })
	if i < 0 {
		i, m.Streams = len(m.Streams), append(m.Streams, StreamManifest{Name: s.Node, Revision: k.Revision})
	}
	m.Streams[i].Stages = append(m.Streams[i].Stages, s.ID)
}

// Reach implements Operator.
func (*Keyed) Reach(t int64) int64 { return t }

// Timing implements Operator.
func (k *Keyed) Timing() Timing {
	if k.Report == nil {
		return Timing{}
	}
	return Timing{Window: k.Report.Window, Timeless: !k.Report.Window.Fixed()}
}
