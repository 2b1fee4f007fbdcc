package state

import (
	"fmt"
	"math"
	"slices"
)

// Restorer replays a shard's changelog into the store. It is for one goroutine, while no [Shard] of
// that number is in use.
//
// A record holds a key's whole value, so its last record alone decides it. That is why Kafka may compact
// the changelog, and why a restore that is cut short can go on from the mark of its last saved Commit.
// The caller checks that the mark is of this changelog, and recent enough that no tombstone after it is gone.
type Restorer struct {
	store   *Store
	shard   int32
	pending records
}

// Restore starts replaying a shard's changelog from its [Mark], or from the start if it has none.
func (s *Store) Restore(shard int32) *Restorer { return &Restorer{store: s, shard: shard} }

// Add copies a changelog record for the next Commit. A nil value deletes the key.
func (r *Restorer) Add(changelogKey, value []byte) error {
	switch {
	case len(changelogKey) == 0 || changelogKey[0] == 0:
		return fmt.Errorf("the changelog of shard %d has a record that Weir did not write: its key has no format", r.shard)
	case changelogKey[0] == LedgerPrefix:
		return nil
	case changelogKey[0] > FormatByte:
		return fmt.Errorf("the changelog of shard %d was %w", r.shard, newerFormat(int(changelogKey[0])))
	case value != nil && len(value) == 0:
		return fmt.Errorf("the changelog of shard %d has a record that Weir did not write: its value is empty", r.shard)
	}
	r.pending.add(changelogKey[1:], value, false)
	return nil
}

// Bytes is the size of the records added since the last Commit.
func (r *Restorer) Bytes() int { return len(r.pending.data) }

// Commit applies the records added since the last one, atomically with the mark.
func (r *Restorer) Commit(m Mark) error {
	added := records{slices.Clone(r.pending.data), r.pending.count}
	r.pending = records{data: r.pending.data[:0]}
	return r.store.add(r.shard, &commit{records: added, mark: m}, math.MaxInt64)
}

// Close discards what was not committed.
func (r *Restorer) Close() { r.pending = records{} }
