package orc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

type kind uint64

const (
	booleanKind kind = iota
	byteKind
	shortKind
	intKind
	longKind
	floatKind
	doubleKind
	stringKind
	binaryKind
	timestampKind
	listKind
	mapKind
	structKind
	unionKind
	decimalKind
	dateKind
	varcharKind
	charKind
	instantKind
	geometryKind
	geographyKind
)

// A column writes the values of one of the schema's types. A child has none for its parent's nulls.
type column struct {
	file     *File
	id       uint64
	kind     kind
	children []*column
	keys     []string // of a struct's children

	// Of the stripe at hand:
	present    *byteRuns // nil if no value is null
	appendNext func(dst []byte) []byte

	scratch []byte
}

var errLongRow = fmt.Errorf("a row has more than %d MiB", maxRowBytes>>20)

func (f *File) newColumn(id uint64, depth int) (*column, error) {
	t := f.types[id]
	c := &column{file: f, id: id, kind: t.kind}
	if t.kind > geographyKind {
		return c, unsupported{fmt.Errorf("the ORC file has a column of the unknown type %d", t.kind)}
	} else if depth > maxDepth {
		return c, unsupported{fmt.Errorf("the ORC file's types nest more than %d deep", maxDepth)}
	}
	for _, id := range t.children {
		child, err := f.newColumn(id, depth+1)
		if err != nil {
			return c, err
		}
		c.children = append(c.children, child)
	}
	for _, name := range t.names {
		c.keys = append(c.keys, keyOf(name))
	}
	return c, nil
}

// stream returns an empty one where the stripe has none, as it may for a column of nulls.
func (c *column) stream(kind uint64) *stream {
	return c.file.open(c.file.stripe.streams[streamID{c.id, kind}])
}

func (c *column) ints(kind uint64, isSigned bool) *intRuns {
	return &intRuns{in: c.stream(kind), isSigned: isSigned, isV2: c.file.stripe.encodings[c.id].isV2}
}

func (c *column) openPresent() {
	if c.present = nil; c.file.stripe.streams[streamID{c.id, presentStream}].size > 0 {
		c.present = &byteRuns{in: c.stream(presentStream)}
	}
}

// open starts on the file's stripe.
func (c *column) open() {
	c.openPresent()
	c.appendNext = c.newReader()
	for _, child := range c.children {
		child.open()
	}
}

func (c *column) isNull() bool { return c.present != nil && !c.present.nextBit() }

func (c *column) append(dst []byte) []byte {
	if len(dst) > maxRowBytes {
		c.file.fail(errLongRow)
	}
	if c.file.err != nil || c.isNull() {
		return append(dst, "null"...)
	}
	return c.appendNext(dst)
}

func (c *column) newReader() func(dst []byte) []byte {
	switch c.kind {
	case booleanKind:
		data := &byteRuns{in: c.stream(dataStream)}
		return func(dst []byte) []byte { return strconv.AppendBool(dst, data.nextBit()) }
	case byteKind:
		data := &byteRuns{in: c.stream(dataStream)}
		return func(dst []byte) []byte { return strconv.AppendInt(dst, int64(int8(data.next())), 10) }
	case shortKind, intKind, longKind:
		data := c.ints(dataStream, true)
		return func(dst []byte) []byte { return strconv.AppendInt(dst, data.next(), 10) }
	case floatKind, doubleKind:
		return c.floatReader()
	case stringKind, varcharKind, charKind:
		return c.textReader(jsontext.AppendString)
	case decimalKind:
		return c.decimalReader()
	case dateKind:
		data := c.ints(dataStream, true)
		return func(dst []byte) []byte {
			return jsontext.AppendCount(dst, c.file.gregorian(data.next()), jsontext.Day, jsontext.Date)
		}
	case timestampKind, instantKind:
		return c.timeReader()
	case structKind:
		return c.appendStruct
	case listKind, mapKind:
		lengths := c.ints(lengthStream, false)
		return func(dst []byte) []byte { return c.appendItems(dst, uint64(lengths.next())) }
	case unionKind:
		tags := &byteRuns{in: c.stream(dataStream)}
		return func(dst []byte) []byte {
			if tag := int(tags.next()); tag < len(c.children) {
				return c.children[tag].append(dst)
			}
			c.file.fail(errors.New("a union's value is of none of its types"))
			return append(dst, "null"...)
		}
	}
	return c.textReader(jsontext.AppendBytes)
}

func (c *column) floatReader() func(dst []byte) []byte {
	data := c.stream(dataStream)
	return func(dst []byte) []byte {
		if c.kind == floatKind {
			if b := data.bytes(4, &c.scratch); b != nil {
				return jsontext.AppendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(b))), 32)
			}
		} else if b := data.bytes(8, &c.scratch); b != nil {
			return jsontext.AppendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(b)), 64)
		}
		return append(dst, "null"...)
	}
}

func (c *column) textReader(write func(dst []byte, text string) []byte) func(dst []byte) []byte {
	lengths, e := c.ints(lengthStream, false), c.file.stripe.encodings[c.id]
	data := c.stream(dataStream)
	appendNext := func(dst []byte) []byte {
		return write(dst, vec.AsString(data.bytes(uint64(lengths.next()), &c.scratch)))
	}
	if !e.isDictionary {
		return appendNext
	}
	data = c.stream(dictionaryStream)
	var entries []byte // as JSON
	starts := []int32{0}
	for i := uint64(0); i < e.dictionarySize && c.file.err == nil; i++ {
		entries = appendNext(entries)
		if starts = append(starts, int32(len(entries))); len(entries)+4*len(starts) > maxRowBytes {
			c.file.fail(fmt.Errorf("a dictionary has more than %d MiB", maxRowBytes>>20))
		}
	}
	indexes := c.ints(dataStream, false)
	return func(dst []byte) []byte {
		if i := uint64(indexes.next()); i < uint64(len(starts)-1) {
			return append(dst, entries[starts[i]:starts[i+1]]...)
		}
		c.file.fail(errors.New("a value is not in its dictionary"))
		return append(dst, "null"...)
	}
}

func (c *column) appendStruct(dst []byte) []byte {
	dst = append(dst, '{')
	for i, child := range c.children {
		dst = child.append(append(jsontext.AppendComma(dst), c.keys[i]...))
	}
	return append(dst, '}')
}

// appendItems writes a list as an array, and a map as an object.
func (c *column) appendItems(dst []byte, count uint64) []byte {
	brackets := "[]"
	if c.kind == mapKind {
		brackets = "{}"
	}
	if count > maxRowBytes {
		c.file.fail(errLongRow)
	}
	dst = append(dst, brackets[0])
	for ; count > 0 && c.file.err == nil; count-- {
		dst = jsontext.AppendComma(dst)
		start := len(dst)
		if dst = c.children[0].append(dst); c.kind == listKind {
			continue
		}
		if dst[start] != '"' {
			dst = jsontext.AppendString(dst[:start], string(dst[start:]))
		}
		dst = c.children[1].append(append(dst, ':'))
	}
	return append(dst, brackets[1])
}
