package topology

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/rank"
	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/yamltree"
)

const maxNodes = 500

// A node is a source, table, stream, report, view or alert while it is being loaded.
type node struct {
	kind       plan.NodeKind
	name       string
	key, body  *value
	hasBadName bool

	started, built bool
	input          *node   // the last that it read
	inputs         []*node // all that it has read
	start          *value  // nil for the default
	isRead         bool
	rows           rows // what it gives its readers

	to      *value // or a source's topic; nil for the default
	format  *value // of its output; nil for JSON
	archive *value
	written object       // its keys, for the parts of its records
	stream  *plan.Stream // that has its rows, unless a report writes them itself
	source  *source      // of a source or a table
	table   *plan.Table
	report  *plan.Report
	ranks   *rank.Operator

	current        *build.Current             // that has its rows, if they change
	planChanges    func() (build.Rows, error) // see changesOf
	changes        *build.Rows
	twin           *source // of a table's changes
	watchesChanges bool    // it is an alert on a changing node
}

func (n *node) String() string { return quoted(string(n.kind), n.name) }

func (n *node) readable() error {
	if n.watchesChanges {
		return fmt.Errorf("%s watches a changing node, so its rows have no event time, and no node can read it; read that node instead", n)
	}
	return nil
}

// declare makes a section's nodes known, so that any of them can name any other.
func (l *loader) declare(kind plan.NodeKind, section *value) {
	if !l.isFilled(section, yamltree.Map, string(kind)+"s") {
		l.nodesLost = l.nodesLost || section != nil || kind == plan.SourceNode
		return
	}
	for _, e := range section.Entries {
		if len(l.nodes) == maxNodes {
			l.Errorf(e.Key, "a job has at most %d nodes", maxNodes)
			l.nodesLost = true
			return
		}
		n := &node{kind: kind, name: e.Key.Text, key: e.Key, body: e.Value}
		l.nodes, l.Job.Nodes = append(l.nodes, n), append(l.Job.Nodes, plan.Node{Name: n.name, Kind: kind})
		if fault := l.nodeNameFault(n.name); fault != "" {
			l.Errorf(n.key, "%s", fault)
			n.hasBadName = true
		}
		if l.named[n.name] == nil {
			l.named[n.name] = n
		}
	}
}

func (l *loader) nodeNameFault(name string) string {
	switch first := l.named[name]; {
	case first != nil:
		return fmt.Sprintf("the name %q is taken by the %s on line %d", name, first.kind, l.Line(first.key))
	case slices.Contains(build.OwnSuffixes(), "."+name):
		return fmt.Sprintf("the name %q is reserved for Weir's own topic JOB.%s", name, name)
	case !build.IsNodeName(name):
		return fmt.Sprintf("%q cannot name a node: use letters, digits and _, and after the first also - and .", name)
	default:
		return ""
	}
}

func (l *loader) buildNode(n *node) {
	if n.started {
		return
	}
	n.started = true
	switch n.kind {
	case plan.SourceNode:
		l.buildSource(n)
	case plan.StreamNode:
		l.buildStream(n)
	case plan.ReportNode:
		l.buildReport(n)
	case plan.TableNode:
		l.buildTable(n)
	case plan.ViewNode:
		l.buildView(n)
	case plan.AlertNode:
		l.buildAlert(n)
	}
	l.checkStart(n)
	n.built = true
}

// rowsOf builds a node that n reads, and returns its rows.
func (l *loader) rowsOf(n *node, named *value, what string) rows {
	name, ok := l.text(named, what)
	if !ok {
		return l.unknownRows(n)
	}
	n.input = l.named[name]
	switch input := n.input; {
	case input == nil:
		if !l.nodesLost {
			l.Errorf(named, "unknown node %q%s", name, advice(name, l.namesOf(func(other *node) bool { return other != n && other.kind != plan.TableNode })))
		}
	case input.kind == plan.TableNode:
		l.Errorf(named, "%s has no rows in time; add its fields to a stream's with lookup", input)
	case input.started && !input.built:
		l.Errorf(named, "the nodes form a cycle: %s", cycleFrom(n))
	default:
		input.isRead, n.inputs = true, append(n.inputs, input)
		l.buildNode(input)
		given, err := input.rows.Rows, input.readable()
		if input.hasTotals() && input.planChanges != nil {
			given, err = l.changesOf(input)
		}
		if err == nil {
			return input.rows.then(given)
		}
		l.Errorf(named, "%v", err)
	}
	return l.unknownRows(n)
}

func (l *loader) namesOf(wanted func(*node) bool) (names []string) {
	for _, n := range l.nodes {
		if wanted(n) {
			names = append(names, n.name)
		}
	}
	return names
}

func cycleFrom(start *node) string {
	names := []string{start.name}
	for n := start.input; n != start; n = n.input {
		names = append(names, n.name)
	}
	return strings.Join(append(names, start.name), " reads ")
}
