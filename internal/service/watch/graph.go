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

	// Of a report, or of the one that an alert watches:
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
		node := Node{Name: n.Name, Kind: n.Kind, Work: n.Work, Reads: n.Reads, Writes: n.Writes, zone: job.Zone}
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
		n.describeReport(op.Report)
		if n.Window == "" {
			n.waits = nil
		}
	case *alert.Operator:
		n.describeReport(op.Report)
		n.When = op.When.Text()
	case *rank.Operator:
		n.Ranked = true
		for _, field := range op.Per {
			n.per = append(n.per, field.Name)
		}
	}
}

func (n *Node) describeReport(r *plan.Report) {
	if n.window = r.Window; r.Window.Unit != plan.NoWindow {
		n.Window = r.Window.String()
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
