package format

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

// setList stores the items of a JSON array, which is how every text format writes a list.
func (c *column) setList(row int32, text string) error {
	if peek(text, 0) != '[' {
		return c.notList(text)
	}
	start := c.beginList()
	if c.repeated != nil {
		defer c.claimRepeated(len(*c.repeated), row)
	}
	i, more, f := enterContainer(text, 0, 0)
	for more {
		var end int
		if end, f = skipValue(text, i, 1); f != noFault {
			break
		}
		if err := c.item.setJSON(c.item.vector.AddRow(), text[i:end]); err != nil {
			return err
		}
		i, more, f = nextMember(text, end, ']')
	}
	if f != noFault || i < len(text) {
		return c.notList(text)
	}
	c.endList(row, start)
	return nil
}

// claimRepeated gives a list's row to the repeated times that its items have noted.
func (c *column) claimRepeated(first int, row int32) {
	for i := first; i < len(*c.repeated); i++ {
		(*c.repeated)[i].row = row
	}
}

func (c *column) notList(text string) error {
	return fmt.Errorf("field %s: %s is not a JSON array; to split other text, declare a string and use string_split", c.Name, quote(text))
}

// beginList readies the item column, and returns the place of the list's first item.
func (c *column) beginList() int32 {
	c.item.vector, c.item.repeated = c.vector.Items, c.repeated
	return int32(c.item.vector.Len())
}

func (c *column) endList(row, start int32) {
	c.vector.Spans[row] = vec.Span{Start: start, End: int32(c.item.vector.Len())}
}

// setJSON converts a valid JSON value, or an empty text for a missing one.
func (c *column) setJSON(row int32, value string) error {
	if value == "" || value[0] == 'n' || value[0] != '"' && jsontext.NonFiniteSize(value) > 0 {
		c.vector.SetNull(row)
		return nil
	}
	if c.isCaptured && c.setMarker(row, value) {
		return nil
	}
	if c.Type == vec.JSON {
		return c.setDocument(row, value)
	}
	if value[0] == '"' {
		if value = value[1 : len(value)-1]; strings.IndexByte(value, '\\') >= 0 {
			c.scratch = appendUnescaped(c.scratch[:0], value)
			value = c.arena.Keep(c.scratch)
		}
	}
	return c.set(row, value)
}
