package exchange

import (
	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// maxItemBytes lets a row with its key fit a Kafka record of the default size, also in a block of state.
const maxItemBytes = 384 << 10

// A Sender holds the items that one worker has for an operator.
type Sender struct {
	env   *operator.Env
	out   shuffle.FlushedNode
	size  int
	first *firstRows // nil unless only the first few of each ranking are wanted
}

// NewSender adds the steps that turn the rows of an operator's exchanges into items.
func NewSender(k *plan.Keyed, env *operator.Env, graph *flow.Graph) *Sender {
	s := &Sender{env: env}
	s.Reset()
	graph.Track(s)
	for side, exchange := range k.From {
		f, at := graph.At(exchange.Input)
		x := &encoder{Flow: f, Exchange: exchange, sender: s, side: side, schema: batch.SchemaOf(side, exchange.Fields).ID, text: k.Text, at: at, checks: f.NewChecks(env.Stage.Node)}
		for _, e := range exchange.Key {
			x.key = append(x.key, x.checks.Need(at, e, "by"))
		}
		for _, key := range exchange.Order {
			x.order = append(x.order, x.checks.Need(at, key.Expr, "order"))
		}
		if call := exchange.Aggregate; call != nil {
			x.accumulator = accumulate.For(call.Aggregate).NewAccumulator()
			x.at, x.args = x.checks.Arguments(at, *call)
		}
		f.Effect(x.run)
	}
	return s
}

// KeepFirst sends only the first rows among those that share a time and their first per sort keys.
func (s *Sender) KeepFirst(rows, per int) {
	s.first = &firstRows{limit: rows, per: per, rankings: map[string]*contenders{}}
}

func (s *Sender) add(shard int, it Item) {
	before := len(s.out.ByShard[shard])
	s.out.ByShard[shard] = it.Append(s.out.ByShard[shard])
	s.size += len(s.out.ByShard[shard]) - before
}

// Bytes implements flow.Buffer. The items are copied into messages, and those into Kafka's batches.
func (s *Sender) Bytes() int {
	if s.first != nil {
		return 3 * s.first.size
	}
	return 3 * s.size
}

// Reset implements flow.Buffer.
func (s *Sender) Reset() {
	s.out, s.size = shuffle.FlushedNode{ByShard: Reuse(s.out.ByShard, s.env.Shards), Last: shuffle.Never}, 0
}

// Reuse returns empty buffers in the memory of those that were just flushed. They are packed before anything more is sent.
func Reuse(flushed [][]byte, shards int) [][]byte {
	empty := make([][]byte, shards)
	for shard, old := range flushed {
		empty[shard] = intern.Emptied(old)
	}
	return empty
}

// Flush implements operator.Sender.
func (s *Sender) Flush() shuffle.FlushedNode {
	if s.first != nil {
		s.first.drain(s.add)
	}
	return s.out
}

// Combine implements operator.Sender.
func (*Sender) Combine(entries [][]byte) [][]byte { return entries }

// An encoder turns the rows at one exchange into items.
type encoder struct {
	*flow.Flow
	*plan.Exchange
	sender *Sender
	side   int
	schema uint32
	text   string
	at     *flow.Selection
	checks *flow.Checks

	key, order, args []*flow.Value
	accumulator      accumulate.Accumulator

	columns []*vec.Vector
	numbers []uint32
	item    Item
}

func (x *encoder) run() {
	if !x.Retracting {
		x.checks.FindLate(x.at.Rows, x.sender.env.KnownLateBefore.Load())
		x.checks.FindFailed()
	}
	x.columns = x.columns[:0]
	for _, field := range x.Fields {
		x.columns = append(x.columns, x.Batch.Columns[field.Slot])
	}
	if x.accumulator != nil {
		x.accumulate()
	}
	for _, row := range x.checks.Passed(x.at.Rows) {
		x.send(row)
	}
	x.checks.Reject()
}

// accumulate makes each row a group of its own.
func (x *encoder) accumulate() {
	for len(x.numbers) < x.Batch.Rows {
		x.numbers = append(x.numbers, uint32(len(x.numbers)))
	}
	x.columns = flow.Vectors(x.columns, x.args)
	x.accumulator.Reset()
	x.accumulator.Grow(x.Batch.Rows)
	x.accumulator.Update(x.numbers, x.checks.Passed(x.at.Rows), x.columns)
	if fallible, ok := x.accumulator.(accumulate.Fallible); ok {
		x.checks.Failures = append(x.checks.Failures, fallible.Refused()...)
	}
}

func (x *encoder) send(row int32) {
	s, it, t := x.sender, &x.item, x.Times[row]
	if x.AtEnd {
		t = plan.EndOfInput
	}
	s.out.Last = max(s.out.Last, t+1)
	rankingBytes := x.setSortKey(row, t)
	shard, ok := x.route(row)
	if !ok || s.first != nil && !s.first.admits(it.SortKey, rankingBytes) {
		return
	}
	it.Side = x.side
	switch {
	case x.Retracting:
		it.Side, it.Row = Retraction, it.Row[:0]
	case x.accumulator != nil:
		it.Row = x.accumulator.AppendState(it.Row[:0], uint32(row))
	default:
		it.Row = batch.AppendRow(it.Row[:0], x.schema, x.columns, row)
	}
	switch size := it.Size(); {
	case size > maxItemBytes:
		x.checks.Failures.Add(row, batch.Refuse(record.TooLarge, "the row takes %d bytes with its key, and %q holds rows of up to %d", size, x.text, maxItemBytes))
	case s.first != nil:
		s.first.add(shard, *it)
	default:
		s.add(shard, *it)
	}
}

// setSortKey also returns how much of it the rows of one ranking share.
func (x *encoder) setSortKey(row int32, t int64) (rankingBytes int) {
	phase := byte(RowPhase)
	if x.accumulator != nil {
		phase = TotalPhase
	}
	key := AppendMoment(x.item.SortKey[:0], t, phase)
	rankingBytes = len(key)
	for i, v := range x.order {
		key = keyspace.AppendSortField(key, v.Vector, row, x.Order[i].Descending, x.Order[i].NullsFirst)
		if x.sender.first != nil && i < x.sender.first.per {
			rankingBytes = len(key)
		}
	}
	if x.AtEnd {
		key = keyspace.AppendTime(key, x.Times[row])
	}
	if x.Stable {
		key = keyspace.AppendNull(key) // what follows a text must start as a field does
	}
	if x.order == nil || x.AtEnd || x.Stable {
		key = append(x.From.AppendOrder(key, row), byte(x.side))
	}
	x.item.SortKey = key
	return rankingBytes
}

// route sets the item's key, and returns its shard. It is false for a row that can have no effect.
func (x *encoder) route(row int32) (shard int, ok bool) {
	key := x.item.Key[:0]
	if x.ByWindow {
		key = keyspace.AppendTime(key, x.Times[row])
	}
	spread, hasNull := len(key), false
	for i, v := range x.key {
		key, hasNull = keyspace.AppendField(key, v.Vector, row), hasNull || v.IsNull(row)
		if i < x.Spread || !x.ByWindow {
			spread = len(key)
		}
	}
	if hasNull && x.Nulls == plan.NullsApart {
		key = append(key, x.item.SortKey...)
		spread = len(key)
	}
	x.item.Key = key
	return shuffle.ShardOf(x.sender.env.Seed, key[:spread], x.Shards), !hasNull || x.Nulls != plan.NullsDropped
}
