package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
)

// A Refusal is a record that its topic does not take, as when it is too large or lacks the key that compaction needs.
// The transaction's other records have been written without it.
type Refusal struct {
	Topic      string
	Partition  int32
	Key, Value []byte
	Headers    []kgo.RecordHeader

	code   *kerr.Error
	detail string // the broker's own words, if it had any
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
	return &Fatal{Problem: "cannot write a record that the job needs: " + r.Cause(), Remedy: remedy}
}

// BlamesRecords reports whether an error is about what a batch holds, and not about the partition or the producer.
func BlamesRecords(err error) bool {
	code, _ := errors.AsType[*kerr.Error](err)
	return code == kerr.MessageTooLarge || code == kerr.RecordListTooLarge || code == kerr.InvalidRecord || code == kerr.InvalidTimestamp
}

var errRefusedRepeat = errors.New("the broker refused a batch that it may have taken before")

// sortOut replaces the first batch, which the broker has refused, with what may still be taken.
//
// A broker appends a batch whole or not at all. A refusal uses up no sequence numbers and leaves the transaction
// open, so the innocent records can follow in its place, in their order. Kafka names the guilty ones (KIP-467).
// Where a broker does not, the batch is halved until they stand alone.
func (l *lane) sortOut(code *kerr.Error, answer *produceAnswer) error {
	if l.inDoubt {
		// The topic's settings may have changed between two attempts, of which the first was appended.
		return lasting{fmt.Errorf("%w: %s", errRefusedRepeat, code.Message)}
	}
	if code == kerr.InvalidTimestamp && !l.stampsLate {
		l.stampsLate = true // the transaction may be older than the topic allows
		return nil
	}
	records, err := l.recordsOf(l.batches[0], code)
	if err != nil {
		return lasting{err}
	}
	blamed := map[int32]*string{}
	for _, e := range answer.ErrorRecords {
		blamed[e.RelativeOffset] = e.ErrorMessage
	}
	var rest []Refusal
	for i, r := range records {
		if detail, named := blamed[int32(i)]; named || len(records) == 1 {
			r.detail = *cmp.Or(detail, answer.ErrorMessage, new(""))
			l.refused = append(l.refused, r)
		} else {
			rest = append(rest, r)
		}
	}
	half := 0
	if len(rest) == len(records) {
		half = len(rest) / 2
	}
	l.batches = slices.Concat(encodeAgain(rest[:half]), encodeAgain(rest[half:]), l.batches[1:])
	return nil
}

// recordsOf decodes one of the lane's own batches.
func (l *lane) recordsOf(b rawBatch, code *kerr.Error) ([]Refusal, error) {
	var unpacker Unpacker
	var batch record.Batch
	unpacker.Start(&Chunk{Partition: l.partition(), Next: math.MaxInt64, batches: []rawBatch{b}})
	_, err := unpacker.Next(&batch, b.count())
	records := make([]Refusal, len(batch.Values))
	for i, value := range batch.Values {
		records[i] = Refusal{Topic: l.to.Name, Partition: l.index, Key: batch.Keys[i], Value: value, code: code}
		for name, value := range batch.Headers[i].All() {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: string(name), Value: value})
		}
	}
	return records, err
}

func encodeAgain(records []Refusal) []rawBatch {
	if len(records) == 0 {
		return nil
	}
	o := newOutbox([]Topic{{Partitions: 1, MaxMessageBytes: largestBatch}})
	for _, r := range records {
		o.add("", 0, r.Key, r.Value, r.Headers)
	}
	lanes, _ := o.take() // they have been encoded before
	return lanes[0].batches
}
