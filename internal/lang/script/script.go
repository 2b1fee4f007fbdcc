// Package script is the step that runs Lua: it makes a table of each row, and rows of what the script returns.
package script

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/script/lua"
)

const (
	// Parameter is what a script calls its input.
	Parameter = "row"

	batchBytes    = 4 << 20   // of returned values, after which a batch ends early
	batchSteps    = 1_000_000 // after which it ends early too, some milliseconds, so that its worker can yield or stop
	cellBytes     = 64        // what a value counts as, besides its text
	maxErrorBytes = 500
)

// A transform is one worker's copy of a script.
type transform struct {
	machine      *lua.Machine
	takes, gives []expr.Field
	known        map[string]bool // the keys that a returned row may have

	row   lua.Table
	made  []*lua.Table
	cells []lua.Value // of the rows made from one, checked and in their columns' form
	bytes int         // that the batch's results count as
	limit int         // of bytes, for this row
}

// New returns a Transform whose arguments are the fields in takes.
func New(program *lua.Program, takes, gives []expr.Field) plan.Transform {
	t := &transform{machine: program.NewMachine(), takes: takes, gives: gives, known: map[string]bool{}}
	for _, fields := range [][]expr.Field{takes, gives} {
		for _, field := range fields {
			t.known[field.Name] = true
		}
	}
	return t
}

func (t *transform) Apply(args []*vec.Vector, _ []int64, rows vec.Selection, out *plan.Expansion) (taken int) {
	t.cells, t.bytes = t.cells[:0], 0
	steps := 0
	for _, row := range rows {
		if len(out.Parents) >= plan.ExpandRows || t.bytes >= batchBytes || steps >= batchSteps {
			break
		}
		taken++
		before := len(t.cells)
		err := t.run(args, row)
		steps += t.machine.Work()
		if err != nil {
			// Cut short and copied, since a script's message can be any of its values.
			message := err.Error()
			out.Failures.Add(row, errors.New(strings.Clone(strings.ToValidUTF8(message[:min(len(message), maxErrorBytes)], "?"))))
			t.cells = t.cells[:before]
			continue
		}
		for range t.made {
			out.Parents = append(out.Parents, row)
		}
	}
	for i, column := range out.Columns {
		column.Reset(t.gives[i].Type, len(out.Parents))
		for row := range out.Parents {
			store(column, int32(row), t.cells[row*len(t.gives)+i])
		}
	}
	return taken
}

func (t *transform) run(args []*vec.Vector, row int32) error {
	t.row.Reset()
	for i, field := range t.takes {
		t.row.AddField(field.Name, load(args[i], row))
	}
	t.limit = t.bytes + lua.MaxBytes
	results, err := t.machine.Run(t.row.Value())
	if err == nil {
		err = t.findRows(results)
	}
	if err != nil {
		return err
	}
	for _, made := range t.made {
		for key := range made.Fields {
			if key.Kind != lua.StringKind || !t.known[key.Text] {
				return fmt.Errorf("it returned the field %.100q, which is not among the script's declared fields", key.String())
			}
		}
		for _, field := range t.gives {
			cell, err := t.convert(made.Field(field.Name), field.Type)
			if err != nil {
				return fmt.Errorf("field %q: %w", field.Name, err)
			}
			t.cells = append(t.cells, cell)
		}
	}
	return nil
}

// findRows takes each result as nothing, a row or a list of rows.
func (t *transform) findRows(results []lua.Value) error {
	t.made = t.made[:0]
	for i, result := range results {
		if err := t.count(result); err != nil {
			return err
		}
		rows := results[i : i+1]
		switch {
		case result.Kind == lua.NilKind, result == lua.Bool(false):
			continue
		case result.Kind == lua.TableKind && result.Table != &t.row && !hasFields(result.Table):
			rows = result.Table.Items
		}
		for _, row := range rows {
			if row.Kind != lua.TableKind || len(row.Table.Items) > 0 {
				return fmt.Errorf("it returned a %s that is not a row; return a table of fields, a list of those, or nil", row.Kind)
			}
			if err := t.count(row); err != nil {
				return err
			}
			t.made = append(t.made, row.Table)
		}
	}
	return nil
}

// count bounds the work on a script's results, which may name one large value any number of times.
func (t *transform) count(v lua.Value) error {
	if t.bytes += cellBytes + len(v.Text); v.Kind == lua.TableKind {
		t.bytes += v.Table.Width()
	}
	if t.bytes > t.limit {
		return fmt.Errorf("it returned more than %d MiB for one row", lua.MaxBytes>>20)
	}
	return nil
}

func hasFields(t *lua.Table) bool {
	for range t.Fields {
		return true
	}
	return false
}
