package extension

import (
	"cmp"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/goapi/guard"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology"
)

// Processor returns the code of a use step.
func Processor[In, Out any](name string, f func(In, func(Out)) error) Extension {
	takes, takesErr := cellsOf(reflect.TypeFor[In]())
	gives, givesErr := cellsOf(reflect.TypeFor[Out]())
	return Extension{name: name, fault: cmp.Or(takesErr, givesErr), processor: &topology.Processor{
		Takes: fieldsOf(takes), Gives: fieldsOf(gives),
		New: func() plan.Transform {
			t := &transform[In, Out]{f: f, takes: takes, gives: gives}
			t.emit = t.add
			return t
		},
	}}
}

func fieldsOf(cells []cell) (fields []expr.Field) {
	for _, c := range cells {
		fields = append(fields, expr.Field{Name: c.name, Type: c.typ})
	}
	return fields
}

type transform[In, Out any] struct {
	f            func(In, func(Out)) error
	takes, gives []cell
	emit         func(Out)

	made  []Out
	limit int
	trial vec.Vector
}

func (t *transform[In, Out]) Apply(args []*vec.Vector, _ []int64, rows vec.Selection, out *plan.Expansion) (taken int) {
	clear(t.made)
	for t.made = t.made[:0]; taken < len(rows) && len(t.made) < plan.ExpandRows; taken++ {
		if err := t.call(args, rows[taken]); err != nil {
			out.Failures.Add(rows[taken], err)
			t.made = t.made[:len(out.Parents)]
		}
		for len(out.Parents) < len(t.made) {
			out.Parents = append(out.Parents, rows[taken])
		}
	}
	for i := range t.gives {
		c, column := &t.gives[i], out.Columns[i]
		column.Reset(c.typ, len(t.made))
		for row := range t.made {
			_ = c.write(column, int32(row), unsafe.Pointer(&t.made[row])) // call has tried it
		}
	}
	return taken
}

func (t *transform[In, Out]) call(args []*vec.Vector, row int32) (err error) {
	defer guard.Recover(&err)
	var in In
	for i := range t.takes {
		if err := t.takes[i].read(args[i], row, unsafe.Pointer(&in)); err != nil {
			return fmt.Errorf("%s: %w", t.takes[i].name, err)
		}
	}
	first := len(t.made)
	t.limit = first + dataflow.MaxEmitted
	if err := t.f(in, t.emit); err != nil {
		return err
	}
	for made := range t.made[first:] {
		for i := range t.gives {
			c := &t.gives[i]
			t.trial.Reset(c.typ, 1)
			if err := cmp.Or(c.write(&t.trial, 0, unsafe.Pointer(&t.made[first+made])), expr.CheckValue(&t.trial, 0)); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	return nil
}

func (t *transform[In, Out]) add(v Out) {
	if len(t.made) == t.limit {
		panic(dataflow.ErrEmitted)
	}
	t.made = append(t.made, v)
}
