package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka/internal/conn"
)

// Bounds are the offsets that a partition holds.
type Bounds struct {
	Start int64
	End   int64 // the high watermark, which may lie beyond open transactions
}

// An Offset is a group's position in a partition.
type Offset struct {
	At       int64
	Metadata string
}

// Bounds returns the bounds of every partition of the topics, which must exist.
func (c *Cluster) Bounds(ctx context.Context, topics ...string) (map[Partition]Bounds, error) {
	bounds := map[Partition]Bounds{}
	if len(topics) == 0 {
		return bounds, nil // kadm would list every topic
	}
	doing := "listing the offsets of " + strings.Join(topics, ", ")
	var missing error
	err := c.Conn.Retry(ctx, doing, func() error {
		var partitions []Partition
		for _, name := range topics {
			topic, found, err := c.Locate(ctx, name)
			if !found {
				if err == nil {
					missing = fmt.Errorf("%s: topic %s does not exist", doing, name)
				}
				return err
			}
			for i := range topic.Partitions {
				partitions = append(partitions, Partition{name, i})
			}
		}
		starts, err := c.admin.ListStartOffsets(ctx, topics...)
		if err != nil {
			return err
		}
		ends, err := c.admin.ListEndOffsets(ctx, topics...)
		if err != nil {
			return err
		}
		for _, p := range partitions {
			start, hasStart := starts.Lookup(p.Topic, p.Index)
			end, hasEnd := ends.Lookup(p.Topic, p.Index)
			if !hasStart || !hasEnd {
				return fmt.Errorf("%s has no leader yet", p)
			}
			if err := cmp.Or(start.Err, end.Err); err != nil {
				return err
			}
			bounds[p] = Bounds{Start: start.Offset, End: end.Offset}
		}
		return nil
	})
	if err := cmp.Or(err, missing); err != nil {
		return nil, err
	}
	return bounds, nil
}

// Ends returns the high watermarks of a topic's partitions.
func (c *Cluster) Ends(ctx context.Context, topic string) ([]int64, error) {
	bounds, err := c.Bounds(ctx, topic)
	ends := make([]int64, len(bounds))
	for p, b := range bounds {
		ends[p.Index] = b.End
	}
	return ends, err
}

// OffsetsAt returns for each of a topic's partitions the offset of the first record with that timestamp or a later one, or else its end.
func (c *Cluster) OffsetsAt(ctx context.Context, topic string, t time.Time) (offsets []int64, err error) {
	err = c.Conn.Retry(ctx, "listing the offsets of "+topic, func() error {
		listed, err := c.admin.ListOffsetsAfterMilli(ctx, max(t.UnixMilli(), 0), topic)
		if err := cmp.Or(err, listed.Error()); err != nil {
			return err
		}
		offsets = make([]int64, len(listed[topic]))
		for index := range int32(len(offsets)) {
			at, found := listed.Lookup(topic, index)
			if !found {
				return fmt.Errorf("%s has no leader yet", Partition{topic, index})
			}
			offsets[index] = at.Offset
		}
		return nil
	})
	return offsets, err
}

// Trim deletes each partition's records before the offset. It does not wait for a cluster in trouble.
func (c *Cluster) Trim(ctx context.Context, before map[Partition]int64) error {
	if len(before) == 0 {
		return nil
	}
	var offsets kadm.Offsets
	for p, at := range before {
		offsets.AddOffset(p.Topic, p.Index, max(at, 0), -1) // to Kafka, -1 would mean everything
	}
	deleted, err := c.admin.DeleteRecords(ctx, offsets)
	topics := slices.Sorted(maps.Keys(offsets))
	return conn.Wrap("deleting consumed records from "+strings.Join(topics, ", "), cmp.Or(err, deleted.Error()))
}

// Committed returns a group's offsets, waiting out transactions that are about to change them.
//
// Name the partitions that are about to be taken over. Without names it covers those that have an offset already,
// and Kafka does not reveal a transaction that is about to give a partition its first.
func (c *Cluster) Committed(ctx context.Context, group string, partitions ...Partition) (map[Partition]Offset, error) {
	offsets := map[Partition]Offset{}
	err := c.Conn.Retry(ctx, "reading the offsets of group "+group, func() error {
		unsettled, err := c.fetchOffsets(ctx, group, partitions, true, offsets)
		if len(unsettled) > 0 {
			// Busy members may never all be between transactions at once, so ask only for the rest.
			partitions = unsettled
			return fmt.Errorf("a transaction is open on %s", unsettled[0])
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return offsets, nil
}

// LastCommitted returns a group's offsets as they are now, though an open transaction may be about to change them.
func (c *Cluster) LastCommitted(ctx context.Context, group string) (map[Partition]Offset, error) {
	offsets := map[Partition]Offset{}
	return offsets, c.Conn.Retry(ctx, "reading the offsets of group "+group, func() error {
		_, err := c.fetchOffsets(ctx, group, nil, false, offsets)
		return err
	})
}

// Stable returns a partition's last stable offset, up to which it can be read without waiting for a transaction.
func (c *Cluster) Stable(ctx context.Context, p Partition) (offset int64, err error) {
	offsets, err := c.stable(ctx, p.Topic, func(index int32) bool { return index == p.Index })
	return offsets[p], err
}

// StableOffsets is Stable for all the partitions of a topic.
func (c *Cluster) StableOffsets(ctx context.Context, topic string) (map[Partition]int64, error) {
	return c.stable(ctx, topic, func(int32) bool { return true })
}

func (c *Cluster) stable(ctx context.Context, topic string, wanted func(index int32) bool) (offsets map[Partition]int64, err error) {
	err = c.Conn.Retry(ctx, "listing the offsets of "+topic, func() error {
		listed, err := c.admin.ListCommittedOffsets(ctx, topic)
		offsets = map[Partition]int64{}
		for index, stable := range listed[topic] {
			if wanted(index) {
				offsets[Partition{topic, index}], err = stable.Offset, cmp.Or(err, stable.Err)
			}
		}
		if err == nil && len(offsets) == 0 {
			return fmt.Errorf("a partition of %s has no leader yet", topic)
		}
		return err
	})
	return offsets, err
}

func (c *Cluster) fetchOffsets(ctx context.Context, group string, partitions []Partition, stable bool, into map[Partition]Offset) (unsettled []Partition, err error) {
	wanted := kmsg.NewOffsetFetchRequestGroup()
	wanted.Group = group
	for topic, indexes := range ByTopic(partitions) {
		wanted.Topics = append(wanted.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: indexes})
	}
	req := kmsg.NewPtrOffsetFetchRequest()
	req.RequireStable = stable
	req.Groups = append(req.Groups, wanted)
	resp, err := req.RequestWith(ctx, c.Conn.Client)
	if err != nil {
		return nil, err
	}
	for _, g := range resp.Groups {
		if err := kerr.ErrorForCode(g.ErrorCode); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return nil, err
		}
		for _, t := range g.Topics {
			for _, answer := range t.Partitions {
				p := Partition{t.Topic, answer.Partition}
				switch err := kerr.ErrorForCode(answer.ErrorCode); {
				case errors.Is(err, kerr.UnstableOffsetCommit):
					unsettled = append(unsettled, p)
				case err != nil:
					return nil, conn.Wrap("reading the group's offset in "+p.String(), err)
				case answer.Offset >= 0 && answer.Metadata != nil:
					into[p] = Offset{At: answer.Offset, Metadata: *answer.Metadata}
				case answer.Offset >= 0:
					into[p] = Offset{At: answer.Offset}
				}
			}
		}
	}
	return unsettled, nil
}

// MaxGroupBatchBytes leaves a margin below the 1 MiB that is the default of message.max.bytes. A group's
// coordinator writes all that one request changes as one batch, and refuses the request if that is larger.
const MaxGroupBatchBytes = 900 << 10

// SplitCommit yields the offsets' partitions in as few parts as Kafka can store.
func SplitCommit(group string, offsets map[Partition]Offset) iter.Seq[[]Partition] {
	const recordOverhead = 80
	sorted := slices.SortedFunc(maps.Keys(offsets), Partition.Compare)
	return func(yield func([]Partition) bool) {
		start, bytes := 0, 0
		for i, p := range sorted {
			size := len(group) + len(p.Topic) + len(offsets[p].Metadata) + recordOverhead
			if bytes += size; bytes > MaxGroupBatchBytes && i > start {
				if !yield(sorted[start:i]) {
					return
				}
				start, bytes = i, size
			}
		}
		if len(sorted) > 0 {
			yield(sorted[start:])
		}
	}
}

// ByTopic yields topics and their partitions in order.
func ByTopic(partitions []Partition) iter.Seq2[string, []int32] {
	sorted := slices.SortedFunc(slices.Values(partitions), Partition.Compare)
	return func(yield func(string, []int32) bool) {
		var indexes []int32
		for i, p := range sorted {
			indexes = append(indexes, p.Index)
			if i+1 < len(sorted) && sorted[i+1].Topic == p.Topic {
				continue
			}
			if !yield(p.Topic, indexes) {
				return
			}
			indexes = nil
		}
	}
}
