package watch

import (
	"context"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
)

// countedOffsets is the most new offsets of a partition whose records are counted. Every commit takes
// an offset too, which would swamp a slow topic's rate, and is lost in a faster one's.
const countedOffsets = 200

// countRows adds what the topics took between two snapshots.
func (conn *connection) countRows(ctx context.Context, topics []string, before, now *snapshot) {
	var few []span
	for _, topic := range topics {
		for i, e := range now.topics[topic] {
			p := kafka.Partition{Topic: topic, Index: int32(i)}
			was := before.offsetRange(p)
			if !e.known || !was.known && len(before.topics[topic]) > i {
				continue
			}
			if s := (span{p, max(was.stable, e.start), e.stable}); s.until-s.from > countedOffsets {
				conn.counts[topic] += s.until - s.from
			} else if s.from < s.until {
				few = append(few, s)
			}
		}
	}
	counted := map[string]int64{}
	if time.Now().After(conn.countAfter) {
		ctx, cancel := context.WithTimeout(ctx, askTimeout/3)
		defer cancel()
		err := conn.read(ctx, few, func(p kafka.Partition, b *record.Batch) { counted[p.Topic] += int64(len(b.Values)) })
		if err == nil {
			few = nil
		} else {
			clear(counted)
			conn.countAfter = time.Now().Add(maxBackoff)
			if denied(err) {
				conn.countAfter = time.Now().Add(deniedBackoff)
			}
		}
	}
	for _, s := range few {
		counted[s.Topic] += s.until - s.from - 1 // at least one is a commit
	}
	for topic, n := range counted {
		conn.counts[topic] += n
	}
}
