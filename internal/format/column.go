package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/connect"
)

// A column converts one field's texts, and stores them in its vector.
type column struct {
	*field
	index       int // among the declared fields
	isEventTime bool
	feedsTime   bool // it is the event time, or that is computed from it
	nulls       []string
	zone        *time.Location
	charset     charset
	arena       *vec.Arena
	vector      *vec.Vector
	repeated    *[]repeatedTime // of the batch; nil to take the later instant
	item        *column         // of a list
	scratch     []byte
	notation    *notation // of a number
	hasNotation bool      // its format could have one
	isCaptured  bool      // by Debezium
	isUnchanged bool      // the record at hand has Debezium's placeholder for it

	// Bit n is set if one of the nulls has n bytes, modulo 64.
	nullLengths uint64
	// A run of digits within counts is stored as that many units.
	unit   int64
	counts countRange
}

// A countRange is the whole numbers that a shortcut may store. The general path judges the others.
type countRange struct{ least, span uint64 }

// countsFrom ends where a time would stop being a plain count of nanoseconds.
func countsFrom(least, unit int64) countRange {
	return countRange{uint64(least), uint64(calendar.NearLimit/unit - 1 - least)}
}

func (r countRange) has(count int64) bool { return uint64(count)-r.least <= r.span }

// A shortcut is what a quick path may do with a plain value, without calling on its column.
type shortcut uint8

const (
	noShortcut shortcut = iota
	passOver            // nothing uses it
	storeText           // printable ASCII
	storeCount          // up to 15 digits
)

func (s *Spec) newColumn(index int, arena *vec.Arena) *column {
	c := &column{
		field: &s.fields[index], index: index, isEventTime: index == s.TimeField,
		nulls: s.Nulls, zone: s.Zone, arena: arena, repeated: new([]repeatedTime),
	}
	c.feedsTime = c.isEventTime || slices.Contains(s.TimeInputs, index)
	if c.inValue() || c.metadata == recordValue {
		c.charset, c.hasNotation = s.charset, s.Kind.isIn(textKinds)
		if c.Type.IsNumber() {
			c.notation = s.notation
		}
	}
	for _, text := range c.nulls {
		c.nullLengths |= 1 << (len(text) & 63)
	}
	if s.Changes == Debezium && c.inValue() && !c.inEnvelope {
		c.capture()
	}
	c.unit = powerOfTen(c.time.scale)
	if c.Type.IsDecimal() {
		c.unit = vec.Pow10(c.Type.Scale())
	}
	c.counts = countsFrom(c.time.leastSureCount(), c.unit)
	if c.Type.IsList() {
		item, itemField := *c, *c.field
		itemField.Type = c.Type.Item()
		item.field, c.item = &itemField, &item
	}
	return c
}

// shortcutFor returns the shortcut for a value that these columns read, and the column that it fills.
func shortcutFor(columns []*column) (shortcut, *column) {
	if len(columns) == 0 {
		return passOver, nil
	}
	c := columns[0]
	allDigits := func(text string) bool { return text != "" && skipDigits(text, 0) == len(text) }
	switch {
	case len(columns) > 1:
	case c.Type == vec.String:
		return storeText, c
	case c.countsWholeNumbers() && !slices.ContainsFunc(c.nulls, allDigits):
		return storeCount, c
	}
	return noShortcut, nil
}

func (c *column) mayBeNull(length int) bool { return c.nullLengths>>(length&63)&1 != 0 }

// setCell is set for formats that write null as nothing.
func (c *column) setCell(row int32, text string) error {
	if c.Type != vec.String {
		text = trimSpace(text)
	}
	if text == "" {
		c.vector.SetNull(row)
		return nil
	}
	return c.set(row, text)
}

// set stores the value of a text, which must last as long as the batch.
func (c *column) set(row int32, text string) (err error) {
	v := c.vector
	if c.Type != vec.String {
		text = trimSpace(text)
	}
	if c.mayBeNull(len(text)) && slices.Contains(c.nulls, text) {
		v.SetNull(row)
		return nil
	}
	written := text
	if c.notation != nil {
		if text, err = c.plainNumber(text); err != nil {
			if plain := respell(written); plain != written {
				return c.set(row, plain)
			}
			return err
		}
	}
	switch c.Type {
	case vec.String:
		v.Strings[row], err = text, c.charset.check(text)
	case vec.Int:
		v.Ints[row], err = parseScaled(text, 0)
	case vec.Float:
		v.Floats[row], err = parseFloat(text)
	case vec.Bool:
		v.Ints[row], err = parseBool(text)
	case vec.Time:
		err = c.setTime(row, text)
	case vec.Date:
		v.Ints[row], err = c.parseDate(text)
	case vec.JSON:
		v.Strings[row], err = c.parseDocument(text)
	default:
		if c.item != nil {
			return c.setList(row, text)
		}
		v.Ints[row], err = parseDecimal(text, c.Type)
	}
	if err == nil {
		return nil
	}
	if errors.Is(err, errNotNumber) {
		if plain := respell(written); plain != written {
			return c.set(row, plain)
		}
		if plain, ok := connect.AppendVariableDecimal(nil, written); ok {
			return c.set(row, string(plain))
		}
		if c.mayBeDecimalBytes(written) {
			err = errDecimalBytes
		} else if amount := c.explainAmount(written); amount != nil {
			return amount
		}
	}
	if errors.Is(err, errNotNumber) && c.notation == nil {
		err = c.explainNumber(text)
	}
	return fmt.Errorf("field %s: %s %w", c.Name, quote(written), err)
}

func trimSpace(text string) string {
	if text != "" && text[0] > ' ' && text[len(text)-1] > ' ' {
		return text
	}
	return strings.Trim(text, " \t\r\n")
}
