// Package over computes SQL's window functions over changing rows, in any order.
//
// A partition is a multiset.Set of its rows in their order, so that any call's result for any row takes a few descents.
// Each row is stored with the results that it was given with. After a tick's changes, the rows that can see one of
// those are worked out again, and given again if they differ.
package over

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/delta/multiset"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/window"
)

// MaxCalls is the most that may share a partition and an order.
const MaxCalls = 200

// An Operator gives each row the results of some calls. The key of its exchange is the partition, and its Order the order.
// The calls' expressions read the input. First is as in window.Spec.
type Operator struct {
	delta.Keyed
	Calls []window.Call
	First int
}

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	for _, call := range o.Calls {
		used.Slots(s, call.Slot)
		if used.Exprs(o.From[0].Stage, append(slices.Clip(call.Args), call.Frame.Start.Edge, call.Frame.End.Edge)...); call.Aggregate != nil {
			used.Exprs(o.From[0].Stage, call.Aggregate.Inputs()...)
		}
	}
	o.Keyed.Prune(s, used)
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	p := &partition{op: o, onlyGrows: !o.From[0].Stage.Retracts(), touched: multiset.New(c.State, nil), frames: frameCache{}}
	p.Instance = delta.NewInstance(c, p)
	p.addCalls()
	return p
}

// A partition's value has the heads of its sets, and then done and totals, each behind its length. This is a stored format.
type partition struct {
	*delta.Instance
	op        *Operator
	calls     []*call
	onlyGrows bool

	rows    *multiset.Set   // see entry; a note is the row's results, each behind its length
	touched *multiset.Set   // the keys of the rows that have come or gone since the partition last settled
	peers   *multiset.Set   // the distinct sort keys, if a call counts those
	sets    []*multiset.Set // all of those, and the calls' own
	frames  frameCache

	done   int64  // the rank up to which the rows have settled
	totals []byte // the results that are the same for all rows, as those have them

	key, stored, value, scratch []byte
}

func (p *partition) Open(key []byte) {
	p.key, p.stored = key, append(p.stored[:0], p.State.Get(key)...)
	clear(p.frames)
	r := wire.NewReader(p.stored)
	for i, set := range p.sets {
		set.Open(key, byte(i), r.Bytes())
	}
	p.done, p.totals = r.Varint(), r.Rest()
}

func (p *partition) Close() {
	value := p.value[:0]
	for _, set := range p.sets {
		p.scratch = set.Close(p.scratch[:0])
		value = wire.AppendBytes(value, p.scratch)
	}
	switch p.value = append(binary.AppendVarint(value, p.done), p.totals...); {
	case p.rows.Len()+p.touched.Len() > 0:
		if !bytes.Equal(p.value, p.stored) {
			p.State.Put(p.key, p.value)
		}
	case len(p.stored) > 0:
		p.State.Delete(p.key)
	}
}

// Apply adds or removes one copy of the row at a time.
func (p *partition) Apply(c *delta.Change) operator.Status {
	copies := p.rows.Rank(entryOf(c.Body, lastCopy)) - p.rows.Rank(c.Body)
	for first := true; c.Weight != 0; first = false {
		switch {
		case !first && p.Full():
			return operator.Again
		case c.Weight < 0 && copies == 0:
			return operator.Done
		case c.Weight < 0:
			copies, c.Weight = copies-1, c.Weight+1
			p.touch(p.remove(entryOf(c.Body, copies)))
		case !p.insert(entryOf(c.Body, copies)):
			return operator.Done
		default:
			copies, c.Weight = copies+1, c.Weight-1
		}
	}
	return operator.Done
}

func (p *partition) touch(e entry) {
	if p.touched.Add(e, 1).Count > 0 {
		p.touched.Add(e, -1)
	}
	p.Charge(2*len(e) + 256)
}

// insert reports whether the row is kept. Where rows only come, one that is not among the first never will be.
func (p *partition) insert(e entry) (kept bool) {
	dropsRest := p.onlyGrows && p.op.First > 0
	if dropsRest && p.isHidden(e, p.rows.Rank(e)) {
		return false
	}
	if p.peers != nil && p.peers.Add(e.sortKey(), 1).Count > 0 {
		p.peers.Add(e.sortKey(), -1)
	}
	p.index(e, 1)
	p.rows.Add(e, 1)
	p.touch(e)
	for first := true; dropsRest && (first || !p.Full()); first = false {
		last := entry(p.rows.At(p.rows.Len() - 1).Key)
		if p.Failed() || !p.isHidden(last, p.rows.Len()-1) {
			break
		}
		p.touched.Add(p.remove(last), -1)
	}
	return true
}

func (p *partition) remove(e entry) entry {
	p.give(e, p.rows.Add(e, -1).Note, -1)
	if p.index(e, -1); p.peers != nil {
		if from, to := p.peersOf(e); from == to {
			p.peers.Add(e.sortKey(), -1)
		}
	}
	return e
}

// index keeps the sets of the calls that ignore nulls.
func (p *partition) index(e entry, delta int64) {
	for _, c := range p.calls {
		if c.present != nil && !isNull(e.input(c.element)) {
			c.present.Add(e, delta)
		}
	}
}

func (p *partition) Settle() operator.Status {
	if p.touched.Len() == 0 {
		return operator.Done
	}
	totals := p.appendTotals(nil)
	all := !bytes.Equal(totals, p.totals)
	for steps := 0; p.touched.Len() > 0 && !p.Failed(); {
		key := p.touched.At(0).Key
		at := p.rows.Rank(key)
		if !all {
			p.done = max(p.done, p.firstSeeing(at))
		}
		for more := true; more && p.done < p.rows.Len(); p.done++ {
			if steps++; steps > 1 && p.Full() {
				return operator.Again
			}
			more = p.update(p.done, at) || p.done <= at || all
		}
		p.touched.Add(key, -1)
	}
	p.done, p.totals = 0, totals
	return operator.Done
}

// failed is the note of a row that has been rejected.
var failed = []byte{0}

// update gives a row again if its results have changed. It reports whether a change at a rank may reach the next row too.
func (p *partition) update(rank, at int64) (more bool) {
	old := p.rows.At(rank)
	p.Charge(len(old.Key) + 64)
	e, before := entry(old.Key), wire.NewReader(old.Note)
	if p.Failed() {
		return false
	}
	var results []byte
	if p.op.First > 0 && p.isHidden(e, rank) {
		more = len(old.Note) > 0
	} else {
		var err error
		for _, c := range p.calls {
			value, seen, callErr := p.evaluate(c, e, rank)
			if results = wire.AppendBytes(results, value); callErr != nil {
				err = fmt.Errorf("%s over the frame: %w", c.Aggregate.Text(), callErr)
			}
			more = c.reaches(seen, at, callErr == nil && bytes.Equal(value, before.Bytes())) || more
		}
		if err == nil && len(results) > delta.MaxOrderedRowBytes {
			err = errResultsTooLarge
		}
		if err != nil {
			if results, more = failed, true; !bytes.Equal(old.Note, failed) {
				p.reject(e, err)
			}
		}
	}
	if !bytes.Equal(results, old.Note) {
		p.give(e, old.Note, -1)
		p.give(e, results, 1)
		p.rows.SetNote(rank, results)
	}
	return more
}

func (p *partition) give(e entry, results []byte, weight int64) {
	if len(results) == 0 || bytes.Equal(results, failed) {
		return
	}
	row := p.Give(weight, len(e)+len(results))
	p.Set(p.op.From[0].Fields, e.input(rowInput), row)
	all := wire.NewReader(p.Out.Keep(results))
	for _, c := range p.calls {
		value := wire.NewReader(all.Bytes())
		batch.ReadValue(&value, p.Out.Columns[c.Slot], row)
	}
}

func (p *partition) reject(e entry, err error) {
	row, fields := batch.NewRow(p.Stage, p.Stage.Fields), p.op.From[0].Fields
	p.Read(fields, e.input(rowInput), row.Clear(), 0)
	p.RejectRow(row, func(f expr.Field) bool {
		return slices.ContainsFunc(fields, func(carried plan.Carried) bool { return carried.To == f.Slot })
	}, err)
}
