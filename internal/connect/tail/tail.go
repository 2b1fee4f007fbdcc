// Package tail reads a job's results back from its topics, as any consumer would, and prints them.
package tail

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// gather is how long rows wait for the rest of their commit, to be printed with it.
const gather = 50 * time.Millisecond

const batchRecords = 1024

// Options say what is read, and where it is printed.
type Options struct {
	Cluster *kafka.Cluster
	Prefix  string
	Outputs []*plan.Output
	Rows    display.Printer
	Notes   io.Writer // for the summaries of rejects
}

// A Tail is not safe for concurrent use.
type Tail struct {
	o       Options
	reader  *fetch.Reader
	topics  map[string]kafka.Topic
	outputs map[string]*plan.Output // by topic
	avro    map[*plan.Output]*format.AvroRowReader
	next    map[kafka.Partition]int64
	rejects display.RejectSummary

	unpacker fetch.Unpacker
	records  record.Batch
	row      []byte

	holding bool     // during CatchUp
	held    []outRow // the updates read meanwhile
}

// An outRow is a record of an output topic.
type outRow struct {
	topic, key string
	value      []byte
	offset     int64
}

// Open starts at the beginning of the topics. It creates them, with one partition so that rows keep their order.
func Open(ctx context.Context, job *plan.Job, o Options) (*Tail, error) {
	t := &Tail{o: o, outputs: map[string]*plan.Output{}, next: map[kafka.Partition]int64{}, rejects: display.RejectSummary{Topics: true}}
	t.avro = map[*plan.Output]*format.AvroRowReader{}
	rejects, err := o.Cluster.EnsureTopic(ctx, o.Prefix+job.Name+plan.RejectsSuffix, kafka.Rejects, 1)
	if err != nil {
		return nil, err
	}
	t.topics = map[string]kafka.Topic{rejects.Name: rejects}
	for _, out := range o.Outputs {
		name := o.Prefix + out.Topic
		t.outputs[name] = out
		if t.topics[name], err = o.Cluster.EnsureOutput(ctx, name, out.Updates, out.Window, 1); err != nil {
			return nil, err
		}
		if out.AvroSchema != "" {
			if t.avro[out], err = out.NewAvroReader(); err != nil {
				return nil, err
			}
		}
	}
	bounds, err := t.bounds(ctx)
	if err != nil {
		return nil, err
	}
	if t.reader, err = fetch.NewReader(o.Cluster, fetch.Options{FetchBytes: 4 << 20}); err != nil {
		return nil, err
	}
	for p, b := range bounds {
		t.readFrom(p, b.Start)
	}
	return t, nil
}

func (t *Tail) bounds(ctx context.Context) (map[kafka.Partition]kafka.Bounds, error) {
	return t.o.Cluster.Bounds(ctx, slices.Collect(maps.Keys(t.topics))...)
}

func (t *Tail) readFrom(p kafka.Partition, offset int64) {
	t.next[p] = offset
	t.reader.Add(p, t.topics[p.Topic].ID, offset, math.MaxInt64, 0)
}

// Close ends the connection.
func (t *Tail) Close() { t.reader.Close() }

// Follow prints rows as they are committed, until ctx ends.
func (t *Tail) Follow(ctx context.Context) error {
	for ctx.Err() == nil {
		err := t.poll(ctx)
		more, cancel := context.WithTimeout(ctx, gather)
		for err == nil && more.Err() == nil {
			err = t.poll(more)
		}
		cancel()
		if err == nil {
			err = t.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CatchUp prints what has been written so far, but for updates that later ones replace. No transaction may be left open.
func (t *Tail) CatchUp(ctx context.Context) error {
	t.holding = true
	defer func() { t.holding, t.held = false, nil }()
	bounds, err := t.bounds(ctx)
	if err != nil {
		return err
	}
	for partition, b := range bounds {
		if _, known := t.next[partition]; !known {
			t.readFrom(partition, b.Start)
		}
		for t.next[partition] < b.End && ctx.Err() == nil {
			if err := t.poll(ctx); err != nil {
				return err
			}
		}
	}
	return errors.Join(t.printLatest(), t.flush(), ctx.Err())
}

func (t *Tail) printLatest() error {
	type rowKey struct{ topic, key string }
	latest := map[rowKey]int{}
	for i, r := range t.held {
		latest[rowKey{r.topic, r.key}] = i
	}
	for i, r := range t.held {
		if latest[rowKey{r.topic, r.key}] != i {
			continue
		}
		if err := t.print(r); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tail) flush() error {
	if err := t.o.Rows.Flush(); err != nil {
		return err
	}
	_, _ = io.WriteString(t.o.Notes, t.rejects.Take())
	return nil
}

// poll prints the next chunk, unless ctx ends first.
func (t *Tail) poll(ctx context.Context) error {
	var c *fetch.Chunk
	select {
	case c = <-t.reader.Chunks():
	case <-ctx.Done():
		return nil
	}
	if gap, ok := errors.AsType[*fetch.OutOfRange](c.Err); ok && gap.Wanted < gap.Start {
		if topic := t.topics[c.Partition.Topic]; topic.Expires || !topic.Compacted {
			_, _ = fmt.Fprintf(t.o.Notes, "Some rows of %s are not shown: %v.\n", topic.Name, gap)
		}
		t.readFrom(c.Partition, gap.Start)
		return nil
	}
	if c.Err != nil {
		return fmt.Errorf("reading results from %s: %w", c.Partition, c.Err)
	}
	for t.unpacker.Start(c); t.unpacker.More(); {
		if _, err := t.unpacker.Next(&t.records, batchRecords); err != nil {
			_, _ = fmt.Fprintln(t.o.Notes, err)
		}
		if err := t.take(c.Partition.Topic); err != nil {
			return err
		}
	}
	t.next[c.Partition] = c.Next
	return nil
}

func (t *Tail) take(topic string) error {
	out := t.outputs[topic]
	for i, value := range t.records.Values {
		switch {
		case out == nil:
			t.rejects.Add(record.ReadReject(nil, bytes.Clone(value), t.records.Headers[i]))
		case out.Updates && t.holding:
			t.held = append(t.held, outRow{topic, string(t.records.Keys[i]), bytes.Clone(value), t.records.Offsets[i]})
		default:
			if err := t.print(outRow{topic: topic, value: value, offset: t.records.Offsets[i]}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Tail) print(r outRow) error {
	switch out := t.outputs[r.topic]; {
	case r.value == nil: // a tombstone has no row to show
	case !t.readRow(out, r.value):
		_, _ = fmt.Fprintf(t.o.Notes, "%s offset %d is not in the node's format, so another client must have written it\n", r.topic, r.offset)
	default:
		return t.o.Rows.Row(out, t.row)
	}
	return nil
}

// readRow leaves a record's JSON in t.row.
func (t *Tail) readRow(out *plan.Output, value []byte) (ok bool) {
	if reader := t.avro[out]; reader != nil {
		t.row, ok = reader.AppendJSON(t.row[:0], value)
		return ok
	}
	t.row = append(slices.Grow(t.row[:0], 1), value...) // nil would be a tombstone
	return out.IsOriginal() || json.Valid(value)
}
