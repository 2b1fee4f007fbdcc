package state

import "encoding/binary"

// maxWriteBytes stays clear of 32-bit lengths and offsets.
const maxWriteBytes = 1<<31 - 1

// records is a list of changelog records in one buffer. Each is two uvarints, the key's length with
// the bit for insert and the value's length, then FormatByte, the key and the value.
type records struct {
	data  []byte
	count int
}

// usualFraming is what a record takes besides a short key and value.
const usualFraming = 3

// A record with a nil value is a tombstone.
type record struct {
	changelogKey, value []byte
	insert              bool // the key is known to have had no value before
}

func (r record) key() []byte { return r.changelogKey[1:] }

func (r *records) add(key, value []byte, insert bool) {
	head := uint64(len(key)) << 1
	if insert {
		head |= 1
	}
	b := binary.AppendUvarint(binary.AppendUvarint(r.data, head), uint64(len(value)))
	r.data = append(append(append(b, FormatByte), key...), value...)
	r.count++
}

// offsets yields where each record starts.
func (r *records) offsets(yield func(uint32) bool) {
	for offset := 0; offset < len(r.data) && yield(uint32(offset)); {
		_, offset = r.at(offset)
	}
}

func (r *records) recordAt(offset uint32) record {
	rec, _ := r.at(int(offset))
	return rec
}

// at returns the record at an offset, and the offset of the next.
func (r *records) at(offset int) (rec record, next int) {
	head, n := binary.Uvarint(r.data[offset:])
	valueLen, m := binary.Uvarint(r.data[offset+n:])
	start := offset + n + m
	keyEnd := start + 1 + int(head>>1)
	next = keyEnd + int(valueLen)
	if next > keyEnd {
		rec.value = r.data[keyEnd:next:next]
	}
	rec.changelogKey, rec.insert = r.data[start:keyEnd:keyEnd], head&1 != 0
	return rec, next
}
