package fetch

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka/internal/conn"
)

const (
	// maxFetchBytes is the most to ask of one broker. It stays below the size of reply that franz-go accepts.
	maxFetchBytes = 50 << 20
	// usualBatchBytes is the least worth asking for a partition that is behind: less may hold no whole batch.
	usualBatchBytes = 1 << 20

	// A broker may give up on a slow read, as from tiered storage, when the fetch's wait is over. So the wait
	// grows with the time that a partition has gone without its records, up to this.
	maxStarvedWait = 5 * time.Second

	readCommitted = 1
)

// A fetcher reads the partitions that one broker leads. It fetches the next reply while the last is handed out.
type fetcher struct {
	*Reader
	id         int32
	broker     *kgo.Broker
	deliveries chan delivery
	arrived    signal

	arrivals []*cursor // guarded by Reader.mu
	active   bool      // guarded by Reader.mu; whether it has cursors

	held  []*cursor
	round uint64
}

// A delivery is the chunks of one reply.
type delivery struct {
	queues []chunkQueue
	asked  time.Time
}

type chunkQueue struct {
	cursor *cursor
	chunks []*Chunk
}

func (r *Reader) startFetcher(broker int32) *fetcher {
	f := &fetcher{Reader: r, id: broker, broker: r.client.Broker(int(broker)), deliveries: make(chan delivery), arrived: newSignal()}
	r.running.Go(f.run)
	r.running.Go(func() {
		for d := range f.deliveries {
			f.deliver(d)
		}
	})
	return f
}

func (f *fetcher) run() {
	defer close(f.deliveries)
	for emptyReplies := 0; f.ctx.Err() == nil; {
		budget := f.admit()
		if failures := f.checkEpochs(); len(failures) > 0 {
			f.retry(failures) // they have just arrived, so they have no chunks on their way
		}
		if len(f.held) == 0 {
			f.sleep(nil)
			continue
		}
		began := time.Now()
		reply, err := f.fetch(budget)
		if errors.Is(err, errInterrupted) {
			continue
		}
		queues, failures, progressed := f.handleReply(reply, err)
		// This waits until the delivery before is over, so the cursors that failed have no chunks on their way.
		f.deliveries <- delivery{queues, began}
		f.retry(failures)

		gap := f.options.Pace
		switch {
		case progressed && f.countBehind() > 0:
			gap, emptyReplies = 0, 0
		case progressed:
			emptyReplies = 0
		default: // the broker may have answered at once, and must not be asked in a tight loop
			gap = max(gap, min(conn.Backoff(emptyReplies), fetchWait/4))
			emptyReplies++
		}
		if wait := gap - time.Since(began); wait > 0 {
			f.sleep(time.After(wait))
		}
	}
}

func (f *fetcher) sleep(until <-chan time.Time) {
	select {
	case <-until:
	case <-f.arrived:
	case <-f.ctx.Done():
	}
}

// admit takes in new cursors and drops finished ones. It gives this broker's share of the reader's bytes.
func (f *fetcher) admit() (budget int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.arrived.clear()
	for _, c := range f.arrivals {
		c.served, c.behind = 0, true
	}
	f.held = slices.DeleteFunc(append(f.held, f.arrivals...), (*cursor).finished)
	f.arrivals, f.active = nil, len(f.held) > 0
	sharers := 0
	for _, other := range f.fetchers {
		if other.active || len(other.arrivals) > 0 {
			sharers++
		}
	}
	return min(f.options.FetchBytes/max(sharers, 1), maxFetchBytes)
}

func (f *fetcher) countBehind() (n int) {
	for _, c := range f.held {
		if c.behind {
			n++
		}
	}
	return n
}

var errInterrupted = errors.New("the fetch gave way to a new partition")

// wait is how long the broker may hold the next fetch if it has nothing to give at once.
func (f *fetcher) wait() (wait time.Duration) {
	if f.countBehind() == 0 {
		return f.maxWait
	}
	for _, c := range f.held {
		if !c.starvedSince.IsZero() {
			wait = max(wait, min(fetchWait+time.Since(c.starvedSince), maxStarvedWait))
		}
	}
	return wait
}

// fetch asks for the held partitions. A request that the broker may hold is abandoned when a cursor arrives.
func (f *fetcher) fetch(budget int) (*kmsg.FetchResponse, error) {
	request := f.request(budget)
	ctx, cancel := context.WithCancelCause(f.ctx)
	defer cancel(nil)
	if wait := f.wait(); wait > 0 {
		request.MaxWaitMillis = int32(wait.Milliseconds())
		f.running.Go(func() {
			select {
			case <-f.arrived:
				cancel(errInterrupted)
				f.arrived.raise() // the fetch may have ended already
			case <-ctx.Done():
			}
		})
	}
	reply, err := request.RequestWith(ctx, f.broker)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return reply, kerr.ErrorForCode(reply.ErrorCode)
}

// request lists first the partitions that have waited longest. The broker fills its reply in that order,
// and gives the first that has anything one whole batch, however large. Kafka also reads only the first
// partition that is in tiered storage.
//
// Only the partitions' limits bound the reply. When the limit of the whole request
// cuts a partition short, kfake leaves out its list of aborted transactions.
func (f *fetcher) request(budget int) *kmsg.FetchRequest {
	slices.SortStableFunc(f.held, func(a, b *cursor) int { return cmp.Compare(a.served, b.served) })
	limits := f.divide(budget)

	request := kmsg.NewPtrFetchRequest()
	request.MinBytes, request.MaxBytes = 1, math.MaxInt32
	request.IsolationLevel = readCommitted
	request.SessionEpoch = -1 // no session, so every reply speaks of every partition
	for i, c := range f.held {
		if i == 0 || c.partition.Topic != f.held[i-1].partition.Topic || c.topicID != f.held[i-1].topicID {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: c.partition.Topic, TopicID: c.topicID})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch = c.partition.Index, c.leaderEpoch.onWire()
		p.FetchOffset, p.PartitionMaxBytes = c.next, int32(limits[i])
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, p)
	}
	return request
}

// divide gives each held partition its limit. Those that are behind get most of the budget,
// and take turns if that is too little for all.
func (f *fetcher) divide(budget int) []int {
	behind, small := f.countBehind(), budget/len(f.held)
	if behind > 0 {
		small /= 4
	}
	budget -= small * (len(f.held) - behind)
	large := max(budget/max(behind, 1), usualBatchBytes)
	limits := make([]int, len(f.held))
	for i, c := range f.held {
		limit := small
		if c.behind {
			limit = min(large, budget)
			budget -= limit
		}
		limits[i] = max(limit, 1)
	}
	return limits
}

// deliver hands out a reply's chunks, taking the partitions in turn.
func (f *fetcher) deliver(d delivery) {
	for len(d.queues) > 0 {
		unfinished := d.queues[:0]
		for _, q := range d.queues {
			q.chunks[0].Asked = d.asked
			f.send(q.cursor, q.chunks[0])
			if q.chunks = q.chunks[1:]; len(q.chunks) > 0 {
				unfinished = append(unfinished, q)
			}
		}
		d.queues = unfinished
	}
}
