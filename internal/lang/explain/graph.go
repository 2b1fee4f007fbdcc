// Package explain describes a job's plan, and a change to it, for people.
package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// A Node is one of the job's nodes, in words.
type Node struct {
	plan.Node
	Reads  string // a topic or a file
	IsFile bool
	Inputs []Input
	Work   []string // what it does, in order
	Writes string   // its topic
}

// An Input is another node that one reads.
type Input struct {
	*Node
	Shuffled bool
}

// Graph returns the job's nodes.
func Graph(job *plan.Job, prefix string) []*Node {
	g := graph{named: map[string]*Node{}, prefix: prefix}
	for _, n := range job.Nodes {
		g.named[n.Name] = &Node{Node: n}
		g.nodes = append(g.nodes, g.named[n.Name])
	}
	for _, table := range job.Tables {
		n := g.named[table.Name]
		n.Reads, n.Work = prefix+table.Topic, table.Describe()
		if table.File != "" {
			n.Reads, n.IsFile = table.File, true
		}
		n.does("keeps the latest row by " + plan.Names(table.Key) + ", on every instance")
	}
	for _, stage := range job.Stages {
		g.stage(stage)
		for _, stream := range job.Streams {
			if stream.Input.Stage == stage {
				g.stream(stream)
			}
		}
		g.named[stage.Node].Work = append(g.named[stage.Node].Work, shared(job, stage)...)
	}
	for _, view := range job.Views {
		n := g.named[view.Name]
		n.Work = slices.Concat(summary(job, view), n.Work)
		for i, work := range n.Work {
			n.Work[i] = lineBreak.ReplaceAllString(work, " ")
		}
	}
	for _, out := range job.Outputs {
		if out.HasTopic() {
			g.named[out.Node].Writes = prefix + out.Topic
		}
		if out.Sending != nil {
			g.named[out.Node].does("sends to " + plan.List(out.Targets(), func(t *plan.Target) string { return t.Name }, ""))
		}
	}
	return g.nodes
}

var lineBreak = regexp.MustCompile(`\s*\n\s*`)

type graph struct {
	nodes  []*Node
	named  map[string]*Node
	prefix string
}

func (n *Node) does(work string) { n.Work = append(n.Work, work) }

func (g graph) connect(n *Node, from string, shuffled bool) {
	i := slices.IndexFunc(n.Inputs, func(in Input) bool { return in.Name == from })
	switch {
	case from == n.Name: // all that it has read so far goes on to this stage
		for i := range n.Inputs {
			n.Inputs[i].Shuffled = n.Inputs[i].Shuffled || shuffled && n.Inputs[i].Kind != plan.TableNode
		}
	case i < 0:
		n.Inputs = append(n.Inputs, Input{g.named[from], shuffled})
	}
}

func (g graph) stage(stage *plan.Stage) {
	n := g.named[stage.Node]
	for _, in := range stage.Origin.Inputs() {
		g.connect(n, in.Node(), stage.IsSender())
	}
	if source := stage.Source(); source != nil && !source.NoTopic {
		n.Reads = source.TopicsText(g.prefix)
	}
	n.Work = append(n.Work, stage.Origin.Describe()...)
}

func (g graph) stream(s *plan.Stream) {
	n := g.named[s.Name]
	g.connect(n, s.Input.Node(), false)
	for _, step := range s.Steps {
		switch {
		case step.Lookup != nil:
			g.connect(n, step.Lookup.Table.Name, false)
			n.does("lookup in " + step.Lookup.Table.Name + " by " + plan.List(step.Lookup.By, (*expr.Expr).Text, ""))
		case step.Expr.Text() == "": // the planner's own
		case step.Name == "":
			n.does("filter " + step.Expr.Text())
		default:
			n.does("set " + step.Name + " = " + step.Expr.Text())
		}
	}
	if s.Key != nil {
		n.does("key " + s.Key.Text())
	}
}

// shared lists the filters and groupings that are worked out once for several of a stage's reports.
func shared(job *plan.Job, stage *plan.Stage) (lines []string) {
	type work struct {
		input     plan.Input
		canonical string
	}
	var order []work
	users, texts := map[work][]string{}, map[work]string{}
	note := func(r *plan.Report, kind string, e *expr.Expr) {
		w := work{r.Input, kind + e.Canonical()}
		if users[w] == nil {
			order, texts[w] = append(order, w), kind+e.Text()
		}
		users[w] = append(users[w], r.Name)
	}
	for _, r := range job.Reports {
		if r.Input.Stage != stage {
			continue
		}
		if r.Where != nil {
			note(r, "where ", r.Where)
		}
		for _, by := range r.By {
			note(r, "grouping by ", by.Expr)
		}
	}
	for _, w := range order {
		if len(users[w]) > 1 {
			lines = append(lines, fmt.Sprintf("shares %s among %s", texts[w], strings.Join(users[w], ", ")))
		}
	}
	return lines
}

// summary says what kind a view is, and what it keeps.
func summary(job *plan.Job, view *plan.View) []string {
	kind, key := "appending", strings.Join(view.Key, ", ")
	if view.Changing {
		kind = "changing"
	}
	for _, out := range job.Outputs {
		if out.Node == view.Name && out.Parts != nil && out.Parts.Key != nil {
			key = out.Parts.Key.Text()
		}
	}
	lines := []string{kind + ", key: " + key}
	if key == "" && view.Changing {
		lines[0] = "changing, key: {}, since it has at most one row"
	} else if key == "" {
		lines[0] = "appending, with no Kafka key, since no row replaces another"
	}
	if view.Why != "" {
		lines = append(lines, "changes because "+view.Why)
	}
	for _, state := range view.State {
		lines = append(lines, "keeps "+state)
	}
	if view.State == nil {
		lines = append(lines, "keeps no state")
	}
	return lines
}
