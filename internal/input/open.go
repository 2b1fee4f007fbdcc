package input

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is what the zstd command reads without being asked for more memory.
const maxZstdWindow = 128 << 20

// Open returns the file's content, decompressed if its name ends in .gz or .zst.
// A read that waits for a streamed file ends with ctx.
func (f File) Open(ctx context.Context) (io.ReadCloser, error) {
	file, err := f.openRaw(ctx)
	if err != nil {
		return nil, err
	}
	var content io.ReadCloser
	switch strings.ToLower(filepath.Ext(f.Path)) {
	case ".gz":
		content, err = gzip.NewReader(file)
	case ".zst":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(file, zstd.WithDecoderMaxWindow(maxZstdWindow)); err == nil {
			content = decoder.IOReadCloser()
		}
	default:
		return file, nil
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("cannot decompress it: %w", err)
	}
	return layered{content, file}, nil
}

func (f File) openRaw(ctx context.Context) (io.ReadCloser, error) {
	if !f.Streamed {
		return os.Open(f.Path)
	}
	// Neither opening a named pipe nor reading a terminal can be interrupted, so a goroutine does both.
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		writer.CloseWithError(f.copyTo(writer))
	}()
	return reader, nil
}

func (f File) copyTo(w io.Writer) (err error) {
	file := os.Stdin
	if f.Path != stdinPath {
		if file, err = os.Open(f.Path); err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
	}
	_, err = io.Copy(w, file)
	return err
}

// layered is a decompressor that closes its file too.
type layered struct {
	io.ReadCloser
	file io.Closer
}

func (l layered) Close() error {
	err := l.file.Close()
	_ = l.ReadCloser.Close() // it only repeats what Read has reported
	return err
}
