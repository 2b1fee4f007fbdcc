package codec

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
)

var timeType = reflect.TypeFor[time.Time]()

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func marshals(t reflect.Type) bool {
	return implements[cbor.Marshaler](t) || implements[encoding.BinaryMarshaler](t)
}

// checkValue refuses a type whose values would not come back as they were. within lists the types around it.
func checkValue(t reflect.Type, within []reflect.Type) error {
	switch {
	case t == timeType || t == reflect.TypeFor[big.Int]():
		return nil
	case slices.Contains(within, t):
		return fmt.Errorf("%s contains itself, so a value of it might never end; give it MarshalBinary and UnmarshalBinary", t)
	case marshals(t):
		return checkMarshaler(t)
	case isNumber(t.Kind()) || t.Kind() == reflect.String:
		return nil
	}
	switch within = append(within, t); t.Kind() {
	case reflect.Array, reflect.Slice, reflect.Pointer:
		return checkValue(t.Elem(), within)
	case reflect.Map:
		if _, err := leavesOf(t.Key(), 0, nil); err != nil {
			return fmt.Errorf("%s: %w", t, err)
		}
		return cmp.Or(checkValue(t.Key(), within), checkValue(t.Elem(), within))
	case reflect.Struct:
		return checkFields(t, within, map[string]bool{})
	case reflect.Interface:
		return fmt.Errorf("%s is an interface, whose values would lose their types", t)
	}
	return fmt.Errorf("a %s cannot be stored", t)
}

func checkMarshaler(t reflect.Type) error {
	if implements[cbor.Marshaler](t) != implements[cbor.Unmarshaler](t) ||
		!implements[cbor.Marshaler](t) && !implements[encoding.BinaryUnmarshaler](t) {
		return fmt.Errorf("%s can marshal itself but not unmarshal", t)
	}
	if t.Kind() != reflect.Struct || t.NumField() == 1 {
		return nil
	}
	for field := range t.Fields() {
		if field.Anonymous && (marshals(field.Type) || field.Type.Kind() == reflect.Pointer && marshals(field.Type.Elem())) {
			return fmt.Errorf("%s embeds %s, which would be stored in place of the whole; give that field a name", t, field.Type)
		}
	}
	return nil
}

// checkFields adds the names under which the fields are stored, those of embedded structs too.
func checkFields(t reflect.Type, within []reflect.Type, names map[string]bool) error {
	for field := range t.Fields() {
		tag := cmp.Or(field.Tag.Get("cbor"), field.Tag.Get("json"))
		name, _, _ := strings.Cut(tag, ",")
		embedded := field.Type
		if embedded.Kind() == reflect.Pointer && field.IsExported() {
			embedded = embedded.Elem()
		}
		var err error
		switch {
		case field.Name == "_":
		case tag == "-":
			return fmt.Errorf(`the field %s of %s is tagged "-", and would be lost; to keep it out of JSON alone, add the tag cbor:%q`, field.Name, t, field.Name)
		case field.Anonymous && name == "" && embedded.Kind() == reflect.Struct && !slices.Contains(within, embedded):
			err = checkFields(embedded, append(within, embedded), names)
		case !field.IsExported():
			return fmt.Errorf("the field %s of %s is unexported, and would be lost; export it, or give the type MarshalBinary and UnmarshalBinary", field.Name, t)
		case names[cmp.Or(name, field.Name)]:
			return fmt.Errorf("two fields of %s are named %s, and one would be lost", within[0], cmp.Or(name, field.Name))
		default:
			names[cmp.Or(name, field.Name)], err = true, checkValue(field.Type, within)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CheckJSON refuses a type that JSON cannot hold, or of which it would hold nothing.
func CheckJSON(t reflect.Type) error { return checkJSON(t, map[reflect.Type]bool{}) }

// HasOwnJSON reports whether a type reads or writes its JSON itself.
func HasOwnJSON(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[json.Unmarshaler](t) ||
		implements[encoding.TextMarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

func checkJSON(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || HasOwnJSON(t) {
		return nil
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map:
		return checkJSON(t.Elem(), seen)
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("JSON cannot hold a %s", t)
	case reflect.Struct:
		visible := t.NumField() == 0
		for field := range t.Fields() {
			if !field.IsExported() && !field.Anonymous || field.Tag.Get("json") == "-" {
				continue
			}
			if err := checkJSON(field.Type, seen); err != nil {
				return err
			}
			visible = true
		}
		if !visible {
			return fmt.Errorf("%s has no exported field, so its JSON is always empty", t)
		}
	}
	return nil
}

// Shape describes all that a type is made of, whatever it is called.
func Shape[T any]() string { return shape(reflect.TypeFor[T](), map[reflect.Type]bool{}) }

func shape(t reflect.Type, seen map[reflect.Type]bool) string {
	if seen[t] || marshals(t) {
		return t.Name()
	}
	text := t.Kind().String()
	switch t.Kind() {
	case reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map:
		seen[t] = true
		text += " " + shape(t.Elem(), seen)
	case reflect.Struct:
		seen[t] = true
		for field := range t.Fields() {
			text += fmt.Sprintf("{%s %s %s}", field.Name, field.Tag, shape(field.Type, seen))
		}
	}
	return text
}
