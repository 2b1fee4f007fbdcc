package state

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// Writers wait while Pebble is further behind than this. Its own write stalls are turned off: no
// error ends one, and a stalled writer holds a lock that Close needs.
const (
	maxMemtables = 2
	maxSublevels = 24
	backlogPoll  = 2 * time.Millisecond
)

// l0CompactionThreshold is three times Pebble's default. Every flush spans all the shards, so merging
// them later saves much rewriting, and the shards' caches and the bloom filters absorb most reads.
const l0CompactionThreshold = 12

// retryPause keeps Pebble, which retries failed work at once, from burning a core until Close.
const retryPause = 10 * time.Millisecond

// memtableSize leaves half of memory to blocks: Pebble takes memtables out of its cache.
func memtableSize(memory int64) uint64 { return uint64(min(max(memory/4, 64<<10), 64<<20)) }

func (s *Store) pebbleOptions(memory int64) *pebble.Options {
	o := &pebble.Options{
		FS:                          fusedFS{FS: s.folder.fs, fuse: fuse{s}},
		FormatMajorVersion:          pebble.FormatTableFormatV6,
		DisableWAL:                  true,
		CacheSize:                   max(memory, 1<<20),
		MemTableSize:                s.memtableSize,
		MemTableStopWritesThreshold: math.MaxInt32,
		L0CompactionThreshold:       l0CompactionThreshold,
		L0StopWritesThreshold:       math.MaxInt32,
		Logger:                      pebbleLogger{s},
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) {
				if !errors.Is(err, pebble.ErrCancelledCompaction) {
					_ = s.check(err)
					time.Sleep(retryPause)
				}
			},
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				_ = s.check(fmt.Errorf("%s: %w", info.Path, errors.Join(info.Details, pebble.ErrCorruption)))
			},
		},
	}
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // the other levels inherit it
	return o
}

// write commits a batch, after waiting for Pebble to catch up if it has to.
func (s *Store) write(batch *pebble.Batch) error {
	if s.unchecked.Add(uint64(batch.Len())) >= s.memtableSize/8 {
		for s.backlogged() {
			select {
			case <-s.failure.ctx.Done():
				return s.failure.err()
			case <-time.After(backlogPoll):
			}
		}
		s.unchecked.Store(0)
	}
	return s.check(batch.Commit(pebble.NoSync))
}

func (s *Store) backlogged() bool {
	m := s.db.Metrics()
	return m.MemTable.Size > maxMemtables*s.memtableSize || m.Levels[0].Sublevels > maxSublevels
}

// get appends a stored key's value to dst: nothing, if it has none.
func (s *Store) get(dst, storedKey []byte) ([]byte, error) {
	if err := s.enter(); err != nil {
		return dst, err
	}
	defer s.calls.Done()
	value, closer, err := s.db.Get(storedKey)
	if errors.Is(err, pebble.ErrNotFound) {
		return dst, nil
	}
	if err != nil {
		return dst, s.check(err)
	}
	dst = append(dst, value...)
	return dst, s.check(closer.Close())
}

func (s *Store) diskUsage(lower, upper []byte) (uint64, error) {
	if err := s.enter(); err != nil {
		return 0, err
	}
	defer s.calls.Done()
	size, err := s.db.EstimateDiskUsage(lower, upper)
	return size, s.check(err)
}

// iterate lends use an iterator over [lower, upper), and reports the iterator's error.
func (s *Store) iterate(lower, upper []byte, use func(*pebble.Iterator)) (err error) {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.calls.Done()
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return s.check(err)
	}
	defer func() { err = s.check(it.Close()) }()
	use(it)
	return nil
}

type pebbleLogger struct{ store *Store }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.store.logger.Debug("pebble", "message", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.store.logger.Warn("pebble", "message", fmt.Sprintf(format, args...))
}

// Fatalf must not return. With disk errors kept from Pebble, only a broken invariant of its own leads
// here; the next start then begins afresh.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	panic(l.store.check(fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))))
}
