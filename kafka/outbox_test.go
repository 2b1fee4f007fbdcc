package kafka

import (
	"fmt"
	"testing"
)

// BenchmarkOutbox partitions, encodes and compresses a small keyed row.
func BenchmarkOutbox(b *testing.B) {
	var keys, values [][]byte
	for i := range 1 << 16 {
		keys = append(keys, fmt.Appendf(nil, `{"user":"u%07d"}`, i*7919%5_000_000))
		values = append(values, fmt.Appendf(nil, `{"user":"u%07d","calls":1,"bytes":%d}`, i*7919%5_000_000, i%8000))
	}
	o := newOutbox([]Topic{{Name: "rows", Partitions: 12}})
	for i := 0; b.Loop(); i++ {
		if o.add("rows", -1, keys[i%len(keys)], values[i%len(keys)], nil); i%len(keys) == 0 {
			lanes, _ := o.take()
			for _, l := range lanes {
				l.batches = nil
			}
		}
	}
}
