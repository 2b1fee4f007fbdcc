// Package constant gives rows that come from no topic as changes: those of a table in a file, or the one row
// without fields that SQL needs for a select without from.
package constant

import (
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
)

// An Operator takes no rows, and only follows the ticks of its exchange. It stores the rows that it has given, so that it
// can give the difference when it starts with another version of the file. A key is the table's key behind its length, and the row.
type Operator struct {
	delta.Keyed
	Table  *plan.Table    // nil for the one row
	Fields []plan.Carried // of the table
}

// Describe implements plan.Origin.
func (o *Operator) Describe() []string { return []string{o.Text} }

// Prune implements plan.Origin.
func (o *Operator) Prune(s *plan.Stage, used plan.Usage) {
	s.Fields = slices.DeleteFunc(s.Fields, func(f expr.Field) bool { return !used.Has(s, f.Slot) })
	o.Fields = used.Only(s, o.Fields)
	for _, field := range o.Fields {
		if t := o.Table; !slices.Contains(t.Fields, field.Field) {
			t.Fields = append(t.Fields, field.Field)
		}
	}
}

// Fingerprint implements plan.Operator.
func (o *Operator) Fingerprint(j *plan.Job, s *plan.Stage) uint64 {
	return o.Keyed.Fingerprint(j, s) + plan.Fingerprint(plan.List(o.Fields, func(f plan.Carried) string { return f.Canonical }, ""))
}

// ShardOf is delta.Keyed.ShardOf for its own keys.
func (*Operator) ShardOf(key []byte, shards int) int {
	r := wire.NewReader(key)
	return shuffle.ShardOf(0, r.Bytes(), shards)
}

// TakesNoRows says that it needs no history.
func (*Operator) TakesNoRows() {}

// NewSender implements operator.Operator.
func (o *Operator) NewSender(env *operator.Env, graph *flow.Graph) operator.Sender {
	return delta.NewSender(&o.Keyed, env, graph)
}

// keys returns those that a shard should have.
func (o *Operator) keys(c *operator.Context) map[string]bool {
	keys := map[string]bool{}
	add := func(key []byte) {
		if o.ShardOf(key, c.Shards) == int(c.Host().Number()) {
			keys[string(key)] = true
		}
	}
	if o.Table == nil {
		add(wire.AppendBytes(nil, nil))
		return keys
	}
	var key []byte
	for tableKey, columns := range c.Tables[o.Table.Index].All() {
		key = wire.AppendBytes(key[:0], tableKey)
		for _, field := range o.Fields {
			key = batch.AppendValue(key, columns[slices.Index(o.Table.Fields, field.Field)], 0)
		}
		add(key)
	}
	return keys
}

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	in := &instance{Instance: delta.NewInstance(c, nil), op: o, wanted: o.keys(c)}
	var sum uint64
	for key := range in.wanted {
		sum += plan.Fingerprint(key)
	}
	if c.SetVersion(sum); c.Revisiting != nil && c.Taken == 0 {
		c.Taken = max(c.Frontier, plan.FirstTick)
		c.Last = max(c.Last, c.Taken+1)
	}
	if c.Taken == 0 {
		in.wanted = nil
	}
	return in
}

// An instance first revisits the stored rows, and then adds those that are missing. Taken is the tick of all that, or 0.
type instance struct {
	*delta.Instance
	op     *Operator
	wanted map[string]bool
}

func (in *instance) Pending() (int64, bool) {
	if in.Taken == 0 {
		return shuffle.Forever, false
	}
	return in.Taken, true
}

func (in *instance) Work() {
	if in.Tick = in.Taken; in.Taken == 0 {
		return
	}
	in.Revisit(func(key, _ []byte) {
		if !in.wanted[string(key)] {
			in.give(key, -1)
			in.State.Delete(key)
		}
	})
	if in.Revisiting != nil {
		return
	}
	for wanted := range in.wanted {
		key := vec.AsBytes(wanted)
		if delete(in.wanted, wanted); in.State.Get(key) != nil {
			continue
		}
		in.State.Put(key, []byte{0})
		if in.give(key, 1); in.Full() {
			return
		}
	}
	in.Taken, in.wanted = 0, nil
}

func (in *instance) give(key []byte, weight int64) {
	r := wire.NewReader(key)
	r.Bytes()
	in.Set(in.op.Fields, r.Rest(), in.Give(weight, len(key)))
}
