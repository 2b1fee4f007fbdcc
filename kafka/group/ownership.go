package group

import (
	"maps"
	"slices"
	"sync"

	"github.com/weir/weir/kafka"
)

// ownership records which partitions a member owns, and since which of its assignments.
//
// Kafka checks only that a commit comes from a member of the present generation. A member that lost a partition
// and joined again passes that check, so a commit gets its Identity here, and only for partitions that have been
// the member's without a break since the transaction began.
type ownership struct {
	mu       sync.Mutex
	changed  chan struct{}              // closed and replaced when a join ends, either way
	owned    map[kafka.Partition]uint64 // the version since which it is owned
	version  uint64                     // counts assignments
	identity Identity                   // as of the last sync
	joining  bool
	ended    bool
}

func newOwnership() *ownership { return &ownership{changed: make(chan struct{})} }

func (o *ownership) partitions() []kafka.Partition {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.SortedFunc(maps.Keys(o.owned), kafka.Partition.Compare)
}

// own replaces the owned partitions, unless the member has stopped.
func (o *ownership) own(partitions []kafka.Partition) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return false
	}
	o.version++
	owned := make(map[kafka.Partition]uint64, len(partitions))
	for _, p := range partitions {
		since, kept := o.owned[p]
		if !kept {
			since = o.version
		}
		owned[p] = since
	}
	o.owned = owned
	return true
}

func (o *ownership) beginJoin() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.joining = true
}

// rests reports whether the member still has that identity, and has not begun to join again.
func (o *ownership) rests(as Identity) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.identity == as && !o.joining
}

// renew ends a join through which the member kept its partitions.
func (o *ownership) renew(id Identity) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.identity = id
	o.endJoin()
}

// dropAll gives up all partitions, and returns them.
func (o *ownership) dropAll() []kafka.Partition {
	o.mu.Lock()
	defer o.mu.Unlock()
	gone := slices.SortedFunc(maps.Keys(o.owned), kafka.Partition.Compare)
	o.owned = nil
	o.endJoin()
	return gone
}

// end gives up all partitions for good.
func (o *ownership) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.owned, o.ended = nil, true
	o.endJoin()
}

func (o *ownership) endJoin() {
	o.joining = false
	close(o.changed)
	o.changed = make(chan struct{})
}
