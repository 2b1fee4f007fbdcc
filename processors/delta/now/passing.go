package now

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// Passing is the operator that marks each row with whether a threshold has passed its key, which is a time or a date.
// Its second exchange broadcasts the threshold. That never goes back, so only the rows that it has yet
// to pass are kept, under their key and their body.
type Passing struct {
	delta.Keyed
	Threshold *expr.Expr // over a Clock's stage
	Inclusive bool       // a key is passed once the threshold is equal to it
	Mark      int        // the slot; null for a null key
}

// Prune implements plan.Origin.
func (p *Passing) Prune(s *plan.Stage, used plan.Usage) {
	used.Slots(s, p.Mark)
	p.Keyed.Prune(s, used)
}

// NewSender implements operator.Operator. A broadcast's body is the least key that is not passed.
func (p *Passing) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	s := delta.NewSender(&p.Keyed, env, graph)
	rows, clock := s.NewEdge(0), s.NewEdge(1)
	rows.Each(func(row int32) { rows.Send(row, 0, rows.AppendRow(rows.Body(), row)) })
	threshold := clock.Checks.Need(clock.At, p.Threshold, "now()")
	clock.Each(func(row int32) {
		if threshold.IsNull(row) {
			return
		}
		word := threshold.Word(row)
		if p.Inclusive {
			word++
		}
		clock.Send(row, 0, keyspace.AppendWord(clock.Body(), word))
	})
	return s
}

// boundKind has the least key that is not passed.
const boundKind = 'B'

// Open implements operator.Operator.
func (p *Passing) Open(c *operator.Context) operator.Instance {
	in := &passing{op: p}
	in.Instance = delta.NewInstance(c, in)
	in.bound = in.Own(boundKind)
	return in
}

type passing struct {
	*delta.Instance
	op              *Passing
	bound           []byte
	key, whole, sum []byte
}

func (p *passing) Open(key []byte)       { p.key = key }
func (*passing) Settle() operator.Status { return operator.Done }
func (*passing) Close()                  {}

func (p *passing) Apply(c *delta.Change) operator.Status {
	passed, isNull := bytes.Compare(p.key, p.bound) < 0, len(p.key) == 1
	if row := p.give(c.Body, passed, c.Weight); isNull {
		p.Out.Columns[p.op.Mark].SetNull(row)
	}
	if passed || isNull {
		return operator.Done
	}
	p.whole = append(append(p.whole[:0], p.key...), c.Body...)
	count, _ := binary.Varint(p.State.Get(p.whole))
	if p.sum = binary.AppendVarint(p.sum[:0], count+c.Weight); count+c.Weight == 0 {
		p.State.Delete(p.whole)
	} else {
		p.State.Put(p.whole, p.sum)
	}
	return operator.Done
}

func (p *passing) give(body []byte, passed bool, weight int64) (row int32) {
	row = p.Give(weight, len(body))
	p.Set(p.op.From[0].Fields, body, row)
	p.Out.Columns[p.op.Mark].SetBool(row, passed)
	return row
}

func (p *passing) Broadcast(c *delta.Change) operator.Status {
	if bytes.Compare(c.Body, p.bound) > 0 {
		p.bound = bytes.Clone(c.Body)
		p.SetOwn(boundKind, p.bound)
	}
	next := p.State.Consume(nil, p.bound, func(key, value []byte) {
		count, _ := binary.Varint(value)
		p.give(key[len(p.bound):], false, -count)
		p.give(key[len(p.bound):], true, count)
	})
	return next == nil
}
