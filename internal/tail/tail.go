// Package tail reads a job's results back from its topics, as any consumer would, and prints them.
package tail

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/display"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/kafka"
)

// gather is how long rows wait for the rest of their commit, to be printed with it.
const gather = 50 * time.Millisecond

// Options say what is read, and where it is printed.
type Options struct {
	Cluster *kafka.Cluster
	Conn    []kgo.Opt
	Prefix  string
	Outputs []*plan.Output
	Rows    display.Printer
	Notes   io.Writer // for the summaries of rejects
}

// A Tail is not safe for concurrent use.
type Tail struct {
	o       Options
	client  *kgo.Client
	topics  []string
	outputs map[string]*plan.Output // by topic
	avro    map[*plan.Output]*format.AvroRowReader
	row     []byte
	next    map[kafka.Partition]int64
	rejects display.RejectSummary

	holding bool          // during CatchUp
	held    []*kgo.Record // the updates read meanwhile
}

// Open starts at the beginning of the topics. It creates them, with one partition so that rows keep their order.
func Open(ctx context.Context, job *plan.Job, o Options) (*Tail, error) {
	t := &Tail{o: o, outputs: map[string]*plan.Output{}, next: map[kafka.Partition]int64{}, rejects: display.RejectSummary{Topics: true}}
	t.avro = map[*plan.Output]*format.AvroRowReader{}
	roles := map[string]kafka.Role{o.Prefix + job.Name + plan.RejectsSuffix: kafka.Rejects}
	for _, out := range o.Outputs {
		topic := o.Prefix + out.Topic
		t.outputs[topic], roles[topic] = out, kafka.Results
		if out.Updates {
			roles[topic] = kafka.Updates
		}
		if out.AvroSchema != "" {
			var err error
			if t.avro[out], err = format.NewAvroRowReader(out.AvroSchema, out.Fields, out.Types, job.Zone); err != nil {
				return nil, err
			}
		}
	}
	t.topics = slices.Sorted(maps.Keys(roles))
	for _, topic := range t.topics {
		if _, err := o.Cluster.EnsureTopic(ctx, topic, roles[topic], 1); err != nil {
			return nil, err
		}
	}
	var err error
	t.client, err = kgo.NewClient(slices.Concat(o.Conn, []kgo.Opt{
		kgo.ConsumeTopics(t.topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a topic's last offset is a commit marker
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.FetchMaxBytes(4 << 20),
	})...)
	return t, err
}

// Close ends the connection.
func (t *Tail) Close() { t.client.Close() }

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
	bounds, err := t.o.Cluster.Bounds(ctx, t.topics...)
	if err != nil {
		return err
	}
	for partition, b := range bounds {
		for max(t.next[partition], b.Start) < b.End && ctx.Err() == nil {
			if err := t.poll(ctx); err != nil {
				return err
			}
		}
	}
	return errors.Join(t.printLatest(), t.flush(), ctx.Err())
}

func (t *Tail) printLatest() error {
	type rowKey struct{ topic, key string }
	latest := map[rowKey]*kgo.Record{}
	for _, r := range t.held {
		latest[rowKey{r.Topic, string(r.Key)}] = r
	}
	for _, r := range t.held {
		if latest[rowKey{r.Topic, string(r.Key)}] != r {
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

func (t *Tail) poll(ctx context.Context) error {
	fetches := t.client.PollFetches(ctx)
	for r := range fetches.RecordsAll() {
		t.next[kafka.Partition{Topic: r.Topic, Index: r.Partition}] = r.Offset + 1
		switch out := t.outputs[r.Topic]; {
		case r.Attrs.IsControl():
		case out == nil:
			t.rejects.Add(asReject(r))
		case out.Updates && t.holding:
			t.held = append(t.held, r)
		default:
			if err := t.print(r); err != nil {
				return err
			}
		}
	}
	if err := fetches.Err(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("reading results: %w", err)
	}
	return nil
}

func (t *Tail) print(r *kgo.Record) error {
	switch out := t.outputs[r.Topic]; {
	case r.Value == nil: // a tombstone has no row to show
	case !t.readRow(out, r.Value):
		_, _ = fmt.Fprintf(t.o.Notes, "%s offset %d is not in the node's format, so another client must have written it\n", r.Topic, r.Offset)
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
	t.row = append(t.row[:0], value...)
	return json.Valid(value)
}

func asReject(r *kgo.Record) record.Reject {
	reject := record.Reject{Value: r.Value, Offset: -1}
	for _, header := range r.Headers {
		switch value := string(header.Value); header.Key {
		case "weir-reason":
			reject.Reason = record.Reason(value)
		case "weir-error":
			reject.Error = value
		case "weir-node":
			reject.Node = value
		case "weir-topic":
			reject.Origin = value
		case "weir-partition":
			partition, _ := strconv.ParseInt(value, 10, 32)
			reject.Partition = int32(partition)
		case "weir-offset":
			reject.Offset, _ = strconv.ParseInt(value, 10, 64)
		}
	}
	return reject
}
