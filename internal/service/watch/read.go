package watch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

const (
	maxReadBytes = 16 << 20 // of records, uncompressed, in one reading
	batchRecords = 512
	leastDepth   = 4 // offsets of a partition: its last ones may be commit markers

	// After reading a topic, the watcher leaves it alone for this many times as long as that took.
	backoffFactor = 10
	maxBackoff    = 10 * time.Second
	deniedBackoff = time.Minute
)

var errTooMuch = errors.New("its last records are too large to show")

// A span is the offsets [from, until) of a partition.
type span struct {
	kafka.Partition
	from, until int64
}

// read visits the committed records in the spans, of which a partition may have one.
func (conn *connection) read(ctx context.Context, spans []span, visit func(kafka.Partition, *record.Batch)) error {
	conn.reads++
	pending := map[kafka.Partition]int64{}
	for _, s := range spans {
		if s.from < s.until {
			pending[s.Partition] = s.until
			conn.reader.Add(s.Partition, [16]byte{}, s.from, s.until, conn.reads)
			defer conn.reader.Remove(s.Partition)
		}
	}
	var unpacker fetch.Unpacker
	var batch record.Batch
	for size := 0; len(pending) > 0; {
		var chunk *fetch.Chunk
		select {
		case chunk = <-conn.reader.Chunks():
		case <-ctx.Done():
			return fmt.Errorf("its brokers did not answer in time: %w", ctx.Err())
		}
		if chunk.Tag != conn.reads {
			continue
		}
		if chunk.Err != nil {
			return chunk.Err
		}
		for unpacker.Start(chunk); unpacker.More(); {
			if found, err := unpacker.Next(&batch, batchRecords); err != nil {
				return err
			} else if !found {
				continue
			}
			for i, value := range batch.Values {
				size += len(value) + len(batch.Keys[i]) + len(batch.Headers[i])
			}
			if size > maxReadBytes {
				return errTooMuch
			}
			visit(chunk.Partition, &batch)
		}
		if chunk.Next >= pending[chunk.Partition] {
			delete(pending, chunk.Partition)
		}
	}
	return nil
}

// An entry is a record of an output topic.
type entry struct {
	partition  int32
	time       int64
	key, value []byte
	headers    record.Headers
}

func (e entry) header(name string) (value string) {
	for key, v := range e.headers.All() {
		if string(key) == name {
			value = string(v) // the last counts: Weir puts its own behind a reject's
		}
	}
	return value
}

// A tail is the last records of a topic, each partition's in order.
type tail struct {
	entries []entry
	cut     map[int32]bool // the partitions that hold earlier records too
	Reach
}

// A Reach says how far back a topic was read.
type Reach struct {
	Whole bool   `json:"whole"`           // nothing was ever written before what was read
	Since int64  `json:"since,omitempty"` // otherwise, all that was written from then on was read
	Error string `json:"error,omitempty"`
}

// readTail reads at most about depth offsets of the topic.
func (conn *connection) readTail(ctx context.Context, topic string, depth int64) (tail, error) {
	t := tail{cut: map[int32]bool{}, Reach: Reach{Whole: true}}
	var spans []span
	for i, e := range conn.snapshot.topics[topic] {
		if !e.known {
			return t, fmt.Errorf("partition %d has no leader", i)
		}
		if t.Whole = t.Whole && e.start == 0; e.stable > e.start {
			spans = append(spans, span{kafka.Partition{Topic: topic, Index: int32(i)}, e.start, e.stable})
		}
	}
	unseen := map[int32]bool{} // partitions with a lost beginning, until their first record
	for i, s := range spans {
		spans[i].from = max(s.from, s.until-max(depth/int64(len(spans)), leastDepth))
		t.cut[s.Index], unseen[s.Index] = spans[i].from > s.from, spans[i].from > 0
		t.Whole = t.Whole && spans[i].from == 0
	}
	err := conn.read(ctx, spans, func(p kafka.Partition, b *record.Batch) {
		for i, value := range b.Values {
			if unseen[p.Index] {
				t.Since, unseen[p.Index] = max(t.Since, b.Timestamps[i]), false
			}
			t.entries = append(t.entries, entry{p.Index, b.Timestamps[i], bytes.Clone(b.Keys[i]), bytes.Clone(value), bytes.Clone(b.Headers[i])})
		}
	})
	return t, err
}

// A cachedSummary is the last summary of a topic's tail. No record is kept.
type cachedSummary[T any] struct {
	value     T
	of        []offsetRange
	made      bool
	shrunk    int // how often the depth has been quartered for large records
	notBefore time.Time
}

// get reads the tail again if the topic has changed and its backoff is over.
func (d *cachedSummary[T]) get(ctx context.Context, conn *connection, topic string, depth int64, sum func(tail) T) T {
	began, ranges := time.Now(), conn.snapshot.topics[topic]
	unchanged := slices.EqualFunc(d.of, ranges, func(a, b offsetRange) bool { return a.start == b.start && a.stable == b.stable })
	if d.made && unchanged || began.Before(d.notBefore) {
		return d.value
	}
	t, err := conn.readTail(ctx, topic, depth>>(2*d.shrunk))
	for errors.Is(err, errTooMuch) && depth>>(2*d.shrunk) > leastDepth {
		d.shrunk++
		t, err = conn.readTail(ctx, topic, depth>>(2*d.shrunk))
	}
	if err != nil {
		t = tail{Reach: Reach{Error: fmt.Sprintf("Cannot read %s: %v", topic, err)}}
	}
	d.value, d.of, d.made = sum(t), ranges, err == nil
	d.notBefore = time.Now().Add(min(backoffFactor*time.Since(began), maxBackoff))
	if denied(err) {
		d.notBefore = time.Now().Add(deniedBackoff)
	}
	return d.value
}

// denied reports a refusal that asking again would only repeat, in the brokers' logs too.
func denied(err error) bool {
	_, fatal := errors.AsType[*kafka.Fatal](err)
	return fatal
}
