package state

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// l0CompactionThreshold is six times Pebble's default. Every sstable spans its whole shard, so merging
// them later saves much rewriting, and the shards' caches and the Bloom filters absorb most reads.
const l0CompactionThreshold = 24

// retryPause keeps Pebble, which retries failed work at once, from burning a core until Close.
const retryPause = 10 * time.Millisecond

// unusedMemtable is small, since nothing is written to it.
const unusedMemtable = 64 << 10

func (s *Store) pebbleOptions(cacheBytes int64) *pebble.Options {
	o := &pebble.Options{
		FS:                    failStopFS{s.folder.fs, failStop{s}},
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
	o.Experimental.CompactionScheduler = new(serialScheduler)
	o.EnsureDefaults()
	return o
}

// get appends a stored key's value to dst: nothing, if it has none.
func (s *Store) get(from pebble.Reader, dst, storedKey []byte) ([]byte, error) {
	if err := s.enter(); err != nil {
		return dst, err
	}
	defer s.calls.Done()
	value, closer, err := from.Get(storedKey)
	if errors.Is(err, pebble.ErrNotFound) {
		return dst, nil
	}
	if err != nil {
		return dst, s.check(err)
	}
	dst = append(dst, value...)
	return dst, s.check(closer.Close())
}

func (s *Store) diskUsage(r pebble.KeyRange) (size uint64, err error) {
	err = s.whileOpen(func() error {
		size, err = s.db.EstimateDiskUsage(r.Start, r.End)
		return s.check(err)
	})
	return size, err
}

// iterate lends use an iterator over r, and reports the iterator's error.
func (s *Store) iterate(from pebble.Reader, r pebble.KeyRange, use func(*pebble.Iterator)) error {
	return s.whileOpen(func() (err error) {
		it, err := from.NewIter(&pebble.IterOptions{LowerBound: r.Start, UpperBound: r.End})
		if err != nil {
			return s.check(err)
		}
		defer func() { err = s.check(it.Close()) }()
		use(it)
		return nil
	})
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
