package format

import (
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/avro"
	"github.com/weir/weir/internal/format/connect"
	"github.com/weir/weir/internal/format/jsontext"
)

// This file fills fields from Kafka Connect's logical types.

// needsSchema reports whether values of a type, which may be nil, must be rewritten for the column.
// A field that is a number, or has a layout, takes a count of time as it is.
func (c *column) needsSchema(t *connect.Type) bool {
	if !t.HasLogical() {
		return false
	}
	if t.Item != nil && c.item != nil {
		return c.item.needsSchema(t.Item)
	}
	switch t.Logical {
	case connect.Count:
		return c.Layout == "" && !c.Type.IsNumber() && (t.Clock != jsontext.Date || c.Type != vec.Date)
	case connect.Document:
		return c.Type == vec.JSON && !c.isCaptured
	case connect.Unzoned:
		return c.Layout == ""
	}
	return true
}

// needsSchema reports whether any column under a node does.
func (n *node) needsSchema(t *connect.Type) bool {
	return slices.ContainsFunc(n.children, func(child *node) bool {
		inner := t.At(child.key)
		return child.needsSchema(inner) || slices.ContainsFunc(child.columns, func(c *column) bool { return c.needsSchema(inner) })
	})
}

// countsInstants reports whether a count of the type is stored as it is, times its unit.
func (c *column) countsInstants(t *connect.Type) bool {
	return t.Logical == connect.Count && c.Type == vec.Time && (t.Clock == jsontext.Instant || t.Clock == jsontext.WallClock && c.zone == time.UTC)
}

// setLogical is setJSON for a value of a type that the column needs the schema of.
func (c *column) setLogical(row int32, value string, t *connect.Type) error {
	if value == "" || value[0] == 'n' {
		return c.setJSON(row, value)
	}
	if c.countsInstants(t) {
		if count, err := strconv.ParseInt(value, 10, 64); err == nil && countsFrom(0, int64(t.Unit)).has(count) {
			c.vector.Ints[row] = count * int64(t.Unit)
			return nil
		}
	}
	if c.isCaptured && c.setMarker(row, value) {
		return nil
	}
	c.scratch = t.AppendPlain(c.scratch[:0], value)
	return c.setJSON(row, c.arena.Keep(c.scratch))
}

// store fills one of a node's columns.
func (n *node) store(c *column, row int32, value string) error {
	if n.logical != nil && (len(n.columns) == 1 || c.needsSchema(n.logical)) {
		return c.setLogical(row, value, n.logical)
	}
	return c.setJSON(row, value)
}

// connectTypeOf returns what Connect's Avro converter has noted in a type, beyond Avro's own logical types.
func connectTypeOf(t *avro.Type) *connect.Type {
	const maxTypes = 10_000 // an Avro type may hold itself
	count := 0
	var convert func(t *avro.Type, depth int) *connect.Type
	convert = func(t *avro.Type, depth int) *connect.Type {
		if count++; count > maxTypes || depth > 8 {
			return new(connect.Type)
		}
		if t.Kind == avro.Union && len(t.Branches) == 2 && t.Branches[0].Kind == avro.Null {
			return convert(t.Branches[1], depth+1)
		} else if t.Kind == avro.Union && len(t.Branches) == 2 && t.Branches[1].Kind == avro.Null {
			return convert(t.Branches[0], depth+1)
		}
		converted := connect.Named(t.ConnectName, t.ConnectScale)
		if t.Item != nil {
			converted.Item = convert(t.Item, depth+1)
		}
		for _, f := range t.Fields {
			member := convert(f.Type, depth+1)
			member.Field, converted.Fields = f.Name, append(converted.Fields, member)
		}
		return converted
	}
	return convert(t, 0)
}

var errDecimalBytes = errors.New("is not a number; if it is a decimal's bytes, only a schema tells its scale: " +
	"set the connector's decimal.handling.mode to string, or its value.converter.schemas.enable to true")

// mayBeDecimalBytes reports whether a text is base64 that, unless Connect surely wrote it, does not look like a word.
func (c *column) mayBeDecimalBytes(text string) bool {
	const maxLength = 48
	if c.hasNotation || text == "" || len(text) > maxLength {
		return false
	}
	_, err := base64.StdEncoding.DecodeString(text)
	isWord := strings.Trim(text[1:], "abcdefghijklmnopqrstuvwxyz") == "" || text == "NULL" || text == "NONE"
	return err == nil && (c.isCaptured || !isWord && !isDigit(text[0]))
}
