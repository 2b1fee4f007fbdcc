package weir

import (
	"context"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/service/cli"
)

// Input says how a source is read. A source takes one, or none for the defaults.
type Input[T any] struct {
	// Name is what rejects, metrics and tests call the source.
	// By default it is the topic's name, or "files", "slice", "channel" or "source".
	Name string

	// Decode makes a value from a topic's record or a file's line. By default a string or a []byte is
	// the record's value as it is, and any other type is read as JSON. Empty records are skipped.
	Decode func(Record) (T, error)

	// Time returns a value's event time. By default that is the Kafka timestamp, the start of the run
	// for a bounded source, and the time of arrival for any other.
	Time func(T) time.Time

	// Lateness is how far out of order a partition's event times may be: 10 seconds if it is 0, and not
	// at all if it is negative. More of it delays results by as much. Nothing in a bounded source is late.
	Lateness time.Duration

	// Idle is the silence after which a partition stops holding event time back: 30 seconds if it is 0,
	// and never if it is negative.
	Idle time.Duration

	// MaxAhead is how far an unbounded source's event time may be ahead of the clock or of its Kafka
	// timestamp, before the record is rejected: an hour if it is 0.
	MaxAhead time.Duration

	// StartLatest makes a dataflow's first run skip what its topic holds already.
	StartLatest bool

	// Bounded promises that a channel or a [Source] will end. It is then treated as files are.
	Bounded bool
}

// A Record is what [Input.Decode] is given. Its bytes are valid only during the call.
type Record struct {
	Key, Value []byte    // a file's lines have no keys
	Time       time.Time // the Kafka timestamp, or when the line was read
	Partition  int32     // or the file's number
	Offset     int64     // or the line's number, from 1
}

func convert[T any](inputs []Input[T]) (converted []dataflow.Input[T]) {
	for _, in := range inputs {
		c := dataflow.Input[T]{
			Name: in.Name, Time: in.Time, Lateness: in.Lateness, Idle: in.Idle, MaxAhead: in.MaxAhead, StartLatest: in.StartLatest, Bounded: in.Bounded,
		}
		if in.Decode != nil {
			c.Decode = func(b *record.Batch, row int32) (T, error) {
				r := Record{Value: b.Values[row], Time: time.UnixMilli(b.Timestamps[row]).UTC(), Partition: b.Partition, Offset: b.Offsets[row]}
				if len(b.Keys) > 0 {
					r.Key = b.Keys[row]
				}
				return in.Decode(r)
			}
		}
		converted = append(converted, c)
	}
	return converted
}

// FromTopic reads a Kafka topic, exactly once. The dataflow's other sources must be topics too.
func FromTopic[T any](d *Dataflow, topic string, input ...Input[T]) Stream[T] {
	d.graph().WithKafka = cli.DataflowWithKafka
	return Stream[T]{dataflow.FromTopic(d.graph(), topic, convert(input))}
}

// FromFiles reads the lines of a file, of a folder, of the files that match a glob, or of standard
// input for "-". They may be compressed with gzip, zstd or bzip2. It is bounded.
func FromFiles[T any](d *Dataflow, pattern string, input ...Input[T]) Stream[T] {
	return Stream[T]{dataflow.FromFiles(d.graph(), pattern, convert(input))}
}

// FromSlice reads some values. It is bounded.
func FromSlice[T any](d *Dataflow, values []T, input ...Input[T]) Stream[T] {
	return Stream[T]{dataflow.From(d.graph(), "FromSlice", "slice", func(_ context.Context, emit func(T) error) error {
		for _, v := range values {
			if err := emit(v); err != nil {
				return err
			}
		}
		return nil
	}, convert(input), true)}
}

// FromChannel reads a channel until it is closed. It is unbounded, so results come as time goes on.
func FromChannel[T any](d *Dataflow, values <-chan T, input ...Input[T]) Stream[T] {
	return Stream[T]{dataflow.From(d.graph(), "FromChannel", "channel", func(ctx context.Context, emit func(T) error) (err error) {
		for err == nil {
			select {
			case v, open := <-values:
				if !open {
					return nil
				}
				err = emit(v)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return err
	}, convert(input), false)}
}

// A Source is a program's own source of values.
type Source[T any] interface {
	// Read calls emit with each value, from any goroutines, and returns nil after the last. emit waits
	// while the dataflow is busy. Read must return once ctx has ended or emit has failed.
	// An error or a panic ends the run.
	Read(ctx context.Context, emit func(T) error) error
}

// From reads a program's own source. It is unbounded, so results come as time goes on.
func From[T any](d *Dataflow, source Source[T], input ...Input[T]) Stream[T] {
	return Stream[T]{dataflow.From(d.graph(), "From", "source", source.Read, convert(input), false)}
}
