package fetch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
)

// A packing is one way in which producers compress a batch.
type packing struct {
	name  string
	codec codec
	pack  func([]byte) []byte
}

func packedByClient(c kgo.CompressionCodec) func([]byte) []byte {
	compressor, err := kgo.DefaultCompressor(c)
	if err != nil {
		panic(err)
	}
	return func(plain []byte) []byte {
		packed, _ := compressor.Compress(new(bytes.Buffer), plain)
		return packed
	}
}

func packedByLZ4(options ...lz4.Option) func([]byte) []byte {
	return func(plain []byte) []byte {
		var out bytes.Buffer
		w := lz4.NewWriter(&out)
		err := w.Apply(slices.Concat(options, []lz4.Option{lz4.SizeOption(uint64(len(plain)))})...)
		if err == nil {
			_, err = w.Write(plain)
		}
		if err = errors.Join(err, w.Close()); err != nil {
			panic(err)
		}
		return out.Bytes()
	}
}

func packings() []packing {
	return []packing{
		{"none", codecNone, slices.Clone[[]byte]},
		{"gzip", codecGzip, packedByClient(kgo.GzipCompression())},
		{"snappy", codecSnappy, packedByClient(kgo.SnappyCompression())},
		{"xerial", codecSnappy, func(plain []byte) []byte { return xerial.Encode(nil, plain) }},
		{"lz4", codecLZ4, packedByClient(kgo.Lz4Compression())},
		{"lz4-small-blocks", codecLZ4, packedByLZ4(lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true), lz4.ChecksumOption(false))},
		{"zstd", codecZstd, packedByClient(kgo.ZstdCompression())},
	}
}

func encodeRecords(records []kmsg.Record) (out []byte) {
	for _, r := range records {
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		out = r.AppendTo(out)
	}
	return out
}

func encodeBatch(b kmsg.RecordBatch) []byte {
	b.Magic, b.Length = 2, int32(batchHeaderSize-batchLengthEnd+len(b.Records))
	out := b.AppendTo(nil)
	binary.BigEndian.PutUint32(out[17:], crc32.Checksum(out[21:], crc32.MakeTable(crc32.Castagnoli)))
	return out
}

func randomField(rng *rand.Rand) []byte {
	switch rng.IntN(200) {
	case 0:
		return bytes.Repeat([]byte("several blocks "), 10_000)
	case 1:
		noise := make([]byte, 70_000)
		_, _ = rand.NewChaCha8([32]byte{byte(rng.Uint32())}).Read(noise)
		return noise
	}
	return [][]byte{nil, {}, fmt.Append(nil, rng.Uint64()), bytes.Repeat([]byte{'x'}, rng.IntN(300))}[rng.IntN(4)]
}

type abortMarker struct {
	abortedTransaction
	offset int64
}

// randomLog makes a reply with interleaved transactions, compacted gaps, empty batches and every packing.
func randomLog(rng *rand.Rand, ways []packing) (fetched fetchedPartition, markers []abortMarker) {
	began := map[int64]int64{}
	add := func(b kmsg.RecordBatch) {
		b.FirstOffset = fetched.HighWatermark
		fetched.RecordBatches = append(fetched.RecordBatches, encodeBatch(b)...)
		fetched.HighWatermark += int64(b.LastOffsetDelta) + 1 + int64(rng.IntN(4)/3*5)
	}
	finish := func(producer int64) {
		verdict := byte(rng.IntN(2))
		if verdict == 0 {
			markers = append(markers, abortMarker{abortedTransaction{ProducerID: producer, FirstOffset: began[producer]}, fetched.HighWatermark})
		}
		marker := encodeRecords([]kmsg.Record{{Key: []byte{0, 0, 0, verdict}, Value: make([]byte, 6)}})
		add(kmsg.RecordBatch{Attributes: transactionalFlag | controlFlag, ProducerID: producer, NumRecords: 1, Records: marker})
		delete(began, producer)
	}
	for range rng.IntN(60) {
		producer := rng.Int64N(4)
		_, open := began[producer]
		if open && rng.IntN(3) == 0 {
			finish(producer)
			continue
		}
		b := kmsg.RecordBatch{ProducerID: producer, FirstTimestamp: rng.Int64N(1 << 41), MaxTimestamp: rng.Int64N(1 << 41)}
		if producer > 0 {
			b.Attributes |= transactionalFlag
			if !open {
				began[producer] = fetched.HighWatermark
			}
		}
		if rng.IntN(4) == 0 {
			b.Attributes |= logAppendTimeFlag
		}
		records := make([]kmsg.Record, rng.IntN(8))
		for i := range records {
			b.LastOffsetDelta += rng.Int32N(3)
			records[i] = kmsg.Record{
				OffsetDelta: b.LastOffsetDelta, TimestampDelta64: rng.Int64N(1<<rng.IntN(40)) - 50,
				Key: randomField(rng), Value: randomField(rng),
			}
			for h := range rng.IntN(3) {
				records[i].Headers = append(records[i].Headers, kmsg.Header{Key: fmt.Sprint("h", h), Value: randomField(rng)})
			}
			b.LastOffsetDelta++
		}
		if way := ways[rng.IntN(len(ways))]; len(records) > 0 {
			b.Attributes |= int16(way.codec)
			b.NumRecords, b.Records = int32(len(records)), way.pack(encodeRecords(records))
		}
		add(b)
	}
	return fetched, markers
}

func showField(b []byte) string {
	if b == nil {
		return "null"
	}
	return fmt.Sprintf("%d:%x", len(b), crc32.ChecksumIEEE(b))
}

// unpackAll describes each record that the reply holds in [from, until).
func unpackAll(t *testing.T, u *Unpacker, fetched *fetchedPartition, from, until int64, limit int) (lines []string, next int64, err error) {
	var batch record.Batch
	next = from
	for _, chunk := range cutChunks(Chunk{Partition: kafka.Partition{Topic: "t", Index: 3}, Next: from}, fetched, until) {
		if chunk.Err != nil {
			return lines, next, chunk.Err
		}
		if chunk.from != next || chunk.Empty() || len(chunk.batches) > chunkBatches {
			t.Fatalf("after offset %d comes a chunk of [%d, %d) with %d batches", next, chunk.from, chunk.Next, len(chunk.batches))
		}
		for u.Start(chunk); u.More(); {
			found, err := u.Next(&batch, limit)
			if err != nil {
				return lines, next, err
			}
			if found != (len(batch.Values) > 0) || len(batch.Values) > limit || batch.Partition != 3 {
				t.Fatalf("Next gave %v and %d records of partition %d, with a limit of %d", found, len(batch.Values), batch.Partition, limit)
			}
			for i, value := range batch.Values {
				line := fmt.Sprint(batch.Offsets[i], batch.Timestamps[i], showField(batch.Keys[i]), " ", showField(value))
				for name, value := range batch.Headers[i].All() {
					line += " " + string(name) + "=" + showField(value)
				}
				lines = append(lines, line)
			}
		}
		next = chunk.Next
	}
	return lines, next, nil
}

func unpackByClient(fetched *fetchedPartition, from, until int64) (lines []string, next int64, err error) {
	options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}
	parsed, next := kgo.ProcessFetchPartition(options, fetched, kgo.DefaultDecompressor(), nil)
	for _, r := range parsed.Records {
		line := fmt.Sprint(r.Offset, r.Timestamp.UnixMilli(), showField(r.Key), " ", showField(r.Value))
		for _, h := range r.Headers {
			line += " " + h.Key + "=" + showField(h.Value)
		}
		if r.Offset < until {
			lines = append(lines, line)
		}
	}
	return lines, min(next, until), parsed.Err
}

func FuzzUnpackerAgreesWithClient(f *testing.F) {
	for seed := range uint64(150) {
		f.Add(seed)
	}
	ways := packings()
	f.Fuzz(func(t *testing.T, seed uint64) {
		rng := rand.New(rand.NewPCG(seed, 0))
		fetched, markers := randomLog(rng, ways)
		from := rng.Int64N(fetched.HighWatermark/2 + 1)
		until := []int64{math.MaxInt64, from + 1 + rng.Int64N(fetched.HighWatermark+1)}[rng.IntN(2)]
		for { // a broker starts with the batch that holds the offset
			first, _ := cutBatch(fetched.RecordBatches)
			if first == nil || first.nextOffset() > from {
				break
			}
			fetched.RecordBatches = fetched.RecordBatches[len(first):]
		}
		for _, m := range markers {
			if m.offset >= from {
				fetched.AbortedTransactions = append(fetched.AbortedTransactions, m.abortedTransaction)
			}
		}
		if rng.IntN(2) == 0 {
			fetched.RecordBatches = fetched.RecordBatches[:rng.IntN(len(fetched.RecordBatches)+1)]
		}
		want, wantNext, wantErr := unpackByClient(&fetched, from, until)
		got, next, err := unpackAll(t, new(Unpacker), &fetched, from, until, 1+rng.IntN(40))
		if err != nil || wantErr != nil || next != wantNext || !slices.Equal(got, want) {
			t.Fatalf("got up to %d, %v:\n%s\nwant up to %d, %v:\n%s", next, err, strings.Join(got, "\n"), wantNext, wantErr, strings.Join(want, "\n"))
		}
	})
}

// Any bytes under a valid checksum give records or an error, and the same values as the client where both accept them.
func FuzzUnpackerSurvivesAnyBatch(f *testing.F) {
	plain := encodeRecords([]kmsg.Record{{Key: []byte("k"), Value: bytes.Repeat([]byte("value"), 20)}, {OffsetDelta: 1}})
	for _, way := range packings() {
		packed := way.pack(plain)
		for size := len(packed); size >= 0; size -= 9 {
			f.Add(byte(way.codec), int32(2), packed[:size])
		}
	}
	f.Fuzz(func(t *testing.T, codec byte, count int32, payload []byte) {
		batch := kmsg.RecordBatch{Attributes: int16(codec & codecMask), NumRecords: count, LastOffsetDelta: 1000, Records: payload}
		fetched := fetchedPartition{RecordBatches: encodeBatch(batch)}
		got, _, err := unpackAll(t, new(Unpacker), &fetched, 0, math.MaxInt64, 3)
		if err != nil {
			if _, ok := errors.AsType[*kafka.Fatal](err); !ok {
				t.Fatalf("%v is not fatal", err)
			}
			return
		}
		want, _, err := unpackByClient(&fetched, 0, math.MaxInt64)
		if err == nil && len(want) == int(count) && len(got) == int(count) && !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestLZ4BlocksMayReferToEarlierOnes(t *testing.T) {
	frame := []byte(lz4Magic + "\x40\x40\xc0" +
		"\x08\x00\x00\x80abcdefgh" + // stored
		"\x09\x00\x00\x00\x04\x08\x00\x5012345" + // copy 8 bytes from 8 back, then 5 literals
		"\x00\x00\x00\x00")
	if got, err := appendLZ4([]byte(">"), frame); err != nil || string(got) != ">abcdefghabcdefgh12345" {
		t.Fatalf("got %q, %v", got, err)
	}
}

// gatewayLog makes a reply of 186-byte JSON records.
func gatewayLog(way packing, batches, perBatch int) *fetchedPartition {
	rng := rand.New(rand.NewPCG(1, 2))
	var fetched fetchedPartition
	for b := range batches {
		records := make([]kmsg.Record, perBatch)
		for i := range records {
			records[i] = kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Value: fmt.Appendf(nil,
				`{"ts":%d,"service":"service-%02d","method":"GET","path":"/v1/orders/%06d","status":200,"caller":{"id":"user-%06d","region":"eu-west-%d"},"bytes":%05d,"error":0,"ms":%07.3f}`,
				1_700_000_000_000+b*perBatch+i, rng.IntN(40), rng.IntN(1e6), rng.IntN(1e5), rng.IntN(3), rng.IntN(1e5), rng.Float64()*999)}
		}
		fetched.RecordBatches = append(fetched.RecordBatches, encodeBatch(kmsg.RecordBatch{
			FirstOffset: int64(b * perBatch), LastOffsetDelta: int32(perBatch - 1), NumRecords: int32(perBatch),
			Attributes: int16(way.codec), Records: way.pack(encodeRecords(records)),
		})...)
	}
	return &fetched
}

func countUnpacked(tb testing.TB, u *Unpacker, batch *record.Batch, chunks []*Chunk) (records int) {
	for _, chunk := range chunks {
		for u.Start(chunk); u.More(); records += len(batch.Values) {
			if _, err := u.Next(batch, 1024); err != nil {
				tb.Fatal(err)
			}
		}
	}
	return records
}

func TestChunksAreBounded(t *testing.T) {
	for _, perBatch := range []int{1, 100} {
		fetched := gatewayLog(packings()[0], 100, perBatch)
		chunks := cutChunks(Chunk{}, fetched, math.MaxInt64)
		for _, chunk := range chunks {
			if size := len(slices.Concat(chunk.batches...)); size > chunkBytes || len(chunk.batches) > chunkBatches {
				t.Fatalf("a chunk has %d batches and %d bytes", len(chunk.batches), size)
			}
		}
		if want := map[int]int{1: 4, 100: 34}[perBatch]; len(chunks) != want {
			t.Errorf("batches of %d records make %d chunks, want %d", perBatch, len(chunks), want)
		}
	}
}

func TestUnpackingAllocatesNothingPerRecord(t *testing.T) {
	for _, way := range packings() {
		var (
			u     Unpacker
			batch record.Batch
		)
		chunks := cutChunks(Chunk{}, gatewayLog(way, 2, 2000), math.MaxInt64)
		if allocations := testing.AllocsPerRun(3, func() { countUnpacked(t, &u, &batch, chunks) }); allocations > 40 {
			t.Errorf("%s: %v allocations for 4000 records", way.name, allocations)
		}
	}
}

func BenchmarkUnpack(b *testing.B) {
	const batches, perBatch = 40, 500
	for _, way := range packings() {
		b.Run(way.name, func(b *testing.B) {
			var (
				u     Unpacker
				batch record.Batch
			)
			fetched, records := gatewayLog(way, batches, perBatch), 0
			b.ReportAllocs()
			for b.Loop() {
				records += countUnpacked(b, &u, &batch, cutChunks(Chunk{}, fetched, math.MaxInt64))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(records), "ns/record")
		})
	}
}
