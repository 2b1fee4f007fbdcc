package demo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const tick = 50 * time.Millisecond

// Produce writes the traffic to a topic as it happens, until ctx ends.
func (t *Traffic) Produce(ctx context.Context, conn []kgo.Opt, topic string) error {
	client, err := kgo.NewClient(slices.Concat(conn, []kgo.Opt{kgo.DefaultProduceTopic(topic)})...)
	if err != nil {
		return err
	}
	defer client.Close()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		var records []*kgo.Record
		for call := range t.Until(time.Now()) {
			records = append(records, kgo.SliceRecord(call))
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
