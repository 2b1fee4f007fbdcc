package engine

import (
	"bytes"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// inboxes reads the shuffle into the instance's shards, and deletes what they have committed.
type inboxes struct {
	*scope
	pipeline *pipeline
	reader   *fetch.Reader
	chunks   <-chan *fetch.Chunk
	tags     map[int32]uint64 // by shard: on the chunks that were fetched for it as it is now
	lastTag  uint64
	buffers  buffers

	mu       sync.Mutex
	sent     map[int32]int64           // by shard: where the last messages that this instance has committed end
	consumed map[kafka.Partition]int64 // since the last trim
}

func (in *inboxes) add(s *shard) {
	in.lastTag++
	in.pipeline.shards[s.number], in.tags[s.number] = s, in.lastTag
	in.reader.Resume(in.names.inbox(s.number), in.topics.shuffle.ID, s.Offset(), s.epoch, math.MaxInt64, in.lastTag)
}

func (in *inboxes) remove(number int32) {
	in.reader.Remove(in.names.inbox(number))
	in.pipeline.removeShard(number)
	delete(in.tags, number)
}

func (in *inboxes) take(c *fetch.Chunk) error {
	if in.tags[c.Partition.Index] != c.Tag {
		return nil
	}
	if c.Err != nil {
		return in.failed(c.Partition, c.Err)
	}
	s, b := in.pipeline.shards[c.Partition.Index], &in.buffers
	if s.fetched = c.Next; c.Empty() {
		return nil
	}
	s.epoch = c.Epoch
	for b.unpacker.Start(c); ; {
		if filled, err := b.unpacker.Next(&b.records, defaultBatchRows); err != nil || !filled {
			return err
		}
		for i, value := range b.records.Values {
			in.pipeline.deliver(s, message{bytes.Clone(value), b.records.Offsets[i]})
		}
	}
}

// noteSent is for any goroutine.
func (in *inboxes) noteSent(shard int32, end int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.sent[shard] = end
}

// expectOwn reports whether the shards have yet to take some of what their own instance has sent them.
func (in *inboxes) expectOwn() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.pipeline.waiting.Load() > 0 || slices.ContainsFunc(in.pipeline.shards, func(s *shard) bool { return s != nil && s.fetched < in.sent[s.number] })
}

// committed notes how far a shard's messages may be deleted, from any goroutine.
func (in *inboxes) committed(shard int32, offset int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.consumed[in.names.inbox(shard)] = offset
}

// trim deletes the consumed messages.
func (in *inboxes) trim() {
	in.mu.Lock()
	offsets := in.consumed
	in.consumed = map[kafka.Partition]int64{}
	in.mu.Unlock()
	if len(offsets) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(in.ctx, trimInterval)
	defer cancel()
	if err := in.cluster.Trim(ctx, offsets); err != nil && in.ctx.Err() == nil {
		in.log.Warn("could not trim the shuffle, which grows until that succeeds", "error", err)
	}
}
