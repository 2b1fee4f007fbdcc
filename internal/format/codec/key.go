package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

const maxLeaves = 256

// A leaf is a number, a string or a time within a key.
type leaf struct {
	kind         reflect.Kind // Struct for a time
	offset, size uintptr
}

// IsString reports whether a T, as a value or as a key, is encoded as its own bytes.
func IsString[T any]() bool { return reflect.TypeFor[T]().Kind() == reflect.String }

// AsString returns a T for which IsString holds.
func AsString[T any](v T) string { return *as[string](&v) }

// FromString undoes AsString.
func FromString[T any](s string) (v T) {
	*as[string](&v) = s
	return v
}

// Keys returns a codec whose bytes sort as the keys do, field by field, or why T cannot be a key.
// Equal instants are one key, as are 0 and -0. NaN is none.
func Keys[T any]() (Codec[T], error) {
	if IsString[T]() {
		return text[T](), nil
	}
	leaves, err := leavesOf(reflect.TypeFor[T](), 0, nil)
	return Codec[T]{
		Format: keyFormat(reflect.TypeFor[T]()),
		Append: func(dst []byte, key T) (_ []byte, err error) {
			for i := 0; i < len(leaves) && err == nil; i++ {
				dst, err = leaves[i].append(dst, unsafe.Add(unsafe.Pointer(&key), leaves[i].offset))
			}
			return dst, err
		},
		Decode: func(encoded string) (key T, _ error) {
			r := wire.NewReader(vec.AsBytes(encoded))
			for _, l := range leaves {
				l.read(&r, unsafe.Add(unsafe.Pointer(&key), l.offset))
			}
			return key, r.Err()
		},
	}, err
}

// keyFormat has the fields' names, because two of one type could change places unnoticed.
func keyFormat(t reflect.Type) string {
	switch {
	case t == timeType:
		return "time"
	case t.Kind() == reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), keyFormat(t.Elem()))
	case t.Kind() == reflect.Int || t.Kind() == reflect.Uint:
		return fmt.Sprintf("%s%d", t.Kind(), 8*t.Size())
	case t.Kind() != reflect.Struct:
		return t.Kind().String()
	}
	var fields []string
	for field := range t.Fields() {
		fields = append(fields, field.Name+" "+keyFormat(field.Type))
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func leavesOf(t reflect.Type, offset uintptr, leaves []leaf) (_ []leaf, err error) {
	switch {
	case len(leaves) >= maxLeaves:
		return nil, fmt.Errorf("a key has at most %d numbers, strings and times", maxLeaves)
	case t == timeType || isNumber(t.Kind()) || t.Kind() == reflect.String:
		return append(leaves, leaf{t.Kind(), offset, t.Size()}), nil
	case t.Kind() == reflect.Array:
		for i := 0; i < t.Len() && err == nil && t.Size() > 0; i++ {
			leaves, err = leavesOf(t.Elem(), offset+uintptr(i)*t.Elem().Size(), leaves)
		}
		return leaves, err
	case t.Kind() != reflect.Struct:
		return nil, fmt.Errorf("a key is made of numbers, strings, times, arrays and structs, and cannot have a %s", t)
	}
	for field := range t.Fields() {
		if !field.IsExported() {
			return nil, fmt.Errorf("the field %s of %s is unexported, so it cannot be in a key", field.Name, t)
		}
		if leaves, err = leavesOf(field.Type, offset+field.Offset, leaves); err != nil {
			return nil, err
		}
	}
	return leaves, nil
}

var errNaN = errors.New("NaN cannot be in a key, because it equals nothing")

// Within a key, a string's zero bytes are followed by escaped, and its end is two of them.
const escaped = 0xFF

func (l leaf) append(dst []byte, p unsafe.Pointer) ([]byte, error) {
	switch l.kind {
	case reflect.String:
		for rest, more := *(*string)(p), true; more; {
			var part string
			part, rest, more = strings.Cut(rest, "\x00")
			dst = append(append(dst, part...), 0, escaped)
		}
		dst[len(dst)-1] = 0
		return dst, nil
	case reflect.Struct:
		t := *(*time.Time)(p)
		return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, vec.IntWord(t.Unix())), uint32(t.Nanosecond())), nil
	}
	word, sign := l.load(p), l.sign()
	switch {
	case l.isSigned():
		word ^= sign
	case l.kind == reflect.Float32 && math.IsNaN(float64(*(*float32)(p))), l.kind == reflect.Float64 && math.IsNaN(*(*float64)(p)):
		return dst, errNaN
	case l.isFloat() && word > sign:
		word = ^word
	case l.isFloat():
		word |= sign
	}
	return binary.BigEndian.AppendUint64(dst, word<<(64-8*l.size))[:len(dst)+int(l.size)], nil
}

func (l leaf) read(r *wire.Reader, p unsafe.Pointer) {
	if l.kind == reflect.String {
		var text strings.Builder
		for more := true; more; {
			text.Write(r.Take(uint64(strings.IndexByte(vec.AsString(r.Rest()), 0))))
			if r.Byte(); r.Byte() == escaped {
				text.WriteByte(0)
			} else {
				more = false
			}
		}
		*(*string)(p) = text.String()
		return
	}
	if l.kind == reflect.Struct {
		*(*time.Time)(p) = time.Unix(vec.WordInt(r.Uint64()), int64(readWord(r, 4))).UTC()
		return
	}
	switch word, sign := readWord(r, l.size), l.sign(); {
	case l.isSigned(), l.isFloat() && word >= sign:
		l.store(p, word^sign)
	case l.isFloat():
		l.store(p, ^word)
	default:
		l.store(p, word)
	}
}

func readWord(r *wire.Reader, size uintptr) (word uint64) {
	for _, b := range r.Take(uint64(size)) {
		word = word<<8 | uint64(b)
	}
	return word
}

func (l leaf) sign() uint64   { return 1 << (8*l.size - 1) }
func (l leaf) isSigned() bool { return l.kind >= reflect.Int && l.kind <= reflect.Int64 }
func (l leaf) isFloat() bool  { return l.kind == reflect.Float32 || l.kind == reflect.Float64 }

func (l leaf) load(p unsafe.Pointer) uint64 {
	switch l.size {
	case 1:
		return uint64(*(*uint8)(p))
	case 2:
		return uint64(*(*uint16)(p))
	case 4:
		return uint64(*(*uint32)(p))
	}
	return *(*uint64)(p)
}

func (l leaf) store(p unsafe.Pointer, word uint64) {
	switch l.size {
	case 1:
		*(*uint8)(p) = uint8(word)
	case 2:
		*(*uint16)(p) = uint16(word)
	case 4:
		*(*uint32)(p) = uint32(word)
	default:
		*(*uint64)(p) = word
	}
}
