package txn

import (
	"fmt"
	"testing"

	"github.com/weir/weir/kafka"
)

// BenchmarkAccumulator partitions, encodes and compresses a small keyed row.
func BenchmarkAccumulator(b *testing.B) {
	var keys, values [][]byte
	for i := range 1 << 16 {
		keys = append(keys, fmt.Appendf(nil, `{"user":"u%07d"}`, i*7919%5_000_000))
		values = append(values, fmt.Appendf(nil, `{"user":"u%07d","calls":1,"bytes":%d}`, i*7919%5_000_000, i%8000))
	}
	a := newAccumulator([]kafka.Topic{{Name: "rows", Partitions: 12, MaxMessageBytes: 1 << 20}})
	for i := 0; b.Loop(); i++ {
		if a.add("rows", -1, keys[i%len(keys)], values[i%len(keys)], nil, unstamped); i%len(keys) == 0 {
			queues, _ := a.take()
			for _, q := range queues {
				q.batches = nil
			}
		}
	}
}
