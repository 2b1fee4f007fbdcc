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
	store     *Store
	shard     int32
	pending   records
	unchecked int // bytes since CommitGently last looked at the compactions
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
func (r *Restorer) Commit(m Mark) error { return r.commit(m, math.MaxInt64) }

// gentleBytes take a few hundredths of a second to save.
const gentleBytes = 4 << 20

// CommitGently is Commit for a restore that runs beside shards at work, and must not hold up their commits. It
// waits for Pebble's compactions before those would have to, and leaves them no large write buffer to save.
func (r *Restorer) CommitGently(m Mark) error {
	if r.unchecked += r.Bytes(); r.unchecked > gentleBytes/4 { // asking Pebble is not free
		r.unchecked = 0
		if err := r.store.whileOpen(func() error { return r.store.awaitCompactions(gentleSublevels) }); err != nil {
			return err
		}
	}
	return r.commit(m, gentleBytes)
}

func (r *Restorer) commit(m Mark, limit int64) error {
	added := records{slices.Clone(r.pending.data), r.pending.count}
	r.pending = records{data: r.pending.data[:0]}
	return r.store.add(r.shard, &commit{records: added, mark: m}, limit)
}

// Close discards what was not committed.
func (r *Restorer) Close() { r.pending = records{} }
