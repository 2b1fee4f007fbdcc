package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/weir/weir/internal/lang/plan"
)

// ownFolder holds what is not rows. Readers of tables pass over names that start with a dot.
const ownFolder = ".weir"

// A store holds one node's files, under names with slashes. A file is visible whole or not at all.
type store interface {
	put(ctx context.Context, name string, data []byte) error
	get(ctx context.Context, name string) ([]byte, error)
	has(ctx context.Context, name string) (bool, error)
	remove(ctx context.Context, name string) error
	// list returns the names in a folder in ascending order, each with the folder.
	list(ctx context.Context, folder string) ([]string, error)
}

func openStore(out *plan.Output, s3 S3Options) (store, error) {
	if a := out.Archive; a.Bucket != "" {
		return openBucket(s3, a.Bucket, path.Join(a.Path, out.Node))
	}
	return folder(filepath.Join(out.Archive.Path, out.Node)), nil
}

// A folder is a store on a file system.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) put(_ context.Context, name string, data []byte) error {
	unfinished, final := f.path(ownFolder+"/unfinished"), f.path(name)
	if err := errors.Join(makeDir(unfinished), makeDir(filepath.Dir(final))); err != nil {
		return err
	}
	sweep(unfinished)
	file, err := os.OpenFile(filepath.Join(unfinished, rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), final)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // or a later sweep does
		return err
	}
	syncDir(filepath.Dir(final))
	return nil
}

// makeDir is os.MkdirAll that outlasts a power cut.
func makeDir(dir string) error {
	err := os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(dir) != dir {
		if err = makeDir(filepath.Dir(dir)); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	syncDir(filepath.Dir(dir))
	return err
}

// syncDir does its best: some file systems cannot sync a folder.
func syncDir(dir string) {
	if handle, err := os.Open(dir); err == nil {
		_ = handle.Sync()
		_ = handle.Close()
	}
}

// sweep removes what crashes have left. Should a writer still need its file, it fails and tries again.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func (f folder) get(_ context.Context, name string) ([]byte, error) { return os.ReadFile(f.path(name)) }

func (f folder) has(_ context.Context, name string) (bool, error) {
	_, err := os.Stat(f.path(name))
	return err == nil, unlessMissing(err)
}

func (f folder) remove(_ context.Context, name string) error {
	return unlessMissing(os.Remove(f.path(name)))
}

func (f folder) list(_ context.Context, dir string) (names []string, _ error) {
	entries, err := os.ReadDir(f.path(dir))
	for _, entry := range entries {
		names = append(names, dir+"/"+entry.Name())
	}
	return names, unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
