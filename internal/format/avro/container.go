package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/avro/ocf"

	"github.com/weir/weir/internal/data/vec"
)

// Magic starts a container file.
const Magic = "Obj\x01"

const (
	maxBlockBytes = 256 << 20
	syncBytes     = 16
)

var errDamaged = errors.New("the Avro file is damaged")

// A Container reads the records of a container file. The library's reader hands out only decoded values.
type Container struct {
	Schema *Schema

	reader     *bufio.Reader
	decompress func([]byte) ([]byte, error)
	sync       [syncBytes]byte
	stored     bytes.Buffer
	block      string // what is left of it
	left       int64  // records in it
}

// OpenContainer reads a file's header.
func OpenContainer(r io.Reader) (*Container, error) {
	c := &Container{reader: bufio.NewReader(r)}
	metadata, err := c.readHeader()
	if err != nil {
		return nil, cutShort(err)
	}
	if c.Schema, err = Parse(metadata["avro.schema"]); err != nil {
		return nil, fmt.Errorf("the Avro file's schema: %w", err)
	}
	c.decompress, err = decompressor(metadata["avro.codec"])
	return c, err
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the Avro file is cut short")
	}
	return err
}

func (c *Container) readHeader() (map[string]string, error) {
	if _, err := c.reader.Discard(len(Magic)); err != nil {
		return nil, err
	}
	metadata := map[string]string{}
	for {
		count, err := binary.ReadVarint(c.reader)
		if count < 0 && err == nil {
			count = -count
			_, err = binary.ReadVarint(c.reader)
		}
		if err != nil {
			return nil, err
		}
		if count == 0 {
			_, err = io.ReadFull(c.reader, c.sync[:])
			return metadata, err
		}
		for range count {
			if err := c.readStored(); err != nil {
				return nil, err
			}
			key := c.stored.String()
			if err := c.readStored(); err != nil {
				return nil, err
			}
			metadata[key] = c.stored.String()
		}
	}
}

// readStored reads a length and that many bytes.
func (c *Container) readStored() error {
	size, err := binary.ReadVarint(c.reader)
	if err != nil {
		return err
	}
	if size < 0 || size > maxBlockBytes {
		return fmt.Errorf("%w, or has a block of more than %d MiB", errDamaged, maxBlockBytes>>20)
	}
	c.stored.Reset()
	_, err = io.CopyN(&c.stored, c.reader, size)
	return err
}

func decompressor(codec string) (func([]byte) ([]byte, error), error) {
	bounded := func(codec ocf.Codec) func([]byte) ([]byte, error) {
		return func(stored []byte) ([]byte, error) {
			return codec.(ocf.BoundedDecompressor).DecompressBounded(stored, maxBlockBytes)
		}
	}
	switch codec {
	case "", "null":
		return func(stored []byte) ([]byte, error) { return stored, nil }, nil
	case "deflate":
		return bounded(ocf.DeflateCodec(1)), nil
	case "snappy":
		return bounded(ocf.SnappyCodec()), nil
	case "zstandard":
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockBytes))
		return func(stored []byte) ([]byte, error) { return decoder.DecodeAll(stored, nil) }, err
	case "bzip2":
		return func(stored []byte) ([]byte, error) {
			return io.ReadAll(io.LimitReader(bzip2.NewReader(bytes.NewReader(stored)), maxBlockBytes))
		}, nil
	}
	return nil, fmt.Errorf("the Avro file is compressed with %.40q; Weir reads deflate, snappy, zstandard and bzip2", codec)
}

// Next returns a record that is valid until the next call, or io.EOF.
func (c *Container) Next() (string, error) {
	for c.left == 0 {
		if c.block != "" {
			return "", errDamaged
		}
		if _, err := c.reader.Peek(1); err != nil {
			return "", err
		}
		if err := c.readBlock(); err != nil {
			return "", cutShort(err)
		}
	}
	end := c.Schema.Root.Skip(c.block, 0)
	if end <= 0 {
		return "", fmt.Errorf("%w, or has a record that is empty or nested more than %d deep", errDamaged, maxDepth)
	}
	record := c.block[:end]
	c.block, c.left = c.block[end:], c.left-1
	return record, nil
}

func (c *Container) readBlock() (err error) {
	if c.left, err = binary.ReadVarint(c.reader); err != nil {
		return err
	}
	if err := c.readStored(); err != nil {
		return err
	}
	var sync [syncBytes]byte
	if _, err := io.ReadFull(c.reader, sync[:]); err != nil {
		return err
	}
	if sync != c.sync || c.left < 0 {
		return errDamaged
	}
	block, err := c.decompress(c.stored.Bytes())
	if err != nil {
		return fmt.Errorf("%w: %v", errDamaged, err)
	}
	c.block = vec.AsString(block)
	return nil
}
