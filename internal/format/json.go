package format

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/connect"
)

func (s *Spec) compileJSON(p *problems) {
	for i := range s.fields {
		f := &s.fields[i]
		if !f.inValue() {
			continue
		}
		if slices.ContainsFunc(f.Path, func(step PathStep) bool { return step.Index < 0 }) {
			p.add("from", i, "an index counts from 0, so it cannot be negative")
		}
		if f.path = f.steps(); len(f.Path) == 0 {
			dotted, _, _ := f.from()
			if slices.Contains(f.path, "") {
				p.add("from", i, "the path %q has an empty step; for a key with dots in it, write from: [%q]", dotted, dotted)
			} else if strings.HasSuffix(f.From, "]") || strings.Contains(f.From, "].") {
				p.add("from", i, "write a path with an index as a list, such as from: [items, 0, price]")
			}
		}
		if f.From == "$value" {
			f.path = nil
		}
		switch isOuter := len(f.path) > 0 && f.path[0] == parentKey; {
		case s.Each != nil && !isOuter:
			f.path = slices.Insert(f.path, 0, elementKey)
		case s.Changes == Debezium && isOuter:
			f.path, f.inEnvelope = f.path[1:], true
		case s.Changes == Debezium:
			f.path = slices.Insert(f.path, 0, afterKey)
		}
		if len(f.path) > maxDepth {
			p.add("from", i, "a path has at most %d steps", maxDepth)
		}
	}
}

// A node is a place in a record that holds a used field, or leads to one.
type node struct {
	key      string
	index    int // the key as an array's index, or -1
	children []*node
	columns  []*column     // that read this very value
	value    string        // in the record at hand; empty if it has none
	logical  *connect.Type // if a column needs the value's schema
}

func asIndex(key string) int {
	if index, err := strconv.Atoi(key); err == nil && strconv.Itoa(index) == key {
		return index
	}
	return -1
}

func (n *node) member(key string) *node {
	for _, child := range n.children {
		if child.key == key {
			return child
		}
	}
	return nil
}

func (n *node) element(index int) *node {
	for _, child := range n.children {
		if child.index == index {
			return child
		}
	}
	return nil
}

func (n *node) clear() {
	n.value = ""
	for _, child := range n.children {
		child.clear()
	}
}

var errTooDeep = fmt.Errorf("the JSON is nested more than %d deep", maxDepth)

// A jsonParser reads records by the shapes that it has learned, or else in full.
type jsonParser struct {
	root        node
	takesArrays bool
	arena       *vec.Arena
	columns     []*column
	nodes       []*node    // of each column
	paths       [][]string // of each column
	scratch     []byte
	shapes      shapes
	padded      *padded

	unwraps        bool // Kafka Connect's records
	spellsWrapping bool
	unwrapper      *unwrapper // nil until a record may be one

	// What the last full reading saw.
	leaves    []leaf
	learnable bool
}

// A leaf is a value that a full reading passed over whole.
type leaf struct {
	start, end int
	depth      int
	node       *node // nil if no field wants it
}

func newJSONParser(arena *vec.Arena, columns []*column, pathOf func(*column) []string) *jsonParser {
	p := &jsonParser{arena: arena, padded: new(padded), unwraps: true}
	for _, c := range columns {
		p.add(c, pathOf(c))
	}
	return p
}

func ownPath(c *column) []string { return c.path }

// add has a column read from a path, and returns the node there.
func (p *jsonParser) add(c *column, path []string) *node {
	n := &p.root
	for _, key := range path {
		if n.member(key) == nil {
			n.children = append(n.children, &node{key: key, index: asIndex(key)})
		}
		n = n.member(key)
	}
	n.columns = append(n.columns, c)
	p.columns, p.nodes, p.paths = append(p.columns, c), append(p.nodes, n), append(p.paths, path)
	return n
}

// startsWithIndexes reports whether a field's path starts with so many of them.
func (s *Spec) startsWithIndexes(count int) bool {
	return slices.ContainsFunc(s.fields, func(f field) bool {
		return len(f.path) >= count && !slices.ContainsFunc(f.path[:count], func(key string) bool { return asIndex(key) < 0 })
	})
}

func (p *jsonParser) parse(text string, row int32) error {
	if p.unwrapper != nil {
		if isWrapped, err := p.unwrapper.parse(text, row); isWrapped {
			return err
		}
	}
	if p.parseByShape(text, row) {
		return nil
	}
	clearNulls(p.columns, row) // a shape may have got that far
	// No shape fits a wrapped record unless one with the same two keys has come this way.
	if p.unwraps && p.unwrapper == nil {
		if _, _, _, ok := cutWrapping(text); ok {
			p.unwrapper = &unwrapper{outer: p}
			return p.parse(text, row)
		}
	}
	if err := p.parseInFull(text, row); err != nil {
		return err
	}
	p.learn(text)
	return nil
}

func (p *jsonParser) parseInFull(text string, row int32) error {
	p.root.clear()
	p.leaves, p.learnable = p.leaves[:0], p.shapes.steps < maxSteps
	start := skipSpace(text, 0)
	switch c := peek(text, start); {
	case c == '{', len(p.root.columns) > 0:
	case text == unclosedList:
		return errors.New("malformed JSON: the array breaks off before its ]")
	case c != '[' || !p.takesArrays:
		return fmt.Errorf("%s is not a JSON object; set the source's format if it is not json", quote(text))
	}
	var end int
	var f fault
	if c := peek(text, start); c == '{' || c == '[' {
		end, f = p.walkContainer(&p.root, text, start, 0)
		p.learnable = p.learnable && len(p.root.columns) == 0
	} else {
		end, f = skipValue(text, start, 0)
		p.learnable = false
	}
	if f == noFault {
		p.root.value, end = text[start:end], skipSpace(text, end)
	}
	switch {
	case f == tooDeep:
		return errTooDeep
	case end < len(text):
		return fmt.Errorf("malformed JSON at byte %d: unexpected %s", end+1, quote(text[end:]))
	case f == malformed:
		return fmt.Errorf("malformed JSON: it breaks off after %d bytes; each line or record must hold a whole object", len(text))
	}
	for i, c := range p.columns {
		if err := p.nodes[i].store(c, row, p.nodes[i].value); err != nil {
			return err
		}
	}
	return nil
}

// walk validates the value at i, and notes the parts of it that n, which may be nil, wants.
func (p *jsonParser) walk(n *node, text string, i, depth int) (end int, f fault) {
	if n != nil && n.value != "" { // a repeated key: the last one wins
		n.clear()
		p.learnable = false
	}
	if n.entersAt(text, i) {
		p.learnable = p.learnable && len(n.columns) == 0
		end, f = p.walkContainer(n, text, i, depth)
	} else {
		end, f = skipValue(text, i, depth)
		if p.learnable = p.learnable && len(p.leaves) < maxSteps; p.learnable {
			p.leaves = append(p.leaves, leaf{i, end, depth, n})
		}
	}
	if n != nil {
		n.value = text[i:end]
	}
	return end, f
}

// entersAt reports whether the value at i may hold something that n leads to.
func (n *node) entersAt(text string, i int) bool {
	return n != nil && len(n.children) > 0 && (peek(text, i) == '{' || peek(text, i) == '[')
}

func (p *jsonParser) walkContainer(n *node, text string, i, depth int) (int, fault) {
	closer := closerOf(text[i])
	i, more, f := enterContainer(text, i, depth)
	for index := 0; more; index++ {
		var child *node
		if closer == ']' {
			child = n.element(index)
		} else {
			var key string
			if key, i, f = readKey(text, i); f != noFault {
				break
			}
			if strings.IndexByte(key, '\\') >= 0 {
				key = vec.AsString(p.unescape(key))
			}
			child = n.member(key)
		}
		if i, f = p.walk(child, text, i, depth+1); f != noFault {
			break
		}
		i, more, f = nextMember(text, i, closer)
	}
	return i, f
}

func (p *jsonParser) unescape(text string) []byte {
	p.scratch = appendUnescaped(p.scratch[:0], text)
	return p.scratch
}
