package state

import (
	"fmt"
	"math"
	"slices"
)

// Restorer replays a shard's changelog into the store. It is for one goroutine, while no [Shard] of
// that number is in use.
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
	return r.store.commit(r.shard, added, m, math.MaxInt64, nil)
}

// Close discards what was not committed.
func (r *Restorer) Close() { r.pending = records{} }
