package avro

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
)

// The functions here take a place in a record, and return the place after what they passed over, or Malformed.
// They take Malformed too, and hand it on.

// Malformed stands for a place after data that does not fit its schema, or is past a limit.
const Malformed = -1

const (
	maxDepth     = 256
	maxJSONBytes = 64 << 20
)

// ReadLong reads an int, a long, a length or an index.
func ReadLong(data string, at int) (int64, int) {
	var n uint64
	for shift := uint(0); uint(at) < uint(len(data)) && shift < 64; shift += 7 {
		b := data[at]
		n, at = n|uint64(b&0x7F)<<shift, at+1
		if b < 0x80 {
			return int64(n>>1) ^ -int64(n&1), at
		}
	}
	return 0, Malformed
}

// ReadString reads a string or bytes.
func ReadString(data string, at int) (string, int) {
	size, at := ReadLong(data, at)
	return readFixed(data, at, size)
}

func readFixed(data string, at int, size int64) (string, int) {
	if at < 0 || uint64(size) > uint64(len(data)-at) {
		return "", Malformed
	}
	return data[at : at+int(size)], at + int(size)
}

// ReadDouble reads a double.
func ReadDouble(data string, at int) (float64, int) {
	bits, at := readFixed(data, at, 8)
	if at < 0 {
		return 0, at
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(vec.AsBytes(bits))), at
}

// ReadIndex reads the number of one of so many branches or symbols.
func ReadIndex(data string, at, count int) (int, int) {
	index, at := ReadLong(data, at)
	if uint64(index) >= uint64(count) {
		return 0, Malformed
	}
	return int(index), at
}

// readBlock starts the next run of an array's or map's items. There are none at its end, or after a fault.
func readBlock(data string, at int) (count int64, next int) {
	if count, at = ReadLong(data, at); count < 0 {
		_, at = ReadLong(data, at) // the run's size
		count = -count
	}
	if at < 0 || count < 0 {
		return 0, Malformed
	}
	return count, at
}

// Skip passes over a value.
func (t *Type) Skip(data string, at int) int { return t.skip(data, at, 0) }

func (t *Type) skip(data string, at, depth int) int {
	if at < 0 || depth > maxDepth {
		return Malformed
	}
	switch t.Kind {
	case Boolean:
		_, at = readFixed(data, at, 1)
	case Long, Enum:
		_, at = ReadLong(data, at)
	case Float:
		_, at = readFixed(data, at, 4)
	case Double:
		_, at = readFixed(data, at, 8)
	case Fixed:
		_, at = readFixed(data, at, int64(t.Size))
	case Bytes, String:
		_, at = ReadString(data, at)
	case Union:
		var branch int
		if branch, at = ReadIndex(data, at, len(t.Branches)); at >= 0 {
			at = t.Branches[branch].skip(data, at, depth)
		}
	case Record:
		for i := 0; i < len(t.Fields) && at >= 0 && !t.isEmpty; i++ {
			at = t.Fields[i].Type.skip(data, at, depth+1)
		}
	case Array, Map:
		var count int64
		for count, at = readBlock(data, at); count > 0; count, at = readBlock(data, at) {
			for ; count > 0 && at >= 0 && (t.Kind == Map || !t.Item.isEmpty); count-- {
				if t.Kind == Map {
					_, at = ReadString(data, at)
				}
				at = t.Item.skip(data, at, depth+1)
			}
		}
	}
	return at
}

// AppendJSON writes a value as JSON, with unions unwrapped.
func (t *Type) AppendJSON(dst []byte, data string, at int) ([]byte, int) {
	return t.appendJSON(dst, data, at, 0)
}

func (t *Type) appendJSON(dst []byte, data string, at, depth int) ([]byte, int) {
	if at < 0 || depth > maxDepth || len(dst) > maxJSONBytes {
		return dst, Malformed
	}
	switch t.Kind {
	case Union:
		branch, at := ReadIndex(data, at, len(t.Branches))
		if at < 0 {
			return dst, at
		}
		return t.Branches[branch].appendJSON(dst, data, at, depth)
	case Record:
		dst = append(dst, '{')
		for i := 0; i < len(t.Fields) && at >= 0; i++ {
			dst, at = t.Fields[i].Type.appendJSON(jsontext.AppendKey(dst, t.Fields[i].Name), data, at, depth+1)
		}
		return append(dst, '}'), at
	case Array, Map:
		brackets := "[]"
		if t.Kind == Map {
			brackets = "{}"
		}
		dst = append(dst, brackets[0])
		var count int64
		for count, at = readBlock(data, at); count > 0; count, at = readBlock(data, at) {
			for ; count > 0 && at >= 0; count-- {
				if dst = jsontext.AppendComma(dst); t.Kind == Map {
					var key string
					key, at = ReadString(data, at)
					dst = append(jsontext.AppendString(dst, key), ':')
				}
				dst, at = t.Item.appendJSON(dst, data, at, depth+1)
			}
		}
		return append(dst, brackets[1]), at
	}
	end := t.skip(data, at, depth)
	if end < 0 {
		return dst, end
	}
	dst, ok := t.appendScalar(dst, data[at:end])
	if !ok {
		return dst, Malformed
	}
	return dst, end
}

func (t *Type) appendScalar(dst []byte, value string) (_ []byte, ok bool) {
	switch t.Kind {
	case Null:
		return append(dst, "null"...), true
	case Boolean:
		return strconv.AppendBool(dst, value[0] == 1), value[0] <= 1
	case Long:
		n, _ := ReadLong(value, 0)
		if t.Clock != 0 {
			return jsontext.AppendCount(dst, n, t.Unit, t.Clock), true
		}
		return strconv.AppendInt(dst, n, 10), true
	case Float:
		return jsontext.AppendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(vec.AsBytes(value)))), 32), true
	case Double:
		f, _ := ReadDouble(value, 0)
		return jsontext.AppendFloat(dst, f, 64), true
	case Enum:
		symbol, end := ReadIndex(value, 0, len(t.Symbols))
		if end < 0 {
			return dst, false
		}
		return jsontext.AppendString(dst, t.Symbols[symbol]), true
	case String, Bytes:
		value, _ = ReadString(value, 0)
	}
	switch {
	case t.isJSON && json.Valid(vec.AsBytes(value)):
		return jsontext.AppendCompact(dst, value), true
	case t.Kind == String:
		return jsontext.AppendString(dst, value), true
	case t.isDecimal:
		return jsontext.AppendDecimal(dst, value, t.scale), true
	case t.isUUID:
		return jsontext.AppendUUID(dst, value), true
	}
	return jsontext.AppendBytes(dst, value), true
}
