package feed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/format/registry"
)

const batchRows = 1024

// A transfer is one file on its way to one partition.
type transfer struct {
	file      input.File
	registry  *registry.Client
	producer  *producer
	partition int32

	pending      sync.WaitGroup
	acknowledged atomic.Int64

	skipped      int64
	firstSkipped int64 // its line
}

func (t *transfer) run(parent context.Context) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	err := t.send(ctx, func(_ *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("producing to %s: %w", t.producer.topic.Name, err))
		} else {
			t.acknowledged.Add(1)
		}
		t.pending.Done()
	})

	settled := make(chan struct{})
	go func() {
		t.pending.Wait()
		close(settled)
	}()
	select {
	case <-settled:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (t *transfer) send(ctx context.Context, promise func(*kgo.Record, error)) error {
	content, err := t.file.Open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	file, err := t.file.Source.Format.OpenFile(content)
	if err == nil {
		err = file.PrepareWire(t.producer.topic.Name, t.registry)
	}
	if err != nil {
		return err
	}
	var batch record.Batch
	for ctx.Err() == nil {
		block, err := file.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for block.Split(&batch, batchRows) {
			t.sendBatch(ctx, file, &batch, promise)
		}
		block.Release()
	}
	return nil
}

func (t *transfer) sendBatch(ctx context.Context, file *format.File, batch *record.Batch, promise func(*kgo.Record, error)) {
	size := 0
	for _, value := range batch.Values {
		size += len(value)
	}
	// The client holds a record until it is acknowledged, so these are not reused.
	values, records := make([]byte, 0, size), make([]kgo.Record, len(batch.Values))
	for i, value := range batch.Values {
		start := len(values)
		values = file.AppendWire(values, value)
		if len(value) > format.MaxRecordBytes || len(values)-start > t.producer.maxValue {
			if t.skipped++; t.skipped == 1 {
				t.firstSkipped = batch.Offsets[i]
			}
			continue
		}
		records[i] = kgo.Record{Topic: t.producer.topic.Name, Partition: t.partition, Value: values[start:]}
		t.pending.Add(1)
		t.producer.client.Produce(ctx, &records[i], promise)
	}
}

func (t *transfer) skippedError() error {
	if t.skipped == 0 {
		return nil
	}
	return fmt.Errorf("%s:%d: the record is %w %s, which takes %d bytes (records left out of this file: %d)",
		t.file.Name(), t.firstSkipped, ErrSkipped, t.producer.topic.Name, min(t.producer.maxValue, format.MaxRecordBytes), t.skipped)
}
