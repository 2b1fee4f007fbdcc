package delta

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/plan"
)

// A Table is an Instance whose State is a node's current rows. It implements operator.Replayer.
//
// A replay walks the keys while changes go on. A key that is about to change ahead of it is replayed first. Replays
// are numbered, and each value starts with the last number as of its writing, so the walk knows to pass such a key.
type Table struct {
	*Instance
	give func(key, value []byte, start func(size int) (row int32))

	readers
	wanted []uint64
	value  []byte
}

// readers is stored as JSON.
type readers struct {
	Replays uint64   `json:"replays"` // ever begun
	Known   []reader `json:"readers"`
}

type reader struct {
	ID     uint64 `json:"id"`
	Replay uint64 `json:"replay,omitempty"` // 0 once it is done
	Next   []byte `json:"next,omitempty"`
}

// NewTable takes a function that gives the row that a key and its value stand for, if any, by calling start and setting its fields.
func NewTable(in *Instance, give func(key, value []byte, start func(size int) (row int32))) *Table {
	t := &Table{Instance: in, give: give}
	if text := in.Own(readersKind); text != nil {
		in.Fail(json.Unmarshal(text, &t.readers))
	}
	t.serve()
	return t
}

func (t *Table) serve() {
	t.Served = []uint64{}
	for _, r := range t.Known {
		t.Served = append(t.Served, r.ID)
	}
}

func (t *Table) save() {
	text, err := json.Marshal(t.readers)
	if t.Fail(err); err == nil {
		t.SetOwn(readersKind, text)
	}
	t.serve()
}

// SetReaders implements operator.Replayer. A reader that is gone is about to miss changes, so it can only come back as a new one.
func (t *Table) SetReaders(ids []uint64) {
	t.wanted, t.Known = ids, slices.DeleteFunc(t.Known, func(r reader) bool { return !slices.Contains(ids, r.ID) })
	if len(t.Known) < len(t.Served) {
		t.save()
	}
}

// Withholds implements operator.Replayer.
func (t *Table) Withholds(id uint64) bool {
	return !slices.ContainsFunc(t.Known, func(r reader) bool { return r.ID == id && r.Replay == 0 })
}

// Pending implements operator.Instance.
func (t *Table) Pending() (int64, bool) {
	tick, pending := t.Instance.Pending()
	return tick, pending || slices.ContainsFunc(t.wanted, t.Withholds)
}

// Work implements operator.Instance. Changes come before replays.
func (t *Table) Work() {
	if !slices.ContainsFunc(t.wanted, t.Withholds) {
		t.Instance.Work()
		return
	}
	for _, id := range t.wanted {
		if !slices.Contains(t.Served, id) {
			t.Replays++
			t.Known = append(t.Known, reader{ID: id, Replay: t.Replays})
		}
	}
	t.serve()
	t.Instance.Work()
	for i := range t.Known {
		if r := &t.Known[i]; r.Replay != 0 {
			if r.Next = t.State.Walk(r.Next, nil, func(key, stored []byte) { t.replay(r, key, stored) }); r.Next == nil {
				r.Replay = 0
			}
		}
	}
	t.save()
}

func (t *Table) replay(to *reader, key, stored []byte) {
	if r := wire.NewReader(stored); r.Uvarint() < to.Replay {
		t.give(key, bytes.Clone(r.Rest()), func(size int) int32 { return t.Out.AddChange(plan.FirstTick, 1, to.ID, size) })
	}
}

// Value returns what was put, from the value that State has.
func Value(stored []byte) []byte {
	r := wire.NewReader(stored)
	r.Uvarint()
	return r.Rest()
}

// Get returns a key's value, which is valid until the store's next use.
func (t *Table) Get(key []byte) (value []byte, found bool) {
	stored := t.State.Get(key)
	return Value(stored), stored != nil
}

// Put sets a key's value. It has to come before the changes that follow from it are given.
func (t *Table) Put(key, value []byte) {
	t.value = append(binary.AppendUvarint(t.value[:0], t.Replays), value...)
	t.replayFirst(key)
	t.State.Put(key, t.value)
}

// Delete is to a key's removal as Put is.
func (t *Table) Delete(key []byte) {
	t.replayFirst(key)
	t.State.Delete(key)
}

func (t *Table) replayFirst(key []byte) {
	for i := range t.Known {
		if r := &t.Known[i]; r.Replay != 0 && bytes.Compare(key, r.Next) >= 0 {
			if stored := t.State.Get(key); stored != nil {
				t.replay(r, key, stored)
			}
		}
	}
}
