package dataflow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
)

// isText reports whether a record is a value's own bytes. For other types it is JSON.
func isText(t reflect.Type) bool {
	return t == reflect.TypeFor[[]byte]() || t.Kind() == reflect.String && !codec.HasOwnJSON(t)
}

// appendText appends what a pointer points to as a record.
func appendText(dst []byte, pointer any) ([]byte, error) {
	switch p := pointer.(type) {
	case *string:
		return append(dst, *p...), nil
	case *[]byte:
		return append(dst, *p...), nil
	}
	if v := reflect.ValueOf(pointer).Elem(); isText(v.Type()) {
		return append(dst, v.String()...), nil
	}
	return appendJSON(dst, pointer)
}

// readText undoes appendText.
func readText[T any](text string) (v T, _ error) {
	switch {
	case !isText(reflect.TypeFor[T]()):
		err := json.Unmarshal([]byte(text), &v)
		return v, err
	case codec.IsString[T]():
		return codec.FromString[T](strings.Clone(text)), nil
	}
	*any(&v).(*[]byte) = []byte(text)
	return v, nil
}

func appendJSON(dst []byte, pointer any) ([]byte, error) {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(pointer); err != nil {
		return dst, err
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), nil
}

// show never fails: a value that has no JSON, such as NaN, becomes a string.
func show(pointer any, write func([]byte, any) ([]byte, error)) []byte {
	text, err := func() (_ []byte, err error) {
		defer guard.Recover(&err)
		return write(nil, pointer)
	}()
	if err != nil {
		text, _ = appendJSON(nil, fmt.Sprintf("a %v without JSON: %v", reflect.TypeOf(pointer).Elem(), err))
	}
	return text
}

// shownAs tells the types whose JSON is a number from all others.
func shownAs[T any]() vec.Type {
	switch v := reflect.New(reflect.TypeFor[T]()).Elem(); {
	case codec.HasOwnJSON(v.Type()):
	case v.CanInt(), v.CanUint():
		return vec.Int
	case v.CanFloat():
		return vec.Float
	}
	return vec.JSON
}
