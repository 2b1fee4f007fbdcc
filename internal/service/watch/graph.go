package watch

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/explain"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/sift"
	"github.com/weir/weir/processors/aggregate"
	"github.com/weir/weir/processors/alert"
	changingalert "github.com/weir/weir/processors/delta/alert"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/rank"
)

// A Node is one of the job's nodes. Here and below, moments are Unix milliseconds, and durations milliseconds.
type Node struct {
	Name     string        `json:"name"`
	Kind     plan.NodeKind `json:"kind"`
	Called   string        `json:"called,omitempty"` // what a Go program calls it, if not by its kind
	Inputs   []string      `json:"inputs,omitempty"`
	Work     []string      `json:"work,omitempty"`
	Reads    string        `json:"reads,omitempty"`
	Writes   string        `json:"writes,omitempty"`
	Sources  []string      `json:"sources,omitempty"` // whose event time it waits for
	SQL      string        `json:"sql,omitempty"`
	Changing bool          `json:"changing,omitempty"` // a later row replaces an earlier one
	Shares   bool          `json:"shares,omitempty"`   // another node writes to its topic too

	// The fields of the rows in its state and in its topic. Either may have none.
	Current []Field  `json:"current,omitempty"`
	Written []Field  `json:"written,omitempty"`
	Key     []string `json:"key,omitempty"` // what tells rows apart, besides their window

	// Like is the kind whose rows the node's resemble: a view's are a report's or a stream's, and any other's its own.
	Like plan.NodeKind `json:"like"`

	// Of a report, of a view that is like one, or of the one that an alert watches:
	Bounds []string `json:"bounds,omitempty"` // the fields that have a window's start and, if one does, its end
	Window string   `json:"window,omitempty"`
	Step   int64    `json:"step,omitempty"` // about how far apart its windows start, if they are fixed
	Ranked bool     `json:"ranked,omitempty"`
	When   string   `json:"when,omitempty"`

	Count *int64 `json:"count,omitempty"` // of what it has read or written; only its growth has a meaning
	Wait  *Wait  `json:"wait,omitempty"`
	Size  *int64 `json:"size,omitempty"` // of its state, roughly, in bytes

	output  *plan.Output
	window  plan.Window
	per     []string
	waits   []*plan.Source
	zone    *time.Location
	lookups []string // the fields by which its state finds rows
	index   *index
}

// A Field is one of a node's.
type Field struct {
	sift.Field
	Float bool `json:"float,omitempty"` // so its digits are not all meant
	of    vec.Type
}

func newField(name string, t vec.Type) Field { return Field{sift.NewField(name, t), t == vec.Float, t} }

// isOpaque is true of records in any format: a Go program's, and a source's own.
func (n *Node) isOpaque() bool { return n.output.Sink != nil || n.output.IsOriginal() }

// hasFinalKeys reports whether its topic has each key once, unless the job has been reset.
func (n *Node) hasFinalKeys() bool {
	return n.Like == plan.ReportNode && n.Step != 0 && (n.output.Parts == nil || n.output.Parts.Key == nil)
}

func (n *Node) describeRows(job *plan.Job) {
	if stage, held := operator.Holder(job, n.Name); held != nil && job.InGo {
		n.describeEncodedRows(stage, held)
	} else if held != nil {
		for _, field := range held.Fields {
			n.Current = append(n.Current, newField(field.Name, field.Type))
		}
		for _, field := range held.Key {
			n.lookups = append(n.lookups, field.Name)
		}
		n.Key = slices.DeleteFunc(slices.Clone(n.lookups), func(name string) bool {
			return !slices.ContainsFunc(held.Fields, func(f expr.Field) bool { return f.Name == name }) // a view need not select it
		})
		n.Changing = stage.TakesChanges() && n.Kind != plan.AlertNode
	}
	if view := job.View(n.Name); view != nil {
		n.SQL, n.Changing = view.SQL, view.Changing
	}
	if slices.ContainsFunc(job.Outputs, func(o *plan.Output) bool { return o.Node == n.Name && o.Sink != nil }) {
		n.Called = "output"
	}
	i := slices.IndexFunc(job.Outputs, func(o *plan.Output) bool { return o.Node == n.Name && o.HasTopic() })
	if i < 0 {
		return
	}
	n.output, n.index = job.Outputs[i], new(index)
	n.Shares = slices.ContainsFunc(job.Outputs, func(o *plan.Output) bool { return o != n.output && o.Topic == n.output.Topic })
	if n.isOpaque() {
		n.Written, n.Bounds, n.Step = []Field{newField("key", vec.String), newField("value", vec.String)}, nil, 0
		return
	}
	for i, name := range n.output.Fields {
		n.Written = append(n.Written, newField(name, n.output.Types[i]))
	}
}

// describeEncodedRows is for a Go program's steps. Their state finds a row only by a key that the program has encoded.
func (n *Node) describeEncodedRows(stage *plan.Stage, held *operator.Held) {
	if stage.ShownAs == nil { // a sink, whose rows are in its topic
		return
	}
	for _, field := range held.Fields {
		if t, isShown := stage.ShownAs[field.Slot]; isShown {
			n.Current = append(n.Current, newField(field.Name, t))
		} else if field.Type == vec.Time {
			n.Current = append(n.Current, newField(field.Name, vec.Time))
		}
	}
	n.Key, n.Changing = []string{"key"}, stage.TakesChanges()
	if n.Changing && n.Kind == plan.StreamNode {
		n.Called = "changing table"
	}
}

func graphOf(job *plan.Job, prefix string) []Node {
	var nodes []Node
	for _, n := range explain.Graph(job, prefix) {
		node := Node{Name: n.Name, Kind: n.Kind, Like: n.Kind, Work: n.Work, Reads: n.Reads, Writes: n.Writes, zone: job.Zone}
		if n.Kind == plan.ViewNode {
			node.Like = plan.StreamNode
		}
		for _, in := range n.Inputs {
			node.Inputs = append(node.Inputs, in.Name)
		}
		for _, stage := range job.Stages {
			if stage.Node == n.Name {
				node.describe(stage)
			}
		}
		node.describeRows(job)
		for _, source := range node.waits {
			node.Sources = append(node.Sources, source.Name)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func (n *Node) describe(stage *plan.Stage) {
	if op := stage.Operator(); op != nil && !op.Timing().Timeless && n.Kind != plan.AlertNode {
		n.waits = stage.Sources()
	}
	switch op := stage.Origin.(type) {
	case aggregate.Operator:
		if op.Window.Unit == plan.NoWindow {
			n.waits = nil
		}
		if !op.Inner && showsGroups(op.Report) {
			n.Like = plan.ReportNode
			n.describeReport(op.Report)
		} else if !op.Inner { // its state has only the windows that are open
			n.Window = op.Window.String()
		}
	case *alert.Operator:
		n.describeReport(op.Report)
		n.When = op.When.Text()
	case *changingalert.Operator:
		n.When = op.When.Text()
	case *rank.Operator:
		n.Ranked = n.Kind == plan.ReportNode
		for _, field := range op.Per {
			n.per = append(n.per, field.Name)
		}
	}
}

// writtenAs returns the name under which a report's rows have a slot, which a view's may lack.
func writtenAs(r *plan.Report, slot int) string {
	for _, field := range r.WrittenFields() {
		if field.Slot == slot {
			return field.Name
		}
	}
	return ""
}

// showsGroups reports whether rows can be told apart by their window and group, as a chart of windows needs.
func showsGroups(r *plan.Report) bool {
	return r.Window.Unit == plan.NoWindow || r.Window != plan.Moment && writtenAs(r, plan.WindowStartSlot) != "" &&
		!slices.ContainsFunc(r.By, func(by plan.Column) bool { return writtenAs(r, by.Slot) == "" })
}

func (n *Node) describeReport(r *plan.Report) {
	if n.window = r.Window; r.Window.Unit != plan.NoWindow {
		n.Window = r.Window.String()
		n.Bounds = slices.DeleteFunc([]string{writtenAs(r, plan.WindowStartSlot), writtenAs(r, plan.WindowEndSlot)}, func(name string) bool { return name == "" })
	}
	if r.Window.Fixed() && writtenAs(r, plan.WindowStartSlot) != "" {
		start, _ := r.Window.Last(0)
		n.Step = max(time.Duration(r.Window.Next(start)-start).Milliseconds(), 1)
	}
}
