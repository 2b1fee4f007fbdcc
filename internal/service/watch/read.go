package watch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

const (
	batchRecords = 512

	// After a failure to read, the watcher leaves a topic alone for this long.
	failedBackoff = 10 * time.Second
	deniedBackoff = time.Minute
)

// A span is the offsets [from, until) of a partition.
type span struct {
	kafka.Partition
	from, until int64
}

// A reading fetches committed records, and keeps count of the time in which it did not just wait for brokers.
type reading struct {
	reader *fetch.Reader
	tag    *uint64
	work   time.Duration

	unpacker fetch.Unpacker
	batch    record.Batch
}

// fetchWork is about what a fetch costs apart from its records.
const fetchWork = 100 * time.Microsecond

// read visits the records in the spans, of which a partition may have one.
func (r *reading) read(ctx context.Context, spans []span, visit func(kafka.Partition, *record.Batch)) error {
	*r.tag++
	pending := map[kafka.Partition]int64{}
	for _, s := range spans {
		if s.from < s.until {
			pending[s.Partition] = s.until
			r.reader.Add(s.Partition, [16]byte{}, s.from, s.until, *r.tag)
			defer r.reader.Remove(s.Partition)
		}
	}
	for len(pending) > 0 {
		var chunk *fetch.Chunk
		select {
		case chunk = <-r.reader.Chunks():
		case <-time.After(2 * askTimeout):
			return errors.New("its brokers did not answer in time")
		case <-ctx.Done():
			return ctx.Err()
		}
		if chunk.Tag != *r.tag {
			continue
		}
		if err := r.unpack(chunk, visit); err != nil {
			return err
		}
		if chunk.Next >= pending[chunk.Partition] {
			delete(pending, chunk.Partition)
		}
	}
	return nil
}

func (r *reading) unpack(chunk *fetch.Chunk, visit func(kafka.Partition, *record.Batch)) error {
	if chunk.Err != nil {
		return chunk.Err
	}
	defer func(began time.Time) { r.work += time.Since(began) + fetchWork }(time.Now())
	for r.unpacker.Start(chunk); r.unpacker.More(); {
		if found, err := r.unpacker.Next(&r.batch, batchRecords); err != nil {
			return err
		} else if found {
			visit(chunk.Partition, &r.batch)
		}
	}
	return nil
}

// readers lends a connection's idle readers, since each has connections of its own.
type readers struct {
	cluster *kafka.Cluster
	mu      sync.Mutex
	idle    []*reading
	closed  bool
}

// borrow returns a reading that has done no work yet. Give it back.
func (p *readers) borrow() (*reading, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		r := p.idle[last]
		p.idle = p.idle[:last]
		return r, nil
	}
	reader, err := fetch.NewReader(p.cluster, fetch.Options{FetchBytes: readerBytes})
	return &reading{reader: reader, tag: new(uint64)}, err
}

func (p *readers) giveBack(r *reading) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		r.reader.Close()
	} else {
		p.idle = append(p.idle, &reading{reader: r.reader, tag: r.tag})
	}
}

func (p *readers) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.idle {
		r.reader.Close()
	}
	p.idle, p.closed = nil, true
}

// header returns the last value of a name, since Weir puts its own headers behind a record's.
func header(headers record.Headers, name string) (value []byte) {
	for key, v := range headers.All() {
		if string(key) == name {
			value = v
		}
	}
	return value
}

// denied reports a refusal that asking again would only repeat, in the brokers' logs too.
func denied(err error) bool {
	_, fatal := errors.AsType[*kafka.Fatal](err)
	_, unauthorized := errors.AsType[*kadm.AuthError](err)
	return fatal || unauthorized
}

// backoff is how long to leave a topic alone after an error, which may be nil.
func backoff(err error) time.Duration {
	if denied(err) {
		return deniedBackoff
	}
	return 0
}
