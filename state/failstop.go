package state

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// failStop stands between Pebble and the disk, and stops all changes at the first error. Pebble copes when
// it cannot write an sstable, but ends the process when it cannot write its manifest or sync a directory.
// So such an error fails the store instead, and is hidden from Pebble. From then on changes are only
// pretended: the folder stays as a crash at that moment would have left it, and Pebble can close.
type failStop struct{ store *Store }

// attempt reports whether the change was really made.
func (f failStop) attempt(change func() error) bool {
	return f.store.failure.err() == nil && f.store.check(change()) == nil
}

type failStopFS struct {
	vfs.FS
	failStop
}

func (f failStopFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasSuffix(name, ".sst") {
		if err := f.store.failure.err(); err != nil {
			return nil, err
		}
		return f.FS.Create(name, category)
	}
	return f.open(func() (vfs.File, error) { return f.FS.Create(name, category) })
}

func (f failStopFS) OpenDir(name string) (vfs.File, error) {
	return f.open(func() (vfs.File, error) { return f.FS.OpenDir(name) })
}

func (f failStopFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.open(func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) })
}

func (f failStopFS) open(open func() (vfs.File, error)) (file vfs.File, err error) {
	if !f.attempt(func() error { file, err = open(); return err }) {
		file = vfs.NewMemFile(nil)
	}
	return failStopFile{file, f.failStop}, nil
}

func (f failStopFS) Rename(old, name string) error {
	f.attempt(func() error { return f.FS.Rename(old, name) })
	return nil
}

func (f failStopFS) Remove(name string) error {
	f.attempt(func() error {
		// Pebble also removes sstables that it gave up on before making them.
		if err := f.FS.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	return nil
}

type failStopFile struct {
	vfs.File
	failStop
}

func (f failStopFile) Write(p []byte) (int, error) {
	f.attempt(func() error { _, err := f.File.Write(p); return err })
	return len(p), nil
}

func (f failStopFile) Sync() error {
	f.attempt(f.File.Sync)
	return nil
}

func (f failStopFile) SyncData() error { return f.Sync() }

func (f failStopFile) SyncTo(int64) (fullSync bool, err error) { return true, f.Sync() }

// Preallocate is for the write-ahead log, which stays empty.
func (failStopFile) Preallocate(_, _ int64) error { return nil }

func (f failStopFile) Close() error {
	_ = f.store.check(f.File.Close())
	return nil
}
