package weir

import (
	"io"

	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/service/cli"
)

// A Stream is values of one type, each with an event time. Any number of steps and sinks may read it.
// The zero Stream is not valid.
type Stream[T any] struct{ node *dataflow.Node }

// A Pair is a value with its key. The steps that work by key read streams of pairs.
type Pair[K comparable, V any] struct {
	Key   K `json:"key"`
	Value V `json:"value"`
}

func parts[K comparable, V any]() dataflow.Parts[Pair[K, V], K, V] {
	return dataflow.Parts[Pair[K, V], K, V]{Key: func(p *Pair[K, V]) K { return p.Key }, Value: func(p *Pair[K, V]) V { return p.Value }}
}

// unkeyed gives all values one key.
func unkeyed[T any]() dataflow.Parts[T, struct{}, T] {
	return dataflow.Parts[T, struct{}, T]{Key: func(*T) struct{} { return struct{}{} }, Value: func(v *T) T { return *v }}
}

// Map makes one value from each value.
func Map[T, U any](s Stream[T], f func(T) (U, error)) Stream[U] {
	return Stream[U]{dataflow.Map(s.node, "Map", f)}
}

// FlatMap makes up to a million values from each value. If f fails, what it has emitted is dropped.
// emit may be called only from f's own goroutine, until f returns.
func FlatMap[T, U any](s Stream[T], f func(value T, emit func(U)) error) Stream[U] {
	return Stream[U]{dataflow.FlatMap(s.node, f)}
}

// Filter keeps the values for which keep is true.
func Filter[T any](s Stream[T], keep func(T) bool) Stream[T] {
	return Stream[T]{dataflow.Filter(s.node, keep)}
}

// KeyBy gives each value a key.
func KeyBy[T any, K comparable](s Stream[T], key func(T) K) Stream[Pair[K, T]] {
	return Stream[Pair[K, T]]{dataflow.Map(s.node, "KeyBy", func(v T) (Pair[K, T], error) { return Pair[K, T]{key(v), v}, nil })}
}

// Union has the values of all the streams.
func Union[T any](s Stream[T], others ...Stream[T]) Stream[T] {
	nodes := []*dataflow.Node{s.node}
	for _, other := range others {
		nodes = append(nodes, other.node)
	}
	return Stream[T]{dataflow.Union[T](nodes)}
}

// keyed is a value that becomes a record with a key.
type keyed interface {
	record(self any) (key, value any)
}

func (p *Pair[K, V]) record(self any) (key, value any) {
	if self != any(p) { // it is embedded in something larger
		return nil, self
	}
	return &p.Key, &p.Value
}

// ToTopic writes a record for each value, and creates the topic if need be. From topics that is exactly
// once, for consumers that read with isolation.level=read_committed. From any other source it is once
// for each run, and not undone if the run fails.
//
// A string or a []byte is written as it is, and any other value as JSON. A [Pair] becomes the record's
// key and its value, each in that way. A [Result] has a key of its window's start and its own key.
func (s Stream[T]) ToTopic(topic string) {
	s.node.Graph().WithKafka = cli.DataflowWithKafka
	dataflow.ToTopic(s.node, topic, func(v *T) (key, value any) {
		if k, ok := any(v).(keyed); ok {
			return k.record(v)
		}
		return nil, v
	})
}

// ToWriter writes a line for each value: a string or a []byte as it is, and any other value as JSON.
// An error of w ends the run. From topics it is at least once.
func (s Stream[T]) ToWriter(w io.Writer) { dataflow.ToWriter[T](s.node, w) }

// ToChannel sends each value, and holds the dataflow up until it is taken. The channel is not closed.
// From topics it is at least once.
func (s Stream[T]) ToChannel(c chan<- T) { dataflow.ToChannel(s.node, c) }

// ToFunc calls f with each value. A dataflow's sinks are called from one goroutine at a time.
// From topics it is at least once.
func (s Stream[T]) ToFunc(f func(T) error) { dataflow.ToFunc(s.node, f) }
