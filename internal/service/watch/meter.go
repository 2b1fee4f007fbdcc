package watch

import (
	"context"
	"maps"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
)

// countedOffsets is the most new offsets of a partition whose records are counted. Every commit takes
// an offset too, which would swamp a slow topic's rate, and is lost in a faster one's.
const countedOffsets = 200

// countRows adds what the topics took between two snapshots to the counts of the first.
func (conn *connection) countRows(ctx context.Context, topics []string, before, now *snapshot) map[string]int64 {
	counts := map[string]int64{}
	maps.Copy(counts, before.counts)
	var few []span
	for _, topic := range topics {
		for i, e := range now.topics[topic] {
			p := kafka.Partition{Topic: topic, Index: int32(i)}
			was := before.offsetRange(p)
			if !e.known || !was.known && len(before.topics[topic]) > i {
				continue
			}
			if s := (span{p, max(was.stable, e.start), e.stable}); s.until-s.from > countedOffsets {
				counts[topic] += s.until - s.from
			} else if s.from < s.until {
				few = append(few, s)
			}
		}
	}
	if len(few) > 0 && time.Now().After(conn.countAfter) {
		counted, err := conn.count(ctx, few)
		if err == nil {
			for topic, n := range counted {
				counts[topic] += n
			}
			return counts
		}
		conn.countAfter = time.Now().Add(max(failedBackoff, backoff(err)))
	}
	for _, s := range few {
		counts[s.Topic] += s.until - s.from - 1 // at least one is a commit
	}
	return counts
}

func (conn *connection) count(ctx context.Context, spans []span) (map[string]int64, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout/3)
	defer cancel()
	r, err := conn.readers.borrow()
	if err != nil {
		return nil, err
	}
	defer conn.readers.giveBack(r)
	counted := map[string]int64{}
	return counted, r.read(ctx, spans, func(p kafka.Partition, b *record.Batch) { counted[p.Topic] += int64(len(b.Values)) })
}
