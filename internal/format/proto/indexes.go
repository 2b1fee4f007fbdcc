package proto

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/vec"
)

// In the registry's framing, a list of indexes after the header says which of the file's messages a record is.
//
// The indexes count the messages that the schema spells out. The compiler adds a hidden one for the entries of each
// map field, which Confluent's Java clients never see. Clients that work from descriptors do count those, and
// register a schema that spells them out.

// place numbers messages and all that are within them. hidesEntries is false for a schema that came as a descriptor.
func place(messages []*Message, above []int, hidesEntries bool) {
	for i, m := range messages {
		m.indexes = append(slices.Clone(above), i)
		m.written = slices.DeleteFunc(slices.Clone(m.nested), func(n *Message) bool { return hidesEntries && n.descriptor.IsMapEntry() })
		place(m.written, m.indexes, hidesEntries)
	}
}

// AppendIndexes appends the list that names the message.
func (m *Message) AppendIndexes(dst []byte) []byte {
	if slices.Equal(m.indexes, []int{0}) {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(len(m.indexes)))
	for _, index := range m.indexes {
		dst = binary.AppendVarint(dst, int64(index))
	}
	return dst
}

// CutIndexes returns the message that a list names, or nil, and the data after the list.
func (f *File) CutIndexes(data string) (m *Message, rest string) {
	if data != "" && data[0] == 0 {
		return f.Messages[0], data[1:]
	}
	if m, rest = f.follow(data, func(m *Message) []*Message { return m.written }); m != nil {
		return m, rest
	}
	// An index beyond the written messages comes from a client that counts the hidden ones, with a schema that someone else registered.
	if m, rest = f.follow(data, func(m *Message) []*Message { return m.nested }); m != nil && !m.descriptor.IsMapEntry() {
		return m, rest
	}
	return nil, ""
}

func (f *File) follow(data string, within func(*Message) []*Message) (m *Message, rest string) {
	count, at := binary.Varint(vec.AsBytes(data))
	for choices := f.Messages; count > 0; count-- {
		index, size := binary.Varint(vec.AsBytes(data[at:]))
		if size <= 0 || uint64(index) >= uint64(len(choices)) {
			return nil, ""
		}
		m, at = choices[index], at+size
		choices = within(m)
	}
	return m, data[max(at, 0):]
}
