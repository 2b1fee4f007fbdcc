package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// maxPlainBatch caps one batch's decompressed size. Producers keep batches near 1 MiB,
// but a few kilobytes of zstd can claim gigabytes.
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
	return nil, fmt.Errorf("its compression codec, number %d, is unknown", c)
}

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

func appendSnappy(dst, src []byte) (_ []byte, err error) {
	end := len(dst) + maxPlainBatch
	if len(src) < xerialHeaderSize || !bytes.HasPrefix(src, []byte(xerialMagic)) {
		return appendSnappyBlock(dst, src, end)
	}
	for src = src[xerialHeaderSize:]; len(src) > 0; {
		if len(src) < 4 || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-4) {
			return nil, errMalformed
		}
		blockEnd := 4 + int(binary.BigEndian.Uint32(src))
		if dst, err = appendSnappyBlock(dst, src[4:blockEnd], end); err != nil {
			return nil, err
		}
		src = src[blockEnd:]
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

// appendLZ4 walks the frames itself and decodes each block in place. The library's frame reader copies
// every byte twice more, and computes checksums that the batch's CRC makes needless.
func appendLZ4(dst, src []byte) (_ []byte, err error) {
	for end := len(dst) + maxPlainBatch; len(src) > 0 && err == nil; {
		dst, src, err = appendLZ4Frame(dst, src, end)
	}
	return dst, err
}

func appendLZ4Frame(dst, src []byte, end int) (grown, rest []byte, err error) {
	if len(src) < lz4HeaderSize || !bytes.HasPrefix(src, []byte(lz4Magic)) {
		return nil, nil, errMalformed
	}
	flags, maxBlock := src[4], 1<<(8+2*(src[5]>>4&7))
	optional := func(flag byte, size int) int {
		if flags&flag == 0 {
			return 0
		}
		return size
	}
	start := len(dst)
	for at := lz4HeaderSize + optional(lz4ContentSize, 8); at+4 <= len(src); at += optional(lz4BlockChecksums, 4) {
		word := binary.LittleEndian.Uint32(src[at:])
		at += 4
		if word == 0 {
			return dst, src[min(at+optional(lz4ContentChecksum, 4), len(src)):], nil
		}
		size := int(word &^ lz4Stored)
		if size > len(src)-at || size > maxBlock {
			break
		}
		block := src[at : at+size]
		at += size
		if word&lz4Stored != 0 {
			dst = append(dst, block...)
		} else {
			var history []byte
			if flags&lz4Independent == 0 {
				history = dst[start:]
			}
			if dst, err = appendLZ4Block(dst, block, history, maxBlock); err != nil {
				return nil, nil, err
			}
		}
		if len(dst) > end {
			return nil, nil, errBatchTooLarge
		}
	}
	return nil, nil, errMalformed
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
