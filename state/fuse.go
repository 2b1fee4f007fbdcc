package state

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fuse stands between Pebble and the disk. Pebble copes when it cannot write a table, but ends the
// process when it cannot write its manifest or sync a directory. So such an error fails the store
// instead, and is hidden from Pebble. Once the store has failed, changes are only pretended: the
// folder stays as a crash at that moment would have left it, and Pebble can close in peace.
type fuse struct{ store *Store }

// attempt reports whether the change was really made.
func (f fuse) attempt(change func() error) bool {
	return f.store.failure.err() == nil && f.store.check(change()) == nil
}

type fusedFS struct {
	vfs.FS
	fuse
}

func (f fusedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasSuffix(name, ".sst") {
		if err := f.store.failure.err(); err != nil {
			return nil, err
		}
		return f.FS.Create(name, category)
	}
	return f.open(func() (vfs.File, error) { return f.FS.Create(name, category) })
}

func (f fusedFS) OpenDir(name string) (vfs.File, error) {
	return f.open(func() (vfs.File, error) { return f.FS.OpenDir(name) })
}

func (f fusedFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.open(func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) })
}

func (f fusedFS) open(open func() (vfs.File, error)) (file vfs.File, err error) {
	if !f.attempt(func() error { file, err = open(); return err }) {
		file = vfs.NewMemFile(nil)
	}
	return fusedFile{file, f.fuse}, nil
}

func (f fusedFS) Rename(old, name string) error {
	f.attempt(func() error { return f.FS.Rename(old, name) })
	return nil
}

func (f fusedFS) Remove(name string) error {
	f.attempt(func() error {
		// Pebble also removes tables that it gave up on before making them.
		if err := f.FS.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	return nil
}

type fusedFile struct {
	vfs.File
	fuse
}

func (f fusedFile) Write(p []byte) (int, error) {
	f.attempt(func() error { _, err := f.File.Write(p); return err })
	return len(p), nil
}

func (f fusedFile) Sync() error {
	f.attempt(f.File.Sync)
	return nil
}

func (f fusedFile) SyncData() error { return f.Sync() }

func (f fusedFile) SyncTo(int64) (fullSync bool, err error) { return true, f.Sync() }

// Preallocate is for the write-ahead log, which stays empty.
func (fusedFile) Preallocate(_, _ int64) error { return nil }

func (f fusedFile) Close() error {
	_ = f.store.check(f.File.Close())
	return nil
}
