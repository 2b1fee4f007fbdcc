package fetch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// maxPlainBatch caps what is decompressed at once, and the window of a zstd stream. It is also the widest window that
// zstd's own decoder accepts. A sound batch of format 2 never meets it, because a large one comes in pieces.
const maxPlainBatch = 128 << 20

var errBatchTooLarge = fmt.Errorf("it decompresses to more than %d MiB", maxPlainBatch>>20)

type codec byte

const (
	codecNone codec = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

// A decompressor keeps the state of the codecs that have any. The zero value is ready.
type decompressor struct {
	source bytes.Reader
	gzip   *gzip.Reader
	zstd   *zstd.Decoder
}

// appendPlain appends the decompressed form of src to dst.
func (d *decompressor) appendPlain(dst, src []byte, c codec) ([]byte, error) {
	switch c {
	case codecGzip:
		return d.appendGzip(dst, src)
	case codecSnappy:
		return appendSnappy(dst, src)
	case codecLZ4:
		return appendLZ4(dst, src)
	case codecZstd:
		return d.appendZstd(dst, src)
	}
	return nil, c.unknown()
}

func (c codec) unknown() error { return fmt.Errorf("its compression codec, number %d, is unknown", c) }

func (d *decompressor) appendGzip(dst, src []byte) ([]byte, error) {
	if d.gzip == nil {
		d.gzip = new(gzip.Reader)
	}
	d.source.Reset(src)
	defer d.source.Reset(nil)
	if err := d.gzip.Reset(&d.source); err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(dst)
	size, err := out.ReadFrom(io.LimitReader(d.gzip, maxPlainBatch+1))
	if size > maxPlainBatch {
		return nil, errBatchTooLarge
	}
	return out.Bytes(), err
}

func (d *decompressor) appendZstd(dst, src []byte) (_ []byte, err error) {
	if d.zstd == nil {
		// Used this way it starts no goroutines, and so needs no Close.
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxPlainBatch))
		if err != nil {
			return nil, err
		}
	}
	dst, err = d.zstd.DecodeAll(src, dst)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errBatchTooLarge
	}
	return dst, err
}

// Java frames snappy in the way of the xerial library: this magic, two version numbers, and blocks after their lengths.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = 16
)

// snappyBlocks yields the blocks of a payload, which is one bare block unless it is framed. Nil stands for broken framing.
func snappyBlocks(src []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if len(src) < xerialHeaderSize || !bytes.HasPrefix(src, []byte(xerialMagic)) {
			yield(src)
			return
		}
		for rest := src[xerialHeaderSize:]; len(rest) > 0; {
			if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
				yield(nil)
				return
			}
			end := 4 + int(binary.BigEndian.Uint32(rest))
			if !yield(rest[4:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

func appendSnappy(dst, src []byte) (_ []byte, err error) {
	end := len(dst) + maxPlainBatch
	for block := range snappyBlocks(src) {
		if dst, err = appendSnappyBlock(dst, block, end); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func appendSnappyBlock(dst, block []byte, end int) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	if size > end-len(dst) {
		return nil, errBatchTooLarge
	}
	dst = slices.Grow(dst, size)
	_, err = s2.Decode(dst[len(dst):len(dst)+size], block)
	return dst[:len(dst)+size], err
}

// See https://github.com/lz4/lz4/blob/dev/doc/lz4_Frame_format.md.
const (
	lz4Magic           = "\x04\x22\x4d\x18"
	lz4HeaderSize      = 7
	lz4Independent     = 0x20
	lz4BlockChecksums  = 0x10
	lz4ContentSize     = 0x08
	lz4ContentChecksum = 0x04
	lz4Stored          = 1 << 31
	lz4UsualRatio      = 8
	lz4MaxRatio        = 255
)

// An lz4Block is one block of an lz4 frame.
type lz4Block struct {
	data    []byte
	stored  bool // not compressed
	linked  bool // it may copy from the 64 KiB before it
	maxSize int
}

// walkLZ4 visits the blocks of all frames. The library's frame reader would copy every byte twice more, and compute
// checksums that the batch's CRC makes needless.
func walkLZ4(src []byte, visit func(lz4Block) error) error {
	for len(src) > 0 {
		if len(src) < lz4HeaderSize || !bytes.HasPrefix(src, []byte(lz4Magic)) {
			return errMalformed
		}
		flags, maxSize := src[4], 1<<(8+2*(src[5]>>4&7))
		optional := func(flag byte, size int) int {
			if flags&flag == 0 {
				return 0
			}
			return size
		}
		for at := lz4HeaderSize + optional(lz4ContentSize, 8); ; at += optional(lz4BlockChecksums, 4) {
			if at+4 > len(src) {
				return errMalformed
			}
			word := binary.LittleEndian.Uint32(src[at:])
			at += 4
			if word == 0 {
				src = src[min(at+optional(lz4ContentChecksum, 4), len(src)):]
				break
			}
			size := int(word &^ lz4Stored)
			if size > len(src)-at || size > maxSize {
				return errMalformed
			}
			if err := visit(lz4Block{src[at : at+size], word&lz4Stored != 0, flags&lz4Independent == 0, maxSize}); err != nil {
				return err
			}
			at += size
		}
	}
	return nil
}

func appendLZ4(dst, src []byte) ([]byte, error) {
	start := len(dst)
	err := walkLZ4(src, func(b lz4Block) (err error) {
		if dst, err = b.appendTo(dst, start); len(dst)-start > maxPlainBatch {
			return errBatchTooLarge
		}
		return err
	})
	return dst, err
}

// appendTo decodes the block in place, behind the earlier blocks in dst[start:].
func (b lz4Block) appendTo(dst []byte, start int) ([]byte, error) {
	if b.stored {
		return append(dst, b.data...), nil
	}
	var history []byte
	if b.linked {
		history = dst[start:]
	}
	return appendLZ4Block(dst, b.data, history, b.maxSize)
}

// appendLZ4Block tries the room that most blocks need first. A block does not say its size, and the
// most that it may have would keep megabytes in every worker.
func appendLZ4Block(dst, block, history []byte, maxBlock int) (_ []byte, err error) {
	for _, ratio := range []int{lz4UsualRatio, lz4MaxRatio} {
		dst = slices.Grow(dst, min(maxBlock, len(block)*ratio))
		var size int
		if size, err = lz4.UncompressBlockWithDict(block, dst[len(dst):min(cap(dst), len(dst)+maxBlock)], history); err == nil {
			return dst[:len(dst)+size], nil
		}
	}
	return nil, err
}
