package kafka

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
)

const (
	requestBytes  = 4 << 20 // but a larger batch goes alone
	replicateTime = 10 * time.Second
	// A topic is looked up again after this long, so that added partitions get their keys.
	locateEvery = 5 * time.Minute
)

// send returns once the brokers have all the lanes' batches.
//
// A partition has one batch in flight, which is sent again with the same sequence number until it is
// acknowledged. So a broker can tell a repeat, and no batch overtakes another.
func (p *producer) send(ctx context.Context, lanes []*lane, at time.Time) error {
	if err := p.enlistPartitions(ctx, lanes); err != nil {
		return err
	}
	return p.cluster.persist(ctx, "writing a transaction's records", func() error {
		unsent := slices.DeleteFunc(slices.Clone(lanes), func(l *lane) bool { return len(l.batches) == 0 })
		if err := p.locate(ctx, unsent); err != nil {
			return err
		}
		byLeader := map[int32][]*lane{}
		for _, l := range unsent {
			byLeader[l.leader] = append(byLeader[l.leader], l)
		}
		var sending sync.WaitGroup
		setbacks := make([][]laneSetback, len(byLeader))
		for i, leader := range slices.Collect(maps.Keys(byLeader)) {
			sending.Go(func() { setbacks[i] = p.sendTo(ctx, leader, byLeader[leader], at) })
		}
		sending.Wait()
		return worstOf(slices.Concat(setbacks...))
	})
}

// A laneSetback is a lane whose first batch was not acknowledged, and why.
type laneSetback struct {
	*lane
	cause error
}

// worstOf has the setbacks' leaders looked up again. It prefers an error that waiting cannot mend.
func worstOf(setbacks []laneSetback) (worst error) {
	seen := map[*destination]error{}
	for _, s := range setbacks {
		if before := seen[s.to]; before == nil || transient(before) && !transient(s.cause) {
			seen[s.to] = s.cause
		}
	}
	for d, cause := range seen {
		if err := d.trouble(cause); worst == nil || transient(worst) && !transient(err) {
			worst = err
		}
	}
	return worst
}

// trouble notes an error in writing to the topic, and says what it means.
func (d *destination) trouble(err error) error {
	if !errors.Is(err, kerr.ConcurrentTransactions) {
		d.located = time.Time{}
	}
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		if d.doubts.noTopic++; d.doubts.noTopic >= sightingsOfNoTopic {
			err = ErrTopicRecreated
		}
	case errors.Is(err, ErrTopicRecreated):
		if d.doubts.otherTopic++; d.doubts.otherTopic < sightingsOfOtherTopic {
			return failure(d.writing(), err)
		}
	}
	// A broker that finds a batch corrupt will not take it later either.
	if errors.Is(err, ErrTopicRecreated) || errors.Is(err, kerr.CorruptMessage) {
		return lasting{failure(d.writing(), err)}
	}
	return failure(d.writing(), err)
}

// sendTo sends to one leader until each lane is empty or has had a setback.
func (p *producer) sendTo(ctx context.Context, leader int32, lanes []*lane, at time.Time) (setbacks []laneSetback) {
	for len(lanes) > 0 {
		req, carried := p.produceRequest(lanes, at)
		answers, err := p.ask(ctx, leader, req)
		if err != nil {
			for _, l := range lanes {
				setbacks, l.inDoubt = append(setbacks, laneSetback{l, err}), true
			}
			return setbacks
		}
		sent, rest := lanes[:carried], lanes[carried:]
		for _, l := range sent {
			if err := l.acknowledge(answers[l.partition()]); err != nil {
				setbacks = append(setbacks, laneSetback{l, err})
				l.inDoubt = l.inDoubt || !errors.Is(err, kerr.ConcurrentTransactions)
			} else if len(l.batches) > 0 {
				rest = append(rest, l)
			}
		}
		lanes = rest
	}
	return setbacks
}

// produceRequest carries the first batch of the first lanes.
func (p *producer) produceRequest(lanes []*lane, at time.Time) (req *kmsg.ProduceRequest, carried int) {
	req = kmsg.NewPtrProduceRequest()
	req.TransactionID, req.Acks, req.TimeoutMillis = &p.name, -1, int32(replicateTime.Milliseconds())
	places, size := map[*destination]int{}, 0
	for _, l := range lanes {
		batch := l.batches[0]
		if size += len(batch); size > requestBytes && carried > 0 {
			break
		}
		place, ok := places[l.to]
		if !ok {
			place, places[l.to] = len(req.Topics), len(req.Topics)
			req.Topics = append(req.Topics, kmsg.ProduceRequestTopic{Topic: l.to.Name, TopicID: l.to.ID})
		}
		stamped := at
		if l.stampsLate {
			stamped = time.Now()
		}
		batch.stamp(stamped, p.producerEpoch, l.sequence)
		topic := &req.Topics[place]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: l.index, Records: batch})
		carried++
	}
	return req, carried
}

type produceAnswer = kmsg.ProduceResponseTopicPartition

func (p *producer) ask(ctx context.Context, leader int32, req *kmsg.ProduceRequest) (map[Partition]*produceAnswer, error) {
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
	answers := map[Partition]*produceAnswer{}
	for _, t := range resp.Topics {
		for i, answer := range t.Partitions {
			answers[Partition{cmp.Or(t.Topic, names[t.TopicID]), answer.Partition}] = &t.Partitions[i]
		}
	}
	return answers, nil
}

// acknowledge drops the first batch if the broker has it, and sorts it out if the broker has refused it.
func (l *lane) acknowledge(answer *produceAnswer) error {
	switch {
	case answer == nil:
		return fmt.Errorf("the broker did not answer for partition %d", l.index)
	case BlamesRecords(kerr.ErrorForCode(answer.ErrorCode)):
		return l.sortOut(kerr.TypedErrorForCode(answer.ErrorCode), answer)
	case answer.ErrorCode != 0:
		return kerr.ErrorForCode(answer.ErrorCode)
	case answer.BaseOffset < 0:
		return lasting{fmt.Errorf("the broker gave no offset in partition %d", l.index)}
	}
	count := l.batches[0].int32At(batchCountAt)
	l.sequence, l.end = (l.sequence+count)&math.MaxInt32, answer.BaseOffset+int64(count)
	l.batches[0], l.batches, l.inDoubt = nil, l.batches[1:], false
	return nil
}

// locate finds the leaders that are in doubt, and checks that their topics are still the same.
func (p *producer) locate(ctx context.Context, lanes []*lane) error {
	req, asked := kmsg.NewPtrMetadataRequest(), map[string]*destination{}
	for _, l := range lanes {
		if d := l.to; asked[d.Name] == nil && time.Since(d.located) > locateEvery {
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
			return asked[*t.Topic].trouble(err)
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
		return ErrTopicRecreated
	}
	d.widen(len(t.Partitions))
	for _, l := range d.lanes {
		l.leader = -1
	}
	for _, p := range t.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(d.lanes) {
			d.lanes[p.Partition].leader = p.Leader
		}
	}
	d.located, d.doubts = time.Now(), doubts{}
	return nil
}
