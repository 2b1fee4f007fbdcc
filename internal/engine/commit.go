package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/txn"
	"github.com/weir/weir/state"
)

// A writer takes a session's commits to Kafka, one at a time. This is why results are exactly once.
//
// Everything that follows from some input goes into one transaction: rows, rejects, messages for the
// shards, the shards' changelog records, and the positions from which to read on. So Kafka has all of a
// commit or none of it, and whoever loads the job next finds state and positions that agree.
//
// Two instances must never both commit for one partition. Each position is therefore also committed as
// an offset of the consumer group, under the instance's membership. If the group has since given the
// partition away, the coordinator refuses that, and the whole transaction with it.
//
// Pebble learns of a commit only after Kafka has. So it is always a prefix of the changelog, and needs no log of its own.
//
// After any error the outcome may be unknown, and the writer does not try to find out. The session ends.
// The next takes over the transactional ID, which makes the broker settle the last transaction, and loads what is there.
type writer struct {
	*scope
	committer *txn.Committer
	inboxes   *inboxes
}

// A commit is one Kafka transaction, and then one write to the store for each shard.
type commit struct {
	*sealed
	stamp     stamp
	newPlan   bool
	positions map[kafka.Partition]position // of every partition that it speaks for
	unwritten map[*record.Rows]int         // how many of the rows their topic refused
}

var errSlowCommit = errors.New("it took too long")

func (w *writer) write(c *commit) error {
	if len(c.positions) > 0 {
		if err := w.checkGlobs(); err != nil {
			return err
		}
	}
	// Before the commit, so that a crash repeats these rows and cannot lose them.
	for _, results := range c.results() {
		if err := deliver(w.ctx, w.job, results); err != nil && w.ctx.Err() == nil {
			return &Failure{err}
		} else if err != nil {
			return err
		}
	}
	began := time.Now()
	ends, err := w.transact(c)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), abortTimeout)
		defer cancel()
		w.committer.Abort(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("%w: %w", errSlowCommit, err)
		}
		return fmt.Errorf("committing: %w", err)
	}
	if err := faultPoint("committed"); err != nil {
		return err
	}
	for shard, messages := range c.messages {
		if len(messages) > 0 {
			w.inboxes.noteSent(int32(shard), ends[w.names.inbox(int32(shard))])
		}
	}
	// Only now may the changes reach Pebble, which keeps it a prefix of the changelog.
	for _, shard := range c.shards {
		mark := state.Mark{Topic: w.topics.state.ID, Offset: ends[w.names.changelog(shard.number)], Time: began}
		if err := shard.Changes.Apply(mark); err != nil {
			return &Failure{err}
		}
		w.inboxes.committed(shard.number, shard.offset)
	}
	w.observe(c, time.Since(began))
	return faultPoint("applied")
}

// transact returns the offset after the last record of each partition that it wrote.
func (w *writer) transact(c *commit) (map[kafka.Partition]int64, error) {
	ctx, cancel := context.WithTimeout(w.ctx, transactionTimeout)
	defer cancel()
	if err := w.committer.Begin(); err != nil {
		return nil, err
	}
	if err := w.produceLedger(c); err != nil {
		return nil, err
	}
	if err := faultPoint("begun"); err != nil {
		return nil, err
	}
	w.produce(c.sealed)
	ends, err := w.committer.Flush(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.rejectRefused(ctx, c); err != nil {
		return nil, err
	}
	if err := faultPoint("produced"); err != nil {
		return nil, err
	}
	offsets := map[kafka.Partition]kafka.Offset{}
	for p, at := range c.positions {
		at.Ledger = ends[w.names.changelog(ledgerPartition)]
		if offsets[p], err = at.offset(); err != nil {
			return nil, err
		}
	}
	for _, shard := range c.shards {
		at := position{stamp: c.stamp, Offset: shard.offset, Epoch: shard.epoch, Drained: shard.drained, UsedTick: shard.usedTick, Changelog: ends[w.names.changelog(shard.number)]}
		at.Finished, at.Busy, at.Watermark, at.Swept = shard.finished, shard.busy, shard.watermark, shard.swept
		if offsets[w.names.inbox(shard.number)], err = at.offset(); err != nil {
			return nil, err
		}
	}
	return ends, w.committer.Commit(ctx, offsets)
}

func (w *writer) produceLedger(c *commit) error {
	if c.newPlan {
		text, err := json.Marshal(jobRecord{c.stamp, w.manifest, w.edition})
		if err != nil {
			return err
		}
		w.committer.Produce(w.names.state, ledgerPartition, jobKey(), text, nil)
	}
	for p, at := range c.positions {
		offset, err := at.offset()
		if err != nil {
			return err
		}
		w.committer.Produce(w.names.state, ledgerPartition, positionKey(p), []byte(offset.Metadata), nil)
	}
	return nil
}

func (w *writer) observe(c *commit, took time.Duration) {
	o := w.options.Observer
	for _, f := range c.folded {
		o.Read(f.source.Name, f.Read, f.Skipped)
	}
	for _, results := range c.results() {
		for _, rows := range results.Rows {
			o.Wrote(w.job.Outputs[rows.Output].Node, int64(rows.Len()-c.unwritten[rows]))
		}
		for _, r := range results.Rejects {
			o.Rejected(r.Node, r.Reason, r.Records)
			w.rejectLog.Do(func() {
				w.log.Warn("rejected a record; this is logged at most once a minute", "see", w.names.rejects, "node", r.Node, "reason", r.Reason, "error", r.Error)
			})
		}
	}
	o.Committed(took)
}
