package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

// A source with "each" has a row for each element of an array. Its cutter writes every row as a record of its own,
// with as much of the message around it as fields read:
//
//	{"$each":{"sku":"a"},"$parent":{"id":7}}
//
// So the JSON parser reads rows of any format, and a rejected row is whole enough to be read again.
const (
	elementKey = "$each"
	parentKey  = "$parent"
	rowStart   = `{"` + elementKey + `":`
)

func (s *Spec) compileEach(p *problems) {
	switch {
	case s.Each == nil:
	case !s.Kind.isIn(treeKinds):
		p.add("each", -1, "each needs a format that has arrays, such as json, and this source is %s", s.Kind)
	case s.Changes != "":
		p.add("each", -1, "a record of a source that changes is one row, so it cannot have each; unnest the array in a view")
	case slices.Contains(s.Each, ""):
		p.add("each", -1, "the path has an empty step; for a key with dots in it, write a list of keys")
	case len(s.Each) > maxDepth:
		p.add("each", -1, "a path has at most %d steps", maxDepth)
	}
}

// recordPath returns where a field is in the record as it arrives. With each, that is in the first element.
func (s *Spec) recordPath(f *field) []string {
	switch {
	case s.Each == nil:
		return f.path
	case f.path[0] == parentKey:
		return f.path[1:]
	}
	return slices.Concat(s.Each, []string{"0"}, f.path[1:])
}

// An elementCutter is the record.Cutter of a source with each.
type elementCutter struct {
	name    string   // of the array, for messages
	reader  *Decoder // has a message as JSON, in its one helper
	records record.Cutter
	tree    *jsonParser // finds the array, and what is wanted of the parent
	array   *node

	moreRecords bool   // of the message
	elements    string // those still to come, and the bracket after them
	tail        []byte // of each row
	rows        []byte // is only appended to, since a batch borrows it
}

func (s *Spec) newElementCutter(d *Decoder) *elementCutter {
	c := &elementCutter{name: strings.Join(s.Each, "."), reader: s.newBareDecoder()}
	whole := []*column{c.reader.newHelper("the record")}
	c.reader.setTreeParser(s, whole)
	if tree, ok := c.reader.parser.(*jsonParser); ok {
		tree.unwraps = !startsAtWrapping(s.Each)
	}
	c.records, c.tree = s.newCutter(c.reader.registered), new(jsonParser)
	for _, column := range d.columns {
		if column.inValue() && column.path[0] == parentKey {
			c.tree.add(column, column.path[1:])
		}
	}
	c.array = c.tree.add(nil, s.Each)
	c.array.columns = c.array.columns[:len(c.array.columns)-1]
	return c
}

func (c *elementCutter) follow(decoders *schemaCache) { c.reader.registered.follow(decoders) }

// Start implements record.Cutter. It leaves a message whole that gives no row, for the decoder to skip or reject.
func (c *elementCutter) Start(message []byte) bool {
	hasElements := c.open(message) == nil
	c.moreRecords = !hasElements && c.records != nil && c.records.Start(message)
	return hasElements || c.moreRecords
}

// Next implements record.Cutter.
func (c *elementCutter) Next() (row []byte, more bool) {
	if c.elements == "" {
		var next []byte
		if next, c.moreRecords = c.records.Next(); c.open(next) != nil {
			return next, c.moreRecords
		}
	}
	end, _ := skipValue(c.elements, 0, 0) // the whole record has been validated
	if size := len(rowStart) + end + len(c.tail); cap(c.rows)-len(c.rows) < size {
		c.rows = make([]byte, 0, max(size, 64<<10))
	}
	start := len(c.rows)
	c.rows = append(append(append(c.rows, rowStart...), c.elements[:end]...), c.tail...)
	next, moreElements, _ := nextMember(c.elements, end, ']')
	if c.elements = c.elements[next:]; !moreElements {
		c.elements = ""
	}
	return slices.Clip(c.rows[start:]), moreElements || c.moreRecords
}

var errIsRow = errors.New("the record is a row already")

// open finds a record's elements, or else says why it has none.
func (c *elementCutter) open(value []byte) error {
	if c.elements = ""; strings.HasPrefix(vec.AsString(value), rowStart) {
		return errIsRow
	}
	d := c.reader
	d.reset(1, nil)
	text, err := d.textOf(value)
	if err == nil {
		err = d.parser.parse(text, 0)
	}
	if err != nil {
		return err
	}
	whole := d.helpers[0].vector
	if whole.IsNull(0) || peek(whole.Strings[0], 0) != '{' && peek(whole.Strings[0], 0) != '[' {
		return fmt.Errorf("%s is not a JSON object; set the source's format if it is not json", quote(text))
	}
	root := &c.tree.root
	root.clear()
	if _, f := c.tree.walk(root, whole.Strings[0], 0, 0); f != noFault {
		return errTooDeep
	}
	array := c.array.value
	if array == "" || array == "null" {
		return errSkip
	} else if array[0] != '[' {
		return fmt.Errorf("each: %s is %s, and not an array", c.name, quote(array))
	}
	first, hasElements, _ := enterContainer(array, 0, 0)
	if !hasElements {
		return errSkip
	}
	c.elements, c.tail = array[first:], c.tail[:0]
	if len(c.tree.columns) > 1 {
		c.tail = root.appendWanted(append(c.tail, `,"`+parentKey+`":`...))
	}
	c.tail = append(c.tail, '}')
	return nil
}

// appendWanted appends what columns read of a node's value.
func (n *node) appendWanted(dst []byte) []byte {
	if len(n.columns) > 0 {
		return append(dst, n.value...)
	}
	dst = append(dst, '{')
	for _, child := range n.children {
		if child.value != "" && len(child.below()) > 0 {
			dst = child.appendWanted(jsontext.AppendKey(dst, child.key))
		}
	}
	return append(dst, '}')
}

// decodeElements is Decode for a batch that an elementCutter has split.
func (d *Decoder) decodeElements(in *record.Batch) {
	var explainer *elementCutter
	for i, value := range in.Values {
		row, err := int32(i), error(nil)
		if text := vec.AsString(value); strings.HasPrefix(text, rowStart) {
			err = d.parser.parse(text, row)
		} else {
			if explainer == nil {
				explainer = d.ownCutter().(*elementCutter)
			}
			// A record that failed in the cutter may not here, as when its schema has been registered since.
			err = cmp.Or(explainer.open(value), errors.New("its schema could not be had when the record was read"))
		}
		if err == nil {
			err = d.finish(in, row)
		}
		d.note(row, err)
	}
}
