package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/processors/table"
)

// tables are the job's lookup tables, and the goroutines that follow their topics.
type tables struct {
	table.Tables
	job      *plan.Job
	requests []chan chan<- struct{} // to each follower: close this once all that the topic holds now is in the table
	failed   chan error
	stop     func()
}

// loadTables returns once every table has all that was in its file or topic.
func (in *instance) loadTables(ctx context.Context) (*tables, error) {
	t := &tables{Tables: table.New(in.job), job: in.job, failed: make(chan error, len(in.job.Tables))}
	files, err := tableFiles(ctx, in.job)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		in.setUnready("loading table " + file.Source.Name)
		if err := loadTable(t.Tables, file, in.options.Registry, in.logTableReject); err != nil {
			return nil, &Failure{err}
		}
	}
	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var followers sync.WaitGroup
	t.stop = func() {
		cancel()
		followers.Wait()
	}
	loading, failed := context.WithCancelCause(ctx)
	defer failed(nil)
	for _, planned := range in.job.Tables {
		if planned.File != "" {
			continue
		}
		requests := make(chan chan<- struct{})
		t.requests = append(t.requests, requests)
		followers.Go(func() {
			if err := in.followTable(following, planned, t.Tables[planned.Index], requests); following.Err() == nil {
				err = failure("table %s: %w", planned.Name, err)
				t.failed <- err
				failed(err)
			}
		})
		in.setUnready("loading table " + planned.Name)
		if !t.catchUp(loading) {
			t.stop()
			return nil, context.Cause(loading)
		}
	}
	return t, nil
}

// catchUp returns once the tables have every record that their topics had acknowledged when it was called.
func (t *tables) catchUp(ctx context.Context) (done bool) {
	var replies []chan struct{}
	for _, requests := range t.requests {
		reply := make(chan struct{})
		select {
		case requests <- reply:
			replies = append(replies, reply)
		case <-ctx.Done():
			return false
		}
	}
	for _, reply := range replies {
		select {
		case <-reply:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// gatedChunks wait for the tables together.
const gatedChunks = 64

// gate holds chunks back until the tables have caught up, so that a lookup sees every row that was acknowledged
// before its event was written. That costs a round trip, but one covers all that a partition held by then.
// feeds says which senders the chunks are for; if no lookup reads them, they pass at once.
func (t *tables) gate(ctx context.Context, background *sync.WaitGroup, chunks <-chan *fetch.Chunk, feeds func(sender *plan.Stage) bool) <-chan *fetch.Chunk {
	if !slices.ContainsFunc(t.job.Streams, func(s *plan.Stream) bool {
		stage := s.Input.Stage
		return slices.ContainsFunc(s.Steps, func(step plan.Step) bool { return step.Lookup != nil && step.Lookup.Table.File == "" }) &&
			(feeds(stage) || !stage.IsSender() && slices.ContainsFunc(stage.Senders(), feeds))
	}) {
		return chunks
	}
	passed := make(chan *fetch.Chunk)
	background.Go(func() {
		covered := map[kafka.Partition]fetch.Chunk{} // its Tag and End
		uncovered := func(c *fetch.Chunk) bool {
			return !c.Empty() && (c.Tag != covered[c.Partition].Tag || c.Next > covered[c.Partition].End)
		}
		for ctx.Err() == nil {
			held := receive(ctx, chunks, uncovered)
			if slices.ContainsFunc(held, uncovered) && t.catchUp(ctx) {
				for _, c := range held {
					covered[c.Partition] = fetch.Chunk{Tag: c.Tag, End: c.End}
				}
			}
			for i := 0; i < len(held) && ctx.Err() == nil; i++ {
				select {
				case passed <- held[i]:
				case <-ctx.Done():
				}
			}
		}
	})
	return passed
}

// receive returns the next chunk. If that has to wait anyway, it adds those that follow at once.
func receive(ctx context.Context, chunks <-chan *fetch.Chunk, waits func(*fetch.Chunk) bool) (held []*fetch.Chunk) {
	var gathered <-chan time.Time
	for len(held) < gatedChunks {
		select {
		case c := <-chunks:
			held = append(held, c)
		case <-gathered:
			return held
		case <-ctx.Done():
			return nil
		}
		if len(held) == 1 && !waits(held[0]) {
			break
		} else if len(held) == 1 {
			gathered = time.After(time.Millisecond)
		}
	}
	return held
}

// Every instance reads every table, so a table's rejects would be in the rejects topic once for each.
func (in *instance) logTableReject(r record.Reject) error {
	in.options.Observer.Rejected(r.Node, r.Reason, 1)
	in.tableLog.Do(func() {
		in.log.Warn("a table left out a record; after the first ten, this is logged at most once a minute",
			"table", r.Node, "in", r.Origin, "partition", r.Partition, "at", r.Offset, "error", r.Error)
	})
	return nil
}

// tombstoneInterval is the least time for which a table remembers a tombstone.
const tombstoneInterval = time.Hour

func (in *instance) followTable(ctx context.Context, planned *plan.Table, into *table.Table, requests <-chan chan<- struct{}) error {
	feed := plan.Feed{Source: planned.Source, Format: planned.Format, Origin: in.options.Prefix + planned.Topic, Topic: planned.Topic, Registry: in.options.Registry}
	topic, err := in.cluster.AwaitTopic(ctx, feed.Origin)
	if err != nil {
		return err
	}
	reader, err := fetch.NewReader(in.cluster, fetch.Options{FetchBytes: in.options.fetchBytes(), Pace: in.options.CommitInterval / 16})
	if err != nil {
		return err
	}
	defer reader.Close()
	next := map[kafka.Partition]int64{}
	// The end is the high watermark: a committed row may lie behind another producer's open transaction.
	awaited := map[chan<- struct{}]map[kafka.Partition]kafka.Bounds{}
	var b buffers
	for forget := time.Tick(tombstoneInterval); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-forget:
			if len(awaited) == 0 {
				into.ForgetTombstones()
			}
		case reply := <-requests:
			if awaited[reply], err = in.cluster.Bounds(ctx, topic.Name); err != nil {
				return err
			}
			for p, bounds := range awaited[reply] {
				if _, known := next[p]; !known {
					next[p] = bounds.Start
					reader.Add(p, topic.ID, bounds.Start, math.MaxInt64, 0)
				}
			}
		case c := <-reader.Chunks():
			if c.Err != nil {
				return fmt.Errorf("reading %s: %w. Start again to load it afresh", c.Partition, c.Err)
			}
			if err := addChunk(into, feed, &b, c, in.logTableReject); err != nil {
				return err
			}
			next[c.Partition] = c.Next
		}
		for reply, ends := range awaited {
			maps.DeleteFunc(ends, func(p kafka.Partition, bounds kafka.Bounds) bool { return next[p] >= bounds.End })
			if len(ends) == 0 {
				close(reply)
				delete(awaited, reply)
			}
		}
	}
}

func addChunk(into *table.Table, feed plan.Feed, b *buffers, c *fetch.Chunk, reject func(record.Reject) error) error {
	for b.unpacker.Start(c); b.unpacker.More(); {
		var out record.Results
		filled, err := b.unpacker.Next(&b.records, defaultBatchRows)
		if unreadable, ok := errors.AsType[*fetch.Unreadable](err); ok {
			out.AddReject(rejectUnreadable(unreadable, feed, c.Partition.Index))
		} else if err != nil {
			return err
		} else if filled {
			into.Add(feed, &b.records, &out)
		}
		for _, r := range out.Rejects {
			if err := reject(r); err != nil {
				return err
			}
		}
	}
	return nil
}
