package topology

import (
	"slices"
	"strings"

	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/yamltree"
)

// inputOf builds the nodes that n reads, and returns their rows.
func (l *loader) inputOf(n *node, from *value) rows {
	if from == nil || from.Kind != yamltree.List {
		return l.rowsOf(n, from, "from")
	}
	if !l.isFilled(from, yamltree.List, "from") {
		return l.unknownRows(n)
	}
	var inputs []rows
	for i, item := range from.Items {
		if slices.ContainsFunc(from.Items[:i], func(other *value) bool { return other.Text == item.Text && item.Text != "" }) {
			l.Errorf(item, "%q is in from twice", item.Text)
		}
		inputs = append(inputs, l.rowsOf(n, item, "an item of from"))
	}
	if len(inputs) == 1 {
		return inputs[0]
	}
	for i := range inputs {
		if inputs[i].partial || len(inputs[i].broken) > 0 || !l.sameFields(from, inputs, i) {
			return l.unknownRows(n)
		}
	}
	var aligned []build.Rows
	for _, in := range inputs {
		own := in.Rows
		own.Fields = nil
		for _, field := range inputs[0].Fields {
			own.Fields = append(own.Fields, in.Fields[in.Index(field.Name)])
		}
		aligned = append(aligned, own)
	}
	return inputs[0].then(l.Union(n.name, aligned))
}

func (l *loader) sameFields(from *value, inputs []rows, i int) bool {
	const rule = "the nodes of a union need the same fields"
	first, other := &inputs[0], &inputs[i]
	firstName, otherName := from.Items[0].Text, from.Items[i].Text
	for _, field := range first.Fields {
		if j := other.Index(field.Name); j < 0 {
			l.Errorf(from.Items[i], "%s, but %q lacks %q of %q; select or set them in a stream first", rule, otherName, field.Name, firstName)
			return false
		} else if t := other.Fields[j].Type; t != field.Type {
			l.Errorf(from.Items[i], "%s, but %q is of type %s in %q and %s in %q; cast it in a stream first", rule, field.Name, field.Type, firstName, t, otherName)
			return false
		}
	}
	if extra := slices.DeleteFunc(other.Names(), first.Has); len(extra) > 0 {
		l.Errorf(from.Items[i], "%s, but only %q has %s; select or set them in a stream first", rule, otherName, strings.Join(extra, ", "))
		return false
	}
	return true
}
