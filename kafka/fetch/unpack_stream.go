package fetch

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// plainSizeBound gives the most memory that decompressing a payload can take. It reads only the framing.
// If that is broken it counts the part before the break, beyond which no decoder gets.
func plainSizeBound(src []byte, c codec) (size int) {
	switch c {
	case codecGzip:
		return gzipSizeBound(src)
	case codecSnappy:
		for block := range snappyBlocks(src) {
			n, _ := s2.DecodedLen(block)
			size += n
		}
	case codecLZ4:
		_ = walkLZ4(src, func(b lz4Block) error {
			size += min(b.maxSize, len(b.data)*lz4MaxRatio)
			return nil
		})
	case codecZstd:
		return zstdSizeBound(src)
	}
	return size
}

// gzipSizeBound believes the size in the trailer, unless there may be several members or that size may have wrapped around.
func gzipSizeBound(src []byte) int {
	const magic, maxRatio = "\x1f\x8b\x08", 1032
	worst := len(src) * maxRatio
	if len(src) < 4 || worst > math.MaxUint32 || bytes.Contains(src[1:], []byte(magic)) {
		return worst
	}
	return min(worst, int(binary.LittleEndian.Uint32(src[len(src)-4:])))
}

// zstdSizeBound counts blocks: see RFC 8878, section 3.1.1.2. The decoder reserves what a frame's header claims.
func zstdSizeBound(src []byte) (size int) {
	const blockHeaderSize, maxBlock, runBlock, checksumSize = 3, 128 << 10, 1, 4
	for len(src) > 0 {
		var frame zstd.Header
		if frame.Decode(src) != nil {
			break
		}
		at, blocks := frame.HeaderSize+int(frame.SkippableSize), 0
		for last := frame.Skippable; !last && at+blockHeaderSize <= len(src); blocks++ {
			word := int(src[at]) | int(src[at+1])<<8 | int(src[at+2])<<16
			length := word >> 3
			if word>>1&3 == runBlock {
				length = 1
			}
			last, at = word&1 != 0, at+blockHeaderSize+length
		}
		if frame.HasCheckSum {
			at += checksumSize
		}
		size, src = size+max(blocks*maxBlock, int(min(frame.FrameContentSize, math.MaxInt32))), src[min(at, len(src)):]
	}
	return size
}

// openStream decompresses a payload as it is read. Its memory is the codec's window, whatever the payload's size.
func openStream(src []byte, c codec) (io.ReadCloser, error) {
	switch c {
	case codecGzip:
		return gzip.NewReader(bytes.NewReader(src))
	case codecSnappy:
		return piped(src, streamSnappy), nil
	case codecLZ4:
		return piped(src, streamLZ4), nil
	case codecZstd:
		decoder, err := zstd.NewReader(bytes.NewReader(src), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxPlainBatch))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, c.unknown()
}

// piped turns a decoder that writes into one that is read. Closing it ends the decoder.
func piped(src []byte, decode func(io.Writer, []byte) error) io.ReadCloser {
	r, w := io.Pipe()
	go func() { w.CloseWithError(decode(w, src)) }()
	return r
}

// A window is decoded bytes on their way to a writer. It keeps the last of them, from which later ones may be copied.
type window struct {
	to      io.Writer
	bytes   []byte
	written int
}

func (w *window) flush(keep int) error {
	_, err := w.to.Write(w.bytes[w.written:])
	w.bytes = append(w.bytes[:0], w.bytes[max(len(w.bytes)-keep, 0):]...)
	w.written = len(w.bytes)
	return err
}

func streamLZ4(to io.Writer, src []byte) error {
	const reach = 64 << 10
	w := window{to: to}
	return walkLZ4(src, func(b lz4Block) (err error) {
		if w.bytes, err = b.appendTo(w.bytes, 0); err != nil {
			return err
		}
		return w.flush(reach)
	})
}

// streamSnappy has a decoder of its own, because producers other than Java's make a batch one block, and the libraries
// decode only whole blocks. A first pass finds how far back the block's copies reach. That is 64 KiB with
// Google's encoder. Others may reach through the whole block, which inflates at most 22 times.
func streamSnappy(to io.Writer, src []byte) error {
	w := window{to: to}
	for block := range snappyBlocks(src) {
		reach, size := 0, 0
		err := walkSnappy(block, func(literal []byte, back, length int) error {
			reach, size = max(reach, back), size+len(literal)+length
			return nil
		})
		if err != nil {
			return err
		}
		step := max(pieceBytes, reach/8) // each flush moves the window
		w.bytes = slices.Grow(w.bytes, min(size, reach+2*step))
		err = walkSnappy(block, func(literal []byte, back, length int) error {
			w.bytes = append(w.bytes, literal...)
			for length > 0 { // a copy may overlap its own output
				from, n := len(w.bytes)-back, min(length, back)
				w.bytes, length = append(w.bytes, w.bytes[from:from+n]...), length-n
			}
			if len(w.bytes)-w.written < step {
				return nil
			}
			return w.flush(reach)
		})
		if err != nil {
			return err
		}
		if err := w.flush(0); err != nil {
			return err
		}
	}
	return nil
}

// walkSnappy visits a block's elements. Each is a literal, or a copy of length bytes from back bytes before.
// See https://github.com/google/snappy/blob/main/format_description.txt.
func walkSnappy(block []byte, visit func(literal []byte, back, length int) error) error {
	claimed, at := binary.Uvarint(block)
	if at <= 0 {
		return errMalformed
	}
	number := func(bytes int) (n int) { // little-endian; past the end it leaves at out of range
		for i := 0; i < bytes && at+i < len(block); i++ {
			n |= int(block[at+i]) << (8 * i)
		}
		at += bytes
		return n
	}
	size := 0
	for at < len(block) {
		var literal []byte
		var back, length int
		switch tag := number(1); tag & 3 {
		case 0:
			n := tag >> 2
			if n >= 60 {
				n = number(n - 59)
			}
			if at += n + 1; at <= len(block) {
				literal = block[at-n-1 : at]
			}
		case 1:
			length, back = 4+tag>>2&7, tag>>5<<8|number(1)
		case 2:
			length, back = 1+tag>>2, number(2)
		case 3:
			length, back = 1+tag>>2, number(4)
		}
		if at > len(block) || length > 0 && (back == 0 || back > size) {
			return errMalformed
		}
		if err := visit(literal, back, length); err != nil {
			return err
		}
		size += len(literal) + length
	}
	if uint64(size) != claimed {
		return errMalformed
	}
	return nil
}
