package input

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Find returns the files, without a source, that a path, a folder, a glob or "-" stands for. There is at least one.
func Find(pattern string) ([]File, error) {
	if pattern == stdinPath {
		return []File{{Path: stdinPath, Streamed: true, start: new(prefix)}}, nil
	}
	paths := []string{pattern}
	info, err := os.Stat(pattern)
	switch {
	case err == nil && info.IsDir():
		if paths, err = filesIn(pattern); err == nil && len(paths) == 0 {
			err = errors.New("the folder holds no file")
		}
	case err != nil && strings.ContainsAny(pattern, "*?[{"):
		paths, err = doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors())
		if err == nil && len(paths) == 0 {
			err = errors.New("no file matches")
		}
	default:
		err = nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	slices.Sort(paths)
	files := make([]File, len(paths))
	for i, path := range paths {
		info, err := os.Stat(path)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("%s: %w", path, failure.Err)
		}
		if files[i] = (File{Path: path, Streamed: !info.Mode().IsRegular()}); files[i].Streamed {
			files[i].start = new(prefix)
		} else {
			files[i].Size = info.Size()
		}
	}
	return files, nil
}

// filesIn leaves out what is hidden, markers such as _SUCCESS, and links to folders, which may lead in circles.
func filesIn(dir string) (paths []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case strings.ContainsAny(entry.Name()[:1], "._"):
		case entry.IsDir():
			below, err := filesIn(path)
			if err != nil {
				return nil, err
			}
			paths = append(paths, below...)
		default:
			if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
				paths = append(paths, path)
			}
		}
	}
	return paths, err
}
