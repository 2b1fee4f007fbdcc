package fetch

import (
	"context"
	"fmt"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
)

// replayFetchBytes is modest because many partitions may be replayed at once.
const replayFetchBytes = 2 << 20

// Replay visits the committed records of a partition in [from, to), in order. A batch is valid only during its visit.
// It waits for open transactions in that range to end, and gives an *OutOfRange if from is no longer there.
func Replay(ctx context.Context, c *kafka.Cluster, p kafka.Partition, from, to int64, visit func(*record.Batch) error) error {
	// Fetches that do not wait for new records can share the cluster's connections.
	reader := startReader(c.Conn, c.Conn.Client, Options{FetchBytes: replayFetchBytes}, 0)
	defer reader.stop()
	reader.Add(p, [16]byte{}, from, to, 0)

	var (
		unpacker Unpacker
		batch    record.Batch
	)
	for from < to {
		var chunk *Chunk
		select {
		case chunk = <-reader.Chunks():
		case <-ctx.Done():
			return ctx.Err()
		}
		if chunk.Err != nil {
			return fmt.Errorf("replaying %s: %w", p, chunk.Err)
		}
		for unpacker.Start(chunk); unpacker.More(); {
			found, err := unpacker.Next(&batch, chunkRecords)
			if found {
				err = visit(&batch)
			}
			if err != nil {
				return err
			}
		}
		from = chunk.Next
	}
	return nil
}
