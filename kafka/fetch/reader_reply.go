package fetch

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

type fetchedPartition = kmsg.FetchResponseTopicPartition

// A replyIndex finds partitions in a reply, which names its topics by ID since Kafka 3.1 and by name before.
type replyIndex map[replyKey]*fetchedPartition

type replyKey struct {
	kafka.Partition
	topicID [16]byte
}

func indexReply(reply *kmsg.FetchResponse) replyIndex {
	index := replyIndex{}
	for _, topic := range reply.Topics {
		for i, p := range topic.Partitions {
			index[replyKey{kafka.Partition{Topic: topic.Topic, Index: p.Partition}, topic.TopicID}] = &topic.Partitions[i]
		}
	}
	return index
}

func (x replyIndex) find(c *cursor) *fetchedPartition {
	return cmp.Or(x[replyKey{kafka.Partition{Index: c.partition.Index}, c.topicID}], x[replyKey{Partition: c.partition}])
}

// handleReply moves the held cursors through a reply, and lets go of those that cannot go on here.
func (f *fetcher) handleReply(reply *kmsg.FetchResponse, failed error) (queues []chunkQueue, failures []failedCursor, progressed bool) {
	asked := f.held
	f.held = nil
	if failed != nil {
		for _, c := range asked {
			failures = append(failures, failedCursor{c, failed})
		}
		return nil, failures, false
	}
	f.round++
	index, first := indexReply(reply), true
	for _, c := range asked {
		fetched := index.find(c)
		if fetched == nil { // a broker that throttles leaves partitions out
			f.held = append(f.held, c)
			continue
		}
		if reply.Version >= 11 && fetched.PreferredReadReplica >= 0 && fetched.PreferredReadReplica != f.id && len(fetched.RecordBatches) == 0 {
			c.replica = new(fetched.PreferredReadReplica)
			failures = append(failures, failedCursor{c, errOtherReplica})
			continue
		}
		if err := f.partitionError(c, fetched); err != nil {
			failures = append(failures, failedCursor{c, err})
			continue
		}
		before := c.next
		chunks := c.advance(fetched)
		moved := c.next > before
		// The first partition with records to give has had its turn even if none came. Were it to stay in front,
		// one slow read would starve all the others (KAFKA-19795).
		hadTurn := first && (moved || c.behind)
		if moved || hadTurn {
			c.served, first = f.round, false
		}
		if progressed = progressed || moved; moved || !c.behind {
			c.starvedSince = time.Time{}
		} else if hadTurn {
			f.noteStarved(c, fetched.HighWatermark)
		}
		if len(chunks) > 0 {
			queues = append(queues, chunkQueue{c, chunks})
		}
		if len(chunks) == 0 || chunks[len(chunks)-1].Err == nil {
			f.held = append(f.held, c)
		}
	}
	return queues, failures, progressed
}

var errOtherReplica = errors.New("the broker sends readers to another replica")

// advance moves a cursor past what was fetched for it.
//
// A reply without records moves nothing, however often it comes. Brokers answer so while they load a segment from
// tiered storage, or are short of time or memory. Compaction never leaves a reader waiting for ever, because it
// spares the end of a log, and the first batch after a gap proves the gap.
func (c *cursor) advance(fetched *fetchedPartition) []*Chunk {
	chunks, damage := cutChunks(c.chunk(fetched.HighWatermark), fetched, c.until), 0
	switch i := slices.IndexFunc(chunks, func(chunk *Chunk) bool { return chunk.kind == damagedChunk }); {
	case i == 0 && c.errors.damage+1 >= damagedAnswers:
		chunks = chunks[:1]
	case i == 0:
		chunks, damage = nil, c.errors.damage+1
	case i > 0:
		chunks = chunks[:i]
	}
	if len(chunks) > 0 {
		last := chunks[len(chunks)-1]
		if c.next, c.epoch = last.Next, last.Epoch; last.Err != nil {
			return chunks
		}
	}
	c.checked = c.leaderEpoch
	c.failures, c.errors, c.behind = 0, errorCounts{damage: damage}, c.next < min(fetched.LastStableOffset, c.until)
	// A high watermark below the cursor is that of a new leader which has yet to catch up, and proves nothing.
	if c.next == fetched.HighWatermark && c.next < c.until {
		chunks = append(chunks, new(c.chunk(fetched.HighWatermark)))
	}
	return chunks
}

// noteStarved warns of a partition that has records to give and has given none for a while.
func (f *fetcher) noteStarved(c *cursor, end int64) {
	now := time.Now()
	if c.starvedSince.IsZero() {
		c.starvedSince = now
	}
	if now.Sub(c.starvedSince) > maxStarvedWait && now.Sub(c.warnedAt) > conn.RemindEvery {
		c.warnedAt = now
		f.conn.Log.Warn("waiting for records that the broker has but does not send, as while it loads them from tiered storage",
			"partition", c.partition.String(), "offset", c.next, "end", end)
	}
}

// The times that ListOffsets takes as names of offsets.
const (
	latestOffset   = -1
	earliestOffset = -2
)

// partitionError gives the error in a partition's reply. It is an *OutOfRange only if the leader's bounds agree.
func (f *fetcher) partitionError(c *cursor, fetched *fetchedPartition) error {
	err := kerr.ErrorForCode(fetched.ErrorCode)
	if !errors.Is(err, kerr.OffsetOutOfRange) {
		return err
	}
	start, startErr := f.listOffset(c, earliestOffset)
	end, endErr := f.listOffset(c, latestOffset)
	if unknown := cmp.Or(startErr, endErr); unknown != nil {
		return unknown
	}
	if start <= c.next && c.next <= end {
		c.errors.outOfRange = 0
		return err
	}
	c.errors.outOfRange++
	return &OutOfRange{Wanted: c.next, Start: start, End: end}
}

// listOffset asks this very broker, under the epoch of the fetch, so that a deposed leader cannot answer.
func (f *fetcher) listOffset(c *cursor, which int64) (int64, error) {
	p := kmsg.NewListOffsetsRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.Timestamp = c.partition.Index, c.leaderEpoch.onWire(), which
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: c.partition.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{p}}}
	reply, err := request.RequestWith(f.ctx, f.broker)
	if err != nil {
		return 0, err
	}
	if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1 {
		return 0, errors.New("the broker did not list the partition's offsets")
	}
	listed := reply.Topics[0].Partitions[0]
	return listed.Offset, kerr.ErrorForCode(listed.ErrorCode)
}
