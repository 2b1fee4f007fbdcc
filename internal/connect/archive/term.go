package archive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
)

// A term is the archive's work on some partitions, for as long as the group leaves them here.
type term struct {
	*archiver
	relay   *relay.Term
	intents []intent // beside the cursors

	behind []bool    // the partitions that the last round left rows in; nil if there are none
	began  time.Time // the last round of all partitions
}

// Open implements relay.Destination.
func (a *archiver) Open(ctx context.Context, r *relay.Term) (relay.Copier, error) {
	t := &term{archiver: a, relay: r}
	for _, c := range r.Cursors {
		last, err := t.load(ctx, c)
		if err != nil {
			return nil, err
		}
		c.Next, c.Done, t.intents = last.From, last.From, append(t.intents, last)
	}
	return t, nil
}

// load takes the later of the group's intent and the store's. Without either, the archive begins with the topic.
func (t *term) load(ctx context.Context, c *relay.Cursor) (intent, error) {
	last, _, err := decodeIntent([]byte(c.Offset.Metadata), c.Index)
	if err != nil {
		return last, err
	}
	if !c.Resumed {
		last = intent{Version: intentVersion, Place: t.place, Topic: relay.TopicID(t.relay.Topic), partition: c.Index, From: c.Start, To: c.Start}
	}
	noted, found, err := last.latestNote(ctx, t.store)
	switch {
	case err != nil:
		return last, err
	case found && (!c.Resumed || noted.From > last.From || noted.From == last.From && noted.From < noted.To):
		last = noted
	case c.Resumed || last.From == 0:
		return last, nil
	}
	return last, t.commit(ctx, c, last) // no further run may come to tell the group how far the archive is
}

// Close implements relay.Copier.
func (*term) Close() {}

// Copy gives each partition one run. While some have a backlog, the others wait, so that they get no small files.
func (t *term) Copy(ctx context.Context) (more bool, err error) {
	all := t.behind == nil || t.relay.Hurried() || time.Since(t.began) > t.out.Archive.Every
	if all {
		t.began = time.Now()
	}
	behind := make([]bool, len(t.intents))
	for i, c := range t.relay.Cursors {
		if all || t.behind[i] {
			var failure error
			behind[i], failure = t.advance(ctx, c, &t.intents[i])
			more, err = more || behind[i], errors.Join(err, failure)
		}
	}
	if t.behind = behind; !more {
		t.behind = nil
	}
	return more, err
}

// advance archives one run: the one that was under way, or else the next. It reports whether another should follow at once.
func (t *term) advance(ctx context.Context, c *relay.Cursor, last *intent) (more bool, _ error) {
	run, again := *last, last.From < last.To
	if run.To > c.End {
		return false, fmt.Errorf("%s ends at offset %d, but is archived up to %d, so Kafka has lost records", c.Partition, c.End, run.To)
	}
	if !again {
		if run.Layout, run.FinalsOnly, run.To = t.out.Archive.Layout, t.out.Archive.FinalsOnly, c.Stable; run.To <= run.From {
			return false, nil
		}
	}
	rows, err := newRunFiles(run.Layout)
	if err != nil {
		return false, err
	}
	end, err := t.relay.Read(ctx, c, run.To, func(b *record.Batch, i int) bool {
		if !again && rows.bytes >= t.runBytes {
			return false
		}
		if len(b.Values[i]) > 0 && (!run.FinalsOnly || relay.HasHeader(b.Headers[i], "weir-final")) {
			rows.add(b.Values[i], time.UnixMilli(b.Timestamps[i]))
		}
		return true
	})
	if err != nil {
		return false, err
	}
	more, run.To = again || end < run.To, end
	if err := t.save(ctx, c, run, rows, again); err != nil {
		return false, err
	}
	*last, c.Next, c.Done = run.done(), end, end
	return more, nil
}

func (t *term) commit(ctx context.Context, c *relay.Cursor, i intent) error {
	c.Offset = kafka.Offset{At: i.From, Metadata: string(i.encode())}
	return t.relay.Commit(ctx, c)
}

func (t *term) save(ctx context.Context, c *relay.Cursor, run intent, rows *runFiles, again bool) error {
	if err := t.commit(ctx, c, run); err != nil {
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
	if err := t.commit(ctx, c, done); err != nil {
		return err
	}
	t.rows.Add(float64(rows.rows))
	return nil
}
