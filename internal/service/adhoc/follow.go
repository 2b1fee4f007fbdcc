package adhoc

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

// maxRemembered appended rows are known by their hashes, so that a run with wider types does not print them again.
const maxRemembered = 1 << 20

// Follow prints the result as its input grows, until that ends or ctx does.
func (q *Query) Follow(ctx context.Context, out Output) error {
	if len(q.refs.tables) == 0 {
		return q.Run(ctx, out)
	}
	q.output = out
	q.noteDoubts()
	shown := &shown{printed: map[uint64]int{}, rows: map[string]uint64{}}
	for ; ; q.runs++ {
		job, _, err := q.planEndless(q.SQL)
		if err != nil {
			return q.explainEndless(err, "--follow")
		}
		if err := q.followOnce(ctx, job, shown); !errors.Is(err, errAgain) {
			return err
		}
		// What has come meanwhile is a backlog too, so none of it is late.
		for _, t := range slices.Concat(q.tables, q.declared) {
			for i := range t.topics {
				if err := q.Cluster.extend(ctx, &t.topics[i]); err != nil {
					return err
				}
			}
		}
	}
}

// shown is what the user has seen, over all the runs of a followed query.
type shown struct {
	printer display.Printer
	out     *plan.Output // that the printer was made for

	printed map[uint64]int    // appended rows, by hash; nil once there are too many
	rows    map[string]uint64 // the changing rows that a pipe was last given, by key
}

// A live is an answer that is written after every commit.
type live struct {
	*answer
	shown   *shown
	repeats map[uint64]int // rows that an earlier run has printed
	current *currentRows   // nil for a result that appends
}

func (q *Query) followOnce(ctx context.Context, job *plan.Job, shown *shown) error {
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	q.meter = new(meter)
	if shown.printer == nil {
		shown.printer, shown.out = q.output.Printer(job, func() { q.meter.stop() }), job.Outputs[0]
	}
	l := &live{answer: q.newAnswer(job, shown.printer), shown: shown, repeats: maps.Clone(shown.printed)}
	l.stop = func() {}
	if view := job.View(job.Outputs[0].Node); view.Changing {
		l.current = newCurrentRows(job, view)
	}
	in, err := q.inputs(running, job, q.meter)
	if err != nil {
		return err
	}
	if q.meter.records.total > 0 {
		q.meter.start(q.output)
	}
	defer q.meter.stop()
	tuning := q.Tuning
	tuning.Shards = 1
	err = engine.FollowInputs(running, job, in, l, tuning, l.write)
	if err == nil {
		err = l.write(true)
	}
	switch {
	case errors.Is(err, errEnough):
		return nil
	case err != nil && ctx.Err() != nil: // a signal is how following ends
		return l.verdict(false)
	case err != nil:
		return err
	case l.current != nil && q.output.Screen != nil:
		q.output.Screen.erase()
		if err := l.print(valuesOf(l.current.sorted())); err != nil {
			return err
		}
	}
	return cmp.Or(shown.printer.Close(), l.verdict(false))
}

// Records implements engine.RecordSink.
func (l *live) Records(_ *plan.Output, rows *record.Rows) error {
	for key, value := range rows.All() {
		if l.current != nil {
			if l.current.put(key, value); value == nil {
				delete(l.shown.rows, string(key))
			}
		} else if value != nil && l.admits() {
			l.held.Add(nil, value)
		}
	}
	return nil
}

// write shows what the commits since its last call have changed.
func (l *live) write(caughtUp bool) error {
	plans := func() bool {
		_, _, err := l.planEndless(l.SQL)
		return err == nil
	}
	if l.shown.printed != nil {
		if l.widen(l.misfits, plans) {
			return errAgain
		}
		l.misfits = nil
	}
	if caughtUp {
		l.meter.stop()
	}
	screen := l.output.Screen
	if summary := l.rejects.Take(); summary != "" {
		if l.current != nil && screen != nil {
			screen.erase()
			l.current.changed = true
		}
		l.Notef("%s", strings.TrimSuffix(summary, "\n"))
	}
	switch {
	case l.current == nil:
		return l.writeAppended()
	case screen != nil && (l.current.changed || screen.isResized()) && screen.isReady():
		l.meter.stop()
		return screen.draw(l.current)
	case screen == nil && l.current.changed && caughtUp:
		return l.writeChanged()
	}
	return nil
}

func (l *live) writeAppended() error {
	var rows [][]byte
	for _, value := range l.held.All() {
		if l.shown.printed == nil && len(l.repeats) == 0 {
			rows = append(rows, value)
			continue
		}
		hash := hashRow(value)
		if l.repeats[hash] > 0 {
			l.repeats[hash]--
			continue
		}
		if rows = append(rows, value); len(l.shown.printed) == maxRemembered {
			l.shown.printed = nil
		} else if l.shown.printed != nil {
			l.shown.printed[hash]++
		}
	}
	l.held = record.Rows{}
	if err := l.print(rows); err != nil || !l.isFull() {
		return err
	}
	return errEnough
}

// writeChanged prints the rows that differ from those last printed for their keys.
func (l *live) writeChanged() error {
	var fresh [][]byte
	for _, row := range l.current.takeChanged() {
		if hash := hashRow(row.value); l.shown.rows[row.key] != hash {
			fresh, l.shown.rows[row.key] = append(fresh, row.value), hash
		}
	}
	return l.print(fresh)
}

func (l *live) print(rows [][]byte) error {
	if len(rows) == 0 {
		return nil
	}
	for _, row := range rows {
		if err := l.printer.Row(l.shown.out, row); err != nil {
			return err
		}
	}
	return l.printer.Flush()
}

// hashRow is the same for a row with wider types, where 5 has become 5.0 or "5".
func hashRow(row []byte) uint64 {
	var text []byte
	for _, cell := range cellsOf(row) {
		text = append(append(text, cell.String()...), 0)
	}
	return xxh3.Hash(text)
}
