package format

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/format/connect"
	"github.com/weir/weir/internal/format/jsontext"
)

// This file fills fields of type json.

// setDocument stores a value of a record that has been read as JSON.
func (c *column) setDocument(row int32, value string) error {
	if err := c.charset.check(value); err != nil {
		return fmt.Errorf("field %s: %s %w", c.Name, quote(value), err)
	}
	if c.isCaptured && value[0] == '"' { // Debezium writes a column of JSON as text
		if document, ok := connect.Embedded(value); ok && document == "null" {
			c.vector.SetNull(row)
			return nil
		} else if ok {
			value = document
		}
	}
	c.scratch = jsontext.AppendNormal(c.scratch[:0], jsontext.NullNonFinite(value))
	c.vector.Strings[row] = c.arena.Keep(c.scratch)
	return nil
}

// parseDocument checks a text that holds JSON, such as a cell of a CSV file.
func (c *column) parseDocument(text string) (string, error) {
	document, ok := jsontext.Strict(text)
	if !ok {
		return "", errors.New("is not valid JSON")
	}
	return document, c.charset.check(document)
}
