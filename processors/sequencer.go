package processors

import (
	"bytes"
	"fmt"
	"math"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/wire"
)

// A sequencer holds a keyed stage's rows until event time has passed them, and hands them and the
// timers to its handler in one total order. So what comes out does not depend on how they arrived.
type sequencer struct {
	keyedState
	queue   *queue
	handler handler
	out     *outlet // during work

	// Timers go on firing in a silence, though nothing is open.
	restless bool
}

// A handler is the logic of one kind of keyed stage.
type handler interface {
	row(item)
	timer(item)
}

// keyedState is what all keyed stages need.
type keyedState struct {
	*nodeState
	readers []*rowReader // by side
	key     []byte
}

func newKeyedState(t *nodeState) keyedState {
	k := keyedState{nodeState: t, key: tablePrefix(nil, t.Table)}
	for side := range t.node.keyed.From {
		k.readers = append(k.readers, &rowReader{state: t, side: side})
	}
	return k
}

// keyOf returns a key in the stage's table, valid until the next call.
func (k *keyedState) keyOf(kind byte, parts ...[]byte) []byte {
	k.key = append(k.key[:tablePrefixBytes], kind)
	for _, part := range parts {
		k.key = append(k.key, part...)
	}
	return k.key
}

// admit reads the next item that is neither late nor in a window that the stage has missed.
func (k *keyedState) admit(r *wire.Reader, sides int) (item, bool) {
	for r.More() && k.shard.err == nil {
		switch it, ok := readItem(r); {
		case !ok || it.side >= sides:
			k.shard.fail(wire.ErrMalformed)
		case it.time() < k.Begun:
		case it.time() >= k.open:
			return it, true
		case it.phase() == rowPhase && len(it.row) > 0:
			k.rejectItem(it, reasoned{record.Late, fmt.Errorf("a row of %s is late: a drain, or its partition being idle or new, had moved time on to %s",
				k.shard.program.timeText(it.time()), k.shard.program.timeText(k.open))})
		}
	}
	return item{}, false
}

// rejectItem rejects what is left of a record: the fields that were carried.
func (k *keyedState) rejectItem(it item, err error) {
	reject := record.Reject{Reason: reasonOf(err, record.Eval), Error: err.Error(), Node: k.node.stage.Node, Records: 1, Partition: -1, Offset: -1}
	if it.phase() != rowPhase {
		reject.Key, reject.Value = bytes.Clone(it.key), bytes.Clone(it.row)
	} else {
		var fields []expr.Field
		for _, carried := range k.node.keyed.From[it.side].Fields {
			fields = append(fields, expr.Field{Name: carried.Name, Type: carried.Type, Slot: carried.To})
		}
		row := newLoneRow(k.node.stage).reset()
		resetFields(row.Columns, fields, 1)
		k.readers[it.side].read(it.row, row.Columns, 0)
		reject.Value = k.shard.program.newRowWriter(fields).of(k.node.stage).use(&row.Batch).write(0)
	}
	k.shard.results.AddReject(reject)
}

func newSequencer(t *nodeState) *sequencer {
	s := &sequencer{keyedState: newKeyedState(t), queue: t.shard.openQueue(t.Queue)}
	switch op := t.node.keyed.Operator.(type) {
	case *plan.Dedupe:
		s.handler = dedupe{s, op}
	case *plan.Join:
		s.handler = newJoin(s, op)
	case *plan.Over:
		s.handler = newOver(s)
	case *plan.Lag:
		s.handler = newLag(s, op)
	case *plan.Alert:
		s.handler, s.restless = newAlert(s, op), true
	case *plan.Group:
		s.handler = newGathering(s, op)
	case *plan.Sort:
		s.handler = sorted{s}
	case *plan.Process:
		s.handler, s.restless = newProcess(s, op), true
	}
	return s
}

func (s *sequencer) take(r *wire.Reader) {
	for it, ok := s.admit(r, len(s.readers)); ok; it, ok = s.admit(r, len(s.readers)) {
		s.queue.push(it)
	}
}

func (s *sequencer) closeBefore(t int64) { s.open = max(s.open, t) }

func (s *sequencer) horizon() int64 {
	if join, ok := s.node.keyed.Operator.(*plan.Join); ok && join.Lone != [2]bool{} && s.last != shuffle.Never {
		return plan.Shift(s.last, join.Within)
	}
	if group, ok := s.node.keyed.Operator.(*plan.Group); ok && s.last != shuffle.Never {
		return group.Due(s.last - 1)
	}
	return s.last
}

func (s *sequencer) end() {
	s.closeBefore(s.horizon())
	switch s.node.keyed.Operator.(type) {
	case *plan.Alert:
		newest := s.shard.read(s.node.watched).newest
		s.closeBefore(newest)
		s.ending = span{newest, s.open}
	case *plan.Process:
		s.ending = span{s.open, math.MaxInt64}
	}
}

// limit is the time before which items are due.
func (s *sequencer) limit() int64 {
	if !s.restless {
		return s.open
	}
	return max(s.open, s.shard.readSenders(s.node).running, s.endingLimit())
}

func (s *sequencer) endingLimit() int64 {
	if s.ending.end == math.MaxInt64 {
		return math.MaxInt64
	}
	return shuffle.Never
}

func (s *sequencer) pending() (int64, bool) {
	t := s.queue.next()
	return t, t < s.limit()
}

// itemOverhead is what handling an item costs in a commit besides its bytes: a cache entry.
const itemOverhead = 64

func (s *sequencer) work() {
	s.out = s.shard.outlet(s.node)
	for limit := s.limit(); s.shard.budget > 0; {
		it, ok := s.queue.pop(limit)
		if !ok {
			break
		}
		s.shard.budget -= 2*it.size() + itemOverhead
		if limit != math.MaxInt64 {
			s.closeBefore(it.time() + 1)
		}
		if it.phase() == timerPhase {
			s.handler.timer(it)
		} else {
			s.handler.row(it)
		}
	}
	s.out.flush()
	if join, ok := s.handler.(*join); ok {
		join.save()
	}
	s.queue.save()
	if s.queue.next() >= s.ending.end {
		s.ending = span{}
	}
}

// pass gives an item's row on as it is.
func (s *sequencer) pass(it item) (row int32) {
	row = s.out.add(it.time(), it.order())
	s.readers[it.side].read(it.row, s.out.batch.Columns, row)
	return row
}
