package format

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/vec"
)

// Debezium writes markers where a column has no ordinary value. PostgreSQL leaves a large value out of its log if an
// update has not changed it, and Debezium puts a placeholder there, in a form that fits the column's type.

const placeholder = "__debezium_unavailable_value"

// placeholderTexts are the placeholder as text, bytes in base64 and in hex, a UUID, and an hstore.
var placeholderTexts = []string{
	placeholder,
	"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
	"5f5f646562657a69756d5f756e617661696c61626c655f76616c7565",
	"b68a35a7-17ad-35b3-af2a-ae46edb4545a",
	`{"` + placeholder + `":"` + placeholder + `"}`,
}

// placeholderPoints stand for a geometry and a geography, as WKB in base64.
var placeholderPoints = []string{"AQEAACDmEAAAAAAA/IPXl8EAAAD8g9eXwQ==", "AQEAACDmEAAADCHn/f9/ZkAYQs77/39WQA=="}

// These give the ends of the calendar for the ways in which Debezium's releases write PostgreSQL's infinite times and dates.
var (
	infiniteTimes = map[string]string{
		`"infinity"`: lastTime, "9223372036854775807": lastTime, "9223372036825200000": lastTime,
		`"-infinity"`: firstTime, "-9223372036854775808": firstTime, "-9223372036832400000": firstTime,
	}
	infiniteDays = map[string]string{
		"2146033979": lastTime, "-2147472692": lastTime, "-622191233": lastTime, "-622191234": lastTime,
		"-2147472691": firstTime, "-625821272": firstTime,
	}
)

const firstTime, lastTime = "0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"

// capture makes a column one of a table that Debezium follows. Shortcuts then leave texts of a placeholder's length alone.
func (c *column) capture() {
	c.isCaptured = true
	for _, text := range placeholderTexts {
		c.nullLengths |= 1 << (len(text) & 63)
	}
}

// setMarker reports whether a JSON value that is not null is a marker, and stores what it means.
func (c *column) setMarker(row int32, value string) bool {
	if len(value) > len(placeholder) && isPlaceholder(value) {
		c.isUnchanged = true
		c.vector.SetNull(row)
		return true
	}
	var end string
	switch {
	case c.Type != vec.Time && c.Type != vec.Date, c.isEventTime:
	case len(value) >= len("2146033979") && len(value) <= len("-2147472692") && value[0] != '"' && c.Layout == "" && c.Type == vec.Date:
		end = infiniteDays[value]
	case value[0] == '-' || value[0] == '9' || strings.HasSuffix(value, `y"`):
		end = infiniteTimes[value]
	}
	return end != "" && c.setEnd(row, end)
}

func (c *column) setEnd(row int32, end string) bool {
	plain := column{field: &field{Field: Field{Type: c.Type}}, zone: c.zone, vector: c.vector}
	return plain.set(row, end) == nil
}

func isPlaceholder(value string) bool {
	const longest = 2048 // an array of decimals with their scales
	switch {
	case len(value) > longest:
		return false
	case value[0] == '"':
		// The second byte spares most strings the comparisons.
		return strings.IndexByte("_X5b{", value[1]) >= 0 && slices.Contains(placeholderTexts, gjson.Parse(value).Str)
	case value[0] == '{':
		return gjson.Get(value, placeholder).Str == placeholder || slices.Contains(placeholderPoints, gjson.Get(value, "wkb").Str)
	case value[0] != '[':
		return false
	}
	// An array of texts has it as its one item, and one of numbers has an item for each of its bytes.
	items, isText, isBytes := 0, false, true
	gjson.Parse(value).ForEach(func(_, item gjson.Result) bool {
		isText = items == 0 && slices.Contains(placeholderTexts, item.Str)
		isBytes = isBytes && items < len(placeholder) && item.Float() == float64(placeholder[items])
		items++
		return isText || isBytes
	})
	return isText || isBytes && items == len(placeholder)
}
