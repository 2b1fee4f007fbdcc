package processors

import (
	"bytes"
	"fmt"
	"math"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// process runs a Go program's own keyed processor.
//
// When the input ends, the timers that are set fire at once. Those that they set in turn do not, or
// a timer that repeats would never let the job end.
type process struct {
	*sequencer
	processor plan.Processor
	effects   plan.Effects
	value     *loneRow
	id        []byte
}

func newProcess(s *sequencer, op *plan.Process) *process {
	return &process{sequencer: s, processor: op.New(), value: newLoneRow(s.node.stage)}
}

func (p *process) row(it item) {
	p.handle(it, plan.Event{Side: it.side, Value: p.onlyValue(it, p.value)}, it.order())
}

// onlyValue returns the field of a row that has one string.
func (k *keyedState) onlyValue(it item, scratch *loneRow) string {
	column := scratch.Columns[k.node.keyed.From[it.side].Fields[0].To]
	column.Reset(vec.String, 1)
	k.readers[it.side].read(it.row, scratch.Columns, 0)
	return column.Strings[0]
}

// onlyKey returns the field of a key that has one string.
func onlyKey(it item) string {
	r := wire.NewReader(it.key[1:])
	return readTextKey(&r)
}

func (p *process) timer(it item) {
	p.shard.store.Delete(p.timerKey(it.key, it.time()))
	p.handle(it, plan.Event{Timer: true}, append([]byte{math.MaxUint8}, it.key...))
}

func (p *process) timerKey(key []byte, time int64) []byte {
	p.id = appendWindowKey(p.id[:0], time)
	return p.keyOf(timerKind, p.id, key)
}

func (p *process) handle(it item, event plan.Event, order []byte) {
	e := &p.effects
	*e = plan.Effects{State: e.State[:0], Timers: e.Timers[:0], Rows: e.Rows[:0]}
	event.Time, event.Key, event.State = it.time(), onlyKey(it), p.shard.get(p.keyOf(headKind, it.key))
	err := p.processor.Handle(event, e)
	if err == nil && len(it.key)+len(e.State) > maxStateBytes {
		err = errStateTooLarge
	}
	if err != nil {
		p.rejectItem(it, err)
		return
	}
	for i, value := range e.Rows {
		p.id = appendOrdinal(p.id[:0], uint64(i))
		row := p.out.add(event.Time, order, p.id)
		p.out.batch.Columns[p.node.stage.Fields[0].Slot].Strings[row] = vec.AsString(p.out.keep(vec.AsBytes(value)))
	}
	if e.SetState && len(e.State) == 0 {
		p.shard.store.Delete(p.keyOf(headKind, it.key))
	} else if e.SetState && !bytes.Equal(e.State, event.State) {
		p.shard.store.Put(p.keyOf(headKind, it.key), e.State)
	}
	for _, time := range e.Timers {
		// A timer in the past fires next. One that a timer sets moves on, so that time does.
		if time = max(time, event.Time); event.Timer {
			time = max(time, event.Time+1)
		} else if event.Time == plan.EndOfInput {
			time = event.Time
		}
		if event.Timer && p.ending.holds(event.Time) || time == math.MaxInt64 {
			continue
		}
		if key := p.timerKey(it.key, time); p.shard.get(key) == nil {
			p.shard.store.Put(key, []byte{1})
			p.queue.setTimer(time, 0, it.key)
		}
	}
}

const maxStateBytes = 900 << 10

var errStateTooLarge = reasoned{record.TooLarge, fmt.Errorf("a key and its state may take at most %d KiB", maxStateBytes>>10)}
