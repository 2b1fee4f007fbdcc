package engine

import (
	"context"
	"fmt"

	"github.com/weir/weir/kafka"
)

// unlessOvertaken returns loss, the failure to find what follows a position, unless the job has committed beyond it.
//
// An instance that was frozen may not know yet that its partition has moved. What the new owner has since consumed
// is then rightly gone, by trimming, retention or compaction.
func (s *session) unlessOvertaken(ctx context.Context, p kafka.Partition, at position, loss error) error {
	offsets, err := s.cluster.LastCommitted(ctx, s.names.group)
	if err != nil {
		return err
	}
	if now := positionsIn(offsets)[p]; now.Offset > at.Offset || at.Changelog != 0 && now.Changelog > at.Changelog {
		return fmt.Errorf("%w: another has read on in %s", kafka.ErrFenced, p)
	}
	return loss
}
