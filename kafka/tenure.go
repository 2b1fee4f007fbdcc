package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// A tenure is the record of what a member owns and since when.
//
// Kafka checks only that a commit comes from a member of the present generation. A member that lost a partition
// and joined again passes that check, so a commit gets its credentials here, and only for partitions that have been
// the member's without a break since the transaction began.
type tenure struct {
	mu         sync.Mutex
	changed    chan struct{} // closed and replaced when a join ends, either way
	owned      map[Partition]moment
	now        moment
	membership membership // as of the last sync
	joining    bool
	ended      bool
}

// A moment counts assignments.
type moment uint64

// A membership is what Kafka knows a member by.
type membership struct {
	member     string
	generation int32
}

func newTenure() *tenure { return &tenure{changed: make(chan struct{})} }

func (t *tenure) moment() moment {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.now
}

func (t *tenure) partitions() []Partition {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Keys(t.owned), comparePartitions)
}

// own replaces the owned partitions, unless the tenure has ended.
func (t *tenure) own(partitions []Partition) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return false
	}
	t.now++
	owned := make(map[Partition]moment, len(partitions))
	for _, p := range partitions {
		since, kept := t.owned[p]
		if !kept {
			since = t.now
		}
		owned[p] = since
	}
	t.owned = owned
	return true
}

func (t *tenure) beginJoin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.joining = true
}

// renew ends a join through which the member kept its partitions.
func (t *tenure) renew(m membership) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.membership = m
	t.endJoin()
}

// forfeit gives up all partitions, and returns them.
func (t *tenure) forfeit() []Partition {
	t.mu.Lock()
	defer t.mu.Unlock()
	gone := slices.SortedFunc(maps.Keys(t.owned), comparePartitions)
	t.owned = nil
	t.endJoin()
	return gone
}

// end gives up all partitions for good.
func (t *tenure) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.owned, t.ended = nil, true
	t.endJoin()
}

func (t *tenure) endJoin() {
	t.joining = false
	close(t.changed)
	t.changed = make(chan struct{})
}

// vouch returns the membership under which to commit work that began at the given moment.
func (t *tenure) vouch(began moment, offsets map[Partition]Offset) (membership, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for p := range offsets {
		if since, owned := t.owned[p]; !owned || since > began {
			return membership{}, fmt.Errorf("%w: %s was not its own throughout the transaction", ErrFenced, p)
		}
	}
	return t.membership, nil
}

var errLeftBehind = fmt.Errorf("%w: the group has moved on without it", ErrFenced)

// awaitSuccessor waits until there is reason to ask vouch again, after Kafka has called a membership outdated.
func (t *tenure) awaitSuccessor(ctx context.Context, outdated membership) error {
	t.mu.Lock()
	current, joining, changed := t.membership, t.joining, t.changed
	t.mu.Unlock()
	if current != outdated {
		return nil
	}
	if !joining {
		return errLeftBehind
	}
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for a rebalance: %w", ctx.Err())
	}
}
