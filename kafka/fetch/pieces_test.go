package fetch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
)

// readPieces gives a line for each record of a reply, and one for each stretch that is unreadable.
func readPieces(t *testing.T, log []byte, from, until int64, maxRecordBytes int, visit func(*Chunk)) (lines []string) {
	var u Unpacker
	var batch record.Batch
	for _, chunk := range cutChunks(Chunk{Partition: kafka.Partition{Topic: "t", Index: 3}, Next: from}, &fetchedPartition{RecordBatches: log}, until) {
		if chunk.Err != nil {
			return append(lines, chunk.Err.Error())
		}
		for piece := range chunk.pieces(maxRecordBytes) {
			if piece.from != from || piece.Next <= from {
				t.Fatalf("after offset %d comes a piece of [%d, %d)", from, piece.from, piece.Next)
			}
			if from = piece.Next; visit != nil {
				visit(piece)
			}
			for u.Start(piece); u.More(); {
				if _, err := u.Next(&batch, 100); err != nil {
					lines = append(lines, err.Error())
				}
				for i, value := range batch.Values {
					lines = append(lines, fmt.Sprintf("%d %.3s %d", batch.Offsets[i], value, len(value)))
				}
			}
		}
	}
	return lines
}

func batchAt(first int64, c codec, count int32, payload []byte) []byte {
	return encodeBatch(kmsg.RecordBatch{FirstOffset: first, Attributes: int16(c), NumRecords: count, LastOffsetDelta: max(count-1, 0), Records: payload})
}

func valuesOfSizes(sizes ...int) (plain []byte, lines []string) {
	var records []kmsg.Record
	for i, size := range sizes {
		records = append(records, kmsg.Record{OffsetDelta: int32(i), Value: bytes.Repeat([]byte{'v'}, size)})
		lines = append(lines, fmt.Sprintf("%d vvv %d", i, size))
	}
	return encodeRecords(records), lines
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestHugeBatchesComeInPieces(t *testing.T) {
	const count = 400
	plain, want := valuesOfSizes(slices.Repeat([]int{100_000}, count)...)
	ways := packings()[1:]
	ways[1].pack = func(plain []byte) []byte { // one bare block, whose copies reach no further than Google's
		block := binary.AppendUvarint(nil, uint64(len(plain)))
		for part := range slices.Chunk(plain, 64<<10) {
			packed := s2.EncodeSnappy(nil, part)
			_, header := binary.Uvarint(packed)
			block = append(block, packed[header:]...)
		}
		return block
	}
	for _, way := range ways {
		log := batchAt(0, way.codec, count, way.pack(plain))
		liveBytes() // twice, for the compressor's pools
		before, grown := liveBytes(), 0
		got := readPieces(t, log, 0, math.MaxInt64, defaultRecordBytes, func(piece *Chunk) {
			if piece.from < count/2 && piece.Next >= count/2 {
				grown = liveBytes() - before
			}
		})
		if !slices.Equal(got, want) || grown > len(plain)/2 {
			t.Errorf("%s: got %d lines, from %q, with %d more bytes in use", way.name, len(got), got[:1], grown)
		}
		if got := readPieces(t, log, 15, 33, defaultRecordBytes, nil); !slices.Equal(got, want[15:33]) {
			t.Errorf("%s: a part gave %q", way.name, got)
		}
	}
}

func TestWhatIsWrongInAHugeBatchIsLeftOutAlone(t *testing.T) {
	pack := packedByClient(kgo.ZstdCompression())
	plain, _ := valuesOfSizes(5, chunkPlainBytes+1, 6)
	after, _ := valuesOfSizes(7)
	got := readPieces(t, slices.Concat(batchAt(0, codecZstd, 5, pack(plain)), batchAt(5, codecNone, 1, after)), 0, math.MaxInt64, 1<<20, nil)
	want := []string{
		"0 vvv 5", "cannot read offset 1 of t-3: the record takes 16777230 bytes once it is decompressed", "2 vvv 6",
		"cannot read offsets 3 to 4 of t-3: it is malformed", "5 vvv 7",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// A stream gives what the whole decoder does, within the bound on its size, and neither is upset by damage.
func FuzzStreamsAgreeWithWholeDecoders(f *testing.F) {
	for seed := range uint64(30) {
		f.Add(seed)
	}
	ways := packings()[1:]
	f.Fuzz(func(t *testing.T, seed uint64) {
		rng := rand.New(rand.NewPCG(seed, 1))
		var plain []byte
		for range 1 + rng.IntN(3000) {
			plain = append(plain, randomField(rng)...)
		}
		way := ways[rng.IntN(len(ways))]
		packed, damaged := way.pack(append(plain, 0)), rng.IntN(3) == 0
		if damaged {
			packed[rng.IntN(len(packed))] ^= 1 << rng.IntN(8)
		}
		want, wantErr := new(decompressor).appendPlain(nil, packed, way.codec)
		var got []byte
		stream, err := openStream(packed, way.codec)
		if err == nil {
			got, err = io.ReadAll(stream)
			err = errors.Join(err, stream.Close())
		}
		if failed := errors.Join(err, wantErr); failed != nil && !damaged || failed == nil && !bytes.Equal(got, want) {
			t.Fatalf("%s: the stream gave %d bytes and the whole %d: %v", way.name, len(got), len(want), failed)
		}
		if bound := plainSizeBound(packed, way.codec); wantErr == nil && bound < len(want) {
			t.Fatalf("%s: %d bytes, with a bound of %d", way.name, len(want), bound)
		}
	})
}

func TestUnreadableBatchesAreLeftOutAlone(t *testing.T) {
	plain, _ := valuesOfSizes(3)
	altered := func(at int, to byte) []byte {
		b := batchAt(1, codecNone, 1, plain)
		b[at] = to
		return b
	}
	boast, err := (&zstd.Header{SingleSegment: true, HasFCS: true, FrameContentSize: 1 << 30}).AppendTo(nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		batch []byte
		want  string
	}{
		"damaged record":  {altered(batchHeaderSize+6, 'w'), "checksum"},
		"damaged flags":   {altered(22, controlFlag), "checksum"},
		"damaged end":     {altered(24, 1), "checksum"},
		"unknown format":  {altered(batchMagicAt, 3), "format, number 3"},
		"unknown codec":   {batchAt(1, 5, 1, plain), "codec, number 5"},
		"missing records": {batchAt(1, codecNone, 1, nil), "malformed"},
		"negative count":  {batchAt(1, codecNone, -1, plain), "malformed"},
		"not gzip":        {batchAt(1, codecGzip, 1, plain), "header"},
		"not lz4":         {batchAt(1, codecLZ4, 1, plain), "malformed"},
		"boastful snappy": {batchAt(1, codecSnappy, 1, binary.AppendUvarint(nil, 1<<30)), "malformed"},
		"boastful zstd":   {batchAt(1, codecZstd, 1, append(boast, 1, 0, 0)), "exceed"},
	} {
		got := readPieces(t, slices.Concat(batchAt(0, codecNone, 1, plain), c.batch, batchAt(2, codecNone, 1, plain)), 0, math.MaxInt64, defaultRecordBytes, nil)
		if len(got) != 3 || got[0] != "0 vvv 3" || got[2] != "2 vvv 3" || !strings.Contains(got[1], "offset 1 of t-3") || !strings.Contains(got[1], c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if got := readPieces(t, altered(11, 20), 1, math.MaxInt64, defaultRecordBytes, nil); len(got) != 1 || !strings.Contains(got[0], "cannot find the end") {
		t.Errorf("a damaged length gave %q", got)
	}
}

func TestOldMessageFormatsAreRead(t *testing.T) {
	seal := func(b []byte) []byte {
		binary.BigEndian.PutUint32(b[8:], uint32(len(b)-batchLengthEnd))
		binary.BigEndian.PutUint32(b[12:], crc32.ChecksumIEEE(b[batchMagicAt:]))
		return b
	}
	v1 := func(offset int64, c codec, value []byte) []byte {
		return seal((&kmsg.MessageV1{Offset: offset, Magic: 1, Attributes: int8(c), Value: value}).AppendTo(nil))
	}
	wrapped := packedByClient(kgo.GzipCompression())(slices.Concat(v1(0, codecNone, []byte("b")), v1(1, codecNone, []byte("c"))))
	plain, _ := valuesOfSizes(3)
	log := slices.Concat(seal((&kmsg.MessageV0{Value: []byte("a")}).AppendTo(nil)), v1(2, codecGzip, wrapped), batchAt(3, codecNone, 1, plain))
	want := []string{"0 a 1", "1 b 1", "2 c 1", "3 vvv 3"}
	for from := range want {
		if got := readPieces(t, log, int64(from), math.MaxInt64, defaultRecordBytes, nil); !slices.Equal(got, want[from:]) {
			t.Errorf("from %d: got %q", from, got)
		}
	}
}

func TestOnlyAnAbortMarkerEndsAnAbortedTransaction(t *testing.T) {
	plain, _ := valuesOfSizes(3)
	control := func(offset int64, kind byte) []byte {
		key := encodeRecords([]kmsg.Record{{Key: []byte{0, 0, 0, kind}}})
		return encodeBatch(kmsg.RecordBatch{FirstOffset: offset, Attributes: transactionalFlag | controlFlag, NumRecords: 1, Records: key})
	}
	data := func(offset int64) []byte {
		return encodeBatch(kmsg.RecordBatch{FirstOffset: offset, Attributes: transactionalFlag, NumRecords: 1, Records: plain})
	}
	fetched := &fetchedPartition{RecordBatches: slices.Concat(control(0, 9), data(1), control(2, 0), data(3)), AbortedTransactions: []abortedTransaction{{}}}
	if got, _, err := unpackAll(t, new(Unpacker), fetched, 0, math.MaxInt64, 9); err != nil || len(got) != 1 || !strings.HasPrefix(got[0], "3 ") {
		t.Errorf("got %q, %v", got, err)
	}
}
