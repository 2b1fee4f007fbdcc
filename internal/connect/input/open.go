package input

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is what the zstd command reads without being asked for more memory.
const maxZstdWindow = 128 << 20

// Open returns the file's content, decompressed if it is compressed.
// A read that waits for a streamed file ends with ctx.
func (f File) Open(ctx context.Context) (io.ReadCloser, error) {
	file, err := f.openRaw(ctx)
	if err != nil {
		return nil, err
	}
	return f.content(file)
}

// Reopen is Open for a file that has been read. Of a streamed one, it gives only the first megabyte.
func (f File) Reopen(ctx context.Context) (io.ReadCloser, error) {
	f.Progress = nil
	if f.Streamed {
		return f.content(io.NopCloser(f.start.reader()))
	}
	return f.Open(ctx)
}

func (f File) content(file io.ReadCloser) (io.ReadCloser, error) {
	counted := &counter{ReadCloser: file, size: f.Size, total: f.Progress}
	buffered := bufio.NewReader(counted)
	content, err := decompress(buffered, strings.ToLower(filepath.Ext(f.Path)))
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	if content != nil {
		return layered{content, counted}, nil
	}
	plain := layered{io.NopCloser(buffered), counted}
	if regular, ok := file.(*os.File); ok {
		return seekable{plain, regular, counted}, nil
	}
	return plain, nil
}

// decompress returns nil for content that is not compressed. A name that says it is, is believed.
func decompress(r *bufio.Reader, ending string) (content io.ReadCloser, err error) {
	// One read decides, so that a slow pipe's first line is not held up.
	if _, err := r.Peek(1); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	start, _ := r.Peek(min(r.Buffered(), 10))
	switch head := string(start); {
	case head[0] == 0x1F && strings.HasPrefix(head, "\x1F\x8B\x08"[:min(len(head), 3)]), ending == ".gz":
		content, err = gzip.NewReader(r)
	case strings.HasPrefix(head, "\x28\xB5\x2F\xFD"), ending == ".zst":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxZstdWindow)); err == nil {
			content = decoder.IOReadCloser()
		}
	case strings.HasPrefix(head, "BZh") && strings.HasSuffix(head, "1AY&SY"), ending == ".bz2":
		content = io.NopCloser(bzip2.NewReader(r))
	case strings.HasPrefix(head, "\xFD7zXZ"), strings.HasPrefix(head, "\x04\x22\x4D\x18"):
		err = errors.New("it is xz or lz4, and not gzip, zstd or bzip2; pipe it through xzcat or lz4cat, and name the file -")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot decompress it: %w", err)
	}
	return content, nil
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
	_, err = io.Copy(io.MultiWriter(f.start, w), file)
	return err
}

const prefixBytes = 1 << 20

// A prefix keeps the start of what is written to it.
type prefix struct {
	mu   sync.Mutex
	kept []byte
}

func (p *prefix) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kept = append(p.kept, data[:min(len(data), prefixBytes-len(p.kept))]...)
	return len(data), nil
}

func (p *prefix) reader() io.Reader {
	p.mu.Lock()
	defer p.mu.Unlock()
	return bytes.NewReader(p.kept)
}

// A counter adds the bytes read to a total, and at its closing those that were passed over.
type counter struct {
	io.ReadCloser
	size  int64
	read  atomic.Int64
	total *atomic.Int64 // may be nil
}

func (c *counter) add(n int64) {
	if c.read.Add(n); c.total != nil {
		c.total.Add(n)
	}
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.add(int64(n))
	return n, err
}

func (c *counter) Close() error {
	c.add(max(c.size-c.read.Load(), 0))
	return c.ReadCloser.Close()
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

// seekable is a format.RandomAccess.
type seekable struct {
	io.ReadCloser
	file    *os.File
	counter *counter
}

func (s seekable) Size() int64 { return s.counter.size }

func (s seekable) ReadAt(p []byte, offset int64) (int, error) {
	n, err := s.file.ReadAt(p, offset)
	s.counter.add(int64(n))
	return n, err
}
