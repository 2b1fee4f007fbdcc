// Package shuffle encodes the messages that workers send to the shards. This is a stored format.
//
// A message is a version byte, then sections: a kind, a length and a body. The messages of one
// commit to one shard hold, in order, Layout (if the sender is new), Partials, and Summaries, so
// a watermark never overtakes the data that it covers.
package shuffle

import (
	"encoding/binary"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/wire"
)

const version = 1

// messageBytes is where a message is cut. With one more partial it still fits Kafka's default limit.
const messageBytes = 64 << 10

// A Kind says what a section holds.
type Kind byte

// The kinds of section.
const (
	KindLayout   Kind = 1
	KindSpans    Kind = 2
	KindPartials Kind = 3
	KindLatest   Kind = 4
	KindProgress Kind = 5 // of single partitions; only read
	KindSummary  Kind = 6
	KindEdition  Kind = 7 // of the layout that follows it; without one, that is 0
	KindShared   Kind = 8 // partials for several nodes
)

// ShardOf returns the shard that owns a group of a report, whatever its window. This never changes.
func ShardOf(report uint64, groupKey []byte, shards int) int {
	return int((xxh3.Hash(groupKey) + report) % uint64(shards))
}

// A Writer packs one commit's sections for one shard into messages.
type Writer struct {
	spans    []byte
	messages [][]byte
	open     []byte
	hasSpans bool // the open message has them
}

// NewWriter starts the messages of a commit that read those spans of its sources.
func NewWriter(spans []Span) *Writer { return &Writer{spans: appendSpans(nil, spans)} }

func (w *Writer) section(kind Kind, body ...[]byte) {
	if w.open == nil {
		w.open = []byte{version}
	}
	size := 0
	for _, part := range body {
		size += len(part)
	}
	w.open = binary.AppendUvarint(append(w.open, byte(kind)), uint64(size))
	for _, part := range body {
		w.open = append(w.open, part...)
	}
}

// Messages returns what was written.
func (w *Writer) Messages() [][]byte {
	if w.open == nil {
		return w.messages
	}
	return append(w.messages, w.open)
}

// Sections calls visit with each section of a message.
func Sections(message []byte, visit func(kind Kind, body []byte) error) error {
	r := wire.NewReader(message)
	if v := r.Byte(); v != version {
		return fmt.Errorf("a message has format %d, and this Weir reads format %d: a newer Weir or another program wrote it", v, version)
	}
	for r.More() {
		kind, body := Kind(r.Byte()), r.Bytes()
		if r.Err() != nil {
			break
		}
		if kind < KindLayout || kind > KindShared {
			return fmt.Errorf("a message has a section of kind %d: a newer Weir wrote it", kind)
		}
		if err := visit(kind, body); err != nil {
			return err
		}
	}
	return r.Err()
}

func readAll[T any](body []byte, read func(*wire.Reader) T) ([]T, error) {
	var all []T
	r := wire.NewReader(body)
	for r.More() {
		all = append(all, read(&r))
	}
	return all, r.Err()
}

// Flushed is one worker's partials at the end of a commit, by their operator's place in the layout.
type Flushed [][]FlushedNode

// A FlushedNode holds encoded Partials.
type FlushedNode struct {
	To      []int // the places of the operator and of its shadows, as far as the partials are for them
	ByShard [][]byte
	Last    int64 // see Latest; or Never
}

// News is what a commit tells every shard, besides its partials.
type News struct {
	NewSender bool // it has not yet sent its layout
	Spans     []Span
	Progress  []Summary
}
