// Package state keeps the keys and values of a job's shards in Pebble, behind a cache.
//
// The changelog in Kafka is the truth, and the folder a copy of a prefix of it. A shard's commits
// gather in memory, and reach Pebble as one sorted table that carries the last one's [Mark]. So it needs
// no write-ahead log: whatever survives a crash is a prefix that says where it ends.
package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"
)

var (
	// ErrCorrupt means that the folder is damaged. Closing and opening the store wipes it.
	ErrCorrupt = errors.New("local state is corrupt")
	// ErrLocked means that another store has the folder open.
	ErrLocked = errors.New("another instance is using it")
	// ErrNewerFormat means that a later release wrote the folder or the changelog.
	ErrNewerFormat = errors.New("written by a newer release of Weir")

	errClosed = errors.New("the state store is closed")
)

const (
	defaultMemory = 64 << 20
	// maxJournalBytes bounds what a crash leaves to be restored from the changelog.
	maxJournalBytes = 64 << 20
	// flushers overlap their waits for the disk.
	flushers = 4
)

// Options configure a Store. The zero value is usable.
type Options struct {
	// Memory is the bytes for Pebble's block cache and for commits that are not yet saved, 64 MiB by default.
	// The shards' caches come on top.
	Memory int64
	// FS is the operating system's by default.
	FS vfs.FS
	// Logger is silent by default.
	Logger *slog.Logger
}

// Store is one folder's shards. Its methods are safe for concurrent use.
type Store struct {
	folder       *folder
	logger       *slog.Logger
	journalBytes int64 // for all journals together

	db           *pebble.DB
	failure      *failure
	tableOptions sstable.WriterOptions
	journaled    atomic.Int64 // the journals' sizes

	mu       sync.Mutex
	closed   bool
	journals map[int32]*journal
	calls    sync.WaitGroup
}

// Open opens or creates the store in dir. A corrupt one is wiped, to be restored from the changelog.
func Open(dir string, o Options) (*Store, error) {
	s, err := open(dir, Options{
		Memory: cmp.Or(o.Memory, defaultMemory),
		FS:     cmp.Or(o.FS, vfs.Default),
		Logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open the state folder %s: %w", dir, err)
	}
	return s, nil
}

func open(dir string, o Options) (*Store, error) {
	folder, err := openFolder(o.FS, dir)
	if err != nil {
		return nil, err
	}
	s := &Store{folder: folder, logger: o.Logger, journalBytes: min(max(o.Memory/2, 64<<10), maxJournalBytes), journals: map[int32]*journal{}}
	err = s.openDB(o.Memory)
	if err != nil && !isEnvironmental(err) {
		s.logger.Warn("wiping corrupt local state", "dir", dir, "error", err.Error())
		if err = folder.distrust(); err == nil {
			err = s.openDB(o.Memory)
		}
	}
	if err != nil {
		return nil, errors.Join(err, folder.lock.Close())
	}
	return s, nil
}

// isEnvironmental tells a fault of the machine, which wiping would not cure, from bad contents.
func isEnvironmental(err error) bool {
	var errno syscall.Errno
	return errors.As(err, &errno) && !errors.Is(err, fs.ErrNotExist)
}

func (s *Store) openDB(memory int64) (err error) {
	if err = s.folder.wipeUnlessTrusted(); err != nil {
		return err
	}
	s.failure = newFailure()
	options := s.pebbleOptions(memory - s.journalBytes)
	if s.db, err = pebble.Open(s.folder.path(tablesDir), options); err != nil {
		return cmp.Or(s.failure.err(), err)
	}
	s.tableOptions = options.MakeWriterOptions(0, s.db.TableFormat())
	s.tableOptions.Compression = sstable.NoCompression // left to compactions, which much of it does not live to see
	if _, err = s.Marks(); err == nil {
		err = s.folder.removeDrafts()
	}
	if err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

// InstanceID is a random name that is made once per folder, and outlives a wipe.
func (s *Store) InstanceID() string { return s.folder.instanceID }

// Failed delivers, once, the error that put the store out of use, such as a full disk or
// [ErrCorrupt]. From then on every call that needs the disk returns it.
func (s *Store) Failed() <-chan error { return s.failure.first }

// Flush makes all that was applied or restored survive a crash.
func (s *Store) Flush() error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.calls.Done()
	return s.flush()
}

func (s *Store) flush() error {
	var saving errgroup.Group
	saving.SetLimit(flushers)
	for _, j := range s.allJournals() {
		saving.Go(func() error { return s.save(j) })
	}
	return saving.Wait()
}

// Close waits for the calls under way, flushes and releases the folder. It does not repeat a failure
// from before it was called.
func (s *Store) Close() error {
	s.mu.Lock()
	closed := s.closed
	s.closed = true
	s.mu.Unlock()
	if closed {
		return nil
	}
	s.calls.Wait()
	var err error
	if s.failure.err() == nil {
		err = s.flush()
	}
	return errors.Join(err, s.db.Close(), s.folder.lock.Close())
}

// enter admits a call that uses Pebble, which panics once closed. The caller ends with calls.Done.
func (s *Store) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	if err := s.failure.err(); err != nil {
		return err
	}
	s.calls.Add(1)
	return nil
}

// check puts the store out of use if err is not nil, and then returns the first such error.
func (s *Store) check(err error) error {
	if err == nil {
		return nil
	}
	if pebble.IsCorruptionError(err) {
		err = fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if errors.Is(err, ErrCorrupt) {
		err = errors.Join(err, s.folder.distrust())
	}
	s.failure.set(fmt.Errorf("state in %s: %w", s.folder.dir, err))
	return s.failure.err()
}

// failure holds a store's first error.
type failure struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	once   sync.Once
	first  chan error
}

func newFailure() *failure {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &failure{ctx: ctx, cancel: cancel, first: make(chan error, 1)}
}

func (f *failure) set(err error) {
	f.once.Do(func() {
		f.cancel(err)
		f.first <- err
	})
}

func (f *failure) err() error { return context.Cause(f.ctx) }
