package lua

import (
	"math"
	"slices"
	"sort"
)

func tableLibrary() natives {
	return natives{
		"insert": func(m *Machine, args []Value) {
			t := m.tableAt(args, 0)
			end := int64(len(t.Items)) + 1
			place := end
			if len(args) > 2 {
				place = m.intAt(args, 1)
			}
			if place < 1 || place > end || len(args) < 2 || len(args) > 3 {
				m.fail("table.insert takes a table, a position within it if any, and a value")
			}
			m.spend(int(end-place) / 2)
			for i := end; i > place; i-- {
				m.set(t, Int(i), t.get(Int(i-1)))
			}
			m.set(t, Int(place), args[len(args)-1])
		},
		"remove": func(m *Machine, args []Value) {
			t := m.tableAt(args, 0)
			last := int64(len(t.Items))
			place := m.optionalInt(args, 1, last)
			if place != last && (place < 1 || place > last+1) {
				m.fail("bad argument #2 (position out of bounds)")
			}
			m.push(t.get(Int(place)))
			m.spend(int(last-place) / 2)
			for ; place < last; place++ {
				m.set(t, Int(place), t.get(Int(place+1)))
			}
			m.set(t, Int(place), Value{})
		},
		"concat": func(m *Machine, args []Value) {
			t, separator := m.tableAt(args, 0), m.optionalString(args, 1)
			var joined []byte
			for i, last := m.optionalInt(args, 2, 1), m.optionalInt(args, 3, int64(len(t.Items))); i <= last; i++ {
				m.spend(1)
				if joined = m.grow(joined, m.text(t.get(Int(i)), " (in table.concat)")); i < last {
					joined = m.grow(joined, separator)
				} else {
					break // i may be the greatest integer
				}
			}
			m.push(String(string(joined)))
		},
		"unpack": func(m *Machine, args []Value) {
			t := m.tableAt(args, 0)
			for i, last := m.optionalInt(args, 1, 1), m.optionalInt(args, 2, int64(len(t.Items))); i <= last; i++ {
				if m.push(t.get(Int(i))); i == last {
					break
				}
			}
		},
		"pack": func(m *Machine, args []Value) {
			t := m.newTable()
			m.setItems(t, args)
			m.set(t, String("n"), Int(int64(len(args))))
			m.push(t.Value())
		},
		"move": moveItems,
		"sort": func(m *Machine, args []Value) {
			t := m.tableAt(args, 0)
			m.allocate(valueBytes * len(t.Items))
			items := slices.Clone(t.Items) // the comparison may change the table
			sort.SliceStable(items, func(i, j int) bool {
				if m.spend(2); at(args, 1).Kind == NilKind {
					return m.compare(items[i], items[j]) == -1
				}
				return m.apply(args[1], items[i], items[j]).isTrue()
			})
			copy(t.Items, items)
		},
	}
}

func moveItems(m *Machine, args []Value) {
	source, first, last, to := m.tableAt(args, 0), m.intAt(args, 1), m.intAt(args, 2), m.intAt(args, 3)
	target := source
	if at(args, 4).Kind != NilKind {
		target = m.tableAt(args, 4)
	}
	if first <= last {
		count := last - first + 1
		if count <= 0 || to > math.MaxInt64-count+1 {
			m.fail("table.move would pass the greatest integer")
		}
		backwards := target == source && to > first && to <= last // or items would be overwritten before they move
		for i := range count {
			if backwards {
				i = count - 1 - i
			}
			m.spend(1)
			m.set(target, Int(to+i), source.get(Int(first+i)))
		}
	}
	m.push(target.Value())
}
