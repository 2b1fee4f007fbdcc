package state

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// l0CompactionThreshold is six times Pebble's default. Every table spans its whole shard, so merging
// them later saves much rewriting, and the shards' caches and the bloom filters absorb most reads.
const l0CompactionThreshold = 24

// retryPause keeps Pebble, which retries failed work at once, from burning a core until Close.
const retryPause = 10 * time.Millisecond

// unusedMemtable is small, since nothing is written to it.
const unusedMemtable = 64 << 10

func (s *Store) pebbleOptions(cacheBytes int64) *pebble.Options {
	o := &pebble.Options{
		FS:                    fusedFS{FS: s.folder.fs, fuse: fuse{s}},
		FormatMajorVersion:    pebble.FormatTableFormatV6,
		DisableWAL:            true,
		CacheSize:             max(cacheBytes, 1<<20),
		MemTableSize:          unusedMemtable,
		L0CompactionThreshold: l0CompactionThreshold,
		L0StopWritesThreshold: math.MaxInt32,
		Logger:                pebbleLogger{s},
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
	// The default scheduler wakes ten times a second to see if more compactions are allowed, which is most
	// of an idle job's CPU. With a fixed number, the end of each compaction is enough to start the next.
	o.CompactionConcurrencyRange = func() (lower, upper int) { return 1, 1 }
	o.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	o.EnsureDefaults()
	return o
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
