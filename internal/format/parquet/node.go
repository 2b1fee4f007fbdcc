package parquet

import (
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weir/weir/internal/format/jsontext"
)

// A node is a part of the schema. It puts its value together from the levels of the columns under it.
type node struct {
	shape    shape
	key      []byte // its name as an object's key
	children []*node
	leaves   []*leaf
	write    valueWriter

	optional, repeated     bool
	definition, repetition int
	brackets               string // around its values, if it is repeated
}

type shape uint8

const (
	object shape = iota
	scalar
	wrapper // a level that lists and maps have only in the file
	entry   // of a map
)

func newNode(c *parquet.Column) *node {
	n := &node{
		key: append(jsontext.AppendString(nil, c.Name()), ':'), brackets: "[]",
		optional: c.Optional(), repeated: c.Repeated(), definition: c.MaxDefinitionLevel(), repetition: c.MaxRepetitionLevel(),
	}
	if c.Leaf() {
		n.shape, n.write, n.leaves = scalar, writerFor(c.Type()), []*leaf{{column: c.Index()}}
		return n
	}
	for _, column := range c.Columns() {
		child := newNode(column)
		n.children, n.leaves = append(n.children, child), append(n.leaves, child.leaves...)
	}
	if len(n.children) != 1 || !n.children[0].repeated {
		return n
	}
	switch inner, name := n.children[0], c.Columns()[0].Name(); logicalType(c.Type()).(type) {
	case *format.ListType:
		// Older writers leave out the innermost level, and show that by these names.
		if n.shape = wrapper; len(inner.children) == 1 && name != "array" && !strings.HasSuffix(name, "_tuple") {
			inner.shape = wrapper
		}
	case *format.MapType:
		if len(inner.children) == 2 {
			n.shape, inner.shape, inner.brackets = wrapper, entry, "{}"
		}
	}
	return n
}

func appendObject(dst []byte, fields []*node) []byte {
	dst = append(dst, '{')
	for i, n := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = n.appendField(append(dst, n.key...))
	}
	return append(dst, '}')
}

func (n *node) appendField(dst []byte) []byte {
	if len(n.leaves) == 0 || !n.optional && !n.repeated {
		return n.appendValue(dst)
	}
	first := n.leaves[0]
	if first.peek().DefinitionLevel() < n.definition {
		for _, l := range n.leaves {
			l.take()
		}
		if n.repeated {
			return append(dst, n.brackets...)
		}
		return append(dst, "null"...)
	}
	if !n.repeated {
		return n.appendValue(dst)
	}
	dst = n.appendValue(append(dst, n.brackets[0]))
	for first.peek().RepetitionLevel() >= n.repetition && len(dst) <= maxRowBytes {
		dst = n.appendValue(append(dst, ','))
	}
	return append(dst, n.brackets[1])
}

func (n *node) appendValue(dst []byte) []byte {
	switch n.shape {
	case scalar:
		if v := n.leaves[0].take(); !v.IsNull() {
			return n.write(dst, v)
		}
		return append(dst, "null"...)
	case wrapper:
		return n.children[0].appendField(dst)
	case entry:
		start := len(dst)
		if dst = n.children[0].appendField(dst); dst[start] != '"' {
			dst = jsontext.AppendString(dst[:start], string(dst[start:]))
		}
		return n.children[1].appendField(append(dst, ':'))
	}
	return appendObject(dst, n.children)
}
