package engine

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/kafka"
)

// byKey has the producer choose the partition.
const byKey = -1

var (
	finalHeader = kgo.RecordHeader{Key: "weir-final", Value: []byte("true")}
	// backfillHeaders mark what is written from history, so that it pages nobody.
	backfillHeaders = []kgo.RecordHeader{{Key: "weir-backfill", Value: []byte("true")}}
)

// produce hands a commit's records to the open transaction.
func (w *writer) produce(work *sealed) {
	for shard, messages := range work.messages {
		for _, m := range messages {
			w.committer.Produce(w.names.shuffle, int32(shard), nil, m, nil)
		}
	}
	for _, shard := range work.shards {
		for key, value := range shard.Changes.All() {
			w.committer.Produce(w.names.state, shard.number, key, value, nil)
		}
	}
	for _, results := range work.results() {
		for _, rows := range results.Rows {
			if !w.job.Outputs[rows.Output].HasTopic() {
				continue
			}
			topic := w.topics.outputs[rows.Output]
			var headers []kgo.RecordHeader
			if rows.Final {
				headers = append(headers, finalHeader)
			}
			if rows.Backfill {
				headers = append(headers, backfillHeaders...)
			}
			if rows.HasExtras() {
				w.produceWithExtras(topic, rows, headers)
				continue
			}
			for key, value := range rows.All() {
				partition := int32(byKey)
				if key == nil {
					partition = rows.Partition % topic.Partitions // keeps the source partition's order
				}
				w.committer.Produce(topic.Name, partition, key, value, headers)
			}
		}
		for _, reject := range results.Rejects {
			w.produceReject(reject)
		}
	}
}

// produceWithExtras is for rows that have headers or timestamps of their own. Weir's headers follow theirs.
func (w *writer) produceWithExtras(topic kafka.Topic, rows *record.Rows, weirs []kgo.RecordHeader) {
	var headers []kgo.RecordHeader
	i := 0
	for key, value := range rows.All() {
		own, timestamp := rows.Extras(i)
		headers, i = headers[:0], i+1
		for name, value := range own.All() {
			headers = append(headers, kgo.RecordHeader{Key: vec.AsString(name), Value: value})
		}
		headers = append(headers, weirs...)
		partition := int32(byKey)
		if key == nil {
			partition = rows.Partition % topic.Partitions
		}
		w.committer.ProduceAt(topic.Name, partition, key, value, headers, timestamp)
	}
}

func (w *writer) produceReject(reject record.Reject) {
	topic := w.topics.rejects
	key, value, headers := RejectRecord(reject, topic.MaxMessageBytes-batchOverhead)
	w.committer.Produce(topic.Name, max(reject.Partition, 0)%topic.Partitions, key, value, headers)
}

// maxErrorRunes of a reject's error are written.
const maxErrorRunes = 1000

// headerOverhead is the most that a header's two lengths take.
const headerOverhead = 10

// RejectRecord returns the original record with Weir's headers behind its own. If that is more than
// limit, it keeps only the start of the value: the headers still lead to the original.
func RejectRecord(r record.Reject, limit int) (key, value []byte, headers []kgo.RecordHeader) {
	size := 0
	add := func(name string, value []byte) {
		headers, size = append(headers, kgo.RecordHeader{Key: name, Value: value}), size+len(name)+len(value)+headerOverhead
	}
	explain := func() {
		add(record.ReasonHeader, []byte(r.Reason))
		add(record.ErrorHeader, fmt.Appendf(nil, "%.*s", maxErrorRunes, r.Error))
		add(record.NodeHeader, []byte(r.Node))
		add(record.TopicHeader, []byte(r.Origin))
		add(record.PartitionHeader, strconv.AppendInt(nil, int64(r.Partition), 10))
		add(record.OffsetHeader, strconv.AppendInt(nil, r.Offset, 10))
		if r.Backfill {
			add(backfillHeaders[0].Key, backfillHeaders[0].Value)
		}
	}
	for name, value := range r.Headers.All() {
		add(string(name), value)
	}
	if explain(); r.Replay.Run != 0 {
		text, _ := json.Marshal(r.Replay) // it has only numbers and a word
		add(record.ReplayHeader, text)
	}
	if size+len(r.Key)+len(r.Value) <= limit {
		return r.Key, r.Value, headers
	}
	headers, size = nil, 0
	explain()
	add(record.TruncatedHeader, []byte("true"))
	return nil, r.Value[:min(len(r.Value), max(limit-size, 0))], headers
}
