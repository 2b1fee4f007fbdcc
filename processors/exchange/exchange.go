// Package exchange carries whole rows through the shuffle, to the shards of their keys.
package exchange

import (
	"bytes"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
)

// Keyed is the base of an operator that takes whole rows. It lacks only Open.
type Keyed struct{ plan.Keyed }

// Layout implements operator.Operator.
func (k *Keyed) Layout() (layout shuffle.NodeLayout) {
	for side, exchange := range k.From {
		layout.Schemas = append(layout.Schemas, batch.SchemaOf(side, exchange.Fields))
	}
	return layout
}

// Begun implements operator.Operator. One that needs all the rows of a window skips those that its report has closed.
func (k *Keyed) Begun(_ int64, frontier func(*plan.Stage) int64) int64 {
	if k.From[0].ByWindow && k.Report != nil && k.Report.Window.Fixed() {
		return frontier(k.Report.Stage)
	}
	return shuffle.Never
}

// NewSender implements operator.Operator.
func (k *Keyed) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	return NewSender(&k.Keyed, env, graph)
}

// A Receiver is an instance's end of its exchanges.
type Receiver struct {
	*operator.Context
	from    []*plan.Exchange
	readers []*batch.Reader // by side
}

// NewReceiver returns an instance's receiver.
func (k *Keyed) NewReceiver(c *operator.Context) Receiver {
	r := Receiver{Context: c, from: k.From}
	for side, exchange := range k.From {
		r.readers = append(r.readers, batch.NewReader(side, exchange.Fields, &c.Schemas))
	}
	return r
}

// Admit reads the next item, which has one of that many sides. It is false for one that is late, or in
// a window that the operator has missed.
func (r *Receiver) Admit(entries *wire.Reader, sides int) (Item, bool) {
	it, ok := ReadItem(entries)
	switch {
	case !ok || it.Side >= sides:
		r.Fail(wire.ErrMalformed)
	case it.Time() < r.Begun:
	case it.Time() >= r.Frontier || it.Time() >= r.LateBefore():
		return it, true
	case it.Phase() == RowPhase && len(it.Row) > 0:
		r.RejectLate(it)
	}
	return Item{}, false
}

// Read sets the fields that a row of one side carries. Strings borrow the encoded row.
func (r *Receiver) Read(side int, encoded []byte, columns []*vec.Vector, row int32) {
	if err := r.readers[side].Read(encoded, columns, row); err != nil {
		r.Fail(err)
	}
}

// Pass gives an item's row on as it is. The item's bytes must last until the output is flushed.
func (r *Receiver) Pass(it Item) (row int32) {
	row = r.Out.Add(it.Time(), len(it.Row), it.Order())
	r.Read(it.Side, it.Row, r.Out.Columns, row)
	return row
}

// RejectLate rejects a row that came behind the frontier.
func (r *Receiver) RejectLate(it Item) {
	r.RejectItem(it, batch.Refuse(record.Late, "a row of %s is late: a result that it belongs to was written during a drain, or while its partition was idle or new",
		r.TimeText(it.Time())))
}

// RejectItem rejects what is left of a record: the fields that were carried.
func (r *Receiver) RejectItem(it Item, err error) {
	reject := batch.Reject(r.Stage.Node, record.Eval, err)
	if it.Phase() != RowPhase {
		reject.Key, reject.Value = bytes.Clone(it.Key), bytes.Clone(it.Row)
	} else {
		var fields []expr.Field
		for _, carried := range r.from[it.Side].Fields {
			fields = append(fields, expr.Field{Name: carried.Name, Type: carried.Type, Slot: carried.To})
		}
		row := batch.NewRow(r.Stage, fields)
		r.Read(it.Side, it.Row, row.Clear(), 0)
		reject.Value = r.NewWriter(r.Stage, fields, nil).Use(&row.Batch).JSON(0)
	}
	r.Reject(reject)
}
