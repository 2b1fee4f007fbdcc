package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka/internal/conn"
)

// ListTopics asks a broker, past the client's cache, for the topics that Weir may see, but for Kafka's own.
// It also counts their partitions.
func (c *Cluster) ListTopics(ctx context.Context) (names []string, partitions int, err error) {
	err = c.Conn.Retry(ctx, "listing the topics", func() error {
		resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, c.Conn.Client)
		if err != nil {
			return err
		}
		for _, t := range resp.Topics {
			if t.Topic != nil && !t.IsInternal && t.ErrorCode != kerr.UnknownTopicOrPartition.Code {
				names, partitions = append(names, *t.Topic), partitions+len(t.Partitions)
			}
		}
		return nil
	})
	return names, partitions, err
}

// Present returns what a topic holds now, for a reader that must not wait for long.
//
// Committed records may lie behind a transaction that is still open, so it gives those some time to end.
// A partition where one stays open ends before it, and hidden counts the offsets that are left out.
func (c *Cluster) Present(ctx context.Context, topic string, patience time.Duration) (bounds map[Partition]Bounds, hidden int64, err error) {
	if bounds, err = c.Bounds(ctx, topic); err != nil {
		return nil, 0, err
	}
	for deadline := time.Now().Add(patience); ; {
		readable, hidden, err := c.readable(ctx, topic, bounds)
		if err != nil || hidden == 0 || time.Now().After(deadline) {
			return readable, hidden, err
		}
		if err := conn.Sleep(ctx, 50*time.Millisecond); err != nil {
			return nil, 0, err
		}
	}
}

// readable cuts the bounds at the last stable offsets.
func (c *Cluster) readable(ctx context.Context, topic string, bounds map[Partition]Bounds) (readable map[Partition]Bounds, hidden int64, err error) {
	err = c.Conn.Retry(ctx, "listing the offsets of "+topic, func() error {
		listed, err := c.admin.ListCommittedOffsets(ctx, topic)
		if err != nil {
			return err
		}
		readable, hidden = map[Partition]Bounds{}, 0
		for p, b := range bounds {
			stable, found := listed.Lookup(p.Topic, p.Index)
			if !found {
				return fmt.Errorf("%s has no leader yet", p)
			} else if stable.Err != nil {
				return stable.Err
			}
			end := max(min(b.End, stable.Offset), b.Start)
			readable[p], hidden = Bounds{b.Start, end}, hidden+b.End-end
		}
		return nil
	})
	return readable, hidden, err
}
