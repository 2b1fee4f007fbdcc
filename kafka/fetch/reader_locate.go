package fetch

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

// A broker that has just started, or just become leader, can be wrong for a moment. So an error is believed only
// after this many answers in a row have given it, with a growing backoff in between.
const (
	beforeStartAnswers = 2
	beyondEndAnswers   = 8 // 1.3 s
	damagedAnswers     = 3

	failuresBeforeWarning = 10 // 3 s
	failuresPerWarning    = int(conn.RemindEvery / time.Second)
)

// errorCounts count the answers with each kind of error since the last good one.
type errorCounts struct{ otherTopic, noTopic, outOfRange, damage int }

// A failedCursor is a cursor that could not be served, and why.
type failedCursor struct {
	*cursor
	cause error
}

// retry gives cursors to the locator after a backoff, or ends those for which that is pointless.
func (r *Reader) retry(failures []failedCursor) {
	now, warned := time.Now(), false
	for _, s := range failures {
		if s.finished() {
			continue
		}
		if err := finalError(s); err != nil {
			r.fail(s.cursor, err)
			continue
		}
		s.retryAt = now.Add(conn.Backoff(s.failures))
		if s.failures++; s.failures%failuresPerWarning == failuresBeforeWarning && !warned {
			r.conn.Log.Warn("cannot read from Kafka; still trying", "partition", s.partition.String(), "error", s.cause)
			warned = true
		}
		r.mu.Lock()
		r.unassigned = append(r.unassigned, s.cursor)
		r.mu.Unlock()
		r.relocate.raise()
	}
}

// finalError gives the error that ends a cursor, or nil if it should be tried again.
func finalError(s failedCursor) error {
	if s.errors.otherTopic >= conn.OtherTopicAnswers || s.errors.noTopic >= conn.NoTopicAnswers {
		return kafka.ErrTopicRecreated
	}
	if truncated, ok := s.cause.(*Truncated); ok {
		return truncated
	}
	if outside, ok := s.cause.(*OutOfRange); ok {
		if s.errors.outOfRange >= beyondEndAnswers || outside.Wanted < outside.Start && s.errors.outOfRange >= beforeStartAnswers {
			return outside
		}
	}
	return conn.AsFatal("reading topic "+s.partition.Topic, s.cause)
}

// locate finds the leaders of unassigned cursors, for as long as the reader runs.
func (r *Reader) locate() {
	for r.ctx.Err() == nil {
		due, later := r.takeDue()
		if len(due) > 0 {
			r.retry(r.assign(due))
			continue
		}
		select {
		case <-r.ctx.Done():
		case <-r.relocate:
		case <-later:
		}
	}
}

// takeDue removes the cursors whose backoff is over. If others remain, later fires when the first of them is due.
func (r *Reader) takeDue() (due []*cursor, later <-chan time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.unassigned = slices.DeleteFunc(r.unassigned, func(c *cursor) bool {
		if c.retryAt.After(now) {
			return false
		}
		if !c.finished() {
			due = append(due, c)
		}
		return true
	})
	if len(r.unassigned) > 0 {
		first := slices.MinFunc(r.unassigned, func(a, b *cursor) int { return a.retryAt.Compare(b.retryAt) })
		later = time.After(first.retryAt.Sub(now))
	}
	return due, later
}

// assign gives cursors to their leaders' fetchers, and returns those that have no leader now.
func (r *Reader) assign(cursors []*cursor) (failures []failedCursor) {
	topics, err := r.describe(cursors)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range cursors {
		leader, cause := int32(0), err
		if err == nil {
			leader, cause = c.findLeader(topics[c.partition.Topic])
		}
		if cause != nil {
			failures = append(failures, failedCursor{c, cause})
			continue
		}
		f := r.fetchers[leader]
		if f == nil {
			f = r.startFetcher(leader)
			r.fetchers[leader] = f
		}
		f.arrivals = append(f.arrivals, c)
		f.arrived.raise()
	}
	return failures
}

// describe fetches fresh metadata for the cursors' topics.
func (r *Reader) describe(cursors []*cursor) (map[string]*kmsg.MetadataResponseTopic, error) {
	topics := map[string]*kmsg.MetadataResponseTopic{}
	for _, c := range cursors {
		topics[c.partition.Topic] = nil
	}
	request := kmsg.NewPtrMetadataRequest()
	for name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	reply, err := request.RequestWith(r.ctx, r.client)
	if err != nil {
		return nil, err
	}
	for i, topic := range reply.Topics {
		if topic.Topic != nil {
			topics[*topic.Topic] = &reply.Topics[i]
		}
	}
	return topics, nil
}

// findLeader checks that the topic is still the cursor's own, and notes the leader's epoch.
func (c *cursor) findLeader(topic *kmsg.MetadataResponseTopic) (int32, error) {
	if topic == nil || topic.ErrorCode == kerr.UnknownTopicOrPartition.Code {
		c.errors.noTopic++
		return 0, kerr.UnknownTopicOrPartition
	}
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return 0, err
	}
	if c.topicID == [16]byte{} {
		c.topicID = topic.TopicID
	}
	if c.topicID != topic.TopicID {
		c.errors.otherTopic++
		return 0, kafka.ErrTopicRecreated
	}
	c.errors.noTopic, c.errors.otherTopic = 0, 0
	for _, p := range topic.Partitions {
		if p.Partition == c.partition.Index && p.Leader >= 0 {
			c.leaderEpoch = epochOf(p.LeaderEpoch)
			replica := c.replica
			if c.replica = nil; replica != nil && !c.unchecked() {
				return *replica, nil // after any trouble there, it is the leader again
			}
			return p.Leader, nil
		}
	}
	return 0, fmt.Errorf("%s has no leader", c.partition)
}
