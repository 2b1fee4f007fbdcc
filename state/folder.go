package state

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	lockFile     = "lock"
	identityFile = "identity"
	pebbleDir    = "tables"
	// trustFile is there while pebbleDir is fit for use. Damage is noted by removing it, since that
	// works on a full disk too.
	trustFile = "trusted"

	// Every later format must keep the first line.
	identityLayout = "weir state %d\ninstance %s\n"
)

// folder is what lies around Pebble's own directory. Other files in it are left alone.
type folder struct {
	fs         vfs.FS
	dir        string
	lock       io.Closer
	instanceID string
}

func openFolder(filesystem vfs.FS, dir string) (*folder, error) {
	f := &folder{fs: filesystem, dir: dir}
	err := f.fs.MkdirAll(dir, 0o700)
	if err != nil {
		return nil, err
	}
	f.lock, err = f.fs.Lock(f.path(lockFile))
	if err != nil {
		// A lock that is held has no one error, but failing to make the file does.
		if errors.As(err, new(*fs.PathError)) {
			return nil, err
		}
		return nil, fmt.Errorf("%w (%w)", ErrLocked, err)
	}
	if err := f.identify(); err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	return f, nil
}

func (f *folder) path(name string) string { return f.fs.PathJoin(f.dir, name) }

// identify checks the folder's format and reads its instance ID, or else starts a new folder.
func (f *folder) identify() error {
	text, err := f.read(identityFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var version int
	_, err = fmt.Sscanf(text, identityLayout, &version, &f.instanceID)
	if version > formatVersion {
		return newerFormat(version)
	}
	if err == nil && version == formatVersion {
		return nil
	}
	f.instanceID = strings.ToLower(rand.Text())
	if err := f.distrust(); err != nil {
		return err
	}
	return f.write(identityFile, fmt.Sprintf(identityLayout, formatVersion, f.instanceID))
}

func (f *folder) distrust() error {
	if err := f.fs.Remove(f.path(trustFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.sync()
}

func (f *folder) wipeUnlessTrusted() error {
	if _, err := f.fs.Stat(f.path(trustFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := f.fs.RemoveAll(f.path(pebbleDir)); err != nil {
		return err
	}
	if err := f.sync(); err != nil {
		return err
	}
	return f.write(trustFile, "")
}

func (f *folder) read(name string) (string, error) {
	file, err := f.fs.Open(f.path(name))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(file, 1<<10))
	return string(text), errors.Join(err, file.Close())
}

func (f *folder) write(name, text string) error {
	temporary := f.path(name + ".tmp")
	file, err := f.fs.Create(temporary, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := f.fs.Rename(temporary, f.path(name)); err != nil {
		return err
	}
	return f.sync()
}

func (f *folder) sync() error {
	dir, err := f.fs.OpenDir(f.dir)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
