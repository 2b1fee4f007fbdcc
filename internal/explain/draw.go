package explain

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/display"
	"github.com/weir/weir/internal/plan"
)

// Text draws the job as a tree below each source.
func Text(job *plan.Job, prefix string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "job %s, time zone %s\n", job.Name, job.Zone)
	for _, source := range graph(job, prefix) {
		text.WriteString("\n")
		source.writeTree(&text, "", "")
	}
	group := prefix + job.Name
	fmt.Fprintf(&text, "\nconsumer group  %s\nshuffle         %s\nstate           %s\nrejects         %s\n",
		group, group+plan.ShuffleSuffix, group+plan.StateSuffix, group+plan.RejectsSuffix)
	return text.String()
}

func (n *node) writeTree(text *strings.Builder, branch, indent string) {
	fmt.Fprintf(text, "%s%s %s\n", branch, n.kind, n.name)
	margin := indent + "  "
	if len(n.readers) > 0 {
		margin = indent + "│ "
	}
	detail := func(lead, words string) {
		if words != "" {
			text.WriteString(margin + lead + display.Escape(strings.TrimSpace(words)) + "\n")
		}
	}
	detail("reads topic ", n.reads)
	for _, work := range n.work {
		detail("", work)
	}
	detail("shuffles ", n.shuffle)
	detail("writes topic ", n.writes)
	for i, reader := range n.readers {
		if i < len(n.readers)-1 {
			reader.writeTree(text, indent+"├─ ", indent+"│  ")
		} else {
			reader.writeTree(text, indent+"└─ ", indent+"   ")
		}
	}
}

// A notation holds the format strings of a graph language. Labels are names of nodes and topics, which need no escaping.
type notation struct{ open, node, topic, edge, shuffle, close string }

// Dot draws the job for Graphviz.
func Dot(job *plan.Job, prefix string) string {
	return notation{
		open: "digraph {\n  rankdir=LR\n", close: "}\n",
		node: "  n%d [shape=box, label=%q]\n", topic: "  n%d [shape=cylinder, label=%q]\n",
		edge: "  n%d -> n%d\n", shuffle: "  n%d -> n%d [style=dashed, label=shuffle]\n",
	}.draw(graph(job, prefix))
}

// Mermaid draws the job as a Mermaid flowchart.
func Mermaid(job *plan.Job, prefix string) string {
	return notation{
		open: "flowchart LR\n",
		node: "  n%d[%q]\n", topic: "  n%d[(%q)]\n",
		edge: "  n%d --> n%d\n", shuffle: "  n%d -. shuffle .-> n%d\n",
	}.draw(graph(job, prefix))
}

func (g notation) draw(sources []*node) string {
	var text strings.Builder
	ids := 0
	declare := func(format, label string) int {
		ids++
		fmt.Fprintf(&text, format, ids, label)
		return ids
	}
	var visit func(n *node, from int)
	visit = func(n *node, from int) {
		id, edge := declare(g.node, n.kind+" "+n.name), g.edge
		if n.shuffle != "" {
			edge = g.shuffle
		}
		fmt.Fprintf(&text, edge, from, id)
		if n.writes != "" {
			fmt.Fprintf(&text, g.edge, id, declare(g.topic, n.writes))
		}
		for _, reader := range n.readers {
			visit(reader, id)
		}
	}
	for _, source := range sources {
		visit(source, declare(g.topic, source.reads))
	}
	return g.open + text.String() + g.close
}
