package kafka

import (
	"errors"
	"iter"
	"math/rand/v2"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	slabRecords = 1024
	slabsKept   = 32 // about 6 MiB; one huge commit should not hold its memory for good
)

// An outbox holds the records between Produce and Flush, in slabs that are used again.
type outbox struct {
	slabs   []*[slabRecords]kgo.Record
	used    int
	promise func(*kgo.Record, error) // made once: a method value allocates

	unanswered sync.WaitGroup
	failed     error // the first; franz-go calls promises one at a time
}

func (o *outbox) init() { o.promise = o.answer }

// next returns a zeroed record, which must be produced with o.promise.
func (o *outbox) next() *kgo.Record {
	if o.used == len(o.slabs)*slabRecords {
		o.slabs = append(o.slabs, new([slabRecords]kgo.Record))
	}
	o.unanswered.Add(1)
	o.used++
	return o.at(o.used - 1)
}

func (o *outbox) at(i int) *kgo.Record { return &o.slabs[i/slabRecords][i%slabRecords] }

func (o *outbox) answer(r *kgo.Record, err error) {
	if err != nil && o.failed == nil {
		doing := "writing to topic " + r.Topic
		o.failed = failure(doing, err)
		if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
			o.failed = &Fatal{Problem: doing, Err: err, Remedy: "raise its max.message.bytes, or let Weir's user DescribeConfigs on it, and start again"}
		}
		if errors.Is(err, kerr.InvalidRecord) && r.Key == nil {
			o.failed = &Fatal{Problem: doing, Err: err, Remedy: "a compacted topic takes only rows with a key: give them one, or set cleanup.policy=delete"}
		}
	}
	o.unanswered.Done()
}

// wait returns the first failure once every record is answered. franz-go's Flush does not wait
// for a record that it refused outright, and its commit does not mind failures at all.
func (o *outbox) wait() error {
	o.unanswered.Wait()
	return o.failed
}

// lastOfRuns yields, in order, each record that is not followed by one for the same partition.
func (o *outbox) lastOfRuns() iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for i := range o.used {
			r := o.at(i)
			if i+1 < o.used {
				if after := o.at(i + 1); after.Partition == r.Partition && after.Topic == r.Topic && after.ProducerEpoch == r.ProducerEpoch {
					continue
				}
			}
			if !yield(r) {
				return
			}
		}
	}
}

// reset waits for the records' answers, and lets go of their bytes.
func (o *outbox) reset() {
	o.unanswered.Wait()
	if len(o.slabs) > slabsKept {
		clear(o.slabs[slabsKept:])
		o.slabs = o.slabs[:slabsKept]
	}
	for i, slab := range o.slabs {
		clear(slab[:min(max(o.used-i*slabRecords, 0), slabRecords)])
	}
	o.used, o.failed = 0, nil
}

// partitionerFor honours a record's own partition. Otherwise it does as Java's producer:
// a key is hashed with murmur2, and records without one move to the next partition every 64 KiB.
func partitionerFor(topic string) func(r *kgo.Record, partitions int) int {
	byKey := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	keylessBytes := uint64(rand.Uint32()) // instances start at different partitions
	return func(r *kgo.Record, partitions int) int {
		switch {
		case r.Partition >= 0:
			return int(r.Partition)
		case r.Key != nil:
			return byKey.Partition(r, partitions)
		}
		keylessBytes += uint64(len(r.Value))
		return int(keylessBytes >> 16 % uint64(partitions))
	}
}
