package state

import (
	"bytes"
	"errors"
	"fmt"
)

// maxWriteBytes stays clear of the 4 GiB at which a Pebble batch panics, and of 32-bit lengths.
const maxWriteBytes = 1<<31 - 1

// records is a list of changelog records in one buffer.
type records struct {
	data  []byte
	spans []span
}

// span locates FormatByte, a key and its value. An empty value is a tombstone.
type span struct {
	start            int
	keyLen, valueLen uint32
}

func (r *records) add(key, value []byte) {
	r.spans = append(r.spans, span{len(r.data), uint32(len(key)), uint32(len(value))})
	r.data = append(append(append(r.data, FormatByte), key...), value...)
}

func (r *records) at(i uint32) (changelogKey, value []byte) {
	s := r.spans[i]
	keyEnd := s.start + 1 + int(s.keyLen)
	if end := keyEnd + int(s.valueLen); end > keyEnd {
		value = r.data[keyEnd:end:end]
	}
	return r.data[s.start:keyEnd:keyEnd], value
}

func (r *records) key(i uint32) []byte {
	changelogKey, _ := r.at(i)
	return changelogKey[1:]
}

// commit writes each key's last record and the mark in one batch. It sorts first, since Pebble's
// memtable takes ascending keys several times faster.
func (s *Store) commit(shard int32, r *records, m Mark) error {
	const recordOverhead, batchOverhead = prefixSize + 10, 128
	size := int64(len(r.data)) + int64(len(r.spans))*recordOverhead + batchOverhead
	if size > maxWriteBytes {
		return fmt.Errorf("shard %d: one commit changes %d bytes of state, and the limit is 2 GiB", shard, size)
	}
	order := make([]uint32, len(r.spans))
	for i := range order {
		order[i] = uint32(i)
	}
	sortByKey(order, r.key)

	if err := s.enter(); err != nil {
		return err
	}
	defer s.calls.Done()
	batch := s.db.NewBatchWithSize(int(size))
	storedKey := appendPrefix(nil, shard, markTag)
	err := batch.Set(storedKey, m.encode(), nil)
	for n := 0; n < len(order) && err == nil; n++ {
		changelogKey, value := r.at(order[n])
		key := changelogKey[1:]
		if n+1 < len(order) && bytes.Equal(key, r.key(order[n+1])) {
			continue
		}
		storedKey = appendDataKey(storedKey[:0], shard, key)
		if value == nil {
			err = batch.Delete(storedKey, nil)
		} else {
			err = batch.Set(storedKey, value, nil)
		}
	}
	if err == nil {
		err = s.write(batch)
	}
	return errors.Join(err, batch.Close())
}
