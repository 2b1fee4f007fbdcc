package materialize

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// changes is the handler that stores each row under its key. With ByRow, a key is the row and the copy's number, and
// only the first copy has a value: how many there are. This is a stored format.
type changes struct {
	*Rows

	key, copyKey []byte
}

func (m *changes) Open(key []byte)       { m.key = key }
func (*changes) Settle() operator.Status { return operator.Done }
func (*changes) Close()                  {}

// Apply gets at most the old row and the new one of a key, in either order. So no commit falls between them.
func (m *changes) Apply(c *delta.Change) operator.Status {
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

func (m *changes) keyOfCopy(number uint64) []byte {
	m.copyKey = keyspace.AppendOrdinal(append(m.copyKey[:0], m.key...), number)
	return m.copyKey
}

func (m *changes) applyToCopies(c *delta.Change) operator.Status {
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
