package orc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// A source is a file's bytes, and the first thing that has gone wrong with them. After that, all reads give zeros.
type source struct {
	reader    io.ReaderAt
	size      uint64
	codec     codec
	blockSize uint64 // the most that a chunk inflates to
	err       error

	compressed, block []byte
	inflater          io.ReadCloser
}

func (s *source) fail(err error) { s.err = cmp.Or(s.err, err) }

// readAt reuses dst.
func (s *source) readAt(dst []byte, at span) []byte {
	if at.offset > s.size || at.size > s.size-at.offset {
		s.fail(errors.New("a part of it lies beyond its end"))
	}
	if s.err != nil {
		return nil
	}
	dst = slices.Grow(dst[:0], int(at.size))[:at.size]
	if n, err := s.reader.ReadAt(dst, int64(at.offset)); n < len(dst) {
		s.fail(err)
		return nil
	}
	return dst
}

type codec uint64

const (
	uncompressed codec = iota
	zlibCodec
	snappyCodec
	lzoCodec
	lz4Codec
	zstdCodec
	brotliCodec
)

func (c codec) check() error {
	if c <= zstdCodec && c != lzoCodec {
		return nil
	}
	name := cmp.Or(map[codec]string{lzoCodec: "LZO", brotliCodec: "Brotli"}[c], fmt.Sprint("codec ", c))
	return unsupported{fmt.Errorf("the ORC file is compressed with %s, and Weir reads zlib, Snappy, LZ4 and zstd", name)}
}

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBlockBytes), zstd.WithDecoderConcurrency(0)) // the options are valid
	return d
})

// inflate returns bytes that are valid until its next call.
func (s *source) inflate(chunk []byte) (_ []byte, err error) {
	if s.block == nil {
		s.block = make([]byte, s.blockSize+1)
	}
	block, n := s.block, 0
	switch s.codec {
	case zlibCodec:
		if s.inflater == nil {
			s.inflater = flate.NewReader(nil)
		}
		err = s.inflater.(flate.Resetter).Reset(bytes.NewReader(chunk), nil)
		for read := 0; err == nil && n < len(block); n += read {
			read, err = s.inflater.Read(block[n:])
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
	case snappyCodec:
		if n, err = s2.DecodedLen(chunk); err == nil && n < len(block) {
			_, err = s2.Decode(block, chunk)
		}
	case lz4Codec:
		n, err = lz4.UncompressBlock(chunk, block)
	default:
		block, err = zstdDecoder().DecodeAll(chunk, block[:0])
		n = len(block)
	}
	if err == nil && uint64(n) > s.blockSize {
		err = errors.New("it is larger than the file's blocks")
	}
	if err != nil {
		return nil, fmt.Errorf("a chunk cannot be decompressed: %w", err)
	}
	return block[:n], nil
}

// A stream is a run of chunks, read as one run of bytes.
type stream struct {
	*source
	rest   span
	buffer []byte
	unread []byte
}

func (s *source) open(at span) *stream { return &stream{source: s, rest: at} }

func (s *stream) take(size uint64) span {
	if size > s.rest.size {
		s.fail(errors.New("a chunk is longer than its stream"))
		return span{}
	}
	taken := span{s.rest.offset, size}
	s.rest = span{s.rest.offset + size, s.rest.size - size}
	return taken
}

// fill makes sure that there is something unread, and is false at the end.
func (s *stream) fill() bool {
	const headerBytes, plainBytes = 3, 64 << 10
	for len(s.unread) == 0 && s.rest.size > 0 && s.err == nil {
		size, isPlain := min(s.rest.size, plainBytes), true
		if s.codec != uncompressed {
			if s.compressed = s.readAt(s.compressed, s.take(headerBytes)); s.err != nil {
				break
			}
			header := uint64(s.compressed[0]) | uint64(s.compressed[1])<<8 | uint64(s.compressed[2])<<16
			size, isPlain = header>>1, header&1 != 0
		}
		if isPlain {
			s.buffer = s.readAt(s.buffer, s.take(size))
		} else if s.compressed = s.readAt(s.compressed, s.take(size)); s.err == nil {
			block, err := s.inflate(s.compressed)
			s.buffer = append(s.buffer[:0], block...)
			s.fail(err)
		}
		s.unread = s.buffer
	}
	return len(s.unread) > 0 && s.err == nil
}

var errShort = errors.New("a column has fewer values than there are rows")

func (s *stream) byte() byte {
	if len(s.unread) == 0 && !s.fill() {
		s.fail(errShort)
		return 0
	}
	b := s.unread[0]
	s.unread = s.unread[1:]
	return b
}

// bytes returns the next n, which are valid until the stream's next read. It joins them in scratch if it has to.
func (s *stream) bytes(n uint64, scratch *[]byte) []byte {
	if n <= uint64(len(s.unread)) {
		b := s.unread[:n]
		s.unread = s.unread[n:]
		return b
	}
	if n > maxRowBytes {
		s.fail(errLongRow)
	}
	*scratch = (*scratch)[:0]
	for uint64(len(*scratch)) < n {
		if !s.fill() {
			s.fail(errShort)
			return nil
		}
		size := min(int(n)-len(*scratch), len(s.unread))
		*scratch, s.unread = append(*scratch, s.unread[:size]...), s.unread[size:]
	}
	return *scratch
}

func (s *stream) varint() (n uint64) {
	for shift := 0; shift < 64; shift += 7 {
		b := s.byte()
		if n |= uint64(b&0x7F) << shift; b < 0x80 {
			return n
		}
	}
	s.fail(errors.New("a number is too long"))
	return 0
}

func (s *stream) bigEndian(size int) (n uint64) {
	for range size {
		n = n<<8 | uint64(s.byte())
	}
	return n
}
