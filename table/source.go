package table

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/service/cli"
)

// FromTopic has the last value of each Kafka key of a topic. A tombstone deletes its key's row. If a key is in several
// partitions, the later timestamp wins. A record that cannot be read is rejected, and leaves the row as it was.
//
// A key or a value that is a string is the record's own bytes, as is a value of []byte. Any other is JSON, and a value
// of null is a tombstone. To read values in another way, pass one function that decodes them.
func FromTopic[K comparable, V any](d *weir.Dataflow, topic string, decode ...func(weir.Record) (V, error)) Table[weir.Pair[K, V]] {
	var decoders []func(*record.Batch, int32) (V, error)
	for _, f := range decode {
		decoders = append(decoders, func(b *record.Batch, row int32) (V, error) {
			return f(weir.Record{Key: b.Keys[row], Value: b.Values[row], Time: time.UnixMilli(b.Timestamps[row]).UTC(), Partition: b.Partition, Offset: b.Offsets[row]})
		})
	}
	return Table[weir.Pair[K, V]]{dataflow.TableFromTopic(onKafka(d), topic, decoders, pair[K, V])}
}

// FromDebezium has the rows of the database table whose changes Debezium writes to a topic as JSON, with or without schemas.
//
// K is the type of the primary key's column, or a struct of all its columns. V is read from the row's columns as by
// encoding/json. With schemas, a decimal is a number, and a date or a timestamp is a [time.Time], in UTC if it has no zone.
// A large value that an update leaves out keeps what it was. A truncation empties the table, if the topic has one partition.
func FromDebezium[K comparable, V any](d *weir.Dataflow, topic string) Table[weir.Pair[K, V]] {
	return Table[weir.Pair[K, V]]{dataflow.TableFromDebezium(onKafka(d), topic, pair[K, V])}
}

func onKafka(d *weir.Dataflow) *dataflow.Graph {
	g := (*dataflow.Graph)(d)
	g.WithKafka = cli.DataflowWithKafka
	return g
}

// Latest has each key's value with the greatest event time, and of several the last that was read. No value is late.
// To delete rows, mark their values and [Filter] the table; the marks stay stored. A value may take 64 KiB.
func Latest[K comparable, V any](s weir.Stream[weir.Pair[K, V]], name string) Table[weir.Pair[K, V]] {
	return Table[weir.Pair[K, V]]{dataflow.Latest(dataflow.NodeOf(s), name, pairing[K, V]())}
}

// Totals has the running total of each key: it is [weir.ReduceByKey] without a window, as a table that further steps
// can read. It keeps only the totals, and not the values.
func Totals[K comparable, V any](s weir.Stream[weir.Pair[K, V]], name string, combine func(a, b V) (V, error)) Table[weir.Pair[K, V]] {
	return Table[weir.Pair[K, V]]{dataflow.Totals(dataflow.NodeOf(s), name, pairing[K, V](), combine)}
}
