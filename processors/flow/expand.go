package flow

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/keyspace"
)

// A branch is the provenance of a union's batch, whose rows are those of one of its inputs.
type branch struct {
	Provenance
	number int
}

func (b *branch) AppendOrder(dst []byte, row int32) []byte {
	return keyspace.AppendOrdinal(b.Provenance.AppendOrder(dst, row), uint64(b.number))
}

// addBranch lends each batch's columns to a union.
func (f *Flow) addBranch(union *Flow, edge *plan.Edge, number int) {
	at, from, pathOf := f.rowsFor(union.Stage.Node, edge.Input), &branch{number: number}, f.appendPath
	f.addReader(union, func(m *marks) bool {
		for _, field := range edge.Fields {
			union.Batch.Columns[field.To] = f.Batch.Columns[field.Slot]
		}
		from.Provenance = f.From
		union.From, union.Batch.Rows, union.Times, union.pathOf = from, f.Batch.Rows, f.Times, pathOf
		return union.run(at.Rows, m)
	}, "union", edge.Node())
}

// An expander makes an Expand's batches from its input's, and is their provenance.
type expander struct {
	Provenance
	in, out   *Flow
	expand    *plan.Expand
	transform plan.Transform
	at        *Selection
	checks    *Checks
	values    []*Value
	wide      []int // the input's slots whose values are carried and may be of any size

	args   []*vec.Vector
	made   plan.Expansion
	rows   vec.Selection
	goesOn bool // the last parent may have more rows
}

func (f *Flow) addExpand(out *Flow, expand *plan.Expand) {
	e := &expander{in: f, out: out, expand: expand, transform: expand.New(), at: f.rowsFor(out.Stage.Node, expand.From.Input), checks: f.NewChecks(out.Stage.Node)}
	for _, arg := range expand.Args {
		e.values = append(e.values, e.checks.Need(e.at, arg, expand.Text))
	}
	for _, field := range expand.Gives {
		e.made.Columns = append(e.made.Columns, out.Batch.Columns[field.Slot])
	}
	for _, field := range expand.From.Fields {
		if field.Type.InStrings() || field.Type.IsList() {
			e.wide = append(e.wide, field.Slot)
		}
	}
	out.From, out.pathOf = e, e.appendPath
	f.addReader(out, e.run, "expand", expand.Identity, plan.List(expand.Args, plan.Canonical, ""))
}

func (e *expander) run(m *marks) (done bool) {
	made := &e.made
	e.Provenance, e.args, e.checks.Failures, made.Resume = e.in.From, Vectors(e.args, e.values), e.checks.Failures[:0], 0
	e.checks.FindFailed()
	for rows := e.checks.Passed(e.at.Rows); len(rows) > 0; {
		made.Parents, made.Failures = made.Parents[:0], made.Failures[:0]
		finished := e.transform.Apply(e.args, e.in.Times, rows, made)
		e.goesOn = finished < len(rows) && len(made.Parents) > 0 && made.Parents[len(made.Parents)-1] == rows[finished]
		for _, f := range made.Failures {
			e.checks.Failures.Add(f.Row, fmt.Errorf("%s: %w", e.expand.Text, f.Err))
		}
		if e.in.halted.Load() || !e.pass(m) {
			return false
		}
		if finished > 0 {
			rows, made.Resume = rows[finished:], 0
		}
		if len(rows) > 0 {
			first, _ := slices.BinarySearch(made.Parents, rows[0])
			made.Resume += len(made.Parents) - first
		}
	}
	m.reject(e.checks)
	return true
}

// pass runs the rows that were made. Each borrows its parent's fields, but would copy them when it is written or shuffled.
func (e *expander) pass(m *marks) (done bool) {
	parents := e.made.Parents
	if len(parents) == 0 {
		return true
	}
	e.gather()
	e.rows = e.rows.All(len(parents))
	start, total, each := 0, 0, 0
	for i := 0; e.wide != nil && i < len(parents); i++ {
		if i == 0 || parents[i] != parents[i-1] {
			each = 0
			for _, slot := range e.wide {
				each += batch.Size(e.in.Batch.Columns[slot], parents[i])
			}
		}
		if total += each; total > sliceBytes {
			if !e.out.run(e.rows[start:i], m) {
				return false
			}
			start, total = i, each
		}
	}
	return e.out.run(e.rows[start:], m)
}

// gather gives each new row the time and the fields of its parent.
func (e *expander) gather() {
	in, out, parents := e.in, e.out, e.made.Parents
	out.Batch.Rows, out.Times = len(parents), vec.Resize(out.Times, len(parents))
	for row, parent := range parents {
		out.Times[row] = in.Times[parent]
	}
	for _, field := range e.expand.From.Fields {
		from, to := in.Batch.Columns[field.Slot], out.Batch.Columns[field.To]
		if !field.Type.IsList() {
			to.Reset(field.Type, len(parents))
			for row, parent := range parents {
				to.Set(int32(row), from, parent)
			}
			continue
		}
		// The items are shared: a copy for each row would take quadratic room.
		to.Items = nil
		to.Reset(field.Type, len(parents))
		to.Items = from.Items
		for row, parent := range parents {
			to.Spans[row] = from.Spans[parent]
			if from.IsNull(parent) {
				to.SetNull(int32(row))
			}
		}
	}
}

func (e *expander) Reject(row int32, r record.Reject) {
	parents, last := e.made.Parents, int(row) == len(e.made.Parents)-1
	if e.ordinal(row) > 0 || last && e.goesOn || !last && parents[row+1] == parents[row] {
		r.Replay.Missed = record.MissedSome
	}
	e.Provenance.Reject(parents[row], r)
}

func (e *expander) WatermarkAt(row int32) int64 { return e.Provenance.WatermarkAt(e.made.Parents[row]) }

func (e *expander) Change(row int32, reader uint64) (tick, weight int64) {
	return e.Provenance.Change(e.made.Parents[row], reader)
}

// ordinal is a row's place among those that were made of its parent.
func (e *expander) ordinal(row int32) int {
	parents := e.made.Parents
	first, _ := slices.BinarySearch(parents[:row], parents[row])
	if first == 0 {
		return int(row) + e.made.Resume
	}
	return int(row) - first
}

func (e *expander) AppendOrder(dst []byte, row int32) []byte {
	return keyspace.AppendOrdinal(e.Provenance.AppendOrder(dst, e.made.Parents[row]), uint64(e.ordinal(row)))
}

func (e *expander) appendPath(dst path, row int32) path {
	return append(e.in.appendPath(dst, e.made.Parents[row]), int32(e.ordinal(row)))
}

// Explode is the Transform that makes a row of each element of a list.
type Explode struct{}

// Apply implements plan.Transform.
func (Explode) Apply(args []*vec.Vector, _ []int64, rows vec.Selection, out *plan.Expansion) (finished int) {
	list, items, skip := args[0], out.Columns[0], int32(out.Resume)
	items.Reset(list.Type.Item(), 0)
	for finished, row := range rows {
		if list.IsNull(row) {
			continue
		}
		for i := list.Spans[row].Start + skip; i < list.Spans[row].End; i++ {
			if len(out.Parents) == plan.ExpandRows {
				return finished
			}
			items.Set(items.AddRow(), list.Items, i)
			out.Parents = append(out.Parents, row)
		}
		skip = 0
	}
	return len(rows)
}
