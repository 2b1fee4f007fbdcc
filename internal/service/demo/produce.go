package demo

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	tick = 50 * time.Millisecond
	// maxRecords are sent at a time, so that slow brokers cause no backlog in memory.
	maxRecords = 100_000
)

// Produce writes the traffic to a topic as it happens, until ctx ends.
func (t *Traffic) Produce(ctx context.Context, conn []kgo.Opt, topic string) error {
	// The default partitioner stays on one partition for a while, and the others would hold windows open meanwhile.
	client, err := kgo.NewClient(slices.Concat(conn, []kgo.Opt{kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.RoundRobinPartitioner())})...)
	if err != nil {
		return err
	}
	closeClient := sync.OnceFunc(client.Close)
	defer closeClient()
	// A context does not end the wait for records that were sent to a broker which has since gone.
	defer context.AfterFunc(ctx, closeClient)()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		var records []*kgo.Record
		for call := range t.Until(time.Now()) {
			if records = append(records, kgo.SliceRecord(call)); len(records) == maxRecords {
				break
			}
		}
		if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil && ctx.Err() == nil {
			return fmt.Errorf("producing the demo's traffic: %w", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}
