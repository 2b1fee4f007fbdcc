package main

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A table is the content of an input topic. It is loaded once, for all the runs that read it.
type table struct {
	topic   string
	size    int
	records iter.Seq[*kgo.Record]
	options []kgo.Opt // of its producer
}

func (d dataset) table() table {
	t := table{topic: "bench-" + d.name(), size: d.records, records: func(yield func(*kgo.Record) bool) {
		for i, c := range d.calls() {
			if !yield(&kgo.Record{Partition: d.partitionOf(i), Value: d.appendRecord(make([]byte, 0, 208+d.padding), c)}) {
				return
			}
		}
	}}
	if d.padding > 0 {
		t.options = []kgo.Opt{kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(4 << 20)}
	}
	return t
}
