package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/state"
)

// dropStale removes the positions that the changelog has moved past, so that it is asked instead.
//
// The group's offsets are only a copy. One that was restored from a backup looks like any other, and going on from it
// would count records twice. So each says where the changelog ended at its commit, and is believed only if nothing
// that was written from there on supersedes it. That costs a read of the changelog's last few records.
func (in *instance) dropStale(ctx context.Context, t *topics, positions map[kafka.Partition]position) error {
	if len(positions) == 0 {
		return nil
	}
	bounds, err := in.cluster.Bounds(ctx, in.names.state)
	if err != nil {
		return err
	}
	// after visits the keys in a partition of the changelog, from an offset to its end.
	after := func(ctx context.Context, index int32, from int64, visit func(key []byte, offset int64) error) error {
		p := kafka.Partition{Topic: in.names.state, Index: index}
		if from+1 >= bounds[p].End {
			return nil // only the commit's marker follows
		}
		return fetch.Replay(ctx, in.cluster, p, max(from, bounds[p].Start), bounds[p].End, func(b *record.Batch) error {
			for i, key := range b.Keys {
				if err := visit(key, b.Offsets[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}

	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(maxRestores)
	changed := make([]bool, t.shards()) // by shard
	oldest := int64(math.MaxInt64)
	for p, at := range positions {
		switch {
		case !at.sameTopics(in.stamp(t)): // checkStamp refuses it
		case p.Topic != in.names.shuffle && at.Ledger == 0: // the first release did not say
			delete(positions, p)
		case p.Topic != in.names.shuffle:
			oldest = min(oldest, at.Ledger)
		default:
			reading.Go(func() error {
				err := after(ctx, p.Index, at.Changelog, func(key []byte, _ int64) error {
					if isLedgerKey(key) {
						return nil
					}
					return errSuperseded
				})
				if changed[p.Index] = errors.Is(err, errSuperseded); changed[p.Index] {
					return nil
				}
				return err
			})
		}
	}
	written := map[string]int64{} // the offset of each key's last record in the ledger
	if oldest != math.MaxInt64 {
		reading.Go(func() error {
			return after(ctx, ledgerPartition, oldest, func(key []byte, offset int64) error {
				if isLedgerKey(key) {
					written[string(key)] = offset
				}
				return nil
			})
		})
	}
	if err := reading.Wait(); err != nil {
		return fmt.Errorf("comparing the group's offsets with %s: %w", in.names.state, err)
	}
	maps.DeleteFunc(positions, func(p kafka.Partition, at position) bool {
		offset, rewritten := written[string(positionKey(p))]
		stale := at.sameTopics(in.stamp(t)) && (rewritten && offset >= at.Ledger || p.Topic == in.names.shuffle && changed[p.Index])
		if stale {
			in.log.Warn("the group's offset is older than the job's state; going on from the state", "topic", p.Topic, "partition", p.Index)
		}
		return stale
	})
	return nil
}

var errSuperseded = errors.New("the shard has changed since")

func isLedgerKey(key []byte) bool { return len(key) > 0 && key[0] == state.LedgerPrefix }

// sameTopics reports whether two stamps speak of the same changelog and shuffle, in a format that other can read.
func (s stamp) sameTopics(other stamp) bool {
	s.Plan, s.Edition, s.Record, s.Version = other.Plan, other.Edition, other.Record, max(s.Version, other.Version)
	return s == other
}
