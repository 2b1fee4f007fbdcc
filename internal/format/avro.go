package format

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/avro"
	"github.com/weir/weir/internal/format/connect"
	"github.com/weir/weir/internal/format/jsontext"
)

// An avroParser reads the records of one schema. The schema and the used fields are compiled into a list
// of steps, one for each value, with nested records laid flat.
type avroParser struct {
	steps    []avroStep
	tree     *jsonParser
	scratch  []byte
	isPadded bool  // the tree has a padded copy of the record at hand
	fault    error // of the schema
	done     map[avroPlace][]avroStep
}

type avroPlace struct {
	t *avro.Type
	n *node
}

type avroAction uint8

const (
	avroSkipLong avroAction = iota
	avroSkipString
	avroSkip
	avroCount
	avroText
	avroSymbol
	avroDouble
	avroConvert // by way of JSON, to the column
	avroInside  // by way of JSON, to the columns under the node
	avroAbsent
	avroUnion   // one of the branches reads the value
	avroSeveral // each of the branches does
)

type avroStep struct {
	action avroAction
	// Most unions are of null and one type. Their step is that type's, and first reads which of the two it is.
	optional bool
	nullTag  byte

	column   *column
	unit     int64
	counts   countRange
	t        *avro.Type
	logical  *connect.Type // if the columns need it
	node     *node
	absent   []*column // to be null
	branches [][]avroStep
}

func newAvroParser(s *avro.Schema, tree *jsonParser) *avroParser {
	p := &avroParser{tree: tree, done: map[avroPlace][]avroStep{}}
	if kind := s.Root.Kind; len(tree.root.columns) == 0 && kind != avro.Record && kind != avro.Union && kind != avro.Map && kind != avro.Array {
		p.fault = fmt.Errorf("the record's schema %s has no fields", quote(s.Text))
	}
	p.steps, p.done = p.compile(s.Root, &tree.root), nil
	return p
}

// compile returns the steps that read a value for a node, which may be nil.
func (p *avroParser) compile(t *avro.Type, n *node) []avroStep {
	steps, ok := p.done[avroPlace{t, n}]
	if !ok {
		steps = slices.Clip(p.compileAnew(t, n))
		p.done[avroPlace{t, n}] = steps
	}
	return steps
}

func (p *avroParser) compileAnew(t *avro.Type, n *node) []avroStep {
	switch {
	case t.Kind == avro.Union:
		return p.compileUnion(t, n)
	case n == nil && t.Kind == avro.Long:
		return []avroStep{{action: avroSkipLong, t: t}}
	case n == nil && t.Kind == avro.String:
		return []avroStep{{action: avroSkipString, t: t}}
	case n == nil:
		return []avroStep{{action: avroSkip, t: t}}
	}
	var readers [][]avroStep
	for _, c := range n.columns {
		readers = append(readers, []avroStep{avroStore(t, c)})
	}
	if t.Kind == avro.Record && (len(n.children) > 0 || len(readers) == 0) {
		readers = append(readers, p.compileRecord(t, n))
	} else if len(n.children) > 0 || len(readers) == 0 {
		step := avroStep{action: avroInside, t: t, node: n}
		if logical := connectTypeOf(t); n.needsSchema(logical) {
			step.logical = logical
		}
		readers = append(readers, []avroStep{step})
	}
	return eachOf(readers)
}

func eachOf(readers [][]avroStep) []avroStep {
	if len(readers) == 1 {
		return readers[0]
	}
	return []avroStep{{action: avroSeveral, branches: readers}}
}

func (p *avroParser) compileUnion(t *avro.Type, n *node) []avroStep {
	union := avroStep{action: avroUnion}
	for _, branch := range t.Branches {
		union.branches = append(union.branches, p.compile(branch, n))
	}
	null := slices.IndexFunc(t.Branches, func(branch *avro.Type) bool { return branch.Kind == avro.Null })
	if len(t.Branches) != 2 || null < 0 {
		return []avroStep{union}
	}
	other := union.branches[1-null]
	step := avroStep{action: avroSeveral, branches: [][]avroStep{other}}
	if len(other) == 1 && !other[0].optional && other[0].action != avroAbsent {
		step = other[0]
	}
	if step.optional, step.nullTag = true, byte(2*null); n != nil {
		step.absent = n.below()
	}
	return []avroStep{step}
}

func (p *avroParser) compileRecord(t *avro.Type, n *node) (steps []avroStep) {
	readers := make([][][]avroStep, len(t.Fields))
	for _, child := range n.children {
		if i := avroField(t, child.key); i >= 0 {
			readers[i] = append(readers[i], p.compile(t.Fields[i].Type, child))
		} else {
			steps = append(steps, avroStep{action: avroAbsent, absent: child.below()})
		}
	}
	for i, f := range t.Fields {
		if len(readers[i]) == 0 {
			steps = append(steps, p.compile(f.Type, nil)...)
		} else {
			steps = append(steps, eachOf(readers[i])...)
		}
	}
	return steps
}

// avroField finds a record's field by its name, or else by one that it used to have.
func avroField(t *avro.Type, name string) int {
	if i := slices.IndexFunc(t.Fields, func(f avro.Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Fields, func(f avro.Field) bool { return slices.Contains(f.Aliases, name) })
}

func avroStore(t *avro.Type, c *column) avroStep {
	step := avroStep{action: avroConvert, t: t, column: c, unit: c.unit, counts: c.counts}
	if logical := connectTypeOf(t); c.needsSchema(logical) {
		step.logical = logical
	}
	switch {
	case step.logical != nil && t.Kind == avro.Long && c.countsInstants(step.logical):
		step.action, step.unit, step.counts = avroCount, int64(step.logical.Unit), countsFrom(0, int64(step.logical.Unit))
	case step.logical != nil:
	case t.Kind == avro.String && c.Type == vec.String:
		step.action = avroText
	case t.Kind == avro.Enum && c.Type == vec.String && len(c.nulls) == 0:
		step.action = avroSymbol
	case t.Clock == jsontext.Instant && c.Type == vec.Time:
		step.action, step.unit, step.counts = avroCount, int64(t.Unit), countsFrom(0, int64(t.Unit))
	case t.Clock != 0 && c.Type == vec.Int:
		step.action = avroCount
	case !c.takesNumbers():
	case t.Kind == avro.Long && t.Clock == 0 && c.countsWholeNumbers():
		step.action = avroCount
	case t.Kind == avro.Double && c.Type == vec.Float:
		step.action = avroDouble
	}
	return step
}

func avroLacks(t *avro.Type, path []string) (step string, known []string, ok bool) {
	switch {
	case len(path) == 0:
		return "", nil, false
	case t.Kind == avro.Map, t.Kind == avro.Array && asIndex(path[0]) >= 0:
		return avroLacks(t.Item, path[1:])
	case avroField(t, path[0]) >= 0:
		return avroLacks(t.Fields[avroField(t, path[0])].Type, path[1:])
	}
	step = path[0]
	for _, f := range t.Fields {
		known = append(known, f.Name)
	}
	for _, branch := range t.Branches {
		branchStep, branchKnown, lacks := avroLacks(branch, path)
		if !lacks {
			return "", nil, false
		} else if len(branchKnown) > 0 {
			step, known = branchStep, branchKnown
		}
	}
	return step, known, true
}
