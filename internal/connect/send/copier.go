package send

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
)

const (
	// runBytes bounds a run's memory. It is also about one transaction of a database.
	runBytes = 8 << 20
	// rowOverhead is roughly what a row takes besides its key and value.
	rowOverhead = 256
)

// A copier takes runs from the topic to an open target.
type copier struct {
	*Link
	target   Target
	avro     *format.AvroRowReader // nil for JSON
	backfill *backfill             // nil for a target that pages nobody
	run      Run
}

func newCopier(ctx context.Context, s *sender, t *relay.Term) (_ *copier, err error) {
	c := &copier{Link: newLink(s, t)}
	if s.Output.AvroSchema != "" {
		if c.avro, err = s.Output.NewAvroReader(); err != nil {
			return nil, err
		}
		c.avro.UseRegistry(s.options.Registry)
	}
	if s.Target.Kind != plan.Postgres && s.Target.Kind != plan.Prometheus {
		c.backfill = &backfill{Link: c.Link, held: map[string]*Row{}}
	}
	if c.target, err = s.options.Openers[s.Target.Kind](ctx, c.Link); err != nil {
		return nil, err
	}
	return c, nil
}

// Close implements relay.Copier.
func (c *copier) Close() { c.target.Close() }

// Copy implements relay.Copier.
func (c *copier) Copy(ctx context.Context) (more bool, _ error) {
	if len(c.run.Rows) == 0 {
		if err := c.read(ctx); err != nil {
			return false, err
		}
	}
	c.run.Holding = false
	failure := c.conceal(c.target.Send(ctx, &c.run))
	if _, goesOn := errors.AsType[*relay.Delay](failure); failure != nil && !goesOn {
		return false, failure
	}
	if err := c.WriteRejects(ctx); err != nil {
		return false, err
	}
	if !c.run.Holding && !c.backfill.holds() {
		for _, cursor := range c.Term.Cursors {
			cursor.Done = cursor.Next
		}
		for _, row := range c.run.Rows {
			cursor := c.Term.Cursors[row.Partition]
			cursor.Done = min(cursor.Done, row.Offset)
		}
	}
	delivered := failure == nil && !c.run.Holding
	if delivered {
		c.failing.Set(0)
	}
	err := c.commit(ctx, func(_ *relay.Cursor, p *Progress) {
		if delivered {
			p.Error = ""
		}
	})
	if err != nil {
		return false, err
	}
	return len(c.run.Rows) > 0 || !c.run.CaughtUp, failure
}

// commit stores the positions that have changed.
func (c *copier) commit(ctx context.Context, change func(*relay.Cursor, *Progress)) error {
	var changed []*relay.Cursor
	for _, cursor := range c.Term.Cursors {
		p := ProgressAt(cursor.Offset)
		if change(cursor, &p); note(cursor, cursor.Done, p) {
			changed = append(changed, cursor)
		}
	}
	return c.Term.Commit(ctx, changed...)
}

// read begins the next run. Each partition that has rows gets an equal share of it.
func (c *copier) read(ctx context.Context) (err error) {
	isRead := func(cursor *relay.Cursor) bool { return cursor.Next >= cursor.Stable }
	waiting := slices.DeleteFunc(slices.Clone(c.Term.Cursors), isRead)
	c.run = Run{CaughtUp: true}
	for _, cursor := range waiting {
		if err := c.readPartition(ctx, cursor, runBytes/len(waiting)); err != nil {
			return err
		}
		c.run.CaughtUp = c.run.CaughtUp && isRead(cursor)
	}
	if c.backfill != nil {
		if c.run.Rows, err = c.backfill.filter(ctx, c.run.Rows); err != nil {
			return err
		}
	}
	if c.Target.Batch > 0 && len(c.run.Rows) > 0 && !c.backfill.holds() {
		return c.commit(ctx, func(cursor *relay.Cursor, p *Progress) { p.Until = max(p.Until, cursor.Next) })
	}
	return nil
}

func (c *copier) readPartition(ctx context.Context, cursor *relay.Cursor, room int) error {
	until, now := cursor.Stable, time.Now().UnixMilli()
	earlier := ProgressAt(cursor.Offset).Until
	again := earlier > cursor.Next && earlier <= cursor.End
	if again {
		until = earlier
	}
	end, err := c.Term.Read(ctx, cursor, until, func(b *record.Batch, i int) bool {
		if room <= 0 && !again {
			return false
		}
		room -= len(b.Keys[i]) + len(b.Values[i]) + rowOverhead
		c.take(&Row{
			Partition: cursor.Index, Offset: b.Offsets[i], Written: time.UnixMilli(b.WrittenBy(int32(i), now)),
			Key: bytes.Clone(b.Keys[i]), Value: bytes.Clone(b.Values[i]),
			Final: relay.HasHeader(b.Headers[i], "weir-final"), Backfill: relay.HasHeader(b.Headers[i], "weir-backfill"),
		})
		return true
	})
	if err == nil && c.avro != nil {
		err = c.options.Registry.Err() // a row whose schema could not be asked for is not a bad one
	}
	if err == nil {
		cursor.Next = end
	}
	return err
}

var errForeign = errors.New("the record is not in the node's format, so another client must have written it")

func (c *copier) take(row *Row) {
	object := row.Value
	if row.Value == nil {
		object = row.Key
	} else if c.avro != nil {
		object, _ = c.avro.AppendJSON(nil, row.Value)
	}
	if !bytes.HasPrefix(object, []byte("{")) || !gjson.ValidBytes(object) || row.Value == nil && !c.Output.Updates {
		c.Refuse(row, errForeign)
		return
	}
	if row.Value != nil {
		row.Value = object
	}
	c.run.Rows = append(c.run.Rows, row)
}
