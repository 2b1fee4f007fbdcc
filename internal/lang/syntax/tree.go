package syntax

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Children lists the expressions directly inside a node. A subquery's own are not among them.
func (n *Node) Children() (children []*Node) {
	n.Map(func(child *Node) *Node {
		children = append(children, child)
		return child
	})
	return children
}

// Map returns a copy of a node in which each of its Children is replaced.
func (n *Node) Map(replace func(*Node) *Node) *Node {
	one := func(child *Node) *Node {
		if child == nil {
			return nil
		}
		return replace(child)
	}
	list := func(nodes []*Node) []*Node {
		nodes = slices.Clone(nodes)
		for i := range nodes {
			nodes[i] = replace(nodes[i])
		}
		return nodes
	}
	order := func(items []OrderItem) []OrderItem {
		items = slices.Clone(items)
		for i := range items {
			items[i].Expr = replace(items[i].Expr)
		}
		return items
	}
	out := *n
	out.Args, out.Order, out.Filter = list(n.Args), order(n.Order), one(n.Filter)
	if n.Over != nil {
		over := *n.Over
		out.Over, over.Partition, over.Order = &over, list(over.Partition), order(over.Order)
		if over.Frame != nil {
			frame := *over.Frame
			over.Frame, frame.Start.Offset, frame.End.Offset = &frame, one(frame.Start.Offset), one(frame.End.Offset)
		}
	}
	return &out
}

// Find returns the first node that matches, from n downwards, or nil.
func (n *Node) Find(matches func(*Node) bool) *Node {
	if matches(n) {
		return n
	}
	for _, child := range n.Children() {
		if found := child.Find(matches); found != nil {
			return found
		}
	}
	return nil
}

// Size counts the nodes of a tree, but stops once there are more than limit.
func (n *Node) Size(limit int) (size int) {
	n.Find(func(*Node) bool {
		size++
		return size > limit
	})
	return size
}

// Is reports whether the node is that operator.
func (n *Node) Is(operator string) bool { return n.Kind == Operator && n.Value == operator }

// Equal reports whether two trees differ in nothing but their places in the text.
func Equal(a, b *Node) bool {
	if a.Kind != b.Kind || a.Value != b.Value || a.Column != b.Column || a.Query != b.Query || len(a.Args) != len(b.Args) {
		return false
	}
	return a.details() == b.details() && slices.EqualFunc(a.Children(), b.Children(), Equal)
}

// details writes out what a node has besides its value and its children.
func (n *Node) details() string {
	directions := func(items []OrderItem) (all [][2]bool) {
		for _, item := range items {
			all = append(all, [2]bool{item.Descending, item.NullsFirst})
		}
		return all
	}
	if n.Kind == Bound {
		return ""
	}
	text := fmt.Sprint(n.Target, n.Distinct, n.IgnoreNulls, n.Filter != nil, directions(n.Order))
	if w := n.Over; w != nil {
		text += fmt.Sprint(len(w.Partition), directions(w.Order))
		if f := w.Frame; f != nil {
			text += fmt.Sprint(f.Unit, f.Start.Side, f.Start.Offset != nil, f.End.Side, f.End.Offset != nil)
		}
	}
	return text
}

// Template makes the tree of an expression in which _0, _1 and so on stand for args. All that it adds has the place of at.
// The text is the program's own, so a fault in it panics.
func Template(at *Node, text string, args ...*Node) *Node {
	tree, err := ParseExpression(text)
	if err != nil {
		panic(fmt.Sprintf("syntax: the template %q: %v", text, err))
	}
	var fill func(*Node) *Node
	fill = func(n *Node) *Node {
		if number, ok := strings.CutPrefix(n.Value, "_"); ok && n.Kind == Name {
			i, _ := strconv.Atoi(number)
			return args[i]
		}
		n = n.Map(fill)
		n.Start, n.End = at.Start, at.End
		return n
	}
	return fill(tree)
}

// List makes the tree of a list of items, at the place of at.
func List(at *Node, items []*Node) *Node {
	list := Template(at, "[]")
	list.Args = items
	return list
}

// Conjuncts splits a condition at its outermost ands.
func Conjuncts(n *Node) []*Node { return operands(nil, n, "and") }

// Disjuncts splits a condition at its outermost ors.
func Disjuncts(n *Node) []*Node { return operands(nil, n, "or") }

func operands(dst []*Node, n *Node, operator string) []*Node {
	if !n.Is(operator) {
		return append(dst, n)
	}
	return operands(operands(dst, n.Args[0], operator), n.Args[1], operator)
}

// Chain joins conditions with "and" or with "or". It is nil for none.
func Chain(operator string, conditions []*Node) (all *Node) {
	for _, c := range conditions {
		if all == nil {
			all = c
		} else {
			all = &Node{Kind: Operator, Value: operator, Args: []*Node{all, c}, Start: min(all.Start, c.Start), End: max(all.End, c.End)}
		}
	}
	return all
}
