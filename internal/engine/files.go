package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/format/registry"
	"github.com/weir/weir/internal/lang/plan"
)

// A File is one input of a source or table.
type File struct {
	Source *plan.Source
	Name   string
	Open   func() (io.ReadCloser, error)

	Streamed bool // it is a pipe, whose end may never come
}

// readBlocks hands each block of a file to take, which has to release it.
func readBlocks(file File, client *registry.Client, take func(plan.Feed, *format.Block) error) error {
	reader, err := file.Open()
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }() // only read
	blocks, err := file.Source.Format.OpenFile(reader)
	if err == nil {
		err = blocks.CheckRegistry(client)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name, err)
	}
	feed := plan.Feed{Source: file.Source, Format: blocks.Spec(), Origin: file.Name, Topic: file.Source.TopicFor(file.Name), Registry: client}
	for {
		block, err := blocks.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		if err := take(feed, block); err != nil {
			return err
		}
	}
}

// Read takes each file of a source as a partition, numbered by its place in the list. It skips those of tables.
//
// The workers take turns to read, so a block is decoded by the core that has it in its cache.
func (r *Local) Read(ctx context.Context, files []File) error {
	var failure error
	next, stop := iter.Pull(func(yield func(func(*worker)) bool) { failure = r.foldings(ctx, files, yield) })
	defer stop()
	var turn sync.Mutex
	more := true
	take := func() (task func(*worker)) {
		turn.Lock()
		defer turn.Unlock()
		if !r.full() && r.err() == nil {
			task, more = next()
		}
		return task
	}
	for more {
		r.pool.Each(r.tuning.Workers, func(w *worker, _ int) {
			for task := take(); task != nil; task = take() {
				task(w)
			}
		})
		if failure == nil && (r.full() || r.err() != nil) {
			if err := r.settle(ctx); err != nil {
				return err
			}
		}
	}
	return failure
}

var errNoMoreWanted = errors.New("no more blocks are wanted")

// foldings yields a task for each block.
func (r *Local) foldings(ctx context.Context, files []File, yield func(func(*worker)) bool) error {
	for partition, file := range files {
		if file.Source.Stage == nil {
			continue
		}
		startsFile := true
		err := readBlocks(file, r.tuning.Registry, func(feed plan.Feed, block *format.Block) error {
			feed.Siblings = slices.ContainsFunc(files, func(other File) bool { return other.Source == file.Source && other.Name != file.Name })
			task := r.start(blockRun(feed, block, &r.relays[file.Source.Index], int32(partition), startsFile))
			startsFile = false
			if !yield(task) {
				return errNoMoreWanted
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func blockRun(feed plan.Feed, block *format.Block, relay *relay, partition int32, startsFile bool) *run {
	return &run{
		feed: feed, relay: relay, startsFile: startsFile, release: block.Release,
		read: func(b *buffers, _ bool, limit int) (bool, error) {
			block.Split(&b.records, limit)
			b.records.Partition = partition
			return block.More(), nil
		},
	}
}
