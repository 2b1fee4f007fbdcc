package engine

import (
	"context"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/state"
)

// restore brings a shard's store to the end of a span of its changelog.
//
// The changelog is the truth, and the store a copy of a prefix of it, with a mark that says where that ends.
// So only the rest has to be read, and a crash in the middle leaves a longer prefix. The copy is useless, and
// is rebuilt from the start, if it is of another changelog, if it goes further than the changelog does, or if
// it is so old that compaction may have removed a tombstone which it has not seen.
//
// The span ends where the shard's last commit did, or else at the high watermark. Reading committed records
// up to there waits for any transaction that a dead owner has left open.
func (s *scope) restore(ctx context.Context, changelog kafka.Partition, span kafka.Bounds) error {
	defer s.options.Observer.Restoring(changelog.Index, 0)
	began, topic := time.Now(), s.topics.state
	mark, err := s.usableMark(changelog.Index, span)
	if err != nil || mark.Offset == span.End {
		return err
	}

	restorer, records := s.store.Restore(changelog.Index), 0
	defer restorer.Close()
	err = fetch.Replay(ctx, s.cluster, changelog, max(mark.Offset, span.Start), span.End, func(b *record.Batch) error {
		for i, key := range b.Keys {
			if err := restorer.Add(key, b.Values[i]); err != nil {
				return &Failure{err}
			}
			mark.Offset = b.Offsets[i] + 1
		}
		records += len(b.Keys)
		s.options.Observer.Restored(int64(len(b.Keys)))
		s.options.Observer.Restoring(changelog.Index, span.End-mark.Offset)
		if restorer.Bytes() < s.options.CommitBytes/maxRestores {
			return faultPoint("restoring")
		}
		return storeFailure(restorer.Commit(mark))
	})
	if err != nil {
		return err
	}
	if err := restorer.Commit(state.Mark{Topic: topic.ID, Offset: span.End, Time: began}); err != nil {
		return &Failure{err}
	}
	if records > 0 {
		s.log.Info("restored", "shard", changelog.Index, "records", records, "took", time.Since(began).Round(time.Millisecond))
	}
	return nil
}

// usableMark returns the place from which a shard's store can be restored. It first empties a store that is useless.
func (s *scope) usableMark(shard int32, span kafka.Bounds) (state.Mark, error) {
	topic := s.topics.state
	mark, found, err := s.store.Mark(shard)
	ofChangelog := found && mark.Topic == topic.ID
	switch {
	case err != nil:
	case ofChangelog && mark.Offset == span.End:
		mark.Time = time.Now()
		return mark, nil
	case ofChangelog && mark.Offset < span.End && time.Since(mark.Time) <= topic.DeleteRetention/2:
		return mark, nil
	case found:
		s.log.Info("the state on disk is too old or from another changelog; rebuilding it", "shard", shard)
		err = s.store.Drop(shard)
	}
	return state.Mark{Topic: topic.ID, Time: time.Now()}, storeFailure(err)
}
