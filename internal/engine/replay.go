package engine

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/processors/operator"
)

// This file is the job's side of `weir rejects --replay`, which docs/architecture.md explains.
//
// The owner of a source partition replays that partition's rejects. How far it has come in the rejects topic is part
// of the partition's position, so it is committed with what the replay makes, and fenced like it.

const (
	// requestInterval is how often an instance looks for a request.
	requestInterval = 2 * time.Second
	// The coordinator replays this much at a time, while the workers wait.
	replayRecords, replayBytes = 512, 1 << 20
)

// replays takes the requested rejects of the instance's source partitions again, one span after another.
type replays struct {
	*session
	requests chan []replaySpan
	batches  chan *replayBatch

	spans []replaySpan // of the last request
	due   bool         // one of them may be ready to begin
	task  *replayTask
}

// A replayTask is one span that is being read.
type replayTask struct {
	replaySpan
	of     *partition
	cancel context.CancelFunc
	held   *replayBatch // what is left of the last batch
}

type replayBatch struct {
	task    *replayTask
	rejects []record.Reject
	offsets []int64 // of those in the rejects topic
	next    int64
	err     error
}

// newReplays reads the request before any partition is loaded, so that a drain cannot end without it.
func newReplays(ctx context.Context, s *session) (*replays, error) {
	r := &replays{session: s, requests: make(chan []replaySpan), batches: make(chan *replayBatch)}
	request, end, err := s.lastRequest(ctx, 0)
	if r.spans = request.spansIn(s.topics.rejects); err == nil {
		s.background.Go(func() { r.watch(end) })
	}
	return r, err
}

func (r *replays) watch(from int64) {
	warned := rate.Sometimes{Interval: time.Minute}
	for {
		select {
		case <-time.After(requestInterval):
		case <-r.ctx.Done():
			return
		}
		request, end, err := r.lastRequest(r.ctx, from)
		if err != nil {
			if r.ctx.Err() == nil {
				warned.Do(func() { r.log.Warn("could not look for a request to replay rejects", "error", err) })
			}
			continue
		}
		spans := request.spansIn(r.topics.rejects)
		if from = end; spans != nil && !send(r.ctx, r.requests, spans) {
			return
		}
	}
}

// update follows a new request, or a change of the partitions.
func (r *replays) update(spans []replaySpan) {
	r.spans, r.due = spans, len(spans) > 0
	if r.task != nil && r.sources.partitions[r.task.source()] != r.task.of {
		r.task.cancel()
		r.task = nil
	}
	for _, p := range r.sources.partitions {
		p.replaying = false
	}
	for _, span := range spans {
		if p := r.owing(span); p != nil {
			p.replaying = true
		}
	}
}

// owing returns the span's source partition, if that is the instance's and has yet to replay the span.
func (r *replays) owing(s replaySpan) *partition {
	if p := r.sources.partitions[s.source()]; p != nil && p.replayed.Offsets[s.Rejects] < s.End {
		return p
	}
	return nil
}

// step starts or goes on with a span, as far as the commit has room. It returns the channel of the next batch, if one is wanted.
func (r *replays) step() <-chan *replayBatch {
	if r.task == nil && r.due {
		r.begin()
	}
	if r.task != nil && r.task.held != nil && r.hasRoom() {
		r.take(r.task.held)
	}
	if r.task == nil || r.task.held != nil || !r.hasRoom() {
		return nil
	}
	return r.batches
}

// begin waits for a partition's backfills, since what they feed gets no live rows until they have caught up.
func (r *replays) begin() {
	i := slices.IndexFunc(r.spans, func(s replaySpan) bool {
		p := r.owing(s)
		return p != nil && len(p.cursors) == 0 && (p.replayed.Partial == nil || p.replayed.In == s.Rejects)
	})
	if i < 0 {
		r.due = r.sources.any(func(p *partition) bool { return p.replaying })
		return
	}
	ctx, cancel := context.WithCancel(r.ctx)
	task := &replayTask{replaySpan: r.spans[i], of: r.owing(r.spans[i]), cancel: cancel}
	done := task.of.replayed
	r.task = task
	r.log.Info("replaying rejects", "topic", task.Topic, "partition", task.Partition)
	r.background.Go(func() {
		if err := r.read(ctx, task, done.Run, done.Offsets[task.Rejects]); err != nil {
			send(ctx, r.batches, &replayBatch{task: task, err: err})
		}
	})
}

// read sends the span's rejects in batches, of which the last ends at the span's end.
func (r *replays) read(ctx context.Context, task *replayTask, run uint64, from int64) error {
	p := kafka.Partition{Topic: r.names.rejects, Index: task.Rejects}
	batch, size := &replayBatch{task: task}, 0
	for {
		err := fetch.Replay(ctx, r.cluster, p, from, task.End, func(b *record.Batch) error {
			for i, offset := range b.Offsets {
				from = offset + 1
				reject := record.ReadReject(b.Keys[i], b.Values[i], b.Headers[i])
				if reject.Replay.Run != run || reject.Origin != task.Topic || reject.Partition != task.Partition {
					continue
				}
				if len(batch.rejects) == replayRecords || size >= replayBytes {
					if batch.next = offset; !send(ctx, r.batches, batch) {
						return ctx.Err()
					}
					batch, size = &replayBatch{task: task}, 0
				}
				reject.Key, reject.Value = bytes.Clone(reject.Key), bytes.Clone(reject.Value)
				batch.rejects, batch.offsets, size = append(batch.rejects, reject), append(batch.offsets, offset), size+len(reject.Key)+len(reject.Value)
			}
			return nil
		})
		outside, isOutside := errors.AsType[*fetch.OutOfRange](err)
		switch {
		case isOutside && outside.Wanted < outside.Start: // retention has taken those
			from = outside.Start
		case err != nil && !isOutside:
			return err
		default:
			batch.next = task.End
			send(ctx, r.batches, batch)
			return nil
		}
	}
}

// take replays a batch until the commit is full, and holds the rest.
func (r *replays) take(b *replayBatch) {
	task := r.task
	if b.task != task {
		return
	}
	if b.err != nil {
		r.fail(b.err)
		return
	}
	r.pool.Wait()
	p := task.of
	own := &run{feed: r.sources.feedOf(p), relay: new(relay), out: new(record.Results), state: finished}
	own.feed.Tick, r.runs = p.ticks.open, append(r.runs, own)
	var half partial
	if p.replayed.Partial != nil && len(b.offsets) > 0 && b.offsets[0] == p.replayed.Offsets[task.Rejects] {
		half = *p.replayed.Partial
	}
	for len(b.rejects) > 0 && !r.full() && r.replay(own, p, b.rejects[0], &half) == operator.Done {
		b.rejects, b.offsets, half = b.rejects[1:], b.offsets[1:], partial{}
	}
	if r.sources.hasTicks(p) {
		p.ticks.used = p.ticks.open
		r.sources.tickAlong(p.ticks.used)
	}

	done := replayed{Run: p.replayed.Run, Topic: incarnation(r.topics.rejects), Offsets: map[int32]int64{}}
	maps.Copy(done.Offsets, p.replayed.Offsets)
	done.Offsets[task.Rejects], task.held = b.next, nil
	if len(b.rejects) > 0 {
		done.Offsets[task.Rejects], task.held = b.offsets[0], b
	}
	if half.begun() {
		half.Rejected = half.Rejected[max(len(half.Rejected)-keptRejections, 0):]
		done.Partial, done.In = &half, task.Rejects
	}
	if p.replayed, p.dirty = done, true; done.Offsets[task.Rejects] >= task.End {
		task.cancel()
		r.task = nil
		r.update(r.spans)
	}
	r.signal()
}

// replay takes one reject through the nodes that have missed its record, less what half says is done. The workers must be idle.
//
// The partition's watermark has long passed the record, and does not move for it. So it is late only for what has been closed.
func (r *replays) replay(own *run, p *partition, reject record.Reject, half *partial) operator.Status {
	w := r.pool.Workers()[0]
	audience := r.program.Replaying(p.source, reject)
	if audience == nil { // the job has no such node now, but a later version may
		own.out.AddReject(reject)
		r.grow(len(reject.Key) + len(reject.Value))
		return operator.Done
	}
	w.Serve(audience)
	records := &record.Batch{
		Topic: p.Topic, Partition: p.Index, Offsets: []int64{reject.Offset}, Timestamps: []int64{reject.Replay.Timestamp},
		Keys: [][]byte{reject.Key}, Values: [][]byte{reject.Value}, Headers: []record.Headers{reject.Headers},
	}
	for batches := 0; batches == 0 || records.NextRows(); batches++ {
		w.Decode(own.feed, records, time.Now())
		if batches < half.Batches {
			continue
		}
		if err := checkTruncation(w, own.feed); err != nil {
			r.fail(err)
			return operator.Again
		}
		before, status := own.out.Bytes+w.Bytes(), operator.Done
		if half.Marks != nil && half.Plan != r.program.Plan && !w.Adopt(&half.Cursor) {
			w.Refuse(operator.ErrEditedMeanwhile, own.out)
		} else {
			status = w.Fold(shuffle.Never, &half.Cursor, r.tuning.BatchBytes, own.out)
		}
		r.grow(own.out.Bytes + w.Bytes() - before)
		if half.Plan = r.program.Plan; status == operator.Again {
			r.grow(r.tuning.CommitBytes)
			return status
		}
		if *half = (partial{Plan: half.Plan, Batches: batches + 1}); r.full() && records.HasMoreRows() {
			return operator.Again
		}
	}
	return operator.Done
}

// signRejects marks the rejects that can be replayed.
func (s *sources) signRejects(all []folded) {
	for _, f := range all {
		for i := range f.Rejects {
			reject := &f.Rejects[i]
			p := s.partitions[kafka.Partition{Topic: reject.Origin, Index: reject.Partition}]
			if p == nil || reject.Replay.Run != 0 || reject.Replay.Missed == record.MissedSome {
				continue
			}
			// Any other node that a backfill rejects a record in has taken that record once, before the edit.
			isNew := func(b *edition.Backfill) bool { return slices.Contains(b.Rejecting, reject.Node) }
			if !reject.Backfill || slices.ContainsFunc(s.edition.Backfills, isNew) {
				reject.Replay.Run, reject.Replay.Edition, reject.Replay.Backfill = p.replayed.Run, s.edition.Number, reject.Backfill
			}
		}
	}
}
