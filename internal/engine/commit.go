package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/state"
)

// A commit is one Kafka transaction, and then one write to the store for each shard.
type commit struct {
	*sealed
	stamp     stamp
	newPlan   bool
	positions map[kafka.Partition]position // of every partition that it speaks for
	unwritten map[*record.Rows]int         // how many of the rows their topic refused
}

var errSlowCommit = errors.New("it took too long")

// startCommit seals the work so far, and writes it in the background. No other commit may be in flight.
func (s *session) startCommit() error {
	s.pool.Wait()
	if err := lostBatch(s.job); err != nil {
		return err
	}
	c := &commit{stamp: s.stamp(s.topics), newPlan: s.newPlan, positions: map[kafka.Partition]position{}}
	news := shuffle.News{NewSender: s.newSender}
	for _, f := range s.feeds {
		if f.dirty || time.Since(f.sealedAt) > positionInterval {
			s.sealFeed(f, c, &news)
		}
	}
	var err error
	if c.sealed, err = s.seal(news); err != nil {
		return err
	}
	s.lastSeal = time.Now()
	s.align()
	// Without an offset in it, the group could not fence the transaction.
	if len(c.positions)+len(c.shards) == 0 {
		return nil
	}
	s.newPlan, s.newSender = false, s.newSender && !c.sentLayout
	done := make(chan error, 1)
	s.inFlight = done
	go func() { done <- s.write(c) }()
	s.signal() // the shards have room again
	return nil
}

func (s *session) awaitCommit() error {
	if s.inFlight == nil {
		return nil
	}
	err := <-s.inFlight
	s.inFlight = nil
	return err
}

// commitNow leaves no work uncommitted.
func (s *session) commitNow() error {
	if err := s.awaitCommit(); err != nil {
		return err
	}
	if err := s.startCommit(); err != nil {
		return err
	}
	return s.awaitCommit()
}

func (s *session) write(c *commit) error {
	// Before the commit, so that a crash repeats these rows and cannot lose them.
	for _, results := range c.results() {
		if err := deliver(s.ctx, s.job, results); err != nil && s.ctx.Err() == nil {
			return &Failure{err}
		} else if err != nil {
			return err
		}
	}
	began := time.Now()
	ends, err := s.transact(c)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), abortTimeout)
		defer cancel()
		s.committer.Abort(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w: %w", errSlowCommit, err)
		}
		return fmt.Errorf("committing: %w", err)
	}
	if err := faultPoint("committed"); err != nil {
		return err
	}
	// Only now may the changes reach Pebble, which keeps it a prefix of the changelog.
	for _, shard := range c.shards {
		mark := state.Mark{Topic: s.topics.state.ID, Offset: ends[kafka.Partition{Topic: s.names.state, Index: shard.number}], Time: began}
		if err := shard.Changes.Apply(mark); err != nil {
			return &Failure{err}
		}
		s.trimmer.committed(kafka.Partition{Topic: s.names.shuffle, Index: shard.number}, shard.offset)
	}
	s.observe(c, time.Since(began))
	return faultPoint("applied")
}

// transact returns the offset after the last record of each partition that it wrote.
func (s *session) transact(c *commit) (map[kafka.Partition]int64, error) {
	ctx, cancel := context.WithTimeout(s.ctx, transactionTimeout)
	defer cancel()
	if err := s.committer.Begin(); err != nil {
		return nil, err
	}
	if err := s.produceLedger(c); err != nil {
		return nil, err
	}
	if err := faultPoint("begun"); err != nil {
		return nil, err
	}
	s.produce(c.sealed)
	ends, err := s.committer.Flush(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.rejectRefused(ctx, c); err != nil {
		return nil, err
	}
	if err := faultPoint("produced"); err != nil {
		return nil, err
	}
	offsets := map[kafka.Partition]kafka.Offset{}
	for p, at := range c.positions {
		at.Ledger = ends[kafka.Partition{Topic: s.names.state, Index: ledgerPartition}]
		if offsets[p], err = at.offset(); err != nil {
			return nil, err
		}
	}
	for _, shard := range c.shards {
		at := position{stamp: c.stamp, Offset: shard.offset, Epoch: shard.epoch, Drained: shard.drained, Changelog: ends[kafka.Partition{Topic: s.names.state, Index: shard.number}]}
		if offsets[kafka.Partition{Topic: s.names.shuffle, Index: shard.number}], err = at.offset(); err != nil {
			return nil, err
		}
	}
	return ends, s.committer.Commit(ctx, offsets)
}

func (s *session) produceLedger(c *commit) error {
	if c.newPlan {
		text, err := json.Marshal(jobRecord{c.stamp, s.manifest})
		if err != nil {
			return err
		}
		s.committer.Produce(s.names.state, ledgerPartition, jobKey(), text, nil)
	}
	for p, at := range c.positions {
		offset, err := at.offset()
		if err != nil {
			return err
		}
		s.committer.Produce(s.names.state, ledgerPartition, positionKey(p), []byte(offset.Metadata), nil)
	}
	return nil
}

func (s *session) observe(c *commit, took time.Duration) {
	o := s.options.Observer
	for _, f := range c.folded {
		o.Read(f.source.Name, f.Read, f.Skipped)
	}
	for _, results := range c.results() {
		for _, rows := range results.Rows {
			o.Wrote(s.job.Outputs[rows.Output].Node, int64(rows.Len()-c.unwritten[rows]))
		}
		for _, r := range results.Rejects {
			o.Rejected(r.Node, r.Reason, r.Records)
			s.rejectLog.Do(func() {
				s.log.Warn("rejected a record; this is logged at most once a minute", "see", s.names.rejects, "node", r.Node, "reason", r.Reason, "error", r.Error)
			})
		}
	}
	o.Committed(took)
}
