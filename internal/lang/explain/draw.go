package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

// Text draws the job as a tree below each source and table. A node stands below the first that it reads.
func Text(job *plan.Job, prefix string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "job %s, time zone %s\n", job.Name, job.Zone)
	nodes := Graph(job, prefix)
	for _, n := range nodes {
		if len(n.Inputs) == 0 {
			text.WriteString("\n")
			n.writeTree(&text, nodes, "", "")
		}
	}
	if job.Sources[0].NoTopic {
		return text.String()
	}
	group := prefix + job.Name
	fmt.Fprintf(&text, "\nconsumer group  %s\nshuffle         %s\nstate           %s\nrejects         %s\n",
		group, group+plan.ShuffleSuffix, group+plan.StateSuffix, group+plan.RejectsSuffix)
	return text.String()
}

func (n *Node) writeTree(text *strings.Builder, all []*Node, branch, indent string) {
	readers := slices.DeleteFunc(slices.Clone(all), func(other *Node) bool { return len(other.Inputs) == 0 || other.Inputs[0].Node != n })
	fmt.Fprintf(text, "%s%s %s\n", branch, n.Kind, n.Name)
	margin := indent + "  "
	if len(readers) > 0 {
		margin = indent + "│ "
	}
	detail := func(lead, words string) {
		if words != "" {
			text.WriteString(margin + lead + display.Escape(strings.TrimSpace(words)) + "\n")
		}
	}
	if n.IsFile {
		detail("reads file ", n.Reads)
	} else {
		detail("reads topic ", n.Reads)
	}
	for _, work := range n.Work {
		detail("", work)
	}
	detail("writes topic ", n.Writes)
	for i, reader := range readers {
		if i < len(readers)-1 {
			reader.writeTree(text, all, indent+"├─ ", indent+"│  ")
		} else {
			reader.writeTree(text, all, indent+"└─ ", indent+"   ")
		}
	}
}

// A notation holds the format strings of a graph language. Labels are names of nodes, topics and files.
type notation struct{ open, node, topic, edge, shuffle, close string }

// Dot draws the job for Graphviz.
func Dot(job *plan.Job, prefix string) string {
	return notation{
		open: "digraph {\n  rankdir=LR\n", close: "}\n",
		node: "  n%d [shape=box, label=%q]\n", topic: "  n%d [shape=cylinder, label=%q]\n",
		edge: "  n%d -> n%d\n", shuffle: "  n%d -> n%d [style=dashed, label=shuffle]\n",
	}.draw(Graph(job, prefix))
}

// Mermaid draws the job as a Mermaid flowchart.
func Mermaid(job *plan.Job, prefix string) string {
	return notation{
		open: "flowchart LR\n",
		node: "  n%d[%q]\n", topic: "  n%d[(%q)]\n",
		edge: "  n%d --> n%d\n", shuffle: "  n%d -. shuffle .-> n%d\n",
	}.draw(Graph(job, prefix))
}

func (g notation) draw(nodes []*Node) string {
	var text strings.Builder
	ids, last := map[*Node]int{}, 0
	declare := func(format, label string) int {
		last++
		fmt.Fprintf(&text, format, last, strings.ReplaceAll(label, `"`, "'"))
		return last
	}
	for _, n := range nodes {
		from := 0
		if n.Reads != "" {
			from = declare(g.topic, n.Reads)
		}
		if ids[n] = declare(g.node, fmt.Sprint(n.Kind, " ", n.Name)); from != 0 {
			fmt.Fprintf(&text, g.edge, from, ids[n])
		}
	}
	for _, n := range nodes {
		for _, in := range n.Inputs {
			edge := g.edge
			if in.Shuffled {
				edge = g.shuffle
			}
			fmt.Fprintf(&text, edge, ids[in.Node], ids[n])
		}
		if n.Writes != "" {
			fmt.Fprintf(&text, g.edge, ids[n], declare(g.topic, n.Writes))
		}
	}
	return g.open + text.String() + g.close
}
