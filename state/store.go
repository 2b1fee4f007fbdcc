// Package state keeps the keys and values of a job's shards in Pebble, behind a cache.
//
// The changelog in Kafka is the truth, and the state folder a copy of a prefix of it. A write takes four steps:
//
//  1. [Shard.Put] writes to the shard's cache, where reads see it at once.
//  2. [Shard.Freeze] turns the writes into [Changes], whose records the caller commits to the changelog.
//  3. [Changes.Apply] then adds them to the shard's write buffer, with a [Mark]: their end in the changelog.
//  4. The buffer is saved: Pebble ingests its commits as one sstable, which also carries the last mark.
//
// An ingest is atomic and durable, so no write-ahead log is needed. Whatever survives a crash is a prefix
// of the changelog that says where it ends, and a [Restorer] replays the rest.
package state

import (
	"cmp"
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
	// maxBufferBytes bounds what a crash leaves to be restored from the changelog.
	maxBufferBytes = 64 << 20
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
	folder      *folder
	logger      *slog.Logger
	bufferBytes int64 // for all write buffers together

	db             *pebble.DB
	failure        *failure
	sstableOptions sstable.WriterOptions
	buffered       atomic.Int64 // the write buffers' sizes

	mu      sync.Mutex
	closed  bool
	buffers map[int32]*writeBuffer
	readers map[int32]*reader
	calls   sync.WaitGroup
}

// Open opens or creates the store in dir. A corrupt one is wiped, to be restored from the changelog.
func Open(dir string, o Options) (*Store, error) {
	s := &Store{logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), buffers: map[int32]*writeBuffer{}, readers: map[int32]*reader{}}
	if err := s.open(cmp.Or(o.FS, vfs.Default), dir, cmp.Or(o.Memory, defaultMemory)); err != nil {
		return nil, fmt.Errorf("cannot open the state folder %s: %w", dir, err)
	}
	return s, nil
}

func (s *Store) open(filesystem vfs.FS, dir string, memory int64) error {
	folder, err := openFolder(filesystem, dir)
	if err != nil {
		return err
	}
	s.folder, s.bufferBytes = folder, min(max(memory/2, 64<<10), maxBufferBytes)
	err = s.openDB(memory)
	if err != nil && !isEnvironmental(err) {
		s.logger.Warn("wiping corrupt local state", "dir", dir, "error", err.Error())
		err = folder.distrust()
		if err == nil {
			err = s.openDB(memory)
		}
	}
	if err != nil {
		return errors.Join(err, folder.lock.Close())
	}
	return nil
}

// isEnvironmental tells a fault of the machine, which wiping would not cure, from bad contents.
func isEnvironmental(err error) bool {
	var errno syscall.Errno
	return errors.As(err, &errno) && !errors.Is(err, fs.ErrNotExist)
}

func (s *Store) openDB(memory int64) error {
	err := s.folder.wipeUnlessTrusted()
	if err != nil {
		return err
	}
	s.failure = &failure{first: make(chan error, 1)}
	options := s.pebbleOptions(memory - s.bufferBytes)
	s.db, err = pebble.Open(s.folder.path(pebbleDir), options)
	if err != nil {
		return cmp.Or(s.failure.err(), err)
	}
	s.sstableOptions = options.MakeWriterOptions(0, s.db.TableFormat())
	s.sstableOptions.Compression = sstable.NoCompression // left to compactions, which much of it does not live to see
	_, err = s.Marks()                                   // finds damage to them now, while a wipe is still easy
	if err == nil {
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
func (s *Store) Flush() error { return s.whileOpen(s.flush) }

// Size returns the bytes of Pebble's files, and those of the commits that are in memory until they are saved.
// Both are 0 once the store is closed or has failed.
func (s *Store) Size() (disk, unsaved int64) {
	if s.enter() != nil {
		return 0, 0
	}
	defer s.calls.Done()
	return int64(s.db.Metrics().DiskSpaceUsage()), s.buffered.Load()
}

func (s *Store) flush() error {
	var saving errgroup.Group
	saving.SetLimit(flushers)
	for _, b := range s.allBuffers() {
		saving.Go(func() error { return s.save(b) })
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
	for _, r := range s.readers {
		_ = r.close() // a read has reported its error
	}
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

func (s *Store) whileOpen(call func() error) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.calls.Done()
	return call()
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
	cause atomic.Pointer[error]
	first chan error
}

func (f *failure) set(err error) {
	if f.cause.CompareAndSwap(nil, &err) {
		f.first <- err
	}
}

func (f *failure) err() error {
	if err := f.cause.Load(); err != nil {
		return *err
	}
	return nil
}
