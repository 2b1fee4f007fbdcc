package group

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
)

// What a group keeps is limited, so that it fits a Kafka record of the default size.
const (
	maxTextBytes      = 64 << 10 // in its key, or in one argument
	maxGroupTextBytes = 256 << 10
)

// A sender folds the rows that share a tick, a key and a weight into one partial, and adds up equal elements.
type sender struct {
	*delta.Sender
	edge      *delta.Edge
	calls     []sentCall
	textLimit int

	partials *intern.Strings // an address's head, and a weight
	shards   []int           // by partial
	counts   accumulate.Counter
	elements *intern.Strings // a partial's number, a call's, and an element
	weights  []int64         // by element

	numbers    []uint32 // of the partials, by row
	rowWeights []int64
	rows, some vec.Selection
	scratch    []byte
}

type sentCall struct {
	at          *flow.Selection
	values      []*flow.Value
	args        []*vec.Vector
	accumulator accumulate.Accumulator // nil if it has a reducer
	reducer     accumulate.Reducer
	fallible    accumulate.Fallible // nil unless a user's code may refuse a row
}

// NewSender implements operator.Operator.
func (o *Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	s := &sender{Sender: delta.NewSender(&o.Keyed, env, graph), partials: intern.NewStrings(), elements: intern.NewStrings()}
	s.edge = s.NewEdge(0)
	texts := 0
	for _, a := range o.Calls {
		var c sentCall
		c.at, c.values = s.edge.Checks.Arguments(s.edge.At, a)
		c.fallible, _ = accumulate.For(a.Aggregate).NewAccumulator().(accumulate.Fallible)
		if f := functionOf(a, o.From[0].Stage); f == nil {
			c.reducer = accumulate.ReducerFor(a.Aggregate)
		} else if c.accumulator = f.NewAccumulator(); a.Type.Item().InStrings() || a.Ordered || a.By != nil {
			texts += len(c.values)
		}
		s.calls = append(s.calls, c)
	}
	s.textLimit, s.edge.Limit = min(maxTextBytes, maxGroupTextBytes/max(texts, 1)), maxTextBytes
	graph.Track((*folded)(s))
	s.edge.Withhold(s.send)
	s.edge.Effect(s.fold)
	return s
}

func (s *sender) fold() {
	e := s.edge
	e.Checks.FindFailed()
	for i := range s.calls {
		s.check(&s.calls[i])
	}
	s.numbers, s.rowWeights, s.rows = vec.Resize(s.numbers, e.Batch.Rows), vec.Resize(s.rowWeights, e.Batch.Rows), s.rows[:0]
	for _, row := range e.At.Rows {
		s.rowWeights[row] = 0
	}
	for _, row := range e.Checks.Passed(e.At.Rows) {
		if !e.Start(row) || !e.Fits(row, 0) {
			continue
		}
		e.Head = binary.BigEndian.AppendUint64(e.Head, uint64(e.Weight))
		number := s.partials.Number(vec.AsString(e.Head))
		if int(number) == len(s.shards) {
			s.shards = append(s.shards, e.Shard)
		}
		s.numbers[row], s.rowWeights[row], s.rows = number, e.Weight, append(s.rows, row)
	}
	s.counts.Grow(len(s.shards))
	s.counts.Update(s.numbers, s.rows, nil)
	for i := range s.calls {
		s.foldCall(i)
	}
	e.Checks.Reject()
}

// check finds the rows that a call cannot take. They must count for no other either.
func (s *sender) check(c *sentCall) {
	checks := s.edge.Checks
	c.args = flow.Vectors(c.args, c.values)
	for _, arg := range c.args {
		if _, counts := c.accumulator.(*accumulate.Counter); counts || !arg.Type.InStrings() {
			continue
		}
		for _, row := range c.at.Rows {
			if size := len(arg.Strings[row]); size > s.textLimit && !arg.IsNull(row) {
				checks.Failures.Add(row, batch.Refuse(record.TooLarge, "a text of %d bytes is more than the %d that this grouping keeps", size, s.textLimit))
			}
		}
	}
	if c.fallible != nil {
		c.fallible.Try(checks.Passed(c.at.Rows), c.args, &checks.Failures)
	}
}

func (s *sender) foldCall(place int) {
	c := &s.calls[place]
	s.some = s.some[:0]
	for _, row := range c.at.Rows {
		if s.rowWeights[row] != 0 {
			s.some = append(s.some, row)
		}
	}
	if c.accumulator != nil {
		c.accumulator.Grow(len(s.shards))
		c.accumulator.Update(s.numbers, s.some, c.args)
		return
	}
	for _, row := range s.some {
		s.scratch = c.reducer.AppendElement(append(binary.BigEndian.AppendUint32(s.scratch[:0], s.numbers[row]), byte(place)), c.args, row)
		number := s.elements.Number(vec.AsString(s.scratch))
		if int(number) == len(s.weights) {
			s.weights = append(s.weights, 0)
		}
		s.weights[number] += s.rowWeights[row]
	}
}

func (s *sender) addressOf(partial uint32) (to delta.Address, weight int64) {
	head := vec.AsBytes(s.partials.At(partial))
	end := len(head) - 8
	return delta.Address{Head: head[:end], Shard: s.shards[partial]}, int64(binary.BigEndian.Uint64(head[end:]))
}

func (s *sender) send() {
	for partial, rows := range s.counts.Counts() {
		body := binary.AppendUvarint(s.scratch[:0], rows)
		for _, c := range s.calls {
			if c.accumulator != nil {
				var start int
				body, start = wire.BeginBytes(body)
				body = wire.EndBytes(c.accumulator.AppendState(body, uint32(partial)), start)
			}
		}
		to, weight := s.addressOf(uint32(partial))
		s.edge.SendTo(to, delta.Change{Side: partialSide, Body: body, Weight: weight})
		s.scratch = body
	}
	for number, weight := range s.weights {
		element := vec.AsBytes(s.elements.At(uint32(number)))
		to, _ := s.addressOf(binary.BigEndian.Uint32(element))
		s.edge.SendTo(to, delta.Change{Side: 1 + int(element[4]), Body: element[5:], Weight: weight})
	}
	s.edge.Release()
	(*folded)(s).Reset()
}

// folded is the flow.Buffer of what a sender has yet to encode.
type folded sender

func (f *folded) Bytes() int {
	n := f.partials.Bytes() + f.elements.Bytes()
	for _, c := range f.calls {
		if c.accumulator != nil {
			n += c.accumulator.Bytes()
		}
	}
	return 3 * n
}

func (f *folded) Reset() {
	if len(f.shards) == 0 {
		return
	}
	f.partials.Reset()
	f.elements.Reset()
	f.counts.Reset()
	f.shards, f.weights = intern.Emptied(f.shards), intern.Emptied(f.weights)
	for _, c := range f.calls {
		if c.accumulator != nil {
			c.accumulator.Reset()
		}
	}
}
