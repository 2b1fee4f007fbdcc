// Package input finds and opens the files that a command line names.
package input

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/suggest"
)

const stdinPath = "-"

// A File is input for one source.
type File struct {
	Source *plan.Source
	Path   string
	// Streamed is set for standard input, pipes and devices, whose end may never come.
	Streamed bool
	Size     int64 // as stored; 0 if it is streamed
	// Progress, unless it is nil, has the stored bytes added to it as they are read.
	Progress *atomic.Int64

	start *prefix // of a streamed file, as far as it has been read
}

// Name is what messages call the file.
func (f File) Name() string {
	if f.Path == stdinPath {
		return "stdin"
	}
	return f.Path
}

// Topic returns the topic that the file is fed to, without the prefix.
func (f File) Topic() string { return f.Source.TopicFor(f.Name()) }

// Resolve turns arguments of the form [SOURCE=]FILE into files. FILE is a path, a folder, a glob or "-".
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
	for _, source := range job.Feedable() {
		sources = append(sources, source.Name)
	}
	name, pattern, hasName := strings.Cut(arg, "=")
	if i := slices.Index(sources, name); hasName && i >= 0 {
		return expand(job.Feedable()[i], pattern)
	}

	// A path may hold "=" too, as in day=2026-01-31/calls.jsonl.
	files, err := expand(job.Sources[0], arg)
	switch {
	case err != nil && hasName && !strings.ContainsAny(name, `/\`):
		if meant, ok := suggest.Closest(name, sources); ok {
			return nil, fmt.Errorf("%s: the job has no source %q; did you mean %q?", arg, name, meant)
		}
		return nil, fmt.Errorf("%s: the job has no source %q; it has %s", arg, name, strings.Join(sources, ", "))
	case err == nil && len(job.Sources) > 1:
		return nil, fmt.Errorf("%s: say which source reads it, as in %s=%s; the job has %s",
			arg, sources[0], arg, strings.Join(sources, ", "))
	}
	return files, err
}

func expand(source *plan.Source, pattern string) ([]File, error) {
	if pattern == "" {
		return nil, fmt.Errorf("the file name for source %s is empty", source.Name)
	}
	files, err := Find(pattern)
	for i := range files {
		files[i].Source = source
	}
	return files, err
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
