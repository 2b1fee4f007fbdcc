// Package edition works out what an edit of a job keeps, and what it has to compute from history.
//
// A job is a graph of edges. Each leads from a sender, which is a source or an operator, to a sink, which is an
// operator or an output. A new sink has missed what its senders gave before. A Backfill makes up for that: it reads the
// sources once more with cursors of its own, and the live cursors leave its edges out until those have caught up.
//
// The package only decides. An Edition is stored in the job's ledger, as JSON, so that all instances act on the same one.
package edition

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/lang/plan"
)

// Grace is how long the state that an edit has dropped waits for a rollback.
const Grace = 24 * time.Hour

// An Edition is one version of a job, with what it owes to those before it.
type Edition struct {
	Number    int         `json:"number,omitempty"` // 0 for a first run that follows from the job alone
	Nodes     []string    `json:"nodes"`
	Operators []*Operator `json:"operators,omitempty"`
	Outputs   []*Output   `json:"outputs,omitempty"`

	Fields map[uint64][]uint64 `json:"fields,omitempty"` // by source: fingerprints of the fields that it decodes
	Starts map[string]int64    `json:"starts,omitempty"` // by node: the event time before which it takes no rows

	Backfills    []*Backfill      `json:"backfills,omitempty"` // they stay, finished or not, until the next edition
	LastBackfill int              `json:"last_backfill,omitempty"`
	Sweeps       []*Sweep         `json:"sweeps,omitempty"`
	Places       map[uint64]Place `json:"places,omitempty"` // by fingerprint, since many sinks share one
}

// A Sink is what operators and outputs have in common.
type Sink struct {
	ID   uint64 `json:"id"`
	Node string `json:"node"`
	Born int    `json:"born,omitempty"` // the edition in which it began from nothing

	// Reread is the last edition with a backfill for it. That has offered it the records that were rejected before.
	Reread int `json:"reread,omitempty"`

	Upstream uint64   `json:"upstream,omitempty"` // fingerprints all the senders that lead to it
	Seeds    []uint64 `json:"seeds,omitempty"`    // of the operators that feed it
	Sources  []uint64 `json:"sources,omitempty"`  // that feed it without an operator between

	Dropped *Drop `json:"dropped,omitempty"` // nil while the job has it
}

// Key tells the sink from all others, and from an earlier one with its ID.
func (s *Sink) Key() uint64 { return plan.Fingerprint(fmt.Sprint(s.ID, s.Born)) }

// A Drop says when an edit removed a sink, and how far the sources had fed it.
type Drop struct {
	Time  time.Time `json:"time"`
	Place uint64    `json:"place"`
}

// An Operator is a sink with state. Its ID is its stage's.
type Operator struct {
	Sink
	// Seed picks its keys' shards. One that takes over another's sinks takes its seed too, so that each shard can tell
	// by itself which rows those have had.
	Seed      uint64   `json:"seed"`
	Holds     []uint64 `json:"holds,omitempty"`     // the aggregates and fields that its state has for all its history
	Origin    uint64   `json:"origin,omitempty"`    // the place where that history begins, unless it is where the job began
	Latest    bool     `json:"latest,omitempty"`    // it was born without history
	Start     int64    `json:"start,omitempty"`     // its node's entry in Starts
	Feeds     []uint64 `json:"feeds,omitempty"`     // the sinks that get its rows
	Together  bool     `json:"together,omitempty"`  // see plan.Timing.BuiltTogether
	Transient bool     `json:"transient,omitempty"` // its state could not be caught up, so it is not kept for a rollback
}

// An Output is a sink that writes rows. It is remembered after it is dropped, so that it never gets a row twice.
type Output struct {
	Sink
	Topic     string `json:"topic"`
	Columns   uint64 `json:"columns,omitempty"`   // their fingerprint
	Groups    uint64 `json:"groups,omitempty"`    // fingerprints the fields that tell an alert's groups apart
	Published int    `json:"published,omitempty"` // the last edition that had all its current rows written again
}

// A Backfill feeds some edges until they have caught up. One without cursors only has sinks wait for operators that
// are catching up themselves.
type Backfill struct {
	Number  int                 `json:"number"`
	Edition int                 `json:"edition"`          // that began it
	From    uint64              `json:"from,omitempty"`   // the place where its cursors begin
	Topics  map[uint64][]string `json:"topics,omitempty"` // by source
	Edges   []Edge              `json:"edges"`
	Shadows []*Shadow           `json:"shadows,omitempty"`

	Ahead   bool `json:"ahead,omitempty"`   // its cursors wait at the end of the topics for the live ones
	Resumes bool `json:"resumes,omitempty"` // it catches up state that was dropped

	Nodes []string `json:"nodes"` // that wait for it
	// Rejecting are the nodes that have not seen its records before, so that their rejects are news. Of other nodes, only Causes are.
	Rejecting []string `json:"rejecting,omitempty"`
	Causes    []Cause  `json:"causes,omitempty"`
}

// An Edge leads from the sender with a stage's ID to the sink or shadow with a key.
type Edge struct {
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
	Had  int64  `json:"had,omitempty"` // the event time up to which the sink had these rows straight from a source
	// Refills says that the sink has had the rows, and goes on getting the live ones. It takes only the fields that it lacks.
	Refills bool `json:"refills,omitempty"`
}

// A Cause is how the errors start that an edit has made possible in a node.
type Cause struct {
	Node   string `json:"node"`
	Prefix string `json:"prefix"`
}

// A Shadow is a second instance of an operator, which goes through history and gives its rows once more.
type Shadow struct {
	Of uint64 `json:"of"`
	// Gains is set if its state is to replace the operator's, and lists all that it holds. Until then
	// the operator Waits, if it would otherwise write rows that lack some of that.
	Gains []uint64 `json:"gains,omitempty"`
	Waits bool     `json:"waits,omitempty"`
}

// Replaces reports whether the shadow's state is to become the operator's.
func (s *Shadow) Replaces() bool { return s.Gains != nil }

// ID names what the backfill has in place of a sender: its clock, and for an operator also its shadow.
func (b *Backfill) ID(sender uint64) uint64 {
	return plan.Fingerprint("backfill", fmt.Sprint(b.Number, sender))
}

// Shadow returns nil if the operator has none.
func (b *Backfill) Shadow(operator uint64) *Shadow {
	return find(b.Shadows, func(s *Shadow) bool { return s.Of == operator })
}

// Sends reports whether one of the edges starts at a sender.
func (b *Backfill) Sends(sender uint64) bool {
	return slices.ContainsFunc(b.Edges, func(e Edge) bool { return e.From == sender })
}

// Replaces reports whether state that is in use will be replaced by what the backfill computes.
func (b *Backfill) Replaces() bool { return slices.ContainsFunc(b.Shadows, (*Shadow).Replaces) }

// A Sweep removes the rows of a compacted topic that its rebuilt node does not write again.
type Sweep struct {
	Node  string  `json:"node"`
	Topic string  `json:"topic"`
	Ends  []int64 `json:"ends"`            // of its partitions, before the node's first new row
	Alert bool    `json:"alert,omitempty"` // it resolves the alerts that have not fired again
}

// A Place is a cursor for each partition of some topics.
type Place map[string][]Cursor

// At returns a partition's cursor.
func (p Place) At(topic string, partition int32) (c Cursor, found bool) {
	if partition < 0 || int(partition) >= len(p[topic]) {
		return c, false
	}
	return p[topic][partition], true
}

// A Cursor is how far a partition has been read.
type Cursor struct {
	Offset  int64           `json:"o"`
	Topic   uint64          `json:"t,omitempty"` // its incarnation
	Newest  *int64          `json:"n,omitempty"` // the greatest event time before it, if there is one
	Back    int64           `json:"b,omitempty"` // how far the last record's event time is before that
	Partial json.RawMessage `json:"p,omitempty"` // how much of the record at Offset is done

	Live int64 `json:"l,omitempty"` // where a backfill begins: the live cursor's offset at that time
}

// Operator returns the operator with a stage's ID, even if it is dropped, or nil.
func (e *Edition) Operator(id uint64) *Operator {
	return find(e.Operators, func(o *Operator) bool { return o.ID == id })
}

// Output returns one of the job's outputs.
func (e *Edition) Output(out *plan.Output) *Output {
	return find(e.Outputs, func(o *Output) bool { return o.Topic == out.Topic && o.Node == out.Node })
}

// Sinks lists the operators and the outputs, with those that are dropped.
func (e *Edition) Sinks() (sinks []*Sink) {
	for _, o := range e.Operators {
		sinks = append(sinks, &o.Sink)
	}
	for _, o := range e.Outputs {
		sinks = append(sinks, &o.Sink)
	}
	return sinks
}

// ForgetDropped gives up the state that waits for a rollback, and returns whose it was.
func (e *Edition) ForgetDropped() (nodes []string) {
	e.Operators = slices.DeleteFunc(e.Operators, func(o *Operator) bool {
		if o.Dropped != nil {
			nodes = include(nodes, o.Node)
		}
		return o.Dropped != nil
	})
	return nodes
}

// Awaited returns the backfills that a node waits for.
func (e *Edition) Awaited(node string) []*Backfill {
	return slices.DeleteFunc(slices.Clone(e.Backfills), func(b *Backfill) bool { return !slices.Contains(b.Nodes, node) })
}

func find[T any](all []*T, is func(*T) bool) *T {
	if i := slices.IndexFunc(all, is); i >= 0 {
		return all[i]
	}
	return nil
}

func include[T comparable](all []T, more ...T) []T {
	for _, one := range more {
		if !slices.Contains(all, one) {
			all = append(all, one)
		}
	}
	return all
}

func lacking[T comparable](have, wanted []T) []T {
	return slices.DeleteFunc(slices.Clone(wanted), func(one T) bool { return slices.Contains(have, one) })
}
