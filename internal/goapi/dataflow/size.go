package dataflow

import (
	"reflect"
	"unsafe"
)

// sampledElements bounds the time spent on one slice or map. The rest are taken to be like these.
const sampledElements = 64

// sizeOf estimates the memory that values keep alive.
func sizeOf[T any](values []T) int {
	var s sizer
	all := reflect.ValueOf(values)
	bytes := len(values) * int(all.Type().Elem().Size())
	for i := range values {
		bytes += s.behind(all.Index(i))
	}
	return bytes
}

// A sizer counts what a pointer, map or slice refers to once, which also ends cycles.
type sizer struct{ seen map[unsafe.Pointer]bool }

// behind is the memory that a value refers to, besides its own. A value may point to something that
// other goroutines change, and to read that could crash the program. So pointers, maps and
// interfaces in unexported fields are not followed, and a struct with a lock is not entered.
func (s *sizer) behind(v reflect.Value) (bytes int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Struct:
		for i := range v.NumField() {
			bytes += s.behind(v.Field(i))
		}
	case reflect.Array:
		return s.behindElements(v)
	case reflect.Slice:
		if v.Len() > 0 && (isNumber(v.Type().Elem()) || s.isNew(v)) {
			return v.Len()*int(v.Type().Elem().Size()) + s.behindElements(v)
		}
	case reflect.Interface:
		if v.CanInterface() && !v.IsNil() {
			return s.whole(v.Elem())
		}
	case reflect.Pointer:
		if v.CanInterface() && !v.IsNil() && s.isNew(v) && !hasLock(v.Type().Elem()) {
			return s.whole(v.Elem())
		}
	case reflect.Map:
		if v.CanInterface() && v.Len() > 0 && s.isNew(v) {
			sampled := 0
			for entries := v.MapRange(); sampled < sampledElements && entries.Next(); sampled++ {
				bytes += s.whole(entries.Key()) + s.whole(entries.Value())
			}
			return bytes * v.Len() / sampled
		}
	}
	return bytes
}

func (s *sizer) whole(v reflect.Value) int { return int(v.Type().Size()) + s.behind(v) }

func (s *sizer) behindElements(list reflect.Value) (bytes int) {
	sampled := min(list.Len(), sampledElements)
	if sampled == 0 || isNumber(list.Type().Elem()) {
		return 0
	}
	for i := range sampled {
		bytes += s.behind(list.Index(i * list.Len() / sampled))
	}
	return bytes * list.Len() / sampled
}

func (s *sizer) isNew(v reflect.Value) bool {
	if s.seen[v.UnsafePointer()] {
		return false
	}
	if s.seen == nil {
		s.seen = map[unsafe.Pointer]bool{}
	}
	s.seen[v.UnsafePointer()] = true
	return true
}

func isNumber(t reflect.Type) bool { return t.Kind() <= reflect.Complex128 }

func hasLock(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for field := range t.Fields() {
		of := field.Type
		if of.Kind() == reflect.Pointer {
			of = of.Elem()
		}
		if of.PkgPath() == "sync" || hasLock(field.Type) {
			return true
		}
	}
	return false
}
