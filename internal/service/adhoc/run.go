package adhoc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/kafka"
)

const (
	// maxHeldBytes of rows are kept back, so that the run can be repeated with wider types and nobody sees it.
	maxHeldBytes = 32 << 20
	// A query without state commits often, since nothing is gained by waiting. Up to smallLimit rows, it does after any row.
	statelessCommitBytes = 2 << 20
	smallLimit           = 10_000
)

// errEnough ends a reading that has all it wants.
var errEnough = errors.New("enough has been read")

// An Output says where a result goes.
type Output struct {
	// Printer returns the printer of a job's only output, which calls before ahead of each write to a terminal.
	Printer func(job *plan.Job, before func()) display.Printer
	Screen  *Screen // nil unless a changing result can be redrawn
	// ProgressColumns is the width of the terminal on standard error that shows progress, or 0.
	ProgressColumns int
	Typing          bool // standard input is a terminal, so a pipe may be the user, whom a bar would disturb
}

// Run prints the result for the input up to its present end.
func (q *Query) Run(ctx context.Context, out Output) error {
	q.output = out
	q.noteDoubts()
	if err := q.typeEmptyColumns(ctx); err != nil {
		return err
	}
	for {
		job, err := q.plan(q.SQL, true, false)
		if err != nil {
			if found, probeErr := q.findLateColumn(ctx, err); !found {
				return cmp.Or(probeErr, err)
			}
			continue
		}
		a := q.newAnswer(job, out.Printer(job, func() { q.meter.stop() }))
		a.revise = func() bool { return q.widen(a.misfits, q.plansFinite) }
		if err = q.runFinite(ctx, job, a); err == nil {
			err = a.release()
		}
		if !errors.Is(err, errAgain) {
			return a.finish(err, isStateless(job) && a.isFull())
		}
		q.runs++
	}
}

func (q *Query) plansFinite() bool {
	_, err := q.plan(q.SQL, true, false)
	return err == nil
}

func (q *Query) noteDoubts() {
	for _, t := range q.tables {
		for _, doubt := range t.doubts(&q.refs) {
			q.Notef("%s: %s", display.Escape(t.written), display.Escape(doubt))
		}
	}
}

func (q *Query) runFinite(ctx context.Context, job *plan.Job, a *answer) error {
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a.stop, q.meter = func() { cancel(errEnough) }, new(meter)
	in, err := q.inputs(running, job, q.meter)
	if err != nil || a.isFull() {
		return err
	}
	tuning := q.Tuning
	if tuning.Shards = 1; isStateless(job) {
		if tuning.CommitBytes = statelessCommitBytes; a.room >= 0 && a.room <= smallLimit-a.skip {
			tuning.CommitBytes = 1
		}
	}
	q.meter.start(q.output)
	defer q.meter.stop()
	_, err = engine.RunInputs(running, job, in, a, tuning)
	if errors.Is(context.Cause(running), errEnough) && a.failure == nil {
		return nil
	}
	return cmp.Or(a.failure, err)
}

// An answer takes the rows and rejects of one run.
type answer struct {
	*Query
	out     *plan.Output
	printer display.Printer // nil to hold all rows
	stop    func()          // lets the commit at hand be written, with its rejects, and ends the run
	revise  func() bool     // widens the types if the misfits call for it
	failure error           // of printing

	skip, room int64 // the rows still to be passed over, and to be taken; room is negative without a limit

	held      record.Rows
	heldBytes int
	printing  bool

	rejects display.RejectSummary
	misfits misfits
	lost    int64 // the rejects that a job's own nodes do not account for
}

func (q *Query) newAnswer(job *plan.Job, printer display.Printer) *answer {
	view := job.View(job.Outputs[0].Node)
	return &answer{Query: q, out: job.Outputs[0], printer: printer, skip: view.Offset, room: view.Limit}
}

func (a *answer) isFull() bool { return a.room == 0 }

// admits applies the offset and the limit to the next row.
func (a *answer) admits() bool {
	switch {
	case a.skip > 0:
		a.skip--
		return false
	case a.room > 0:
		if a.room--; a.room == 0 {
			a.stop()
		}
		return true
	}
	return a.room < 0
}

func (a *answer) Row(_ *plan.Output, value []byte) error {
	switch {
	case value == nil || !a.admits():
	case a.printing:
		a.failure = a.printer.Row(a.out, value)
	default:
		a.held.Add(nil, value)
		if a.heldBytes += len(value); a.heldBytes > maxHeldBytes && a.printer != nil {
			a.failure = a.release()
		}
	}
	return a.failure
}

// release starts printing, unless the rows so far have to be made again.
func (a *answer) release() error {
	if a.printing {
		return nil
	} else if a.revise() {
		return errAgain
	}
	a.printing, a.misfits = true, nil
	for _, value := range a.held.All() {
		if err := a.printer.Row(a.out, value); err != nil {
			return err
		}
	}
	a.held = record.Rows{}
	return nil
}

func (a *answer) Reject(r record.Reject) error {
	t := a.tableNamed(r.Node)
	a.rejects.Topics = slices.ContainsFunc(slices.Concat(a.tables, a.declared), func(t *table) bool {
		return slices.ContainsFunc(t.topics, func(topic engine.Topic) bool { return topic.Name == r.Origin })
	})
	a.rejects.Add(r)
	isGuessed := t != nil && t.guess != nil
	if isGuessed || r.Node == a.node {
		a.lost += max(r.Records, 1)
	}
	if isGuessed && r.Reason == record.Decode {
		a.misfits.add(t, r)
	}
	return nil
}

// finish ends the printing, and reports the rejects. They fail the query, unless it has the rows it wanted all the same.
func (a *answer) finish(err error, satisfied bool) error {
	if err == nil {
		err = a.printer.Close()
	} else if a.failure == nil {
		_ = a.printer.Flush()
	}
	if err != nil {
		return err
	}
	a.noteRejects()
	return a.verdict(satisfied)
}

func (a *answer) noteRejects() {
	if summary := a.rejects.Take(); summary != "" {
		a.Notef("%s", strings.TrimSuffix(summary, "\n"))
	}
}

func (a *answer) verdict(satisfied bool) error {
	switch {
	case a.lost == 0 || satisfied:
		return nil
	case len(a.misfits) > 0:
		return fmt.Errorf("the result lacks %s, and its first rows were printed before a type turned out too narrow; "+
			`declare the types in a job, as "weir init" writes it, and use --job`, display.Count(a.lost, "rejected record"))
	}
	return fmt.Errorf("the result lacks %s", display.Count(a.lost, "rejected record"))
}

// A meter shows how far a run has read: in records if it reads topics, else in bytes.
type meter struct {
	bytes, records amount
	bar            *display.Progress
}

type amount struct {
	done    atomic.Int64
	total   int64
	endless bool
}

func (m *meter) addFile(f input.File) *atomic.Int64 {
	m.bytes.total, m.bytes.endless = m.bytes.total+f.Size, m.bytes.endless || f.Streamed
	return &m.bytes.done
}

func (m *meter) addTopic(bounds map[kafka.Partition]kafka.Bounds) *atomic.Int64 {
	for _, b := range bounds {
		m.records.total += b.End - b.Start
	}
	return &m.records.done
}

func (m *meter) start(out Output) {
	switch columns := out.ProgressColumns; {
	case columns == 0, m.bytes.endless && out.Typing:
	case m.records.total > 0:
		m.bar = display.FollowProgress(os.Stderr, columns, &m.records.done, m.records.total, display.Records)
	case m.bytes.endless:
		m.bar = display.FollowProgress(os.Stderr, columns, &m.bytes.done, 0, display.Bytes)
	default:
		m.bar = display.FollowProgress(os.Stderr, columns, &m.bytes.done, m.bytes.total, display.Bytes)
	}
}

func (m *meter) stop() {
	if m.bar != nil {
		m.bar.Stop()
	}
}
