// Package user has the operators that only a Go program can ask for. Their keys and values are strings that the program has encoded.
package user

import (
	"bytes"
	"math"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// A Process runs a program's own code, with state and timers for each key.
type Process struct {
	exchange.Keyed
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
	Value string
}

// Effects start empty.
type Effects struct {
	State    []byte // what is kept for the key if SetState; empty deletes it
	SetState bool
	Timers   []int64 // a key's timer fires once however often it was set
	Rows     []string
}

// Timing implements plan.Operator.
func (*Process) Timing() plan.Timing { return plan.Timing{Timers: true} }

// Prune implements plan.Origin.
func (p *Process) Prune(s *plan.Stage, used plan.Usage) { keepAll(&p.Keyed, s, used) }

// keepAll prunes nothing: the program's code reads the values that the exchanges carry.
func keepAll(k *exchange.Keyed, s *plan.Stage, used plan.Usage) {
	for _, from := range k.From {
		used.Slots(s, from.Fields[0].To)
	}
	k.Prune(s, used)
}

// Open implements operator.Operator.
func (p *Process) Open(c *operator.Context) operator.Instance {
	instance := &process{processor: p.New()}
	instance.values = newValues(&p.Keyed, c, instance)
	return instance
}

// Move implements operator.Mover.
func (*Process) Move(m *operator.Move) {
	m.CopyState(operator.Kinds{stateKind: {}, timerKind: {Before: keyspace.TimeBytes}})
	ordered.MoveByKey(m)
}

// values is a sequencer whose rows have one string.
type values struct {
	*ordered.Sequencer
	from    []*plan.Exchange
	scratch *batch.Row
}

func newValues(k *exchange.Keyed, c *operator.Context, handler ordered.Handler) values {
	return values{ordered.NewSequencer(k, c, handler), k.From, batch.NewRow(c.Stage)}
}

func (v values) valueOf(it exchange.Item) string {
	column := v.scratch.Columns[v.from[it.Side].Fields[0].To]
	column.Reset(vec.String, 1)
	v.Read(it.Side, it.Row, v.scratch.Columns, 0)
	return column.Strings[0]
}

// The kinds of key. This is a stored format.
const (
	stateKind = 'h'
	timerKind = 't' // a time and a key: one of the two values below
	blockKind = 'b'

	timerQueued   = 1
	timerDeferred = 2
)

const maxStateBytes = 900 << 10

// process fires the timers that are set when a drain ends, as far as that reaches. Those that they set in
// turn do not fire in that drain, or a timer that repeats would never let it end. After a final drain
// they are dropped. After any other they are deferred, and the cursor is where putting them in the queue goes on.
type process struct {
	values
	processor Processor
	effects   Effects
	id        []byte
}

func (p *process) Row(it exchange.Item) operator.Status {
	p.handle(it, Event{Value: p.valueOf(it)}, it.Order())
	return operator.Done
}

func (p *process) Timer(it exchange.Item) {
	p.State.Delete(p.timerKey(it.Key, it.Time()))
	p.handle(it, Event{Timer: true}, append([]byte{math.MaxUint8}, it.Key...))
}

func (p *process) timerKey(key []byte, time int64) []byte {
	p.id = keyspace.AppendTime(p.id[:0], time)
	return p.State.Key(timerKind, p.id, key)
}

func (p *process) handle(it exchange.Item, event Event, order []byte) {
	e, state := &p.effects, p.State
	*e = Effects{State: e.State[:0], Timers: e.Timers[:0], Rows: e.Rows[:0]}
	event.Time, event.Key, event.State = it.Time(), keyspace.Text(it.Key), state.Get(state.Key(stateKind, it.Key))
	err := p.processor.Handle(event, e)
	if err == nil && len(it.Key)+len(e.State) > maxStateBytes {
		err = batch.Refuse(record.TooLarge, "a key and its state may take at most %d KiB", maxStateBytes>>10)
	}
	if err != nil {
		p.RejectItem(it, err)
		return
	}
	if e.SetState && len(e.State) == 0 {
		state.Delete(state.Key(stateKind, it.Key))
	} else if e.SetState && !bytes.Equal(e.State, event.State) {
		state.Put(state.Key(stateKind, it.Key), e.State)
	}
	for i, value := range e.Rows {
		p.id = keyspace.AppendOrdinal(p.id[:0], uint64(i))
		row := p.Out.Add(event.Time, len(value), order, p.id)
		p.Out.Columns[p.Stage.Fields[0].Slot].Strings[row] = vec.AsString(p.Out.Keep(vec.AsBytes(value)))
	}
	for _, time := range e.Timers {
		p.setTimer(it.Key, time, event)
	}
}

func (p *process) setTimer(key []byte, time int64, by Event) {
	// A timer in the past fires next. One that a timer sets moves on, so that time does.
	time = max(time, by.Time)
	if by.Timer {
		time = max(time, by.Time+1)
	} else if by.Time == plan.EndOfInput {
		time = by.Time
	}
	deferred := by.Timer && p.Ending.Holds(by.Time) && p.Ending.Holds(time)
	id := p.timerKey(key, time)
	switch {
	case time == shuffle.Forever || deferred && p.Ending.End == shuffle.Forever || p.State.Get(id) != nil:
	case deferred:
		p.State.Put(id, []byte{timerDeferred})
		p.Cursor = []byte{timerKind}
	default:
		p.State.Put(id, []byte{timerQueued})
		p.SetTimer(time, 0, key)
	}
}

func (p *process) End(until int64) { p.Ending = operator.Span{Start: p.Frontier, End: until} }

func (p *process) Deferred() int64 { return p.Next() }

func (p *process) Pending() (int64, bool) {
	t, pending := p.Sequencer.Pending()
	return min(t, p.Frontier), pending || p.Cursor != nil
}

func (p *process) Work() {
	if p.Cursor == nil || p.Ending.Start < p.Ending.End {
		p.Sequencer.Work()
		return
	}
	p.Cursor = p.State.Walk(p.Cursor, []byte{timerKind + 1}, func(key, value []byte) {
		if value[0] == timerDeferred {
			p.SetTimer(keyspace.Time(key[1:]), 0, key[1+keyspace.TimeBytes:])
			p.State.Put(key, []byte{timerQueued})
		}
	})
}
