// Package input finds and opens the files that a command line names.
package input

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/suggest"
)

const stdinPath = "-"

// A File is input for one source.
type File struct {
	Source *plan.Source
	Path   string
	// Streamed is set for standard input, pipes and devices, whose end may never come.
	Streamed bool
}

// Name is what messages call the file.
func (f File) Name() string {
	if f.Path == stdinPath {
		return "stdin"
	}
	return f.Path
}

// Resolve turns arguments of the form [SOURCE=]FILE into files. FILE is a path, a glob or "-".
// The error lists every argument that is wrong.
func Resolve(job *plan.Job, args []string) ([]File, error) {
	var files []File
	var faults []error
	stdinTaken := false
	for _, arg := range args {
		found, err := resolve(job, arg)
		if err == nil && found[0].Path == stdinPath {
			if stdinTaken {
				err = errors.New("standard input (-) can be read only once")
			}
			stdinTaken = true
		}
		files, faults = append(files, found...), append(faults, err)
	}
	return files, errors.Join(faults...)
}

func resolve(job *plan.Job, arg string) ([]File, error) {
	var sources []string
	for _, source := range job.Sources {
		sources = append(sources, source.Name)
	}
	name, pattern, hasName := strings.Cut(arg, "=")
	if i := slices.Index(sources, name); hasName && i >= 0 {
		return expand(job.Sources[i], pattern)
	}

	// A path may hold "=" too, as in day=2026-01-31/calls.jsonl.
	files, err := expand(job.Sources[0], arg)
	switch {
	case err != nil && hasName && !strings.ContainsAny(name, `/\`):
		if meant, ok := suggest.Closest(name, sources); ok {
			return nil, fmt.Errorf("%s: the job has no source %q; did you mean %q?", arg, name, meant)
		}
		return nil, fmt.Errorf("%s: the job has no source %q; it has %s", arg, name, strings.Join(sources, ", "))
	case err == nil && len(sources) > 1:
		return nil, fmt.Errorf("%s: say which source reads it, as in %s=%s; the job has %s",
			arg, sources[0], arg, strings.Join(sources, ", "))
	}
	return files, err
}

func expand(source *plan.Source, pattern string) ([]File, error) {
	switch pattern {
	case "":
		return nil, fmt.Errorf("the file name for source %s is empty", source.Name)
	case stdinPath:
		return []File{{Source: source, Path: stdinPath, Streamed: true}}, nil
	}
	paths := []string{pattern}
	if _, err := os.Stat(pattern); err != nil && strings.ContainsAny(pattern, "*?[{") {
		if paths, err = doublestar.FilepathGlob(pattern, doublestar.WithFilesOnly(), doublestar.WithFailOnIOErrors()); err != nil {
			return nil, fmt.Errorf("%s: %w", pattern, err)
		}
		if len(paths) == 0 {
			return nil, fmt.Errorf("%s: no file matches", pattern)
		}
		slices.Sort(paths)
	}
	files := make([]File, len(paths))
	for i, path := range paths {
		info, err := os.Stat(path)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			return nil, fmt.Errorf("%s: %w", path, failure.Err)
		}
		if info.IsDir() {
			return nil, fmt.Errorf("%s is a folder; for its files write '%s/*'", path, strings.TrimRight(path, "/"))
		}
		files[i] = File{Source: source, Path: path, Streamed: !info.Mode().IsRegular()}
	}
	return files, nil
}

// Is reports whether the file is the one at path, under whatever name.
func (f File) Is(path string) bool {
	own, err := os.Stat(f.Path)
	if f.Path == stdinPath {
		own, err = os.Stdin.Stat()
	}
	other, otherErr := os.Stat(path)
	return err == nil && otherErr == nil && os.SameFile(own, other)
}
