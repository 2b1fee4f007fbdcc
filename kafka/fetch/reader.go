// Package fetch reads the committed records of partitions. A Reader fetches them as compressed Chunks,
// and an Unpacker on each worker turns those into records.
package fetch

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

const (
	defaultFetchBytes  = 8 << 20
	defaultRecordBytes = 64 << 20
	// fetchWait is how long a broker may hold a fetch that finds nothing, and so the pace of empty chunks.
	fetchWait = 500 * time.Millisecond
)

// OutOfRange says that a partition does not hold the offset that was to be read next.
type OutOfRange struct {
	Wanted     int64
	Start, End int64 // what it holds
}

// Error says on which side the offset lies.
func (e *OutOfRange) Error() string {
	if e.Wanted < e.Start {
		return fmt.Sprintf("offsets %d to %d were deleted before they were read", e.Wanted, e.Start-1)
	}
	return fmt.Sprintf("offset %d is beyond the partition's end, %d", e.Wanted, e.End)
}

// Options bound a Reader's memory and its rate of requests.
type Options struct {
	// FetchBytes is what one round of fetches asks of all brokers together, 8 MiB by default.
	// A Reader holds at most two rounds: one that it is handing out, and the next.
	FetchBytes int
	// Pace is the least time between fetches that left nothing behind. It gathers a trickle into fewer, larger chunks.
	Pace time.Duration
	// MaxRecordBytes is the largest record that is taken out of a huge batch, 64 MiB by default. A larger one is Unreadable.
	MaxRecordBytes int
}

// A Reader fetches the committed records of partitions, and leaves decompressing and parsing them to Unpackers.
//
// Each partition has a cursor, which one goroutine owns at a time. The locator finds its leader and gives it to that
// broker's fetcher. After any trouble the fetcher gives it back, but only once its earlier chunks have been received,
// so a partition's chunks stay in order when its leader moves.
type Reader struct {
	options Options
	maxWait time.Duration
	conn    *conn.Conn
	client  *kgo.Client
	chunks  chan *Chunk

	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	relocate signal // there are new cursors in unassigned

	mu         sync.Mutex
	cursors    map[kafka.Partition]*cursor
	unassigned []*cursor
	fetchers   map[int32]*fetcher
}

// A cursor is the progress of one call of Add.
type cursor struct {
	partition kafka.Partition
	tag       uint64
	until     int64
	ctx       context.Context // ends when nothing more is wanted of it
	cancel    context.CancelFunc

	topicID [16]byte
	next    int64
	behind  bool   // it is new, or the last reply left committed records unread
	served  uint64 // the round of its fetcher in which it last got records, or had the first turn

	epoch       Epoch // of the last batch that was read
	leaderEpoch Epoch // of the present leader
	checked     Epoch // of the last leader whose log is known to hold the position

	starvedSince time.Time // zero unless the broker holds records for it and gives none
	warnedAt     time.Time

	failures int       // since the last good reply
	retryAt  time.Time // when the locator may try again
	replica  *int32    // the broker that the leader has just sent it to
	errors   errorCounts
}

func (c *cursor) finished() bool { return c.ctx.Err() != nil || c.next >= c.until }

// chunk makes a chunk that covers nothing, at the cursor's position.
func (c *cursor) chunk(end int64) Chunk {
	return Chunk{Partition: c.partition, Tag: c.tag, from: c.next, Next: c.next, Epoch: c.epoch, End: end}
}

// A signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (s signal) clear() {
	select {
	case <-s:
	default:
	}
}

// NewReader opens a reader with connections of its own, as its fetches keep them waiting.
func NewReader(c *kafka.Cluster, o Options) (*Reader, error) {
	client, err := c.Conn.NewClient()
	if err != nil {
		return nil, err
	}
	return startReader(c.Conn, client, o, fetchWait), nil
}

func startReader(c *conn.Conn, client *kgo.Client, o Options, maxWait time.Duration) *Reader {
	o.FetchBytes, o.MaxRecordBytes = cmp.Or(o.FetchBytes, defaultFetchBytes), cmp.Or(o.MaxRecordBytes, defaultRecordBytes)
	r := &Reader{
		options: o, maxWait: maxWait, conn: c, client: client,
		chunks: make(chan *Chunk), relocate: newSignal(),
		cursors: map[kafka.Partition]*cursor{}, fetchers: map[int32]*fetcher{},
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.running.Go(r.locate)
	return r
}

// Chunks gives each partition's chunks in order, with the partitions interleaved. Not receiving pauses fetching.
// The channel is never closed.
func (r *Reader) Chunks() <-chan *Chunk { return r.chunks }

// Add reads the offsets [from, until) of a partition, in place of any earlier reading of it.
// A zero topicID accepts whichever topic has the name at first. Every chunk carries the tag.
func (r *Reader) Add(p kafka.Partition, topicID [16]byte, from, until int64, tag uint64) {
	r.Resume(p, topicID, from, 0, until, tag)
}

// Resume is Add for an offset that an earlier chunk led to. With that chunk's epoch, the reader
// notices if the log has been truncated since.
func (r *Reader) Resume(p kafka.Partition, topicID [16]byte, from int64, epoch Epoch, until int64, tag uint64) {
	c := &cursor{partition: p, topicID: topicID, next: from, epoch: epoch, until: until, tag: tag}
	c.ctx, c.cancel = context.WithCancel(r.ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if earlier := r.cursors[p]; earlier != nil {
		earlier.cancel()
	}
	r.cursors[p] = c
	r.unassigned = append(r.unassigned, c)
	r.relocate.raise()
}

// Remove stops reading a partition. One chunk that was just being handed over may still arrive; its tag tells.
func (r *Reader) Remove(p kafka.Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.cursors[p]; c != nil {
		c.cancel()
		delete(r.cursors, p)
	}
}

// Close stops all reading. Chunks that were received stay valid.
func (r *Reader) Close() {
	r.stop()
	r.client.Close()
}

func (r *Reader) stop() {
	r.cancel()
	r.running.Wait()
}

// send hands a chunk over, unless its cursor is removed.
func (r *Reader) send(c *cursor, chunk *Chunk) {
	for piece := range chunk.pieces(r.options.MaxRecordBytes) {
		if c.ctx.Err() != nil {
			return
		}
		select {
		case r.chunks <- piece:
		case <-c.ctx.Done():
		}
	}
}

// fail ends a cursor that nobody else holds with an error.
func (r *Reader) fail(c *cursor, err error) {
	chunk := c.chunk(c.next)
	chunk.Err = err
	r.running.Go(func() { r.send(c, &chunk) })
}
