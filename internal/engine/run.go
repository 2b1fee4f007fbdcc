package engine

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/dispatch"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/processors/operator"
)

// A run is one worker's task in tier 1: some consecutive records of one partition or file.
//
// Runs of a partition are decoded in parallel, learn their watermark from each other in order, through a
// relay, and are folded in parallel again. That gives each record the watermark that a serial reader would have had.
//
// A run pauses when the commit is full, and is resumed after it. Between two batches that is simple: the
// runs behind it have not begun to fold, and pause too. But one batch can make more than a commit holds, as
// explode can, and by then the next run may be done. Files have no position, so there the later results are
// just held back. On Kafka the session is abandoned instead, and the next takes those records stepwise: one at
// a time, and with nothing going ahead. Its positions can then point into the middle of a record.
type run struct {
	feed     plan.Feed
	relay    *relay
	audience *processors.Audience
	ticks    *ticks // of its partition
	// read fills the buffers with at most limit records, and says whether more follow.
	read       func(b *buffers, first bool, limit int) (more bool, err error)
	release    func() // once its bytes are no longer needed; may be nil
	startsFile bool   // its first record has no previous one, though the files of a source share a relay
	stepwise   bool

	out     *record.Results // since the last seal
	buffers *buffers
	state   runState
	more    bool // read has more to give

	placed   bool       // it has learnt its times from the run before it
	handedOn bool       // the run after it has learnt its own
	times    eventTimes // before the batch at hand
	at       cut
	skip     partial // what an earlier owner of the partition has done of its first record

	made       int // bytes, by the batch at hand with all its rows
	unreadable *fetch.Unreadable
}

type runState byte

const (
	unread runState = iota
	betweenBatches
	withinBatch
	finished
)

type buffers struct {
	records  record.Batch
	unpacker fetch.Unpacker
}

// eventTimes are what a partition's records so far mean for those that follow.
type eventTimes struct {
	newest int64 // the greatest, which sets the watermark
	last   int64 // of the last good record, which places a time in a repeated hour
	inFile int64 // the greatest since its file began, which timed ticks follow
}

// A cut is where a paused run stands.
type cut struct {
	offset int64      // of the first record that is not done
	times  eventTimes // before that
	partial
}

// A partial says how much of one record is done. It is stored with a position.
type partial struct {
	Plan    uint64 `json:"plan"`    // of the job that did it
	Batches int    `json:"batches"` // a message may hold several batches of rows
	processors.Cursor
}

func (p partial) begun() bool { return p.Batches > 0 || p.Marks != nil }

// cut returns where a paused run stands.
func (r *run) cut(plan uint64) cut {
	at := r.at
	at.Plan = plan
	if r.skip.begun() {
		at.partial = r.skip
	}
	return at
}

// A baton is what a partition's runs hand on.
type baton struct {
	eventTimes
	paused *run // the first that has paused
}

type relay = dispatch.Relay[baton]

func newRelay(times eventTimes) relay { return dispatch.NewRelay(baton{eventTimes: times}) }

var noTimes = eventTimes{shuffle.Never, record.NoTime, shuffle.Never}

// A heavyBatch has made more than a commit can hold, in a run that was not stepwise.
type heavyBatch struct {
	cursor cursorID
	offset int64
}

// A cursorID names a partition's live cursor, or with a number a backfill's.
type cursorID struct {
	kafka.Partition
	backfill int
}

func (h *heavyBatch) Error() string {
	return fmt.Sprintf("the records from offset %d of %s give more than one commit holds", h.offset, h.cursor.Partition)
}

var errHalted = errors.New("it was stopped in the middle of a batch")

// start returns the task of a new run. Tasks must begin in the order of these calls.
func (p *pipeline) start(r *run) func(*worker) {
	r.out, p.runs = new(record.Results), append(p.runs, r)
	leg := r.relay.Next()
	return func(w *worker) { p.work(w, r, leg.Receive, leg.Pass) }
}

// resume goes on with the paused runs, those of each partition one after the other.
func (p *pipeline) resume() {
	p.paused = false
	byRelay := map[*relay][]*run{}
	for _, r := range p.runs {
		if r.state != finished {
			byRelay[r.relay] = append(byRelay[r.relay], r)
		}
	}
	for relay, runs := range byRelay {
		leg := relay.Next()
		p.pool.Submit(func(w *worker) {
			b := leg.Receive()
			b.paused = nil
			for _, r := range runs {
				p.work(w, r, func() baton { return b }, func(next baton) { b = next })
				if r.state != finished {
					b.paused = r
					break
				}
			}
			leg.Pass(b)
		})
	}
}

// work takes a run as far as the commit has room. It calls receive at most once and pass at most once, and both in a run's first turn.
func (p *pipeline) work(w *worker, r *run, receive func() baton, pass func(baton)) {
	if r.buffers == nil {
		r.buffers, w.spare = cmp.Or(w.spare, new(buffers)), nil
	}
	w.Serve(r.audience)
	records := &r.buffers.records
	var before *baton
	place := func() int64 {
		if !r.placed && before == nil {
			before = new(receive())
			r.times, r.placed = before.eventTimes, before.paused == nil
			if r.startsFile {
				r.times.last, r.times.inFile = record.NoTime, shuffle.Never
			}
			r.at.times = r.times
		}
		return r.times.last
	}
	records.Previous = place
	for r.state != finished {
		if r.state != withinBatch {
			p.nextBatch(r)
		}
		r.feed.Tick = r.ticks.of(r.at.offset)
		newest, last := w.Decode(r.feed, records, time.Now())
		if place(); !r.placed {
			pass(*before)
			return
		}
		after := eventTimes{max(r.times.newest, newest), last, max(r.times.inFile, newest)}
		if last == record.NoTime {
			after.last = r.times.last
		}
		ends := !r.more && !records.HasMoreRows()
		if ends && !r.stepwise && !r.handedOn {
			r.handedOn = true
			pass(baton{eventTimes: after})
		}
		if p.fold(w, r) == operator.Again {
			break
		}
		r.times, r.state = after, betweenBatches
		if !records.HasMoreRows() {
			records.Scramble()
		}
		if ends {
			r.state = finished
		} else if records.HasMoreRows() {
			r.at.Batches++
			if p.full() && (r.stepwise || !p.positioned) {
				break
			}
		} else {
			r.noteBatchDone()
			if p.full() {
				break
			}
		}
	}
	switch {
	case r.handedOn:
	case r.state == finished:
		pass(baton{eventTimes: r.times})
	default:
		pass(baton{r.at.times, r})
	}
	if r.state == finished {
		w.spare, r.buffers = r.buffers, nil
		if r.release != nil {
			r.release()
		}
		r.read, r.release = nil, nil // the run is kept until the seal, and its input must not be
	}
}

func (r *run) noteBatchDone() {
	r.at.times, r.at.partial = r.times, partial{}
	if offsets := r.buffers.records.Offsets; len(offsets) > 0 {
		r.at.offset = offsets[len(offsets)-1] + 1
	}
}

// nextBatch fills the run's records. A failure leaves them empty, and spoils the pipeline unless it is of one batch that can be rejected.
func (p *pipeline) nextBatch(r *run) {
	records, first := &r.buffers.records, r.state == unread
	r.state = withinBatch
	if !first && records.NextRows() {
		return
	}
	limit := p.tuning.BatchRows
	if r.stepwise {
		limit = 1
	}
	var err error
	r.more, err = r.read(r.buffers, first, limit)
	r.made = 0
	if unreadable, ok := errors.AsType[*fetch.Unreadable](err); ok {
		r.unreadable = unreadable
	} else if err != nil {
		p.fail(err)
		records.Reset()
		r.more = false
	}
	if len(records.Offsets) > 0 && records.Offsets[0] != r.at.offset { // a record that was half done may have been compacted away
		r.at.offset, r.at.partial, r.skip = records.Offsets[0], partial{}, partial{}
	}
}

// fold takes the decoded batch through tier 1, less what an earlier owner of the partition has done of it.
func (p *pipeline) fold(w *worker, r *run) operator.Status {
	if r.unreadable != nil {
		reject := rejectUnreadable(r.unreadable, r.feed, r.buffers.records.Partition)
		if r.audience.IsNews(reject) {
			r.out.AddReject(reject)
			r.out.Read += reject.Records
		}
		r.at.offset, r.unreadable = r.unreadable.Last+1, nil
	}
	switch skip := r.skip; {
	case !skip.begun():
	case r.at.Batches < skip.Batches:
		return operator.Done
	case skip.Marks != nil && skip.Plan != p.program.Plan && !w.Adopt(&skip.Cursor):
		w.Refuse(operator.ErrEditedMeanwhile, r.out)
		r.skip = partial{}
		return operator.Done
	default:
		r.at.Cursor, r.skip = skip.Cursor, partial{}
	}
	if err := checkTruncation(w, r.feed); err != nil {
		p.fail(err)
		return operator.Again
	}
	limit, before, changes := p.tuning.BatchBytes, r.out.Bytes+w.Bytes(), w.ChangeBytes()
	if p.positioned && !r.stepwise {
		limit *= 2
	}
	if r.audience.Backfill() == 0 { // history has its live cursor's tick
		w.TimeTicks(r.times.inFile)
	}
	status := w.Fold(r.times.newest, &r.at.Cursor, limit, r.out)
	made := r.out.Bytes + w.Bytes() - before
	r.made += made
	if p.grow(made); p.intake.add(w.ChangeBytes() - changes) {
		p.signal()
	}
	records := &r.buffers.records
	switch {
	case p.program.Halted():
		p.fail(errHalted)
		return operator.Again
	case p.positioned && !r.stepwise && (status == operator.Again || r.made > limit && records.HasMoreRows()):
		p.fail(&heavyBatch{cursorID{kafka.Partition{Topic: records.Topic, Index: records.Partition}, r.audience.Backfill()}, r.at.offset})
		return operator.Again
	case status == operator.Again:
		p.grow(p.tuning.CommitBytes)
	}
	return status
}

// rejectUnreadable makes one reject of a Kafka batch whose records cannot be had.
func rejectUnreadable(u *fetch.Unreadable, from plan.Feed, partition int32) record.Reject {
	reject := record.Reject{
		Reason: record.Decode, Error: u.Error(), Node: from.Source.Name, Records: u.Records,
		Origin: from.Origin, Partition: partition, Offset: u.First, Value: append([]byte{}, u.Bytes...),
		Replay: record.Replay{Missed: record.MissedSome}, // its bytes are no record's
	}
	if u.TooLarge {
		reject.Reason = record.TooLarge
	}
	return reject
}
