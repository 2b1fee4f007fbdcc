// Package codec encodes a Go program's values and keys for the shuffle and for state.
// Equal values have equal bytes, in any process. The encodings are stored formats.
package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"unsafe"

	"github.com/fxamacker/cbor/v2"

	"github.com/weir/weir/internal/data/vec"
)

// A Codec encodes values of one type. It is safe for concurrent use.
type Codec[T any] struct {
	// Format differs between two types unless one can read what the other wrote.
	Format string
	Append func(dst []byte, v T) ([]byte, error)
	// Decode's result shares no memory with its argument.
	Decode func(encoded string) (T, error)
}

var errMalformed = errors.New("the stored bytes do not fit the type")

// as views a value as the basic type that it is defined as.
func as[B, T any](v *T) *B { return (*B)(unsafe.Pointer(v)) }

// Values returns the codec of T, or why it would lose data. A string is its own bytes, an integer a
// varint, a float its bits, and all else is CBOR with sorted keys, so a struct may gain and lose fields.
func Values[T any]() (Codec[T], error) {
	t := reflect.TypeFor[T]()
	switch t.Kind() {
	case reflect.String:
		return text[T](), nil
	case reflect.Int:
		return integer[T, int](), nil
	case reflect.Int64:
		return integer[T, int64](), nil
	case reflect.Int32:
		return integer[T, int32](), nil
	case reflect.Float64:
		return float[T](), nil
	}
	if err := checkValue(t, nil); err != nil {
		return Codec[T]{}, err
	}
	return general[T]()
}

func text[T any]() Codec[T] {
	return Codec[T]{
		Format: "string",
		Append: func(dst []byte, v T) ([]byte, error) { return append(dst, *as[string](&v)...), nil },
		Decode: func(encoded string) (v T, _ error) {
			*as[string](&v) = strings.Clone(encoded)
			return v, nil
		},
	}
}

func integer[T any, B int | int32 | int64]() Codec[T] {
	return Codec[T]{
		Format: "int",
		Append: func(dst []byte, v T) ([]byte, error) { return binary.AppendVarint(dst, int64(*as[B](&v))), nil },
		Decode: func(encoded string) (v T, _ error) {
			n, size := binary.Varint(vec.AsBytes(encoded))
			if size <= 0 || size != len(encoded) || int64(B(n)) != n {
				return v, errMalformed
			}
			*as[B](&v) = B(n)
			return v, nil
		},
	}
}

func float[T any]() Codec[T] {
	return Codec[T]{
		Format: "float",
		Append: func(dst []byte, v T) ([]byte, error) {
			return binary.BigEndian.AppendUint64(dst, math.Float64bits(*as[float64](&v))), nil
		},
		Decode: func(encoded string) (v T, _ error) {
			if len(encoded) != 8 {
				return v, errMalformed
			}
			*as[float64](&v) = math.Float64frombits(binary.BigEndian.Uint64(vec.AsBytes(encoded)))
			return v, nil
		},
	}
}

func general[T any]() (Codec[T], error) {
	encoder, encoderErr := cbor.EncOptions{
		Sort: cbor.SortCoreDeterministic, Time: cbor.TimeRFC3339Nano, OmitEmpty: cbor.OmitEmptyGoValue,
	}.UserBufferEncMode()
	decoder, decoderErr := cbor.DecOptions{
		UTF8: cbor.UTF8DecodeInvalid, FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
		MaxNestedLevels: 1000, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()
	t := reflect.TypeFor[T]()
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return Codec[T]{
		Format: "cbor " + t.Kind().String(),
		Append: func(dst []byte, v T) ([]byte, error) {
			buffer := bytes.NewBuffer(dst)
			if err := encoder.MarshalToBuffer(&v, buffer); err != nil {
				return dst, fmt.Errorf("encoding a value: %w", err)
			}
			return buffer.Bytes(), nil
		},
		Decode: func(encoded string) (v T, _ error) {
			if err := decoder.Unmarshal(vec.AsBytes(encoded), &v); err != nil {
				return v, fmt.Errorf("%w: %w", errMalformed, err)
			}
			return v, nil
		},
	}, errors.Join(encoderErr, decoderErr)
}

// Flat reports whether a copy of a T shares no memory with the original.
func Flat[T any]() bool { return flat(reflect.TypeFor[T]()) }

func flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return flat(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !flat(field.Type) {
				return t == timeType
			}
		}
		return true
	}
	return isNumber(t.Kind())
}

func isNumber(k reflect.Kind) bool {
	return k >= reflect.Bool && k <= reflect.Float64 && k != reflect.Uintptr
}
