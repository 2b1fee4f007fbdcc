// Package join joins two changing inputs by key. Each side is arranged by that key, and a change of one side is
// paired with the other's rows as they are then.
//
// Outer, semi and anti joins also give rows alone, by whether they have a partner. Without a further condition that is
// the same for all rows of a key, and changes only when the other side's first row comes or its last goes. With one,
// each row counts its partners.
package join

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
)

// A Spec says which rows a join gives. Arrays are by side.
type Spec struct {
	Pairs bool
	// A side's rows are given alone if they are Matched, if they are Unmatched, or both.
	Matched, Unmatched [2]bool
	// Mark, unless it is -1, is the slot that says whether a row that is given alone is matched.
	Mark int
	// Condition reads the join's own stage. A pair for which it fails does not match. It may be nil.
	Condition *expr.Expr
}

// An Operator is a join.
type Operator struct {
	delta.Keyed
	Spec
}

func (s *Spec) givesAlone(side int) bool { return s.Matched[side] || s.Unmatched[side] }

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	if used.Exprs(s, o.Condition); o.Mark >= 0 {
		used.Slots(s, o.Mark)
	}
	o.Keyed.Prune(s, used)
}

// nullKey is added to the side of a row that has a null in its key, and so can have no partner.
const nullKey = 2

// NewSender implements operator.Operator.
func (o *Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	s := delta.NewSender(&o.Keyed, env, graph)
	for side := range o.From {
		e := s.NewEdge(side)
		e.Each(func(row int32) {
			if !e.HasNull {
				e.Send(row, side, e.AppendRow(e.Body(), row))
			} else if o.Unmatched[side] {
				e.Send(row, side+nullKey, e.AppendRow(e.Body(), row))
			}
		})
	}
	return s
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	j := &join{op: o, sides: [2]arrangement{{space: c.State}, {space: c.State, side: 1}}}
	for side, from := range o.From {
		j.sides[side].inBlocks = !from.Stage.Retracts() && (o.Condition == nil || !o.givesAlone(side))
	}
	if j.Instance = delta.NewInstance(c, j); o.Condition != nil {
		j.condition, j.pair = o.Condition.Evaluator(), batch.NewRow(c.Stage, c.Stage.Fields)
	}
	return j
}

// A join's Cursor, while it is in the middle of a side's rows, has the partners found so far and the next row's key.
type join struct {
	*delta.Instance
	op    *Operator
	sides [2]arrangement

	condition *expr.Evaluator
	pair      *batch.Row
	failures  vec.Failures
}

func (j *join) Prefetch(key []byte) {
	j.State.Prefetch(key, []byte{0})
	j.State.Prefetch(key, []byte{1})
}

func (j *join) Open(key []byte) {
	j.sides[0].open(key)
	j.sides[1].open(key)
}

func (j *join) Close() {
	j.sides[0].close()
	j.sides[1].close()
}

func (j *join) Apply(c *delta.Change) operator.Status {
	if c.Side >= nullKey {
		j.giveAlone(c.Side-nullKey, c.Body, false, c.Weight)
		return operator.Done
	}
	own, other := &j.sides[c.Side], &j.sides[1-c.Side]
	var partners int64
	if j.op.Pairs || j.condition != nil {
		if !j.walk(other, &partners, func(partner *row) bool { return j.meet(c, partner, &partners) }) {
			return operator.Again
		}
	}
	if own.isEmpty() {
		own.matched = !other.isEmpty()
	}
	if !j.op.givesAlone(c.Side) {
		partners = 0
	}
	j.giveAlone(c.Side, c.Body, j.condition == nil && own.matched || partners > 0, c.Weight)
	own.add(row{c.Body, c.Weight, partners})
	return operator.Done
}

// walk visits a side's rows from the cursor on, and reports whether it has come to their end.
func (j *join) walk(a *arrangement, partners *int64, visit func(*row) (changed bool)) (done bool) {
	cursor := wire.NewReader(j.Cursor)
	*partners = cursor.Varint()
	next := a.each(cursor.Rest(), visit)
	if j.Cursor = nil; next != nil {
		j.Cursor = append(binary.AppendVarint(nil, *partners), next...)
	}
	return next == nil
}

// meet pairs a change with a row of the other side, and reports whether that row's count of partners has changed.
func (j *join) meet(c *delta.Change, partner *row, partners *int64) (changed bool) {
	var bodies [2][]byte
	bodies[c.Side], bodies[1-c.Side] = c.Body, partner.body
	if j.condition != nil && !j.matches(bodies, c.Weight > 0) {
		return false
	}
	if j.op.Pairs {
		out := j.Give(c.Weight*partner.count, len(c.Body)+len(partner.body))
		j.Set(j.op.From[0].Fields, bodies[0], out)
		j.Set(j.op.From[1].Fields, bodies[1], out)
	}
	if j.condition == nil {
		return false
	}
	if *partners += partner.count; !j.op.givesAlone(1 - c.Side) {
		return false
	}
	was := partner.partners > 0
	if partner.partners += c.Weight; was != (partner.partners > 0) {
		j.flip(1-c.Side, partner, !was)
	}
	return true
}

func (j *join) matches(bodies [2][]byte, isNew bool) bool {
	columns := j.pair.Clear()
	j.Read(j.op.From[0].Fields, bodies[0], columns, 0)
	j.Read(j.op.From[1].Fields, bodies[1], columns, 0)
	j.failures = j.failures[:0]
	holds := j.condition.Eval(&j.pair.Batch, batch.First, &j.failures)
	if len(j.failures) > 0 && isNew {
		j.RejectRow(j.pair, func(f expr.Field) bool { return f.Slot != j.op.Mark }, j.failures[0].Err)
	}
	return len(j.failures) == 0 && !holds.IsNull(0) && holds.Ints[0] != 0
}

// Settle comes after all of a tick's changes, so that the update of a key's only row does not unmatch its partners on the way.
func (j *join) Settle() operator.Status {
	for side := range j.sides {
		own, matched := &j.sides[side], !j.sides[1-side].isEmpty()
		if j.condition != nil || !j.op.givesAlone(side) || own.matched == matched {
			continue
		}
		flip := func(r *row) bool {
			j.flip(side, r, matched)
			return false
		}
		if !j.walk(own, new(int64), flip) {
			return operator.Again
		}
		own.matched = matched
	}
	return operator.Done
}

func (j *join) flip(side int, r *row, matched bool) {
	j.giveAlone(side, r.body, !matched, -r.count)
	j.giveAlone(side, r.body, matched, r.count)
}

func (j *join) giveAlone(side int, body []byte, matched bool, weight int64) {
	if matched && !j.op.Matched[side] || !matched && !j.op.Unmatched[side] {
		return
	}
	out := j.Give(weight, len(body))
	j.Set(j.op.From[side].Fields, body, out)
	for _, field := range j.op.From[1-side].Fields {
		j.Out.Columns[field.To].SetNull(out)
	}
	if j.op.Mark >= 0 {
		j.Out.Columns[j.op.Mark].SetBool(out, matched)
	}
}
