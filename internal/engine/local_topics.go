package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// Inputs are what a local run reads. Topics are only fetched from, so the cluster keeps no trace of the run.
type Inputs struct {
	Files   []File
	Topics  []Topic
	Cluster *kafka.Cluster // nil without topics
}

// A Topic is the input of a source or table.
type Topic struct {
	Source *plan.Source
	kafka.Topic
	Prefix   string                           // that its name starts with
	Bounds   map[kafka.Partition]kafka.Bounds // what it held when the run began
	Progress *atomic.Int64                    // unless it is nil, has the offsets added to it as they are read
}

// RunInputs is RunLocal for topics too, which it reads within their bounds.
func RunInputs(ctx context.Context, job *plan.Job, in Inputs, sink Sink, tuning Tuning) (_ []Totals, err error) {
	in = in.withTwins(job)
	r, err := OpenLocal(ctx, job, plan.Run{Bounded: true}, sink, tuning)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, r.Close()) }()
	topics := &topicReader{run: r, cluster: in.Cluster}
	defer topics.close()
	if err := topics.loadTables(ctx, in); err != nil {
		return nil, err
	}
	if err := r.Read(ctx, in.Files); err != nil {
		return nil, err
	}
	if err := topics.readBacklog(ctx, in.Topics, false); err != nil {
		return nil, err
	}
	return r.totals, r.finishLanes(ctx, topics.lanes)
}

// A lane is a sequence of records with a watermark of its own: a partition, or the files of a source.
type lane struct {
	source *plan.Source
	relay  relay

	caughtUp bool      // it has given all that it held when the run began
	lagging  bool      // more is known to be waiting
	ended    bool      // nothing more can come
	streamed bool      // it is a pipe
	lastRead time.Time // zero until it has given something

	topic       *Topic // nil for files
	bounds      kafka.Bounds
	next, until int64
}

// finishLanes is Finish for a run whose records went by lanes.
func (r *Local) finishLanes(ctx context.Context, lanes []*lane) error {
	if err := r.finishRuns(ctx); err != nil {
		return err
	}
	for _, l := range lanes {
		if l.source.Stage != nil {
			leg := r.relays[l.source.Index].Next()
			b := leg.Receive()
			b.newest = max(b.newest, l.relay.Value().newest)
			leg.Pass(b)
		}
	}
	return r.Finish(ctx)
}

// A topicReader hands a local run the records of partitions.
type topicReader struct {
	run     *Local
	cluster *kafka.Cluster
	follows bool // it reads on past the bounds

	// A source and a table may share a topic, and a fetch.Reader reads a partition only once.
	readers map[*Topic]*fetch.Reader
	chunks  chan *fetch.Chunk
	closed  chan struct{}
	lanes   []*lane // by the tags of their chunks
	behind  int     // lanes that have not caught up
	buffers buffers // for tables
}

func (t *topicReader) close() {
	if t.readers != nil {
		close(t.closed)
	}
	for _, reader := range t.readers {
		reader.Close()
	}
}

// loadTables returns once the tables have all that their files and topics hold.
func (t *topicReader) loadTables(ctx context.Context, in Inputs) error {
	for _, file := range in.Files {
		if file.Source.Stage == nil {
			if err := loadTable(t.run.tables, file, t.run.tuning.Registry, t.run.sink.Reject); err != nil {
				return err
			}
		}
	}
	return t.readBacklog(ctx, in.Topics, true)
}

// readBacklog reads the topics of the tables, or those of the sources, to the end of their bounds.
func (t *topicReader) readBacklog(ctx context.Context, topics []Topic, ofTables bool) error {
	if err := t.open(topics, ofTables); err != nil {
		return err
	}
	for t.behind > 0 {
		select {
		case c := <-t.chunks:
			if err := t.take(ctx, c); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (t *topicReader) open(topics []Topic, ofTables bool) error {
	for i := range topics {
		topic := &topics[i]
		if (topic.Source.Stage == nil) != ofTables {
			continue
		}
		reader, err := fetch.NewReader(t.cluster, fetch.Options{MaxRecordBytes: maxSourceRecordBytes, FetchBytes: t.run.tuning.fetchBytes()})
		if err != nil {
			return err
		}
		if t.readers == nil {
			t.readers, t.chunks, t.closed = map[*Topic]*fetch.Reader{}, make(chan *fetch.Chunk), make(chan struct{})
		}
		t.readers[topic] = reader
		go t.forward(reader.Chunks())
		for p, bounds := range topic.Bounds {
			t.add(topic, p, bounds)
		}
	}
	return nil
}

func (t *topicReader) forward(from <-chan *fetch.Chunk) {
	for {
		select {
		case c := <-from:
			select {
			case t.chunks <- c:
			case <-t.closed:
			}
		case <-t.closed:
			return
		}
	}
}

func (t *topicReader) add(topic *Topic, p kafka.Partition, bounds kafka.Bounds) {
	l := &lane{source: topic.Source, relay: newRelay(noTimes), topic: topic, bounds: bounds, next: bounds.Start, until: bounds.End}
	if l.caughtUp = bounds.Start >= bounds.End; !l.caughtUp {
		t.behind++
	}
	if t.follows {
		l.until = math.MaxInt64
	}
	if l.next < l.until {
		t.readers[topic].Add(p, topic.ID, l.next, l.until, uint64(len(t.lanes)))
	}
	t.lanes = append(t.lanes, l)
}

// take hands a chunk to a worker, or to its table.
func (t *topicReader) take(ctx context.Context, c *fetch.Chunk) error {
	l := t.lanes[c.Tag]
	// What retention deletes before the first fetch was simply not there.
	if gap, ok := errors.AsType[*fetch.OutOfRange](c.Err); ok && gap.Wanted < gap.Start && l.lastRead.IsZero() {
		if t.move(l, gap.Start); l.next < l.until {
			t.readers[l.topic].Add(c.Partition, l.topic.ID, l.next, l.until, c.Tag)
		}
		return nil
	}
	if c.Err != nil {
		return fmt.Errorf("reading %s: %w", c.Partition, c.Err)
	}
	if l.lagging = c.Next < c.End; c.Empty() {
		return nil
	}
	l.lastRead = time.Now()
	t.move(l, c.Next)
	r, feed := t.run, plan.Feed{Source: l.source, Format: l.source.Format, Origin: l.topic.Name, Topic: l.topic.Name[len(l.topic.Prefix):], Registry: t.run.tuning.Registry, Siblings: len(l.topic.Bounds) > 1}
	if l.source.Stage == nil {
		r.pool.Wait() // the workers' lookups must not see rows that came after their records
		return addChunk(r.tables[l.source.Index], feed, &t.buffers, c, r.sink.Reject)
	}
	return r.submit(ctx, &run{feed: feed, relay: &l.relay, read: func(b *buffers, first bool, limit int) (bool, error) {
		if first {
			b.unpacker.Start(c)
		}
		_, err := b.unpacker.Next(&b.records, limit)
		return b.unpacker.More(), err
	}})
}

func (t *topicReader) move(l *lane, next int64) {
	if l.topic.Progress != nil {
		l.topic.Progress.Add(next - l.next)
	}
	if l.next = next; !l.caughtUp && next >= l.bounds.End {
		l.caughtUp, t.behind = true, t.behind-1
	}
}

// submit starts a run, and commits if there is no room for another.
func (r *Local) submit(ctx context.Context, task *run) error {
	r.pool.Submit(r.start(task))
	if r.full() || r.err() != nil {
		return r.settle(ctx)
	}
	return ctx.Err()
}
