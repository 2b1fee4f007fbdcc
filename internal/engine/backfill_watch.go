package engine

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/sweep"
)

// A Backfill is how far the whole job is with the history of one node.
type Backfill struct {
	Node string
	// Left is the offsets between the backfill's cursors and the live ones. Once it is 0, the last rows are being written.
	Left, Total int64
	TimeLeft    time.Duration // negative while it cannot be told
}

// Backfills returns those that are under way, and whether that is known yet. All instances learn it from the group's offsets.
func (s *Service) Backfills() (backfills []Backfill, known bool) {
	if status := s.backfills.Load(); status != nil {
		return *status, true
	}
	return nil, false
}

// Backfilling is false only once all the rows that a backfill writes for a node are committed.
func (s *Service) Backfilling(node string) bool {
	backfills, known := s.Backfills()
	return !known || slices.ContainsFunc(backfills, func(b Backfill) bool { return b.Node == node })
}

const (
	watchInterval = 250 * time.Millisecond
	logInterval   = 10 * time.Second
	// paceWindow is the time over which a backfill's pace is taken.
	paceWindow = 30 * time.Second
)

// A backfillWatch follows the backfills of all instances. On the instance that has the first shard, it also runs the sweeps.
type backfillWatch struct {
	*session
	again    chan struct{} // the assignment has changed
	finished chan []int
	swept    chan struct{}

	samples map[string][]sample // by node
	logged  rate.Sometimes
	quiet   map[*edition.Sweep][]bool // by shard: it has had no rows left to write since the node caught up
	done    []*edition.Sweep
}

type sample struct {
	at   time.Time
	left int64
}

func newBackfillWatch(s *session) *backfillWatch {
	return &backfillWatch{
		session: s, again: make(chan struct{}, 1), finished: make(chan []int), swept: make(chan struct{}),
		samples: map[string][]sample{}, logged: rate.Sometimes{Interval: logInterval}, quiet: map[*edition.Sweep][]bool{},
	}
}

func (w *backfillWatch) lookAgain() {
	select {
	case w.again <- struct{}{}:
	default:
	}
}

func (w *backfillWatch) run() {
	interval := watchInterval
	if w.options.Drain {
		interval = drainInterval
	}
	for {
		over, err := w.look()
		if final(err) || is[*anotherEdition](err) {
			w.fail(err)
			return
		} else if err != nil && w.ctx.Err() == nil {
			w.logged.Do(func() { w.log.Warn("could not follow the backfills; trying again", "error", err) })
		}
		var next <-chan time.Time
		if !over {
			next = time.After(interval)
		}
		select {
		case <-next:
		case <-w.again:
		case <-w.ctx.Done():
			return
		}
	}
}

// look reports whether nothing is left to wait for.
func (w *backfillWatch) look() (over bool, err error) {
	a := w.ownership.current()
	if a == nil || a.Inactive {
		w.backfills.Store(nil)
		return true, nil
	}
	offsets, err := w.cluster.LastCommitted(w.ctx, w.names.group)
	positions := positionsIn(offsets)
	first := positions[w.names.inbox(0)]
	if err != nil || first.Plan != w.manifest.Plan {
		return false, err
	}
	if !w.isCurrent(first) {
		if len(a.Partitions) > 0 { // their load finds out
			return false, nil
		}
		found, err := w.readEdition(w.ctx, first.stamp)
		if found == nil {
			return false, err
		}
		return false, &anotherEdition{found}
	}
	finished := w.finishedIn(positions, w.topics.shards())
	w.report(positions, finished)
	if !send(w.ctx, w.finished, finished) {
		return true, nil
	}
	if len(w.edition.Sweeps) > 0 && !first.Swept {
		if view := w.View(); view != nil && slices.Contains(view.Own, 0) {
			err = w.sweep(positions, finished)
		}
		return false, err
	}
	return !slices.ContainsFunc(w.edition.Backfills, func(b *edition.Backfill) bool { return !slices.Contains(finished, b.Number) }), nil
}

func send[T any](ctx context.Context, to chan<- T, value T) (sent bool) {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

func (w *backfillWatch) report(positions map[kafka.Partition]position, finished []int) {
	before, _ := w.Backfills()
	var status []Backfill
	for _, node := range w.edition.Nodes {
		awaited := w.edition.Awaited(node)
		if !slices.ContainsFunc(awaited, func(b *edition.Backfill) bool { return !slices.Contains(finished, b.Number) }) {
			if slices.ContainsFunc(before, func(b Backfill) bool { return b.Node == node }) {
				w.log.Info("caught up", "node", node)
			}
			continue
		}
		own := Backfill{Node: node}
		for _, b := range awaited {
			left, total := w.measure(b, positions)
			own.Left, own.Total = own.Left+left, own.Total+total
		}
		own.TimeLeft = w.estimate(own)
		status = append(status, own)
	}
	w.backfills.Store(&status)
	if status == nil {
		return
	}
	w.logged.Do(func() {
		for _, b := range status {
			facts := []any{"node", b.Node, "percent", 100 - 100*b.Left/max(b.Total, 1), "records_left", b.Left}
			if b.TimeLeft >= 0 {
				facts = append(facts, "time_left", b.TimeLeft.Round(time.Second))
			}
			w.log.Info("backfilling", facts...)
		}
	})
}

func (w *backfillWatch) measure(b *edition.Backfill, positions map[kafka.Partition]position) (left, total int64) {
	for _, topics := range b.Topics {
		for _, topic := range topics {
			for i, from := range w.edition.Places[b.From][topic] {
				at := positions[kafka.Partition{Topic: topic, Index: int32(i)}]
				live := max(at.Offset, from.Live)
				if c, behind := w.edition.Cursor(b, topic, int32(i), at.Edition, at.Cursors); behind {
					left += max(live-c.Offset, 0)
				}
				total += max(live-from.Offset, 0)
			}
		}
	}
	return left, total
}

// estimate goes by the pace at which the gap has closed, which allows for the live cursors moving on.
func (w *backfillWatch) estimate(b Backfill) time.Duration {
	now := time.Now()
	samples := slices.DeleteFunc(w.samples[b.Node], func(s sample) bool { return now.Sub(s.at) > paceWindow })
	w.samples[b.Node] = append(samples, sample{now, b.Left})
	switch oldest := w.samples[b.Node][0]; {
	case b.Left == 0:
		return 0
	case oldest.left > b.Left:
		return time.Duration(min(float64(now.Sub(oldest.at))*float64(b.Left)/float64(oldest.left-b.Left), 1<<62))
	}
	return -1
}

// sweep runs the sweeps whose nodes have written all their rows. Any earlier would be right too, but rows would vanish for a moment.
func (w *backfillWatch) sweep(positions map[kafka.Partition]position, finished []int) error {
	for _, s := range w.edition.Sweeps {
		if slices.Contains(w.done, s) || slices.ContainsFunc(w.edition.Awaited(s.Node), func(b *edition.Backfill) bool { return !slices.Contains(finished, b.Number) }) {
			continue
		}
		if w.quiet[s] == nil {
			w.quiet[s] = make([]bool, w.topics.shards())
		}
		for number := range w.quiet[s] {
			at := positions[w.names.inbox(int32(number))]
			w.quiet[s][number] = w.quiet[s][number] || w.isCurrent(at) && !at.Busy
		}
		if slices.Contains(w.quiet[s], false) {
			continue
		}
		o := sweep.Options{Group: w.names.group, Instance: w.id, Topic: w.options.Prefix + s.Topic, Ends: s.Ends, Spares: isFinal, Headers: backfillHeaders}
		if s.Alert {
			o.Spares, o.Ending, o.Headers = nil, resolved, append([]kgo.RecordHeader{finalHeader}, backfillHeaders...)
		}
		removed, err := sweep.Run(w.ctx, w.cluster, o)
		if err != nil {
			return err
		}
		w.log.Info("removed the rows that are gone", "node", s.Node, "rows", removed)
		w.done = append(w.done, s)
	}
	if len(w.done) == len(w.edition.Sweeps) {
		send(w.ctx, w.swept, struct{}{})
	}
	return nil
}

// resolved returns an alert's firing row as a resolved one, and nil for any other. Its state is its last column, in JSON or in Avro.
func resolved(row []byte) []byte {
	for firing, ended := range map[string]string{`"firing"}`: `"resolved"}`, "\x0cfiring": "\x10resolved"} {
		if rest, found := bytes.CutSuffix(row, []byte(firing)); found {
			return append(bytes.Clone(rest), ended...)
		}
	}
	return nil
}

func isFinal(headers record.Headers) bool {
	for name := range headers.All() {
		if string(name) == finalHeader.Key {
			return true
		}
	}
	return false
}

// noteSwept has the first shard's position say that the sweeps are done.
func (s *session) noteSwept() {
	if first := s.shards[0]; first != nil && first.unswept {
		s.pool.Wait()
		first.Touch()
		first.unswept, first.used = false, true
	}
}

// forgetDormant deletes the dropped state for which it is too late to roll back.
func (s *session) forgetDormant() {
	if !slices.ContainsFunc(s.edition.Operators, func(o *edition.Operator) bool { return o.Dropped != nil }) {
		return
	}
	s.pool.Wait()
	for _, shard := range s.shards {
		if shard != nil && shard.Forget(time.Now()) {
			shard.used = true
		}
	}
}
