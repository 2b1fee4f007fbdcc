package txn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

// A Refusal is a record that its topic does not take, as when it is too large or lacks the key that compaction needs.
// The transaction's other records have been written without it.
type Refusal struct {
	Topic      string
	Partition  int32
	Key, Value []byte
	Headers    []kgo.RecordHeader

	timestamp int64
	code      *kerr.Error
	detail    string // the broker's own words, if it had any
}

// TooLarge reports whether the record's size is the cause.
func (r Refusal) TooLarge() bool {
	return r.code == kerr.MessageTooLarge || r.code == kerr.RecordListTooLarge
}

// Cause says why in one line.
func (r Refusal) Cause() string {
	line := fmt.Sprintf("topic %s refused it with %s", r.Topic, r.code.Message)
	if r.detail != "" {
		line += ": " + r.detail
	}
	return line
}

// Fatal is the error for a record that may not be left out.
func (r Refusal) Fatal() error {
	remedy := "check its cleanup.policy and any validation of records on it"
	switch {
	case r.TooLarge():
		remedy = "raise its max.message.bytes, and start again"
	case r.code == kerr.InvalidTimestamp:
		remedy = "check this machine's clock, and the topic's message.timestamp.* settings"
	}
	return &kafka.Fatal{Problem: "cannot write a record that the job needs: " + r.Cause(), Remedy: remedy}
}

// BlamesRecords reports whether an error is about what a batch holds, and not about the partition or the producer.
func BlamesRecords(err error) bool {
	code, _ := errors.AsType[*kerr.Error](err)
	return code == kerr.MessageTooLarge || code == kerr.RecordListTooLarge || code == kerr.InvalidRecord || code == kerr.InvalidTimestamp
}

var errRefusedRepeat = errors.New("the broker refused a batch that it may have taken before")

// splitRefused replaces the first batch, which the broker has refused, with what may still be taken.
//
// A broker appends a batch whole or not at all. A refusal uses up no sequence numbers and leaves the transaction
// open, so the valid records can follow in its place, in their order. Kafka names the invalid ones (KIP-467).
// Where a broker does not, the batch is halved until they stand alone.
func (q *queue) splitRefused(code *kerr.Error, answer *produceAnswer) error {
	if q.inDoubt {
		// The topic's settings may have changed between two attempts, of which the first was appended.
		return conn.Permanent(fmt.Errorf("%w: %s", errRefusedRepeat, code.Message))
	}
	if code == kerr.InvalidTimestamp && !q.stampsLate {
		q.stampsLate = true // the transaction may be older than the topic allows
		return nil
	}
	records, err := q.recordsOf(q.batches[0], code)
	if err != nil {
		return conn.Permanent(err)
	}
	blamed := map[int32]*string{}
	for _, e := range answer.ErrorRecords {
		blamed[e.RelativeOffset] = e.ErrorMessage
	}
	var rest []Refusal
	for i, r := range records {
		if detail, named := blamed[int32(i)]; named || len(records) == 1 {
			r.detail = *cmp.Or(detail, answer.ErrorMessage, new(""))
			q.refused = append(q.refused, r)
		} else {
			rest = append(rest, r)
		}
	}
	half := 0
	if len(rest) == len(records) {
		half = len(rest) / 2
	}
	q.batches = slices.Concat(encodeAgain(rest[:half]), encodeAgain(rest[half:]), q.batches[1:])
	return nil
}

// recordsOf decodes one of the queue's own batches.
func (q *queue) recordsOf(b rawBatch, code *kerr.Error) (records []Refusal, _ error) {
	stored := kmsg.FetchResponseTopicPartition{RecordBatches: b}
	parsed, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &stored, kgo.DefaultDecompressor(), nil)
	for _, r := range parsed.Records {
		records = append(records, Refusal{Topic: q.to.Name, Partition: q.index, Key: r.Key, Value: r.Value, Headers: r.Headers, timestamp: r.Timestamp.UnixMilli(), code: code})
	}
	return records, parsed.Err
}

func encodeAgain(records []Refusal) []rawBatch {
	if len(records) == 0 {
		return nil
	}
	a := newAccumulator([]kafka.Topic{{Partitions: 1, MaxMessageBytes: largestBatch}})
	for _, r := range records {
		a.add("", 0, r.Key, r.Value, r.Headers, r.timestamp)
	}
	queues, _ := a.take() // they have been encoded before
	return queues[0].batches
}
