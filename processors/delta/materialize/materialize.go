// Package materialize is the last operator of a changing node. It holds the node's current rows by key, writes
// them to its topic, answers queries for them, and replays them to readers that are new.
package materialize

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// An Operator has a stage with the node's fields. Without a Key it goes ByRow, and numbers the copies of a row from 1.
type Operator struct {
	delta.Keyed
	Key    []expr.Field // of its stage
	Output *plan.Output // nil unless it is written
}

// Prune implements plan.Origin. All the fields are kept, for the readers to come.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	used.Fields(s, s.Fields)
	o.Keyed.Prune(s, used)
}

// KeyNames returns the names in the key of a record.
func (o *Operator) KeyNames(fields []expr.Field) (names []string) {
	if !o.ByRow {
		fields = o.Key
	}
	names = []string{}
	for _, field := range fields {
		names = append(names, field.Name)
	}
	number := "#"
	for slices.Contains(names, number) {
		number += "#"
	}
	if o.ByRow {
		names = append(names, number)
	}
	return names
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	m := &rows{op: o, isRead: c.Job.IsRead(c.Stage)}
	m.Table = delta.NewTable(delta.NewInstance(c, m), m.replay)
	if o.Output == nil {
		c.Version, c.Revisiting = 0, nil
		return m
	}
	m.writer = newWriter(o, c)
	c.SetVersion(plan.Fingerprint(o.Output.Topic) + uint64(c.Published[o.Output.Index]))
	return m
}

// rows stores each row under its key. ByRow, a key is the row and the copy's number, and only the first copy has
// a value: how many there are. This is a stored format.
//
// A topic gets its first rows from a revisit, which waits until the node has caught up. Changes ahead of it are left to it.
type rows struct {
	*delta.Table
	op     *Operator
	isRead bool
	writer *writer

	key, copyKey []byte
}

func (m *rows) Open(key []byte)       { m.key = key }
func (*rows) Settle() operator.Status { return operator.Done }
func (*rows) Close()                  {}

// Apply gets at most the old row and the new one of a key, in either order. So no commit falls between them.
func (m *rows) Apply(c *delta.Change) operator.Status {
	if m.op.ByRow {
		return m.applyToCopies(c)
	}
	old, found := m.Get(m.key)
	switch {
	case c.Weight > 0:
		m.write(m.key, old, found, c.Body, true)
		m.Put(m.key, c.Body)
	case found && bytes.Equal(old, c.Body):
		m.write(m.key, old, true, nil, false)
		m.Delete(m.key)
	}
	m.pass(c.Body, c.Weight)
	return operator.Done
}

func (m *rows) keyOfCopy(number uint64) []byte {
	m.copyKey = keyspace.AppendOrdinal(append(m.copyKey[:0], m.key...), number)
	return m.copyKey
}

func (m *rows) applyToCopies(c *delta.Change) operator.Status {
	value, _ := m.Get(m.keyOfCopy(1))
	before, _ := binary.Uvarint(value)
	count := before
	for c.Weight = max(c.Weight, -int64(count)); c.Weight != 0 && (count == before || !m.Full()); {
		if c.Weight > 0 {
			count, c.Weight = count+1, c.Weight-1
			m.write(m.keyOfCopy(count), nil, false, m.key, true)
			m.Put(m.copyKey, nil)
		} else {
			m.write(m.keyOfCopy(count), m.key, true, nil, false)
			m.Delete(m.copyKey)
			count, c.Weight = count-1, c.Weight+1
		}
	}
	if count > 0 {
		m.Put(m.keyOfCopy(1), binary.AppendUvarint(nil, count))
	}
	m.pass(m.key, int64(count-before))
	return c.Weight == 0
}

func (m *rows) pass(row []byte, weight int64) {
	if m.isRead && weight != 0 {
		m.Set(m.op.From[0].Fields, row, m.Give(weight, len(row)))
	}
}

// rowOf returns the row that a key and its value stand for, and the number of its copy.
func (o *Operator) rowOf(key, value []byte) (row []byte, number uint64) {
	if !o.ByRow {
		return value, 0
	}
	row, rest := o.CutKey(key)
	return row, keyspace.ReadOrdinal(new(wire.NewReader(rest)))
}

func (m *rows) replay(key, value []byte, start func(size int) int32) {
	row, _ := m.op.rowOf(key, value)
	m.Set(m.op.From[0].Fields, row, start(len(row)))
}

func (m *rows) write(key, old []byte, had bool, row []byte, has bool) {
	if m.writer != nil && (m.Revisiting == nil || bytes.Compare(key, m.Revisiting[1:]) < 0) {
		m.writer.note(key, version{old, had}, version{row, has})
	}
}

func (m *rows) publishes() bool { return m.Revisiting != nil && m.CaughtUp() }

func (m *rows) Pending() (int64, bool) {
	tick, pending := m.Table.Pending()
	return tick, pending || m.publishes()
}

func (m *rows) Work() {
	publish := func() {
		if m.publishes() {
			m.Revisit(func(key, stored []byte) {
				row, _ := m.op.rowOf(key, delta.Value(stored))
				m.writer.note(key, version{}, version{row, true})
			})
		}
	}
	publish()
	m.Table.Work()
	publish()
}

func (m *rows) Flush() {
	if m.Table.Flush(); m.writer != nil {
		m.writer.flush()
	}
}
