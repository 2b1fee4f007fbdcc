package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/kafka/group"
)

// A waiver is what --skip-lost accepts: the losses that had happened when the process started. Whoever passed the flag
// has been told of those. A later loss is news, and stops the job as it would without the flag.
//
// The zero value accepts nothing.
type waiver struct {
	topics    map[string][16]byte // the sources' IDs
	bounds    map[kafka.Partition]kafka.Bounds
	committed map[kafka.Partition]position
	read      map[kafka.Partition]bool // a broker has since accepted the partition's position
}

// recordWaiver notes the state of the sources, once in the life of a Service.
func (in *instance) recordWaiver(ctx context.Context, t *topics) error {
	if !in.options.SkipLost || in.waiver.topics != nil {
		return nil
	}
	bounds, err := in.cluster.Bounds(ctx, t.sourceNames()...)
	if err != nil {
		return err
	}
	offsets, err := in.cluster.LastCommitted(ctx, in.names.group)
	if err != nil {
		return err
	}
	in.waiver = waiver{map[string][16]byte{}, bounds, positionsIn(offsets), map[kafka.Partition]bool{}}
	for _, topic := range slices.Concat(t.sets...) {
		in.waiver.topics[topic.Name] = topic.ID
	}
	return nil
}

func (w *waiver) noteRead(p kafka.Partition) {
	if w.read != nil {
		w.read[p] = true
	}
}

// coversTopic reports whether this very topic was there at the start.
func (w *waiver) coversTopic(topic kafka.Topic) bool {
	id, ok := w.topics[topic.Name]
	return ok && id == topic.ID
}

// coversDeletion reports whether the partition's next record was gone at the start. Retention
// may have gone on since, while the instance loaded its state: that is the same loss.
func (w *waiver) coversDeletion(p *partition) bool {
	return w.coversTopic(p.topic) && p.next < w.bounds[p.Partition].Start
}

// coversTruncation reports whether the partition is still where it was at the start, and no broker has accepted that position.
func (w *waiver) coversTruncation(p *partition) bool {
	at, known := w.committed[p.Partition]
	return w.coversTopic(p.topic) && !w.read[p.Partition] && (!known || p.next <= at.Offset)
}

// failed handles the error that ended the reading of a source partition.
func (s *sources) failed(p *partition, err error) error {
	var what string
	var resume int64
	var waived bool
	truncated, isTruncated := errors.AsType[*fetch.Truncated](err)
	outside, isOutside := errors.AsType[*fetch.OutOfRange](err)
	switch {
	case isTruncated:
		what, resume, waived = truncated.Error(), truncated.End, s.waiver.coversTruncation(p)
	case isOutside && outside.Wanted > outside.End:
		what = fmt.Sprintf("it was read up to offset %d but now ends at %d, so the brokers have lost %d records", outside.Wanted, outside.End, outside.Wanted-outside.End)
		resume, waived = outside.End, s.waiver.coversTruncation(p)
	case isOutside:
		what = fmt.Sprintf("%d records (offsets %d to %d) were deleted before they were read, probably by retention", outside.Start-outside.Wanted, outside.Wanted, outside.Start-1)
		resume, waived = outside.Start, s.waiver.coversDeletion(p)
	default:
		return fmt.Errorf("reading %s: %w", p.Topic, err)
	}
	if !waived {
		return s.lossUnlessFenced(s.ctx, p.Partition, position{Offset: p.next},
			failure("partition %d of %s: %s. To go on without them, %s", p.Index, p.Topic, what, s.skipLostAdvice()))
	}
	s.log.Warn("skipping lost input", "topic", p.Topic, "partition", p.Index, "what", what)
	p.next, p.epoch, p.half, p.sealed, p.end = resume, 0, partial{}, min(p.sealed, resume), max(p.end, resume)
	s.follow(p)
	return nil
}

func (s *Service) skipLostAdvice() string {
	if s.options.SkipLost {
		return "run with --skip-lost again: it covers only what was lost before the start"
	}
	return "run with --skip-lost"
}

// failed handles the error that ended the reading of a shard's messages. No loss of those can be skipped.
func (in *inboxes) failed(p kafka.Partition, err error) error {
	var wanted int64
	if truncated, ok := errors.AsType[*fetch.Truncated](err); ok {
		wanted = truncated.Wanted
	} else if outside, ok := errors.AsType[*fetch.OutOfRange](err); ok {
		wanted = outside.Wanted
	} else {
		return fmt.Errorf("reading %s: %w", p.Topic, err)
	}
	return in.lossUnlessFenced(in.ctx, p, position{Offset: wanted},
		failure("partition %d of %s has lost messages: %v. %s", p.Index, p.Topic, err, startAfresh))
}

// lossUnlessFenced returns loss, the failure to find what follows a position, unless the job has committed beyond it.
//
// An instance that was frozen may not know yet that its partition has moved. What the new owner has since consumed
// is then rightly gone, by trimming, retention or compaction.
func (s *scope) lossUnlessFenced(ctx context.Context, p kafka.Partition, at position, loss error) error {
	offsets, err := s.cluster.LastCommitted(ctx, s.names.group)
	if err != nil {
		return err
	}
	if now := positionsIn(offsets)[p]; now.Offset > at.Offset || at.Changelog != 0 && now.Changelog > at.Changelog {
		return fmt.Errorf("%w: another has read on in %s", group.ErrFenced, p)
	}
	return loss
}
