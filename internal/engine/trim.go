package engine

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/kafka"
)

// A trimmer remembers how far the shuffle may be deleted: up to each shard's committed offset.
type trimmer struct {
	mu      sync.Mutex
	offsets map[kafka.Partition]int64
	last    time.Time // the coordinator's
}

func (t *trimmer) committed(p kafka.Partition, offset int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.offsets == nil {
		t.offsets = map[kafka.Partition]int64{}
	}
	t.offsets[p] = offset
}

func (t *trimmer) take() (offsets map[kafka.Partition]int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	offsets, t.offsets = t.offsets, nil
	return offsets
}

func (s *session) trimSometimes() {
	if time.Since(s.trimmer.last) < trimInterval {
		return
	}
	s.trimmer.last = time.Now()
	s.background.Go(s.trim)
}

// trim deletes the consumed messages.
func (s *session) trim() {
	offsets := s.trimmer.take()
	if len(offsets) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, trimInterval)
	defer cancel()
	if err := s.cluster.Trim(ctx, offsets); err != nil && s.ctx.Err() == nil {
		s.log.Warn("could not trim the shuffle, which grows until that succeeds", "error", err)
	}
}
