package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/semaphore"

	"github.com/weir/weir/internal/format/jsontext"
)

// A refusal is the answer to a request that was not taken whole.
type refusal struct {
	status  int
	message string
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var (
	errOverloaded   = refuse(http.StatusTooManyRequests, "the queue is full; send it again in a moment")
	errBodyTooLarge = refuse(http.StatusRequestEntityTooLarge, "a body has at most %d MiB, after gzip is undone; send it in parts", maxBodyBytes>>20)
)

func (r *refusal) reason() reason {
	switch r.status {
	case http.StatusTooManyRequests:
		return overloaded
	case http.StatusRequestEntityTooLarge:
		return tooLarge
	case http.StatusServiceUnavailable:
		return unavailable
	}
	return malformed
}

// ServeHTTP answers a route that has the wildcard {source}. Who may send is for the server to check.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("source")
	in := g.inlets[name]
	if in == nil || !in.Ingest {
		answer(w, 0, refuse(http.StatusNotFound, `the job has no source %q with "ingest: true"`, name))
		return
	}
	accepted, refused := g.take(in, r)
	if refused != nil {
		g.countRefusal(in, refused.reason())
	}
	answer(w, accepted, refused)
}

func answer(w http.ResponseWriter, accepted int, refused *refusal) {
	w.Header().Set("Content-Type", "application/json")
	body := strconv.AppendInt(append(make([]byte, 0, 32), `{"accepted":`...), int64(accepted), 10)
	if refused != nil {
		if why := refused.reason(); why == overloaded || why == unavailable {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(refused.status)
		body = jsontext.AppendString(append(body, `,"error":`...), refused.message)
	}
	_, _ = w.Write(append(body, "}\n"...)) // the sender may have gone
}

func (g *Gateway) take(in *inlet, r *http.Request) (accepted int, _ *refusal) {
	room := share{queue: g.queue}
	defer room.release()
	if !room.grow(requestOverhead) {
		return 0, errOverloaded
	}
	if refused := cmp.Or(in.checkContentType(r.Header.Get("Content-Type")), g.awaitKafka()); refused != nil {
		return 0, refused
	}
	body, refused := readBody(r, &room)
	if refused != nil {
		return 0, refused
	}
	if len(body) == 0 {
		return 0, refuse(http.StatusBadRequest, "the body is empty")
	}

	var err error
	if value, isSole := in.soleRecord(body); !isSole {
		found, refused := in.cut(body, &room)
		if refused != nil {
			return 0, refused
		}
		if !room.grow(min(found.count, windowRecords) * recordOverhead) {
			return 0, errOverloaded
		}
		accepted, err = in.produce(found.all, found.count)
	} else if len(value) > in.maxValue {
		return 0, refuse(http.StatusRequestEntityTooLarge, "the record has %d bytes, and the topic takes %d", len(value), in.maxValue)
	} else {
		accepted, err = in.produce(func(yield func([]byte) bool) { yield(value) }, 1)
	}
	if err != nil {
		return accepted, refuse(http.StatusServiceUnavailable, "Kafka has not acknowledged every record: %v", err)
	}
	return accepted, nil
}

func (in *inlet) checkContentType(contentType string) *refusal {
	switch {
	case strings.HasPrefix(contentType, "multipart/"):
		return refuse(http.StatusUnsupportedMediaType, "the records are the body itself, not a form; with curl, use --data-binary @FILE")
	case in.isBinary() && strings.Contains(contentType, "json"):
		return refuse(http.StatusUnsupportedMediaType, "the source's format is %s, so the body is one record as the topic has it, not JSON", in.Format.Kind)
	}
	return nil
}

// awaitKafka spares the first requests after a start a refusal.
func (g *Gateway) awaitKafka() *refusal {
	if g.Ready() != nil && g.failure.Load() == nil {
		select {
		case <-g.connected:
		case <-time.After(g.AckTimeout / 3):
		}
	}
	if err := g.Ready(); err != nil {
		return refuse(http.StatusServiceUnavailable, "%v", err)
	}
	return nil
}

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// readBody takes room as bytes arrive, not as they are announced, so that slow senders cannot fill the queue.
func readBody(r *http.Request, room *share) ([]byte, *refusal) {
	if r.ContentLength > maxBodyBytes {
		return nil, errBodyTooLarge
	}
	const firstRead = 4 << 10
	var content io.Reader = http.MaxBytesReader(nil, r.Body, maxBodyBytes)
	size := firstRead
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		if r.ContentLength >= 0 {
			size = min(size, int(r.ContentLength)+1)
		}
	case "gzip", "x-gzip":
		const inflater = 64 << 10
		if !room.grow(inflater) {
			return nil, errOverloaded
		}
		unzipped := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(unzipped)
		if err := unzipped.Reset(content); err != nil {
			return nil, refuse(http.StatusBadRequest, "the body is not gzip, as Content-Encoding says: %v", err)
		}
		content = unzipped
	default:
		return nil, refuse(http.StatusUnsupportedMediaType, "Content-Encoding is %q; only gzip is known", encoding)
	}

	body := make([]byte, 0, size)
	for {
		n, err := content.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		_, overLimit := errors.AsType[*http.MaxBytesError](err)
		switch {
		case overLimit || len(body) > maxBodyBytes:
			return nil, errBodyTooLarge
		case errors.Is(err, io.EOF) && strings.HasPrefix(string(body[:min(3, len(body))]), "\x1f\x8b\x08"):
			return nil, refuse(http.StatusUnsupportedMediaType, `the body is gzip; send it with "Content-Encoding: gzip"`)
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, refuse(http.StatusBadRequest, "cannot read the body: %v", err)
		case len(body) == cap(body):
			more := min(len(body), maxBodyBytes+1-len(body))
			if !room.grow(more) {
				return nil, errOverloaded
			}
			body = append(make([]byte, 0, len(body)+more), body...)
		}
	}
}

// A share is the part of the queue that one request holds.
type share struct {
	queue *semaphore.Weighted
	bytes int64
}

func (s *share) grow(bytes int) bool {
	if !s.queue.TryAcquire(int64(bytes)) {
		return false
	}
	s.bytes += int64(bytes)
	return true
}

func (s *share) release() { s.queue.Release(s.bytes) }
