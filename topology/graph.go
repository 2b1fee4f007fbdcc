package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/topology/internal/yamltree"
)

const maxNodes = 500

// A node's name is also a file's, and stands before the = of SOURCE=FILE.
var nodeNamePattern = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.-]*$`)

type nodeKind string

const (
	sourceNode      nodeKind = "source"
	streamNode      nodeKind = "stream"
	reportNode      nodeKind = "report"
	unavailableNode nodeKind = "node" // a table or an alert
)

// A node is a source, stream or report while it is being loaded.
type node struct {
	kind       nodeKind
	name       string
	key, body  *value
	hasBadName bool

	started, built bool
	input          *node
	isRead         bool
	rows           rows // what a source or stream gives its readers

	to     *value // or a source's topic; nil for the default
	stream *plan.Stream
	report *plan.Report
}

func (n *node) String() string { return quoted(string(n.kind), n.name) }

// declare makes a section's nodes known, so that any of them can name any other.
func (l *loader) declare(kind nodeKind, section *value) {
	if !l.isFilled(section, yamltree.Map, string(kind)+"s") {
		l.nodesLost = l.nodesLost || section != nil || kind == sourceNode
		return
	}
	for _, e := range section.Entries {
		if len(l.nodes) == maxNodes {
			l.Errorf(e.Key, "a job has at most %d nodes", maxNodes)
			l.nodesLost = true
			return
		}
		n := &node{kind: kind, name: e.Key.Text, key: e.Key, body: e.Value}
		l.nodes = append(l.nodes, n)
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
	case slices.Contains(ownSuffixes(), "."+name):
		return fmt.Sprintf("the name %q is reserved for Weir's own topic JOB.%s", name, name)
	case !nodeNamePattern.MatchString(name):
		return fmt.Sprintf("%q cannot name a node: use letters, digits and _, and after the first also - and .", name)
	default:
		return ""
	}
}

func (l *loader) declareUnavailable(sections []yamltree.Entry) {
	for _, section := range sections {
		for _, e := range section.Value.Entries {
			if l.named[e.Key.Text] == nil {
				l.named[e.Key.Text] = &node{kind: unavailableNode}
			}
		}
	}
}

func (l *loader) build(n *node) {
	if n.started {
		return
	}
	n.started = true
	switch n.kind {
	case sourceNode:
		l.buildSource(n)
	case streamNode:
		l.buildStream(n)
	case reportNode:
		l.buildReport(n)
	}
	n.built = true
}

// inputOf builds the node that n reads, and returns its rows.
func (l *loader) inputOf(n *node, from *value) rows {
	if from != nil && from.Kind == yamltree.List {
		l.unavailable(from, "a union of several nodes")
		return unknownRows()
	}
	name, ok := l.text(from, "from")
	if !ok {
		return unknownRows()
	}
	n.input = l.named[name]
	switch input := n.input; {
	case input == nil:
		if !l.nodesLost {
			l.Errorf(from, "unknown node %q%s", name, advice(name, l.readableBy(n)))
		}
	case input.kind == unavailableNode:
	case input.started && !input.built:
		l.Errorf(from, "the nodes form a cycle: %s", cycleFrom(n))
	case input.kind == reportNode:
		l.unavailable(from, "reading a report from another node")
	default:
		input.isRead = true
		l.build(input)
		return input.rows.clone()
	}
	return unknownRows()
}

func (l *loader) readableBy(reader *node) []string {
	var names []string
	for _, n := range l.nodes {
		if n != reader && n.kind != reportNode {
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
