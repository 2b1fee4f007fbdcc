// Package table adds changing tables to a [weir.Dataflow].
//
// A stream's values only ever come. A [Table]'s rows are also updated and deleted, and so are all the results that
// were made of them. A table comes from a compacted topic ([FromTopic]), from a database ([FromDebezium]) or from
// a stream ([Latest], [Totals]). It is joined and grouped with no bound in time, and ends in [ToTopic] or [ToFunc].
//
// Every row that is written was true: it is the result for some prefix of each partition of the input. An update
// that reaches a join by two paths never shows by one of them alone.
//
// Rows have no event time, so a table is no [weir.Stream], and the compiler refuses it to windows and timers.
//
// # Functions that Weir calls
//
// A step that reads a table stores what the functions before it made of each row, and takes back just that when the
// row changes. So a function may be edited: the new one applies to each row from its next change on.
//
// An error or a panic rejects the row of the nearest source or named step above. That row then counts for nothing
// below the function until it changes again.
package table

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/service/cli"
)

// A Table is rows of one type that come, change and go. Equal rows count as often as they are there.
// Any number of steps and sinks may read it. The zero Table is not valid.
type Table[T any] struct{ rows *dataflow.Table[T] }

func pair[K comparable, V any](key K, value V) weir.Pair[K, V] {
	return weir.Pair[K, V]{Key: key, Value: value}
}

func parts[K comparable, V any]() dataflow.Parts[weir.Pair[K, V], K, V] {
	return dataflow.Parts[weir.Pair[K, V], K, V]{Key: func(p *weir.Pair[K, V]) K { return p.Key }, Value: func(p *weir.Pair[K, V]) V { return p.Value }}
}

func pairing[K comparable, V any]() dataflow.Pairing[weir.Pair[K, V], K, V] {
	return dataflow.Pairing[weir.Pair[K, V], K, V]{Parts: parts[K, V](), Make: pair[K, V]}
}

// Map makes one row from each row.
func Map[T, U any](t Table[T], f func(T) (U, error)) Table[U] {
	return Table[U]{dataflow.MapRows(t.rows, "table.Map", f)}
}

// FlatMap makes any number of rows from each row. Together they may take 384 KiB.
// emit may be called only from f's own goroutine, until f returns.
func FlatMap[T, U any](t Table[T], f func(row T, emit func(U)) error) Table[U] {
	return Table[U]{dataflow.FlatMapRows(t.rows, f)}
}

// Filter has the rows for which keep is true. A row that stops passing is deleted from it.
func Filter[T any](t Table[T], keep func(T) bool) Table[T] {
	return Table[T]{dataflow.FilterRows(t.rows, keep)}
}

// KeyBy gives each row a key, to join it, group it or write it by. Many rows may have one key.
func KeyBy[T any, K comparable](t Table[T], key func(T) K) Table[weir.Pair[K, T]] {
	return Table[weir.Pair[K, T]]{dataflow.MapRows(t.rows, "table.KeyBy", func(row T) (weir.Pair[K, T], error) { return pair(key(row), row), nil })}
}

// ToTopic keeps a topic equal to the table, and creates it as a compacted one if need be. It writes a record when a
// key's value has changed, and a tombstone when the key is gone. Keys and values are written as by
// [weir.Stream.ToTopic], with the same guarantees, and [FromTopic] reads them back.
//
// A key that has several different values is rejected, and has no record until only one is left.
// A key may take 64 KiB, and a value 256 KiB.
func ToTopic[K comparable, V any](t Table[weir.Pair[K, V]], topic string) {
	t.rows.Graph().WithKafka = cli.DataflowWithKafka
	dataflow.TableToTopic(t.rows, topic, parts[K, V]())
}

// ToFunc calls f whenever [ToTopic] would write a record, with nil for a tombstone. On bounded input that is once for
// each of the final rows. A dataflow's sinks are called from one goroutine at a time. From topics it is at least once.
func ToFunc[K comparable, V any](t Table[weir.Pair[K, V]], f func(key K, value *V) error) {
	dataflow.TableToFunc(t.rows, parts[K, V](), f)
}
