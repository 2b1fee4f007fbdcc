package fetch_test

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

func TestReaderReadsEveryCodecInOrder(t *testing.T) {
	r := newReadRig(t, 3, nil)
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for i, codec := range codecs {
		client := r.client(kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(8<<10))
		for p := range int32(3) {
			r.write(client, p, numerals(i*2000, (i+1)*2000)...)
		}
	}
	r.read(fetch.Options{FetchBytes: 20_000}, 0, 1, 2) // small enough to cut batches short
	for p := range int32(3) {
		r.expect(p, numerals(0, 10_000)...)
	}
}

// A broker that recompresses writes Java's framings of snappy, lz4 and zstd.
func TestReaderReadsWhatTheBrokerCompressed(t *testing.T) {
	for _, codec := range []string{"gzip", "snappy", "lz4", "zstd"} {
		t.Run(codec, func(t *testing.T) {
			r := newReadRig(t, 1, map[string]*string{"compression.type": &codec})
			values := append(numerals(0, 100), strings.Repeat("many blocks ", 20_000))
			r.write(r.client(kgo.ProducerBatchCompression(kgo.NoCompression())), 0, values...)
			r.read(fetch.Options{}, 0)
			r.expect(0, values...)
		})
	}
}

func TestReaderGivesKeysHeadersAndTimes(t *testing.T) {
	for _, kind := range []string{"CreateTime", "LogAppendTime"} {
		t.Run(kind, func(t *testing.T) {
			if kind == "LogAppendTime" && os.Getenv("WEIR_TEST_BROKERS") == "" {
				t.Skip("the embedded broker ignores message.timestamp.type")
			}
			r := newReadRig(t, 1, map[string]*string{"message.timestamp.type": &kind})
			created := time.Now().Add(-24 * time.Hour)
			r.check(r.writer.ProduceSync(r.ctx, &kgo.Record{
				Topic: r.topic, Key: []byte("k"), Timestamp: created, Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}},
			}).FirstErr())
			r.read(fetch.Options{}, 0)
			chunk, batch := r.receive()
			for chunk.Empty() {
				chunk, batch = r.receive()
			}
			if string(batch.Keys[0]) != "k" || batch.Values[0] != nil || string(batch.Headers[0]) != "\x02\x02h\x02v" || chunk.End != 1 {
				t.Errorf("got %+v in %+v", batch, chunk)
			}
			if later := batch.Timestamps[0] - created.UnixMilli(); kind == "CreateTime" && later != 0 || kind == "LogAppendTime" && later < time.Hour.Milliseconds() {
				t.Errorf("the timestamp is %d ms after the producer's", later)
			}
		})
	}
}

func TestReaderSkipsAbortedTransactionsAcrossFetches(t *testing.T) {
	r := newReadRig(t, 1, nil)
	kept, dropped := r.transaction(), r.transaction()
	for _, v := range numerals(0, 5) {
		r.write(dropped, 0, "aborted")
		r.write(kept, 0, v)
	}
	r.check(dropped.EndTransaction(r.ctx, kgo.TryAbort))
	r.check(dropped.BeginTransaction())
	r.write(dropped, 0, "5")
	r.check(dropped.EndTransaction(r.ctx, kgo.TryCommit))
	r.check(kept.EndTransaction(r.ctx, kgo.TryCommit))
	for _, fetchBytes := range []int{1, 200, 1 << 20} {
		clear(r.values)
		r.read(fetch.Options{FetchBytes: fetchBytes}, 0)
		r.expect(0, numerals(0, 6)...)
	}
}

// awaitFetches lets several fetches go by, as told by the empty chunks of a partition with nothing in it.
func (r *readRig) awaitFetches(idle int32) {
	for range 3 {
		r.atEnd[idle] = false
		r.receiveUntil(func() bool { return r.atEnd[idle] })
	}
}

func TestReaderIsNotAtTheEndBehindAnOpenTransaction(t *testing.T) {
	r := newReadRig(t, 2, nil)
	r.write(r.writer, 0, "before")
	open := r.transaction()
	r.write(open, 0, "inside")
	r.write(r.writer, 0, "after")
	r.read(fetch.Options{}, 0, 1)
	r.awaitFetches(1)
	if r.next[0] != 1 || r.atEnd[0] {
		t.Fatalf("read up to %d, at the end: %v", r.next[0], r.atEnd[0])
	}
	r.check(open.EndTransaction(r.ctx, kgo.TryCommit))
	r.expect(0, "before", "inside", "after")
}

func TestReaderKeepsWithinItsRange(t *testing.T) {
	r := newReadRig(t, 2, nil)
	r.write(r.writer, 0, numerals(0, 100)...)
	r.read(fetch.Options{}, 1)
	r.reader.Add(r.partition(0), r.topicID, 40, 60, 0)
	r.receiveUntil(func() bool { return r.next[0] >= 60 })
	r.awaitFetches(1)
	r.same("the range", r.values[0], numerals(40, 60))
	if r.next[0] != 60 || r.atEnd[0] {
		t.Errorf("read up to %d, at the end: %v", r.next[0], r.atEnd[0])
	}
}

func TestReaderAddsAndRemovesWhileRunning(t *testing.T) {
	r := newReadRig(t, 2, nil)
	r.write(r.writer, 0, "a", "b")
	r.read(fetch.Options{Pace: 10 * time.Millisecond}, 0, 1)
	r.expect(0, "a", "b")
	r.reader.Remove(r.partition(0))
	r.write(r.writer, 0, "c")
	r.awaitFetches(1)
	r.same("a removed partition", r.values[0], []string{"a", "b"})

	r.reader.Add(r.partition(0), r.topicID, 1, endless, 7)
	chunk, _ := r.receive()
	for chunk.Partition.Index != 0 {
		chunk, _ = r.receive()
	}
	if chunk.Tag != 7 {
		t.Errorf("the tag is %d", chunk.Tag)
	}
	r.expect(0, "a", "b", "b", "c")
}

func TestReaderStarvesNoPartition(t *testing.T) {
	r, _ := newFaultyReadRig(t, 4, kfake.NumBrokers(1))
	for _, v := range numerals(0, 20) {
		for p := range int32(4) {
			r.write(r.writer, p, v)
		}
	}
	r.read(fetch.Options{FetchBytes: 1}, 0, 1, 2, 3) // one batch a fetch
	r.receiveUntil(func() bool { return r.next[0] == 20 })
	if reached := slices.Collect(maps.Values(r.next)); len(reached) < 4 || slices.Min(reached) < 10 {
		t.Errorf("the partitions reached %v", r.next)
	}
}

func TestReaderReportsOffsetsOutOfRange(t *testing.T) {
	r := newReadRig(t, 1, nil)
	r.write(r.writer, 0, numerals(0, 10)...)
	var before kadm.Offsets
	before.AddOffset(r.topic, 0, 4, -1)
	deleted, err := r.admin.DeleteRecords(r.ctx, before)
	r.check(errors.Join(err, deleted.Error()))
	r.read(fetch.Options{})
	for _, from := range []int64{2, 11} {
		r.reader.Add(r.partition(0), r.topicID, from, endless, 0)
		err := r.awaitError()
		if got, ok := errors.AsType[*fetch.OutOfRange](err); !ok || *got != (fetch.OutOfRange{Wanted: from, Start: 4, End: 10}) {
			t.Errorf("from %d: got %#v", from, err)
		}
	}
}

func TestReaderNoticesThatItsTopicIsGone(t *testing.T) {
	for _, fate := range []string{"deleted", "recreated"} {
		t.Run(fate, func(t *testing.T) {
			r := newReadRig(t, 1, nil)
			r.write(r.writer, 0, "old")
			r.read(fetch.Options{}, 0)
			r.expect(0, "old")
			_, err := r.admin.DeleteTopic(r.ctx, r.topic)
			r.check(err)
			if fate == "recreated" {
				r.createTopic(1, nil)
				r.write(r.client(), 0, "new", "newer")
			}
			if err := r.awaitError(); !errors.Is(err, kafka.ErrTopicRecreated) {
				t.Errorf("got %v", err)
			}
			r.same("the old topic", r.values[0], []string{"old"})
		})
	}
}
