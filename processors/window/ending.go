package window

import (
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// End starts on the rows that wait for later ones, if the drain is final. They get the first moment after
// the input, unless the operators below have been promised a later one.
func (w *instance) End(until int64) {
	if until != shuffle.Forever || !w.needs.laterRows || w.Last == shuffle.Never {
		return
	}
	afterInput := shiftTime(shiftTime(w.Host().Sources().Newest, w.needs.ahead), 1)
	w.Cursor = keyspace.AppendTime(nil, min(max(afterInput, w.Frontier, w.Host().Now().Watermark), plan.EndOfInput))
}

func (w *instance) Pending() (int64, bool) {
	t, pending := w.Sequencer.Pending()
	if w.Cursor != nil {
		return min(t, keyspace.Time(w.Cursor)), true
	}
	return t, pending
}

func (w *instance) Work() {
	w.Sequencer.Work()
	if _, pending := w.Sequencer.Pending(); pending || w.Cursor == nil {
		return
	}
	w.partitions.Save()
	for w.Cursor != nil && !w.Full() {
		w.giveRest()
	}
}

// giveRest gives all the waiting rows of the next few partitions.
func (w *instance) giveRest() {
	now := keyspace.Time(w.Cursor)
	keys, next := w.partitions.KeysFrom(w.Cursor[keyspace.TimeBytes:])
	for i, key := range keys {
		if i > 0 && w.Full() || w.end(key, now) == operator.Again {
			next = append([]byte{}, key...)
			break
		}
	}
	w.Cursor = nil
	if next != nil {
		w.Cursor = append(keyspace.AppendTime(nil, now), next...)
	}
}

func (w *instance) end(key []byte, now int64) operator.Status {
	e, closed := w.partitions.Find(key), w.Frontier-1
	if e == nil || e.Value.waiting.Empty() {
		return operator.Done
	}
	e.Changed = true
	status := w.give(e.Value, now, closed, now+1)
	if status == operator.Done {
		w.schedule(e, closed)
	}
	return status
}
