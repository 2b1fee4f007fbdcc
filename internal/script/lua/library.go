package lua

import (
	"maps"
	"slices"
	"strconv"
	"strings"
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

// newLibrary returns all that a script can reach.
func newLibrary() *Table {
	library := baseLibrary().table()
	library.AddField("string", stringLibrary().table().Value())
	library.AddField("table", tableLibrary().table().Value())
	library.AddField("math", mathLibrary().Value())
	return library
}

func (m *Machine) badArgument(args []Value, i int, wanted string) {
	m.fail("bad argument #%d (%s expected, got %s)", i+1, wanted, at(args, i).Kind)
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
	next := func(m *Machine, args []Value) { m.push(m.next(m.tableAt(args, 0), at(args, 1))) }
	nextKey, nextItem := native(next), native(func(m *Machine, args []Value) {
		i := Int(m.intAt(args, 1) + 1)
		if item := m.tableAt(args, 0).get(i); item.Kind != NilKind {
			m.push(i, item)
		}
	})
	return natives{
		"next":     next,
		"pairs":    func(m *Machine, args []Value) { m.push(nextKey, m.tableAt(args, 0).Value()) },
		"ipairs":   func(m *Machine, args []Value) { m.push(nextItem, m.tableAt(args, 0).Value(), Int(0)) },
		"type":     func(m *Machine, args []Value) { m.push(String(at(args, 0).Kind.String())) },
		"tostring": func(m *Machine, args []Value) { m.push(String(at(args, 0).String())) },
		"error":    func(m *Machine, args []Value) { m.throw(at(args, 0)) },
		"tonumber": toNumber,
		"pcall":    protectedCall,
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
	switch v := at(args, 0); {
	case at(args, 1).Kind != NilKind:
		m.spend(len(v.Text))
		base := m.intAt(args, 1)
		if n, err := strconv.ParseInt(strings.Trim(m.stringAt(args, 0), spaces), int(base), 64); err == nil && base >= 2 {
			m.push(Int(n))
		} else {
			m.push(Value{})
		}
	case v.IsNumber():
		m.push(v)
	default:
		m.spend(len(v.Text))
		m.push(parseNumber(v.Text))
	}
}

func protectedCall(m *Machine, args []Value) {
	base, depth, line := len(m.stack), m.depth, m.line
	if err := catch(func() {
		fn := m.callable(at(args, 0), "")
		m.push(Bool(true))
		m.push(args[1:]...)
		m.call(fn, base+1)
	}); err != nil {
		if err.isLimit {
			panic(err)
		}
		m.stack, m.depth, m.line = m.stack[:base], depth, line
		m.push(Bool(false), err.thrown)
	}
}
