package lua

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

type natives map[string]func(m *Machine, args []Value)

func native(fn func(*Machine, []Value)) Value {
	return Value{Kind: FunctionKind, fn: &function{native: fn}}
}

func (n natives) table() *Table {
	t := &Table{frozen: true}
	for _, name := range slices.Sorted(maps.Keys(n)) {
		t.AddField(name, native(n[name]))
	}
	return t
}

var sharedLibrary = sync.OnceValue(newLibrary) // nothing can change it

// newLibrary returns all that a script can reach.
func newLibrary() *Table {
	library := baseLibrary().table()
	library.AddField("string", stringLibrary().table().Value())
	library.AddField("table", tableLibrary().table().Value())
	library.AddField("math", mathLibrary().Value())
	library.AddField("utf8", utf8Library().Value())
	return library
}

func (m *Machine) badArgument(args []Value, i int, wanted string) {
	m.fail("bad argument #%d (%s expected, got %s)", i+1, wanted, at(args, i).Kind)
}

// anyAt takes nil too, but only if it was passed.
func (m *Machine) anyAt(args []Value, i int) Value {
	if i >= len(args) {
		m.fail("bad argument #%d (value expected)", i+1)
	}
	return args[i]
}

func (m *Machine) tableAt(args []Value, i int) *Table {
	if at(args, i).Kind != TableKind {
		m.badArgument(args, i, "table")
	}
	return args[i].Table
}

func (m *Machine) stringAt(args []Value, i int) string {
	if v := at(args, i); v.Kind != StringKind && !v.IsNumber() {
		m.badArgument(args, i, "string")
	}
	return args[i].String()
}

func (m *Machine) numberAt(args []Value, i int) Value {
	if v := at(args, i); v.Kind != StringKind && !v.IsNumber() {
		m.badArgument(args, i, "number")
	}
	return m.number(args[i], "")
}

func (m *Machine) intAt(args []Value, i int) int64 { return m.whole(m.numberAt(args, i)) }

func (m *Machine) optionalInt(args []Value, i int, byDefault int64) int64 {
	if at(args, i).Kind == NilKind {
		return byDefault
	}
	return m.intAt(args, i)
}

func (m *Machine) optionalString(args []Value, i int) string {
	if at(args, i).Kind == NilKind {
		return ""
	}
	return m.stringAt(args, i)
}

func (m *Machine) throw(v Value) {
	m.spend(100)
	panic(&Error{Line: m.line, Message: v.String(), thrown: v})
}

func baseLibrary() natives {
	next := func(m *Machine, args []Value) {
		if key, v := m.next(m.tableAt(args, 0), at(args, 1)); key.Kind != NilKind {
			m.push(key, v)
		} else {
			m.push(key)
		}
	}
	nextKey, nextItem := native(next), native(func(m *Machine, args []Value) {
		i := Int(m.intAt(args, 1) + 1)
		if item := m.tableAt(args, 0).get(i); item.Kind != NilKind {
			m.push(i, item)
		}
	})
	return natives{
		"next":     next,
		"pairs":    func(m *Machine, args []Value) { m.push(nextKey, m.tableAt(args, 0).Value(), Value{}) },
		"ipairs":   func(m *Machine, args []Value) { m.push(nextItem, m.tableAt(args, 0).Value(), Int(0)) },
		"type":     func(m *Machine, args []Value) { m.push(String(m.anyAt(args, 0).Kind.String())) },
		"tostring": func(m *Machine, args []Value) { m.push(String(m.anyAt(args, 0).String())) },
		"error":    func(m *Machine, args []Value) { m.throw(at(args, 0)) },
		"tonumber": toNumber,
		"pcall": func(m *Machine, args []Value) {
			if err := m.protect(m.anyAt(args, 0), args[1:]); err != nil {
				m.push(Bool(false), err.thrown)
			}
		},
		"xpcall": func(m *Machine, args []Value) {
			m.callable(at(args, 1), " (the handler)")
			if err := m.protect(args[0], args[2:]); err != nil {
				m.push(Bool(false), m.apply(args[1], err.thrown))
			}
		},
		"assert": func(m *Machine, args []Value) {
			if !at(args, 0).isTrue() && len(args) > 1 {
				m.throw(args[1])
			} else if !at(args, 0).isTrue() {
				m.fail("assertion failed!")
			}
			m.push(args...)
		},
		"select": func(m *Machine, args []Value) {
			if at(args, 0) == String("#") {
				m.push(Int(int64(len(args) - 1)))
				return
			}
			i := m.intAt(args, 0)
			if i < 0 {
				i += int64(len(args))
			}
			if i < 1 {
				m.fail("bad argument #1 (index out of range)")
			}
			m.push(args[min(i, int64(len(args))):]...)
		},
	}
}

func toNumber(m *Machine, args []Value) {
	v := m.anyAt(args, 0)
	m.spend(len(v.Text))
	switch {
	case at(args, 1).Kind != NilKind:
		base := m.intAt(args, 1)
		if v.Kind != StringKind {
			m.badArgument(args, 0, "string")
		} else if base < 2 || base > 36 {
			m.fail("bad argument #2 (base out of range)")
		}
		digits, negative := cutSign(strings.Trim(v.Text, spaces))
		m.push(parseWrapping(digits, base, negative))
	case v.IsNumber():
		m.push(v)
	default:
		m.push(parseNumber(v.Text))
	}
}

// protect pushes true and a call's results, or else returns its error.
func (m *Machine) protect(fn Value, args []Value) *Error {
	base, depth, line := len(m.stack), m.depth, m.line
	m.protected++
	err := catch(func() {
		m.push(Bool(true))
		m.push(args...)
		m.call(m.callable(fn, ""), base+1)
	})
	m.protected--
	if err != nil && err.isLimit {
		panic(err)
	} else if err != nil {
		m.stack, m.depth, m.line = m.stack[:base], depth, line
	}
	return err
}
