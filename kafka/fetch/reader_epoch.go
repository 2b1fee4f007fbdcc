package fetch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
)

// An Epoch numbers the terms of a partition's leaders, and every batch bears that of the leader that took it.
// It is Kafka's leader epoch plus one, so that the zero value means unknown.
type Epoch int32

func epochOf(leaderEpoch int32) Epoch { return Epoch(max(leaderEpoch+1, 0)) }

func (e Epoch) onWire() int32 { return int32(e) - 1 }

// Truncated says that records which were read are no longer in the log, as after an unclean leader election.
// Their offsets may since have been given to other records.
type Truncated struct {
	Wanted int64 // the offset that was to be read next
	End    int64 // where the log stops being the one that was read
}

// Error says how much is gone.
func (e *Truncated) Error() string {
	return fmt.Sprintf("it was read up to offset %d, but a new leader has cut it back to %d, so the brokers have lost %d records", e.Wanted, e.End, e.Wanted-e.End)
}

// unchecked reports that the leader has changed since the cursor's position was last known to be in the log.
func (c *cursor) unchecked() bool {
	return c.epoch != 0 && c.leaderEpoch != 0 && c.leaderEpoch != c.epoch && c.leaderEpoch != c.checked
}

// checkEpochs lets go of the cursors whose log may have been truncated (KIP-320).
//
// An offset alone cannot tell: a new leader that lacks the end of the old log soon has other records at those offsets,
// and a fetch would pass over them without an error. So each new leader is asked where the epoch of the last batch that
// was read ends in its log. If that is before the cursor, the two logs have diverged.
func (f *fetcher) checkEpochs() (failures []failedCursor) {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1 // a consumer
	for _, c := range f.held {
		if !c.unchecked() {
			continue
		}
		i := slices.IndexFunc(request.Topics, func(t kmsg.OffsetForLeaderEpochRequestTopic) bool { return t.Topic == c.partition.Topic })
		if i < 0 {
			i, request.Topics = len(request.Topics), append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: c.partition.Topic})
		}
		request.Topics[i].Partitions = append(request.Topics[i].Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
			Partition: c.partition.Index, CurrentLeaderEpoch: c.leaderEpoch.onWire(), LeaderEpoch: c.epoch.onWire(),
		})
	}
	if len(request.Topics) == 0 || !f.conn.Offers(kmsg.OffsetForLeaderEpoch, 2) {
		return nil
	}
	reply, failed := request.RequestWith(f.ctx, f.broker)
	f.held = slices.DeleteFunc(f.held, func(c *cursor) bool {
		if !c.unchecked() {
			return false
		}
		err := failed
		if err == nil {
			err = f.checkEpoch(c, reply)
		}
		if err != nil {
			failures = append(failures, failedCursor{c, err})
			return true
		}
		c.checked = c.leaderEpoch
		return false
	})
	return failures
}

func (f *fetcher) checkEpoch(c *cursor, reply *kmsg.OffsetForLeaderEpochResponse) error {
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			if (kafka.Partition{Topic: topic.Topic, Index: p.Partition}) != c.partition {
				continue
			}
			// An end of -1 says that the leader knows no later epoch. If its log is short, the fetch will say so.
			if p.ErrorCode != 0 || p.EndOffset < 0 || p.EndOffset >= c.next {
				return kerr.ErrorForCode(p.ErrorCode)
			}
			// A log that has been emptied may have forgotten its epochs.
			if start, err := f.listOffset(c, earliestOffset); err != nil || start >= c.next {
				return err
			}
			return &Truncated{Wanted: c.next, End: p.EndOffset}
		}
	}
	return errors.New("the broker did not say where the partition's leader epoch ends")
}
