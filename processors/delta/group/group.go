// Package group aggregates changing rows by key.
//
// An aggregate that can take a row back exactly, such as a sum, has a state in its group, and workers fold their rows
// into partials of it. So has any aggregate of small state whose rows only come. The others keep a multiset of
// their group's values: see accumulate.Reducer.
package group

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/delta/multiset"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// MaxCalls is the most aggregates of one grouping. Each may have a side of its own.
const MaxCalls = delta.MaxSides - 1

// An Operator gives a row for each key of its exchange that has rows.
type Operator struct {
	delta.Keyed
	Groups []int // the slots of the key's fields
	Calls  []plan.Aggregate
}

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	used.Fields(s, s.Fields)
	for _, call := range o.Calls {
		used.Exprs(o.From[0].Stage, call.Inputs()...)
	}
	o.Keyed.Prune(s, used)
}

// Fingerprint implements plan.Operator.
func (o *Operator) Fingerprint(j *plan.Job, s *plan.Stage) uint64 {
	return plan.Fingerprint(fmt.Sprint(o.Keyed.Fingerprint(j, s)), plan.List(o.Calls, func(a plan.Aggregate) string { return a.Canonical }, ""))
}

// KeepsValues reports whether a call over a stage's rows needs their values, and not just a state.
func KeepsValues(call plan.Aggregate, from *plan.Stage) bool { return functionOf(call, from) == nil }

// functionOf returns the function of a call that has a state, or nil for one that has a multiset.
func functionOf(call plan.Aggregate, from *plan.Stage) accumulate.Function {
	if !from.Retracts() && !call.Collects() {
		return accumulate.For(call.Aggregate)
	}
	if f, ok := accumulate.InvertibleFor(call.Aggregate); ok {
		return f
	}
	return nil
}

// A change of partialSide has a number of rows and a state for each call that has one, each behind its length.
// One of side 1+i is an element of the multiset of call i. This is a stored format.
const partialSide = 0

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	g := &groups{op: o, result: batch.NewRow(c.Stage, c.Stage.Fields)}
	g.Instance = delta.NewInstance(c, g)
	for _, a := range o.Calls {
		own := &call{Aggregate: a, function: functionOf(a, o.From[0].Stage)}
		if own.function == nil {
			own.reducer = accumulate.ReducerFor(a.Aggregate)
			own.set = multiset.New(c.State, own.reducer)
		}
		g.calls = append(g.calls, own)
	}
	return g
}

// A group's value is its number of rows, what it has given, and each call's state or the head of its multiset,
// each behind its length. The multisets' pages follow the group's key. This is a stored format.
type groups struct {
	*delta.Instance
	op     *Operator
	calls  []*call
	result *batch.Row

	key, stored, value, next, scratch []byte

	rows    int64
	given   []byte // nothing, or hasRow and the calls' values, or hasFailed
	settled bool
}

const hasRow, hasFailed = 1, 2

type call struct {
	plan.Aggregate
	function     accumulate.Function
	state, spare []byte

	reducer accumulate.Reducer
	set     *multiset.Set
}

func (c *call) Len() int64      { return c.set.Len() }
func (c *call) Summary() []byte { return c.set.Summary(0, c.set.Len()) }

func (c *call) At(rank int64) (element []byte, count int64) {
	e := c.set.At(rank)
	return e.Key, e.Count
}

func (g *groups) Open(key []byte) {
	g.key, g.stored, g.settled = key, append(g.stored[:0], g.State.Get(key)...), false
	r := wire.NewReader(g.stored)
	g.rows, g.given = r.Varint(), r.Bytes()
	for i, c := range g.calls {
		if c.set != nil {
			c.set.Open(key, byte(i), r.Bytes())
		} else {
			c.state = append(c.state[:0], r.Bytes()...)
		}
	}
}

func (g *groups) Apply(change *delta.Change) operator.Status {
	if change.Side != partialSide {
		g.calls[change.Side-1].set.Add(change.Body, change.Weight)
		g.Charge(len(change.Body) + 96)
		return operator.Done
	}
	r := wire.NewReader(change.Body)
	g.rows += int64(r.Uvarint()) * change.Weight
	for _, c := range g.calls {
		if c.set != nil {
			continue
		}
		if g.scratch = accumulate.Repeat(c.function, g.scratch[:0], r.Bytes(), change.Weight); len(c.state) == 0 {
			c.state = append(c.state, g.scratch...)
		} else {
			c.state, c.spare = c.function.Merge(c.spare[:0], c.state, g.scratch), c.state
		}
	}
	return operator.Done
}

func (g *groups) Settle() operator.Status {
	if g.next, g.settled = g.next[:0], true; g.rows > 0 {
		g.finish()
	}
	if !bytes.Equal(g.next, g.given) {
		g.give(g.given, -1)
		g.give(g.next, 1)
	}
	g.given = g.next
	return operator.Done
}

// finish sets next. A group whose result fails has no row, and is rejected when that begins.
func (g *groups) finish() {
	columns := g.result.Clear()
	g.next = append(g.next, hasRow)
	for _, c := range g.calls {
		var err error
		if out := columns[c.Slot]; c.set != nil {
			err = c.reducer.Reduce(c, out, 0)
		} else {
			err = c.function.Finish(c.state, out, 0)
		}
		if err == nil {
			g.next = batch.AppendValue(g.next, columns[c.Slot], 0)
		}
		if len(g.next) > delta.MaxChangeBytes {
			err = batch.Refuse(record.TooLarge, "a group's results may take up to %d bytes", delta.MaxChangeBytes)
		}
		if err != nil {
			if g.next = append(g.next[:0], hasFailed); !bytes.Equal(g.next, g.given) {
				g.setKey(g.key, columns, 0)
				g.RejectRow(g.result, func(f expr.Field) bool { return slices.Contains(g.op.Groups, f.Slot) }, fmt.Errorf("%s: %w", c.Text(), err))
			}
			return
		}
	}
}

func (g *groups) setKey(key []byte, columns []*vec.Vector, row int32) {
	r := wire.NewReader(key)
	for _, slot := range g.op.Groups {
		keyspace.ReadField(&r, columns[slot], row)
	}
}

func (g *groups) give(results []byte, weight int64) {
	if len(results) == 0 || results[0] != hasRow {
		return
	}
	row := g.Give(weight, len(g.key)+len(results))
	g.setKey(g.Out.Keep(g.key), g.Out.Columns, row)
	r := wire.NewReader(g.Out.Keep(results[1:]))
	for _, c := range g.calls {
		batch.ReadValue(&r, g.Out.Columns[c.Slot], row)
	}
}

func (g *groups) Close() {
	value := wire.AppendBytes(binary.AppendVarint(g.value[:0], g.rows), g.given)
	for _, c := range g.calls {
		if c.set == nil {
			value = wire.AppendBytes(value, c.state)
		} else {
			g.scratch = c.set.Close(g.scratch[:0])
			value = wire.AppendBytes(value, g.scratch)
		}
	}
	switch g.value = value; {
	case g.rows > 0 || !g.settled:
		if !bytes.Equal(value, g.stored) {
			g.State.Put(g.key, value)
		}
	case len(g.stored) > 0:
		g.State.Delete(g.key)
	}
}
