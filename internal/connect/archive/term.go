package archive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// A term is a member's work during one generation of the group.
type term struct {
	*archiver
	client     *kgo.Client
	member     string
	generation int32
	cursors    []*cursor
}

// A cursor is the progress in one partition.
type cursor struct {
	kafka.Partition
	intent *intent // nil until it is loaded
	due    time.Time
	lag    int64
}

func (t *term) work(ctx context.Context) {
	t.lag.Set(0)
	for pause(ctx, hurriedPace) == nil {
		for t.round(ctx) {
		}
	}
}

// round gives each partition that is due one run, and reports whether one has more waiting.
func (t *term) round(ctx context.Context) (more bool) {
	for _, c := range t.cursors {
		if time.Now().Before(c.due) && (t.hurry.Load() == 0 || c.intent == nil) {
			continue
		}
		c.due = time.Now().Add(t.out.Archive.Every)
		full, err := t.advance(ctx, c)
		switch {
		case ctx.Err() != nil:
			return false
		case err != nil:
			t.failed(ctx, err)
			c.intent, c.due = nil, time.Now().Add(retryPace)
		case full:
			c.due, more = time.Time{}, true
		}
		var lag int64
		for _, c := range t.cursors {
			lag += c.lag
		}
		t.lag.Set(float64(lag))
	}
	return more
}

// advance archives one run: the one that was under way, or else the next. It reports whether another should follow at once.
func (t *term) advance(ctx context.Context, c *cursor) (more bool, _ error) {
	topic, found, err := t.cluster.Topic(ctx, t.topic)
	if !found {
		return false, err
	}
	all, err := t.cluster.Bounds(ctx, t.topic)
	if err != nil {
		return false, err
	}
	bounds := all[c.Partition]
	if c.intent == nil || !t.owns(*c.intent, topic) {
		if err := t.load(ctx, c, topic, bounds); err != nil {
			return false, err
		}
	}
	run, again := *c.intent, c.intent.From < c.intent.To
	if c.lag = bounds.End - run.From; run.To > bounds.End {
		return false, fmt.Errorf("%s ends at offset %d, but is archived up to %d, so Kafka has lost records", c.Partition, bounds.End, run.To)
	}
	if !again {
		run.Layout, run.FinalsOnly = t.out.Archive.Layout, t.out.Archive.FinalsOnly
		if run.To, err = t.cluster.Stable(ctx, c.Partition); err != nil || run.To <= run.From {
			return false, err
		}
	}
	gone, err := t.checkLoss(c.Partition, topic, run, bounds.Start)
	if err != nil {
		return false, err
	}
	rows, end, err := t.read(ctx, run, bounds.Start, again)
	if err != nil {
		return false, err
	}
	if now, _, err := t.cluster.Topic(ctx, t.topic); err != nil || now.ID != topic.ID {
		return false, errors.Join(err, fmt.Errorf("cannot be sure that %s is the topic that it was", t.topic))
	}
	more, run.To = again || end < run.To, end
	if err := t.save(ctx, run, rows, again); err != nil {
		return false, err
	}
	if gone > 0 {
		t.lost.Add(float64(gone))
		t.Logger.Warn("skipping rows that were deleted before they were archived", "partition", c.Partition, "from", run.From, "offsets", gone)
	}
	*c.intent, c.lag = run.done(), max(0, bounds.End-run.To)
	return more, nil
}

// load takes the later of the group's intent and the store's. Without either, the archive begins with the topic.
func (t *term) load(ctx context.Context, c *cursor, topic kafka.Topic, bounds kafka.Bounds) error {
	offsets, err := t.cluster.LastCommitted(ctx, t.group)
	if err != nil {
		return err
	}
	last, committed, err := decodeIntent([]byte(offsets[c.Partition].Metadata), c.Index)
	if err != nil {
		return err
	}
	if committed = committed && t.owns(last, topic); !committed {
		last = intent{Version: intentVersion, Place: t.place, Topic: topicID(topic), partition: c.Index, From: bounds.Start, To: bounds.Start}
	}
	c.lag = bounds.End - last.From
	noted, found, err := last.latestNote(ctx, t.store)
	switch {
	case err != nil:
		return err
	case found && (!committed || noted.From > last.From || noted.From == last.From && noted.From < noted.To):
		last = noted
	case !committed && last.From > 0: // an emptied partition has no run to say that it is done
		if err := t.commit(ctx, last); err != nil {
			return err
		}
	}
	c.intent = &last
	return nil
}

var errFull = errors.New("the run is full")

// read returns a run's rows and its end, which comes early if a new run is too large.
func (t *term) read(ctx context.Context, run intent, first int64, again bool) (_ *runFiles, end int64, _ error) {
	rows, err := newRunFiles(run.Layout)
	if err != nil {
		return nil, 0, err
	}
	end = run.To
	err = fetch.Replay(ctx, t.cluster, kafka.Partition{Topic: t.topic, Index: run.partition}, max(run.From, first), run.To, func(b *record.Batch) error {
		for i, row := range b.Values {
			if !again && rows.bytes >= t.runBytes {
				end = b.Offsets[i]
				return errFull
			}
			if len(row) > 0 && (!run.FinalsOnly || isFinal(b.Headers[i])) {
				rows.add(row, time.UnixMilli(b.Timestamps[i]))
			}
		}
		return nil
	})
	if errors.Is(err, errFull) {
		err = nil
	}
	return rows, end, err
}

func isFinal(headers record.Headers) bool {
	for name := range headers.All() {
		if string(name) == "weir-final" {
			return true
		}
	}
	return false
}

func (t *term) save(ctx context.Context, run intent, rows *runFiles, again bool) error {
	if err := t.commit(ctx, run); err != nil {
		return err
	}
	if rows.rows > 0 {
		if err := t.store.put(ctx, run.note(), run.encode()); err != nil {
			return err
		}
		if err := rows.save(ctx, t.store, t.out, run.stem(), again); err != nil {
			return err
		}
	}
	// Without this note, a finished run that retention has since deleted could not be told from a lost one.
	done := run.done()
	if err := t.store.put(ctx, done.note(), done.encode()); err != nil {
		return err
	}
	done.removeEarlierNotes(ctx, t.store)
	if err := t.commit(ctx, done); err != nil {
		return err
	}
	t.rows.Add(float64(rows.rows))
	return nil
}
