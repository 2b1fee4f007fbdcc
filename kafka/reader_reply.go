package kafka

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type fetchedPartition = kmsg.FetchResponseTopicPartition

// A replyIndex finds partitions in a reply, which names its topics by ID since Kafka 3.1 and by name before.
type replyIndex map[replyKey]*fetchedPartition

type replyKey struct {
	Partition
	topicID [16]byte
}

func indexReply(reply *kmsg.FetchResponse) replyIndex {
	index := replyIndex{}
	for _, topic := range reply.Topics {
		for i, p := range topic.Partitions {
			index[replyKey{Partition{topic.Topic, p.Partition}, topic.TopicID}] = &topic.Partitions[i]
		}
	}
	return index
}

func (x replyIndex) find(c *cursor) *fetchedPartition {
	return cmp.Or(x[replyKey{Partition{Index: c.partition.Index}, c.topicID}], x[replyKey{Partition: c.partition}])
}

// digest moves the held cursors through a reply, and lets go of those that cannot go on here.
func (f *fetcher) digest(reply *kmsg.FetchResponse, failed error) (queues []chunkQueue, setbacks []setback, progressed bool) {
	asked := f.held
	f.held = nil
	if failed != nil {
		for _, c := range asked {
			setbacks = append(setbacks, setback{c, failed})
		}
		return nil, setbacks, false
	}
	f.round++
	index, crowded := indexReply(reply), false
	for _, c := range asked {
		fetched := index.find(c)
		if fetched == nil { // a broker that throttles leaves partitions out
			f.held = append(f.held, c)
			continue
		}
		if err := f.refusal(c, fetched); err != nil {
			setbacks = append(setbacks, setback{c, err})
			continue
		}
		before := c.next
		chunks := f.advance(c, fetched, crowded)
		crowded = crowded || len(fetched.RecordBatches) > 0
		if c.next > before {
			c.served, progressed = f.round, true
		}
		if len(chunks) > 0 {
			queues = append(queues, chunkQueue{c, chunks})
		}
		if len(chunks) == 0 || chunks[len(chunks)-1].Err == nil {
			f.held = append(f.held, c)
		}
	}
	return queues, setbacks, progressed
}

// advance moves a cursor past what was fetched for it. Crowded says that partitions before it took room in the reply.
func (f *fetcher) advance(c *cursor, fetched *fetchedPartition, crowded bool) []*Chunk {
	stable := min(fetched.LastStableOffset, c.until)
	chunks := cutChunks(c.chunk(fetched.HighWatermark), fetched, c.until)
	gaps := 0
	if len(fetched.RecordBatches) == 0 && c.next < stable && !crowded {
		if gaps = c.doubts.gap + 1; gaps >= sightingsOfGap && f.isLocal(c) {
			// There was room and nothing came: compaction has removed all that remained.
			skip := c.chunk(fetched.HighWatermark)
			skip.Next, gaps = stable, 0
			chunks = append(chunks, &skip)
		}
	}
	if len(chunks) > 0 {
		last := chunks[len(chunks)-1]
		if c.next = last.Next; last.Err != nil {
			return chunks
		}
	}
	c.failures, c.doubts, c.behind = 0, doubts{gap: gaps}, c.next < stable
	if c.next >= fetched.HighWatermark && c.next < c.until {
		chunks = append(chunks, new(c.chunk(fetched.HighWatermark)))
	}
	return chunks
}

// The times that ListOffsets takes as names of offsets.
const (
	latestOffset        = -1
	earliestOffset      = -2
	earliestLocalOffset = -4
)

// isLocal reports whether the cursor's offset is on the broker's own disk. A slow read
// from tiered storage also comes back empty, and must not pass for a gap.
func (f *fetcher) isLocal(c *cursor) bool {
	start, err := f.listOffset(c, earliestLocalOffset)
	return err == nil && start <= c.next
}

// refusal gives the error in a partition's reply. It is an *OutOfRange only if the leader's bounds agree.
func (f *fetcher) refusal(c *cursor, fetched *fetchedPartition) error {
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
		c.doubts.outOfRange = 0
		return err
	}
	c.doubts.outOfRange++
	return &OutOfRange{Wanted: c.next, Start: start, End: end}
}

// listOffset asks this very broker, under the epoch of the fetch, so that a deposed leader cannot answer.
func (f *fetcher) listOffset(c *cursor, which int64) (int64, error) {
	p := kmsg.NewListOffsetsRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.Timestamp = c.partition.Index, c.epoch, which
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
