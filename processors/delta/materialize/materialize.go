// Package materialize is the last operator of a changing node. It holds the node's current rows by key, writes
// them to its topic, answers queries for them, and replays them to readers that are new.
package materialize

import (
	"bytes"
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

	// An operator that embeds this one may add fields to a row, behind those of the exchange, and store other values than rows.
	Added []plan.Carried
	RowIn func(key, value []byte) []byte
}

func (o *Operator) rowFields() []plan.Carried { return slices.Concat(o.From[0].Fields, o.Added) }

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
	h := &changes{}
	h.Rows = o.OpenRows(c, h)
	return h.Rows
}

// OpenRows is Open with another handler of changes.
func (o *Operator) OpenRows(c *operator.Context, handler delta.Handler) *Rows {
	m := &Rows{op: o, fields: o.rowFields(), isRead: c.Job.IsRead(c.Stage)}
	m.Table = delta.NewTable(delta.NewInstance(c, handler), m.replay)
	if o.Output == nil {
		c.Version, c.Revisiting = 0, nil
		return m
	}
	m.writer = newWriter(o, c)
	c.SetVersion(plan.Fingerprint(o.Output.Topic) + uint64(c.Published[o.Output.Index]))
	return m
}

// Rows is the instance. It has a key of State for each row.
//
// A topic gets its first rows from a revisit, which waits until the node has caught up. Changes ahead of it are left to it.
type Rows struct {
	*delta.Table
	op     *Operator
	fields []plan.Carried
	isRead bool
	writer *writer
}

// Replace gives a key a value, which stands for a row, in place of an old row or nil.
func (m *Rows) Replace(key, old, row, value []byte) {
	if m.Put(key, value); old != nil && bytes.Equal(old, row) {
		return
	}
	if m.write(key, old, old != nil, row, true); old != nil {
		m.pass(old, -1)
	}
	m.pass(row, 1)
}

func (m *Rows) pass(row []byte, weight int64) {
	if m.isRead && weight != 0 {
		m.Set(m.fields, row, m.Give(weight, len(row)))
	}
}

// rowOf returns the row that a key and its value stand for, and the number of its copy.
func (o *Operator) rowOf(key, value []byte) (row []byte, number uint64) {
	if o.RowIn != nil {
		return o.RowIn(key, value), 0
	} else if !o.ByRow {
		return value, 0
	}
	row, rest := o.CutKey(key)
	return row, keyspace.ReadOrdinal(new(wire.NewReader(rest)))
}

func (m *Rows) replay(key, value []byte, start func(size int) int32) {
	row, _ := m.op.rowOf(key, value)
	m.Set(m.fields, row, start(len(row)))
}

func (m *Rows) write(key, old []byte, had bool, row []byte, has bool) {
	if m.writer != nil && (m.Revisiting == nil || bytes.Compare(key, m.Revisiting[1:]) < 0) {
		m.writer.note(key, version{old, had}, version{row, has})
	}
}

func (m *Rows) publishes() bool { return m.Revisiting != nil && m.CaughtUp() }

// Pending implements operator.Instance.
func (m *Rows) Pending() (int64, bool) {
	tick, pending := m.Table.Pending()
	return tick, pending || m.publishes()
}

// Work implements operator.Instance.
func (m *Rows) Work() {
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

// Flush implements operator.Instance.
func (m *Rows) Flush() {
	if m.Table.Flush(); m.writer != nil {
		m.writer.flush()
	}
}
