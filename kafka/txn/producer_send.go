package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/internal/conn"
)

const (
	requestBytes  = 4 << 20 // but a larger batch goes alone
	replicateTime = 10 * time.Second
	// A topic is looked up again after this long, so that added partitions get their keys.
	locateEvery = 5 * time.Minute
)

// send returns once the brokers have all the queues' batches.
//
// A partition has one batch in flight, which is sent again with the same sequence number until it is
// acknowledged. So a broker can tell a repeat, and no batch overtakes another.
func (p *producer) send(ctx context.Context, queues []*queue, at time.Time) error {
	if err := p.addPartitions(ctx, queues); err != nil {
		return err
	}
	return p.conn.Retry(ctx, "writing a transaction's records", func() error {
		unsent := slices.DeleteFunc(slices.Clone(queues), func(q *queue) bool { return len(q.batches) == 0 })
		if err := p.locate(ctx, unsent); err != nil {
			return err
		}
		byLeader := map[int32][]*queue{}
		for _, q := range unsent {
			byLeader[q.leader] = append(byLeader[q.leader], q)
		}
		var sending sync.WaitGroup
		failures := make([][]failedQueue, len(byLeader))
		for i, leader := range slices.Collect(maps.Keys(byLeader)) {
			sending.Go(func() { failures[i] = p.sendTo(ctx, leader, byLeader[leader], at) })
		}
		sending.Wait()
		return worstOf(slices.Concat(failures...))
	})
}

// A failedQueue is a queue whose first batch was not acknowledged, and why.
type failedQueue struct {
	*queue
	cause error
}

// worstOf has the failed partitions' leaders looked up again. It prefers an error that waiting cannot mend.
func worstOf(failures []failedQueue) (worst error) {
	seen := map[*destination]error{}
	for _, s := range failures {
		if before := seen[s.to]; before == nil || conn.Retriable(before) && !conn.Retriable(s.cause) {
			seen[s.to] = s.cause
		}
	}
	for d, cause := range seen {
		if err := d.noteError(cause); worst == nil || conn.Retriable(worst) && !conn.Retriable(err) {
			worst = err
		}
	}
	return worst
}

// noteError notes an error in writing to the topic, and says what it means.
func (d *destination) noteError(err error) error {
	if !errors.Is(err, kerr.ConcurrentTransactions) {
		d.located = time.Time{}
	}
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		if d.noTopic++; d.noTopic >= conn.NoTopicAnswers {
			err = kafka.ErrTopicRecreated
		}
	case errors.Is(err, kafka.ErrTopicRecreated):
		if d.otherTopic++; d.otherTopic < conn.OtherTopicAnswers {
			return conn.Wrap(d.writing(), err)
		}
	}
	// A broker that finds a batch corrupt will not take it later either.
	if errors.Is(err, kafka.ErrTopicRecreated) || errors.Is(err, kerr.CorruptMessage) {
		return conn.Permanent(conn.Wrap(d.writing(), err))
	}
	return conn.Wrap(d.writing(), err)
}

// sendTo sends to one leader until each queue is empty or has failed.
func (p *producer) sendTo(ctx context.Context, leader int32, queues []*queue, at time.Time) (failures []failedQueue) {
	for len(queues) > 0 {
		req, carried := p.produceRequest(queues, at)
		answers, err := p.ask(ctx, leader, req)
		if err != nil {
			for _, q := range queues {
				failures, q.inDoubt = append(failures, failedQueue{q, err}), true
			}
			return failures
		}
		sent, rest := queues[:carried], queues[carried:]
		for _, q := range sent {
			if err := q.acknowledge(answers[q.partition()]); err != nil {
				failures = append(failures, failedQueue{q, err})
				q.inDoubt = q.inDoubt || !errors.Is(err, kerr.ConcurrentTransactions)
			} else if len(q.batches) > 0 {
				rest = append(rest, q)
			}
		}
		queues = rest
	}
	return failures
}

// produceRequest carries the first batch of the first queues.
func (p *producer) produceRequest(queues []*queue, at time.Time) (req *kmsg.ProduceRequest, carried int) {
	req = kmsg.NewPtrProduceRequest()
	req.TransactionID, req.Acks, req.TimeoutMillis = &p.name, -1, int32(replicateTime.Milliseconds())
	indexes, size := map[*destination]int{}, 0
	for _, q := range queues {
		batch := q.batches[0]
		if size += len(batch); size > requestBytes && carried > 0 {
			break
		}
		index, ok := indexes[q.to]
		if !ok {
			index, indexes[q.to] = len(req.Topics), len(req.Topics)
			req.Topics = append(req.Topics, kmsg.ProduceRequestTopic{Topic: q.to.Name, TopicID: q.to.ID})
		}
		stamped := at
		if q.stampsLate {
			stamped = time.Now()
		}
		if !q.ownTimes {
			batch.setTimes(stamped.UnixMilli(), stamped.UnixMilli())
		}
		batch.stamp(p.producerEpoch, q.sequence)
		topic := &req.Topics[index]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: q.index, Records: batch})
		carried++
	}
	return req, carried
}

type produceAnswer = kmsg.ProduceResponseTopicPartition

func (p *producer) ask(ctx context.Context, leader int32, req *kmsg.ProduceRequest) (map[kafka.Partition]*produceAnswer, error) {
	if leader < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	resp, err := req.RequestWith(ctx, p.client.Broker(int(leader)))
	if err != nil {
		return nil, err
	}
	names := map[[16]byte]string{} // newer versions answer with IDs alone
	for _, t := range req.Topics {
		names[t.TopicID] = t.Topic
	}
	answers := map[kafka.Partition]*produceAnswer{}
	for _, t := range resp.Topics {
		for i, answer := range t.Partitions {
			answers[kafka.Partition{Topic: cmp.Or(t.Topic, names[t.TopicID]), Index: answer.Partition}] = &t.Partitions[i]
		}
	}
	return answers, nil
}

// acknowledge drops the first batch if the broker has it, and splits it if the broker has refused it.
func (q *queue) acknowledge(answer *produceAnswer) error {
	switch {
	case answer == nil:
		return fmt.Errorf("the broker did not answer for partition %d", q.index)
	case BlamesRecords(kerr.ErrorForCode(answer.ErrorCode)):
		return q.splitRefused(kerr.TypedErrorForCode(answer.ErrorCode), answer)
	case answer.ErrorCode != 0:
		return kerr.ErrorForCode(answer.ErrorCode)
	case answer.BaseOffset < 0:
		return conn.Permanent(fmt.Errorf("the broker gave no offset in partition %d", q.index))
	}
	count := q.batches[0].count()
	q.sequence, q.end = (q.sequence+count)&math.MaxInt32, answer.BaseOffset+int64(count)
	q.batches[0], q.batches, q.inDoubt = nil, q.batches[1:], false
	return nil
}

// locate finds the leaders that are in doubt, and checks that their topics are still the same.
func (p *producer) locate(ctx context.Context, queues []*queue) error {
	req, asked := kmsg.NewPtrMetadataRequest(), map[string]*destination{}
	for _, q := range queues {
		if d := q.to; asked[d.Name] == nil && time.Since(d.located) > locateEvery {
			asked[d.Name] = d
			req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &d.Name})
		}
	}
	if len(asked) == 0 {
		return nil
	}
	resp, err := req.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		if t.Topic == nil || asked[*t.Topic] == nil {
			continue
		}
		if err := asked[*t.Topic].follow(t); err != nil {
			return asked[*t.Topic].noteError(err)
		}
		delete(asked, *t.Topic)
	}
	if len(asked) > 0 {
		return errors.New("the broker did not describe all the topics")
	}
	return nil
}

func (d *destination) follow(t kmsg.MetadataResponseTopic) error {
	if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
		return err
	}
	if t.TopicID != d.ID {
		return kafka.ErrTopicRecreated
	}
	d.widen(len(t.Partitions))
	for _, q := range d.queues {
		q.leader = -1
	}
	for _, p := range t.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(d.queues) {
			d.queues[p.Partition].leader = p.Leader
		}
	}
	d.located, d.noTopic, d.otherTopic = time.Now(), 0, 0
	return nil
}
