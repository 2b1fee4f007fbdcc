package state

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Writers wait while Pebble is further behind than this. Its own write stalls are turned off: no
// error ends one, and a stalled writer holds a lock that Close needs.
const (
	maxSublevels    = 32
	gentleSublevels = 27 // above l0CompactionThreshold, or no compaction would come
	backlogPoll     = 2 * time.Millisecond
)

// draftPrefix starts the name of an sstable that Pebble has yet to take.
const draftPrefix = "draft-"

// ingest adds an sstable to Pebble, whole and durably. It is the only way in, so the memtable stays empty:
// an ingest would have to wait for its flush, which on a full disk never comes. It needs the lock of the
// shard's write buffer.
func (s *Store) ingest(shard int32, fill func(*sstable.Writer) error) error {
	if err := s.awaitCompactions(maxSublevels); err != nil {
		return err
	}
	path := s.folder.fs.PathJoin(s.folder.path(pebbleDir), fmt.Sprintf("%s%d.sst", draftPrefix, shard))
	file, err := s.folder.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return s.check(err)
	}
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.sstableOptions)
	if err := errors.Join(fill(w), w.Close()); err != nil {
		return s.check(err)
	}
	if err := s.db.Ingest(context.Background(), []string{path}); err != nil {
		return s.check(err)
	}
	return s.failure.err() // failStop may have hidden one
}

func (s *Store) awaitCompactions(sublevels int32) error {
	for s.failure.err() == nil && s.db.Metrics().Levels[0].Sublevels > sublevels {
		time.Sleep(backlogPoll)
	}
	return s.failure.err()
}

// removeDrafts clears up after a crash.
func (f *folder) removeDrafts() error {
	names, err := f.fs.List(f.path(pebbleDir))
	for _, name := range names {
		if strings.HasPrefix(name, draftPrefix) {
			err = errors.Join(err, f.fs.Remove(f.fs.PathJoin(f.path(pebbleDir), name)))
		}
	}
	return err
}
