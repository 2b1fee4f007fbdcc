package alert

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// The groups that fire are listed under firingKind, so that finding them costs nothing for those that are calm.
// A value is the row that fired, as JSON, or noRow. This is a stored format.
const firingKind = 'f'

// noRow stands for a row of more than maxListedBytes, and for one that fired before there was a list.
var noRow = []byte{0}

const maxListedBytes = 64 << 10

func (o *Operator) shown(s *plan.Stage) []expr.Field {
	return slices.DeleteFunc(slices.Clone(s.Fields), func(f expr.Field) bool { return f.Slot == o.Slot })
}

// list notes that a group has begun to fire.
func (a *alert) list(key []byte, row *batch.Row) {
	if a.writer == nil {
		a.writer = a.NewWriter(a.Stage, a.op.shown(a.Stage), nil)
	}
	text := a.writer.Use(&row.Batch).JSON(0)
	if len(text) > maxListedBytes {
		text = noRow
	}
	a.State.Put(a.State.Key(firingKind, key), text)
}

// Holds implements operator.Searchable. An alert's current rows are those with which its groups began to fire.
func (o *Operator) Holds(s *plan.Stage) *operator.Held {
	held := &operator.Held{Fields: o.shown(s)}
	for _, key := range o.From[0].Key {
		held.Key = append(held.Key, held.Fields[slices.IndexFunc(held.Fields, func(f expr.Field) bool { return f.Slot == key.Slots()[0] })])
	}
	return held
}

// OnlyShard implements operator.Searchable. The list is short, so all shards are asked.
func (*Operator) OnlyShard([][]byte, *operator.Env) (int, bool) { return 0, false }

// Search implements operator.Searchable. A position is a group's fields.
func (o *Operator) Search(c *operator.Context, s *operator.Search) {
	if s.CatchingUp = c.Revisiting != nil || c.Version == 0; s.CatchingUp { // the list may lack groups until then
		return
	}
	held := o.Holds(c.Stage)
	row, fields := batch.NewRow(c.Stage, held.Fields), make([][]byte, len(held.Key))
	writer := c.NewWriter(c.Stage, held.Fields, nil).Use(&row.Batch)
	c.State.Scan(append([]byte{firingKind}, s.From...), []byte{firingKind + 1}, func(key, text []byte) bool {
		r := wire.NewReader(key[1:])
		for i, field := range held.Key {
			fields[i] = keyspace.CutField(&r, field.Type)
		}
		if !s.Admits(key[1:]) || !s.Passes(fields) {
			return s.Next == nil
		}
		if bytes.Equal(text, noRow) {
			columns := row.Clear()
			for _, field := range held.Fields {
				if i := slices.IndexFunc(held.Key, func(k expr.Field) bool { return k.Slot == field.Slot }); i >= 0 {
					keyspace.ReadField(new(wire.NewReader(fields[i])), columns[field.Slot], 0)
				} else {
					columns[field.Slot].SetNull(0)
				}
			}
			text = writer.JSON(0)
		}
		s.Add(key[1:], text)
		return true
	})
}
