package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// A Union takes the rows of several inputs.
type Union struct{ From []*Edge }

// Inputs implements Origin.
func (u *Union) Inputs() (inputs []Input) {
	for _, edge := range u.From {
		inputs = append(inputs, edge.Input)
	}
	return inputs
}

// Describe implements Origin.
func (u *Union) Describe() []string {
	inputs := slices.CompactFunc(u.Inputs(), func(a, b Input) bool { return a.Node() == b.Node() })
	if len(inputs) == 1 {
		return []string{"unites the parts of " + inputs[0].Node()}
	}
	return []string{"unites " + List(inputs, Input.Node, "")}
}

// Lineage implements Origin.
func (u *Union) Lineage(*Stage) []string {
	var sum uint64 // the order of the inputs makes no difference
	for _, edge := range u.From {
		sum += Fingerprint(edge.Lineage()...)
	}
	return []string{"union", fmt.Sprint(sum)}
}

// Prune implements Origin.
func (u *Union) Prune(s *Stage, used Usage) {
	for _, edge := range u.From {
		used.Carry(s, edge)
	}
}

// An Expand makes any number of rows from each row. They keep its event time and the edge's fields.
type Expand struct {
	From  *Edge
	Text  string       // as a job file has it
	Args  []*expr.Expr // over the input
	Gives []expr.Field
	New   func() Transform // called once for each worker

	Identity string // differs if the number of rows may; empty if the state below is to outlive any change to it
}

// Inputs implements Origin.
func (e *Expand) Inputs() []Input { return []Input{e.From.Input} }

// Describe implements Origin.
func (e *Expand) Describe() []string { return []string{e.Text} }

// Lineage implements Origin.
func (e *Expand) Lineage(*Stage) []string {
	if e.Identity == "" {
		return e.From.Lineage()
	}
	return append(e.From.Lineage(), e.Identity)
}

// Prune implements Origin.
func (e *Expand) Prune(s *Stage, used Usage) {
	used.Fields(s, e.Gives)
	used.Exprs(e.From.Stage, e.Args...)
	used.Carry(s, e.From)
}

// A Transform is one worker's code for an Expand.
type Transform interface {
	// Apply returns how many of the rows it has finished. It should stop once it has made ExpandRows, and
	// may do so in the middle of a row. Its strings must stay valid until its next call.
	Apply(args []*vec.Vector, times []int64, rows vec.Selection, out *Expansion) (finished int)
}

// ExpandRows is the size that a Transform's batches aim at.
const ExpandRows = 2048

// An Expansion is what a Transform has made.
type Expansion struct {
	Resume   int           // the rows that earlier calls have made from the first input row
	Columns  []*vec.Vector // by Expand.Gives; the Transform resets and fills them
	Parents  []int32       // the input row of each row made, in ascending order
	Failures vec.Failures  // input rows that are rejected, and so made none
}

// List joins the names of some items with commas.
func List[T any](items []T, name func(T) string, none string) string {
	if len(items) == 0 {
		return none
	}
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = name(item)
	}
	return strings.Join(all, ", ")
}

// Names lists the names of fields.
func Names(fields []expr.Field) string {
	return List(fields, func(f expr.Field) string { return f.Name }, "")
}
