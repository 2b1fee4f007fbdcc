package watch

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/lang/explain"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/aggregate"
	"github.com/weir/weir/processors/alert"
	"github.com/weir/weir/processors/rank"
)

// A Node is one of the job's nodes. Here and below, moments are Unix milliseconds, and durations milliseconds.
type Node struct {
	Name     string        `json:"name"`
	Kind     plan.NodeKind `json:"kind"`
	Inputs   []string      `json:"inputs,omitempty"`
	Work     []string      `json:"work,omitempty"`
	Reads    string        `json:"reads,omitempty"`
	Writes   string        `json:"writes,omitempty"`
	Sources  []string      `json:"sources,omitempty"`  // whose event time it waits for
	Decimals []string      `json:"decimals,omitempty"` // the fields whose fractions are exact
	Shares   bool          `json:"shares,omitempty"`   // another node writes to its topic too

	// Like is the kind whose rows the node's resemble: a view's are a report's or a stream's, and any other's its own.
	Like plan.NodeKind `json:"like"`

	// Of a report, of a view that is like one, or of the one that an alert watches:
	Bounds []string `json:"bounds,omitempty"` // the fields that have a window's start and, if one does, its end
	Window string   `json:"window,omitempty"`
	Step   int64    `json:"step,omitempty"` // about how far apart its windows start, if they are fixed
	By     []string `json:"by,omitempty"`
	Ranked bool     `json:"ranked,omitempty"`
	When   string   `json:"when,omitempty"`

	Count *int64 `json:"count,omitempty"` // of what it has read or written; only its growth has a meaning
	Wait  *Wait  `json:"wait,omitempty"`

	output *plan.Output
	window plan.Window
	per    []string
	waits  []*plan.Source
	zone   *time.Location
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
		if i := slices.IndexFunc(job.Outputs, func(o *plan.Output) bool { return o.Node == n.Name }); i >= 0 {
			node.output = job.Outputs[i]
			for i, t := range node.output.Types {
				if t.IsDecimal() {
					node.Decimals = append(node.Decimals, node.output.Fields[i])
				}
			}
			node.Shares = slices.ContainsFunc(job.Outputs, func(o *plan.Output) bool { return o != node.output && o.Topic == node.output.Topic })
		}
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
		}
	case *alert.Operator:
		n.describeReport(op.Report)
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
	if r.Window.Fixed() {
		start, _ := r.Window.Last(0)
		n.Step = time.Duration(r.Window.Next(start) - start).Milliseconds()
	}
	for _, column := range slices.Concat(r.Columns, r.LaterColumns) {
		if column.Expr.Type().IsDecimal() {
			n.Decimals = append(n.Decimals, column.Name)
		}
	}
	for _, by := range r.By {
		n.By = append(n.By, by.Name)
	}
}
