package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
)

// resident is the input files that are locked in the page cache, where a live topic's newest records are. Without
// that, an engine's cost depends on how much of them the kernel has happened to drop.
type resident struct {
	paths  []string
	mapped [][]byte
}

// lockTopics is lockFiles for a local broker's segments.
func (r *rig) lockTopics(ctx context.Context, topics ...string) error {
	if !r.LockInput {
		return nil
	}
	brokers, err := r.admin.DescribeAllLogDirs(ctx, nil)
	var segments []string
	for _, dirs := range brokers {
		dirs.EachPartition(func(p kadm.DescribedLogDirPartition) {
			if slices.Contains(topics, p.Topic) {
				found, failed := filepath.Glob(filepath.Join(p.Dir, fmt.Sprint(p.Topic, "-", p.Partition), "*.log"))
				segments, err = append(segments, found...), errors.Join(err, failed)
			}
		})
	}
	if err != nil || len(segments) == 0 {
		return errors.Join(errors.New("--lock-input needs the broker's files on this machine"), err)
	}
	return r.lockFiles(slices.Sorted(slices.Values(segments))...)
}

// lockFiles locks some files in place of those before.
func (r *rig) lockFiles(paths ...string) (err error) {
	if !r.LockInput || slices.Equal(paths, r.resident.paths) {
		return nil
	}
	for _, data := range r.resident.mapped {
		err = errors.Join(err, syscall.Munmap(data))
	}
	r.resident = resident{}
	for _, path := range paths {
		if err := r.resident.lock(path); err != nil {
			return fmt.Errorf("locking %s in memory, which ulimit -l has to allow: %w", path, err)
		}
	}
	r.resident.paths = paths
	return err
}

func (r *resident) lock(path string) (err error) {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	data, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		return err
	}
	r.mapped = append(r.mapped, data)
	if err := syscall.Mlock(data); err != nil {
		return err
	}
	crc32.ChecksumIEEE(data) // a virtual machine's host may map a page only when that is first read
	return nil
}
