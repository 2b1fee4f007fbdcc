package accumulate

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/weir/weir/internal/data/wire"
)

// An entry is one key of a bag. A run of entries is sorted by key, and has each key once.
type entry struct {
	key   []byte
	count uint64
	note  []byte // the least that came with the key
}

func (e entry) append(dst []byte) []byte {
	return wire.AppendBytes(binary.AppendUvarint(wire.AppendBytes(dst, e.key), e.count), e.note)
}

// cutEntry splits a run into its first entry and the others.
func cutEntry(run []byte) (first entry, rest []byte) {
	r := wire.NewReader(run)
	first = entry{r.Bytes(), r.Uvarint(), r.Bytes()}
	return first, r.Rest()
}

func entriesIn(run []byte) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for rest := run; len(rest) > 0; {
			var e entry
			if e, rest = cutEntry(rest); !yield(e) {
				return
			}
		}
	}
}

// cutBefore splits a run at the first entry whose key is not less than key.
func cutBefore(run, key []byte) (before, rest []byte) {
	for rest = run; len(rest) > 0; {
		e, after := cutEntry(rest)
		if bytes.Compare(e.key, key) >= 0 {
			break
		}
		rest = after
	}
	return run[:len(run)-len(rest)], rest
}

func totalCount(run []byte) (total uint64) {
	for e := range entriesIn(run) {
		total += e.count
	}
	return total
}

// plus joins two entries of one key. Unless counted, a key's count stays 1.
func (e entry) plus(other entry, counted bool) entry {
	if counted {
		e.count += other.count
	}
	if bytes.Compare(other.note, e.note) < 0 {
		e.note = other.note
	}
	return e
}

// appendMerged appends the run that has the entries of both. It adds those whose count has grown to raised, which may be nil.
func appendMerged(dst, have, sent []byte, counted bool, raised *[]byte) []byte {
	for e := range entriesIn(sent) {
		var before []byte
		before, have = cutBefore(have, e.key)
		isRaised := true
		if known, rest := cutEntry(have); len(have) > 0 && bytes.Equal(known.key, e.key) {
			e, have, isRaised = known.plus(e, counted), rest, counted
		}
		if dst = e.append(append(dst, before...)); isRaised && raised != nil {
			*raised = e.append(*raised)
		}
	}
	return append(dst, have...)
}
