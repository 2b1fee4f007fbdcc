package dataflow

import (
	"context"
	"errors"
	"sync"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/goapi/guard"
)

// A pump brings a source's values from its own goroutine to the run's, a batch at a time.
type pump interface {
	run(ctx context.Context)
	// take returns the values so far, or nil, and whether they are the last.
	take() (values record.Objects, ended bool, err error)
}

// A buffer is a pump that holds one batch. It wakes the run when that is full, and then makes the source wait.
type buffer[T any] struct {
	read func(context.Context, func(T) error) error
	size int
	wake chan<- struct{}

	mu     sync.Mutex
	room   sync.Cond
	values []T
	ended  bool
	err    error
}

func newBuffer[T any](read func(context.Context, func(T) error) error, size int, wake chan<- struct{}) *buffer[T] {
	b := &buffer[T]{read: read, size: size, wake: wake}
	b.room.L = &b.mu
	return b
}

func (b *buffer[T]) run(ctx context.Context) {
	var err error
	defer func() { b.end(err) }()
	defer guard.Recover(&err)
	defer context.AfterFunc(ctx, func() { b.end(ctx.Err()) })()
	err = b.read(ctx, b.emit)
}

var errEnded = errors.New("the source has ended")

func (b *buffer[T]) emit(v T) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.values) == b.size && !b.ended {
		b.room.Wait()
	}
	if b.err != nil {
		return b.err
	} else if b.ended {
		return errEnded
	}
	if b.values = append(b.values, v); len(b.values) == b.size {
		b.signal()
	}
	return nil
}

func (b *buffer[T]) end(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ended {
		b.ended, b.err = true, err
	}
	b.room.Broadcast()
	b.signal()
}

func (b *buffer[T]) signal() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *buffer[T]) take() (values record.Objects, ended bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.values) > 0 {
		values, b.values = &column[T]{b.values}, make([]T, 0, len(b.values))
		b.room.Broadcast()
	}
	return values, b.ended, b.err
}
