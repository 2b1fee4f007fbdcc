package adhoc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/format"
)

const (
	// maxSpooled bytes of a pipe are kept in a temporary file, to be read again with wider types.
	maxSpooled = 1 << 30

	// A followed pipe's sample ends at a pause, or after the longer time.
	samplePause = 250 * time.Millisecond
	sampleTime  = time.Second
)

// A pipe lets an input that can be read only once be read again from its start.
type pipe struct {
	spool  *os.File
	cancel func()

	mu      sync.Mutex
	changed *sync.Cond
	size    int64  // of all that has been read
	last    []byte // the end of that
	err     error  // that came after it
	wanted  bool   // a reader has got to the end
	cut     bool   // the spool has stopped short of size
}

// newPipe opens an input, and reads no further than its readers have asked.
func newPipe(open func(context.Context) (io.ReadCloser, error)) (*pipe, error) {
	spool, err := os.CreateTemp("", "weir-sql-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name()) // where an open file can be deleted, not even a kill leaves it behind
	ctx, cancel := context.WithCancel(context.Background())
	p := &pipe{spool: spool, cancel: cancel}
	p.changed = sync.NewCond(&p.mu)
	go func() {
		r, err := open(ctx)
		if err != nil {
			p.end(err)
			return
		}
		p.fill(r)
		_ = r.Close() // only read
	}()
	return p, nil
}

func (p *pipe) fill(r io.Reader) {
	var buffers [2][256 << 10]byte
	p.mu.Lock()
	defer p.mu.Unlock()
	for turn := 0; p.err == nil; {
		if !p.wanted {
			p.changed.Wait()
			continue
		}
		p.mu.Unlock()
		n, err := r.Read(buffers[turn][:])
		p.mu.Lock()
		if p.err = cmp.Or(p.err, err); n > 0 {
			p.add(buffers[turn][:n])
			turn = 1 - turn
		}
		p.changed.Broadcast()
	}
}

func (p *pipe) add(data []byte) {
	if p.cut = p.cut || p.size > maxSpooled; !p.cut {
		_, err := p.spool.Write(data)
		p.cut = err != nil // a full disk costs only the second reading
	}
	p.size, p.last, p.wanted = p.size+int64(len(data)), data, false
}

// canRestart reports whether all that has been read is still there.
func (p *pipe) canRestart() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.cut
}

func (p *pipe) end(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = err
	p.changed.Broadcast()
}

func (p *pipe) close() {
	p.end(os.ErrClosed)
	p.cancel()
	_ = p.spool.Close()
	_ = os.Remove(p.spool.Name())
}

// readAt waits for data at an offset, until ctx ends.
func (p *pipe) readAt(ctx context.Context, into []byte, offset int64) (int, error) {
	defer context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.changed.Broadcast()
	})()
	p.mu.Lock()
	defer p.mu.Unlock()
	for offset == p.size {
		if err := cmp.Or(p.err, ctx.Err()); err != nil {
			return 0, err
		}
		p.wanted = true
		p.changed.Broadcast()
		p.changed.Wait()
	}
	if back := p.size - offset; back <= int64(len(p.last)) {
		return copy(into, p.last[int64(len(p.last))-back:]), nil
	} else if p.cut {
		return 0, errors.New("it has to be read twice, and there is no room to keep it in the temporary folder")
	}
	return p.spool.ReadAt(into[:min(int64(len(into)), p.size-offset)], offset)
}

// A pipeReader reads a pipe from its start.
type pipeReader struct {
	ctx      context.Context
	pipe     *pipe
	offset   int64
	progress *atomic.Int64 // may be nil
}

func (r *pipeReader) Read(into []byte) (int, error) {
	n, err := r.pipe.readAt(r.ctx, into, r.offset)
	if r.offset += int64(n); r.progress != nil {
		r.progress.Add(int64(n))
	}
	return n, err
}

// head returns the whole lines that have come by the pipe's first pause. It waits for a record, which may follow a header.
func (p *pipe) head(ctx context.Context) ([]byte, error) {
	var head []byte
	var deadline time.Time // zero until there is a record
	for buffer := make([]byte, 256<<10); len(head) < format.SampleBytes; {
		limited, cancel := ctx, func() {}
		if !deadline.IsZero() {
			limited, cancel = context.WithTimeout(ctx, min(samplePause, time.Until(deadline)))
		}
		n, err := p.readAt(limited, buffer, int64(len(head)))
		cancel()
		if head = append(head, buffer[:n]...); errors.Is(err, io.EOF) {
			return head, nil
		} else if errors.Is(err, context.DeadlineExceeded) {
			break
		} else if err != nil {
			return nil, err
		}
		if text := bytes.TrimLeft(head, " \t\r\n"); deadline.IsZero() && len(text) > 0 {
			if lines := bytes.Count(text, []byte("\n")); lines > 1 || lines == 1 && text[0] == '{' {
				deadline = time.Now().Add(sampleTime)
			}
		}
	}
	return head[:bytes.LastIndexByte(head, '\n')+1], nil
}
