package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// A Term is a member's work during one generation of the group.
type Term struct {
	*relay
	Topic   kafka.Topic
	Cursors []*Cursor // in the order of their partitions

	client     *kgo.Client // nil without a group
	member     string
	generation int32
	assigned   []int32

	copier Copier                    // nil until it is opened
	worked atomic.Bool               // it has caught up once, or has nothing to do
	loss   atomic.Pointer[lossError] // that has stopped it
}

// A Cursor is the progress in one partition.
type Cursor struct {
	kafka.Partition
	kafka.Bounds
	Stable int64 // no transaction is open before it

	Next int64 // the first offset that has not been read
	Done int64 // the first whose row the destination may lack

	Offset  kafka.Offset // the group's
	Resumed bool         // the destination owned that when it was opened; else the cursor began at Start
}

// Hurried reports whether somebody waits for the route to finish.
func (t *Term) Hurried() bool { return t.hurry.Load() > 0 }

func (t *Term) work(ctx context.Context) {
	if t.Lag.Set(0); t.Failing != nil {
		t.Failing.Set(0)
	}
	if t.Sharing == ByPartition && len(t.assigned) == 0 || t.Sharing == OneInstance && !slices.Contains(t.assigned, 0) {
		t.worked.Store(true)
		return
	}
	defer t.close()
	for backoff := firstRetry; ctx.Err() == nil; {
		began := time.Now()
		more, err := t.round(ctx)
		switch t.showLag(ctx); {
		case ctx.Err() != nil:
		case err != nil:
			t.retry(ctx, err, backoff)
			backoff = min(2*backoff, lastRetry)
		case more:
			backoff = firstRetry
		default:
			backoff = firstRetry
			t.worked.Store(true)
			t.rest(ctx, began.Add(t.Every))
		}
	}
}

func (t *Term) close() {
	if t.copier != nil {
		t.copier.Close()
	}
	t.copier = nil
}

func (t *Term) rest(ctx context.Context, until time.Time) {
	for pause(ctx, hurriedPace) == nil {
		if t.Hurried() || time.Now().After(until) {
			return
		}
	}
}

// retry reports a failure, and waits for the next attempt. The lag stays up to date, however long that takes.
func (t *Term) retry(ctx context.Context, err error, wait time.Duration) {
	t.failed(ctx, err)
	t.Failed(ctx, t, err)
	delay, isDelay := errors.AsType[*Delay](err)
	if isDelay {
		wait = max(wait, delay.After)
	}
	if !isDelay || delay.Reopen {
		t.close()
	}
	for ; pause(ctx, min(wait, lastRetry)) == nil && wait > lastRetry; wait -= lastRetry {
		if t.survey(ctx) == nil {
			t.showLag(ctx)
		}
	}
}

func (t *Term) showLag(ctx context.Context) {
	var lag int64
	for _, c := range t.Cursors {
		lag += max(c.Stable-c.Done, 0)
	}
	if ctx.Err() == nil { // or the gauge is the next term's
		t.Lag.Set(float64(lag))
	}
}

// round lets the destination copy once.
func (t *Term) round(ctx context.Context) (more bool, err error) {
	if err := t.survey(ctx); err != nil {
		return false, err
	}
	if t.copier == nil {
		if t.copier, err = t.Open(ctx, t); err != nil {
			return false, err
		}
	}
	before := make([]Cursor, len(t.Cursors))
	for i, c := range t.Cursors {
		if err := t.checkLoss(c); err != nil {
			return false, err
		}
		before[i] = *c
	}
	t.loss.Store(nil)
	more, err = t.copier.Copy(ctx)
	for i, c := range before {
		if gone := t.missing(c, t.Cursors[i].Next); gone > 0 {
			t.Lost.Add(float64(gone))
			t.Logger.Warn(t.Name+" skips rows that were deleted before it took them", "partition", c.Partition, "from", c.Next, "offsets", gone)
		}
	}
	return more, err
}

// survey brings the cursors' bounds up to date. On a topic without news, that takes one request.
func (t *Term) survey(ctx context.Context) error {
	stable, err := t.Cluster.StableOffsets(ctx, t.Route.Topic)
	if err != nil {
		return err
	}
	hasNews := func(c *Cursor) bool { return stable[c.Partition] != c.Next }
	if t.copier != nil && len(stable) == int(t.Topic.Partitions) && !slices.ContainsFunc(t.Cursors, hasNews) && !t.Hurried() {
		return nil
	}
	bounds, err := t.Cluster.Bounds(ctx, t.Route.Topic)
	if err != nil {
		return err
	}
	topic, _, err := t.Cluster.Locate(ctx, t.Route.Topic)
	if err != nil {
		return err
	}
	if t.copier == nil || topic.ID != t.Topic.ID || topic.Partitions != t.Topic.Partitions {
		t.close()
		if err := t.load(ctx, topic, bounds); err != nil {
			return err
		}
	}
	for _, c := range t.Cursors {
		c.Bounds = bounds[c.Partition]
		c.Stable = min(max(stable[c.Partition], c.Start), c.End)
	}
	return nil
}

// load puts the cursors at the group's offsets. Without one, a cursor begins with its partition.
func (t *Term) load(ctx context.Context, located kafka.Topic, bounds map[kafka.Partition]kafka.Bounds) error {
	topic, found, err := t.Cluster.Topic(ctx, t.Route.Topic)
	if err == nil && (!found || topic.ID != located.ID || int(topic.Partitions) != len(bounds)) {
		err = fmt.Errorf("topic %s changed while it was looked up", t.Route.Topic)
	}
	var offsets map[kafka.Partition]kafka.Offset
	if err == nil && t.client != nil {
		offsets, err = t.Cluster.LastCommitted(ctx, t.Group)
	}
	if err != nil {
		return err
	}
	t.Topic, t.Cursors = topic, nil
	for index := range topic.Partitions {
		if t.Sharing == ByPartition && !slices.Contains(t.assigned, index) {
			continue
		}
		p := kafka.Partition{Topic: topic.Name, Index: index}
		c := &Cursor{Partition: p, Offset: offsets[p], Resumed: t.Owns(offsets[p], topic), Next: bounds[p].Start}
		if c.Resumed {
			c.Next = c.Offset.At
		}
		c.Done, t.Cursors = c.Next, append(t.Cursors, c)
	}
	return nil
}

var errFull = errors.New("the reader has had enough")

// Read visits the committed records from the cursor's Next up to until, and returns where it ended. That is earlier if
// visit refuses a record. It does not move the cursor. A batch is valid only during its visits.
func (t *Term) Read(ctx context.Context, c *Cursor, until int64, visit func(b *record.Batch, i int) bool) (end int64, _ error) {
	end = until
	err := fetch.Replay(ctx, t.Cluster, c.Partition, max(c.Next, c.Start), until, func(b *record.Batch) error {
		for i := range b.Values {
			if !visit(b, i) {
				end = b.Offsets[i]
				return errFull
			}
		}
		return nil
	})
	if err != nil && !errors.Is(err, errFull) {
		return 0, err
	}
	if now, _, err := t.Cluster.Locate(ctx, c.Topic); err != nil || now.ID != t.Topic.ID {
		return 0, errors.Join(err, fmt.Errorf("cannot be sure that %s is the topic that it was", c.Topic))
	}
	return end, nil
}

// TopicID returns a topic's ID as destinations store it.
func TopicID(t kafka.Topic) string { return fmt.Sprintf("%x", t.ID) }

// HasHeader reports whether a record has one of Weir's marks, such as weir-final.
func HasHeader(headers record.Headers, wanted string) bool {
	for name := range headers.All() {
		if string(name) == wanted {
			return true
		}
	}
	return false
}
