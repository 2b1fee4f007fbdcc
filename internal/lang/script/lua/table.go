package lua

import "math"

// A Table keeps the items 1 to n in a slice, and other keys in the order in which they were first set.
type Table struct {
	Items   []Value // may hold nils
	entries []entry // a removed key stays, with nil, so that a walk can go on from it
	index   map[Value]int
	frozen  bool // a library, which all runs share
}

type entry struct{ key, value Value }

// unindexed is how many entries are searched quicker than they are hashed.
const unindexed = 16

// Value returns the table as a value.
func (t *Table) Value() Value { return Value{Kind: TableKind, Table: t} }

// Reset empties the table and keeps its memory.
func (t *Table) Reset() {
	clear(t.Items)
	clear(t.entries)
	t.Items, t.entries, t.index = t.Items[:0], t.entries[:0], nil
}

// AddField adds a key that the table does not have, outside any run's limits.
func (t *Table) AddField(name string, v Value) { t.add(String(name), v) }

// Field returns the value under a name.
func (t *Table) Field(name string) Value { return t.get(String(name)) }

// Width is how many keys Fields has to look at, removed ones included.
func (t *Table) Width() int { return len(t.entries) }

// Fields yields the keys that are not in Items.
func (t *Table) Fields(yield func(key, value Value) bool) {
	for i := range t.entries {
		if e := &t.entries[i]; e.value.Kind != NilKind && !yield(e.key, e.value) {
			return
		}
	}
}

func asKey(v Value) Value {
	if v.Kind != FloatKind {
		return v
	}
	if n, ok := v.Whole(); ok {
		return Int(n)
	}
	return Float(v.Float())
}

func (t *Table) find(key Value) int {
	if t.index != nil {
		return t.index[key] - 1
	}
	for i := range t.entries {
		if k := &t.entries[i].key; k.Text == key.Text && k.Kind == key.Kind && k.Int == key.Int && k.Table == key.Table && k.fn == key.fn {
			return i
		}
	}
	return -1
}

func (t *Table) add(key, v Value) {
	if t.entries = append(t.entries, entry{key, v}); t.index == nil && len(t.entries) > unindexed {
		t.index = make(map[Value]int, 2*unindexed)
		for i, e := range t.entries {
			t.index[e.key] = i + 1
		}
	} else if t.index != nil {
		t.index[key] = len(t.entries)
	}
}

func (t *Table) get(key Value) Value {
	if key = asKey(key); key.Kind == IntKind && uint64(key.Int-1) < uint64(len(t.Items)) {
		return t.Items[key.Int-1]
	}
	if i := t.find(key); i >= 0 {
		return t.entries[i].value
	}
	return Value{}
}

func (m *Machine) newTable() *Table {
	m.allocate(objectBytes)
	return new(Table)
}

func (m *Machine) set(t *Table, key, v Value) {
	m.scan(len(key.Text))
	switch key = asKey(key); {
	case t.frozen:
		m.fail("a library cannot be changed")
	case key.Kind == NilKind, key.Kind == FloatKind && math.IsNaN(key.Float()):
		m.fail("table index is %s", key)
	case key.Kind == IntKind && uint64(key.Int-1) < uint64(len(t.Items)):
		t.Items[key.Int-1] = v
		for v.Kind == NilKind && len(t.Items) > 0 && t.Items[len(t.Items)-1].Kind == NilKind {
			t.Items = t.Items[:len(t.Items)-1]
		}
	case key.Kind == IntKind && key.Int == int64(len(t.Items))+1 && v.Kind != NilKind:
		for v.Kind != NilKind { // later items may have been set before this one
			m.allocate(valueBytes)
			t.Items, v = append(t.Items, v), Value{}
			if i := t.find(Int(int64(len(t.Items)) + 1)); i >= 0 {
				v, t.entries[i].value = t.entries[i].value, Value{}
			}
		}
	default:
		if i := t.find(key); i >= 0 {
			t.entries[i].value = v
		} else if v.Kind != NilKind {
			m.allocate(4 * valueBytes)
			t.add(key, v)
		}
	}
}

// setItems sets the keys from 1 on. A nil before the last value counts towards the length, as in Lua's {1, nil, 3}.
func (m *Machine) setItems(t *Table, items []Value) {
	for i, item := range items {
		if item.Kind == NilKind {
			item = Bool(false) // holds its place
		}
		m.set(t, Int(int64(i+1)), item)
	}
	for i, item := range items {
		if item.Kind == NilKind {
			m.set(t, Int(int64(i+1)), item)
		}
	}
}

// next returns the key after the given one, or nil.
func (m *Machine) next(t *Table, key Value) (Value, Value) {
	m.scan(len(key.Text))
	item, at := int64(0), 0
	if key = asKey(key); key.Kind == IntKind && uint64(key.Int-1) < uint64(len(t.Items)) {
		item = key.Int
	} else if key.Kind != NilKind {
		// An integer that is nowhere was an item, and has been cleared during the walk.
		if item, at = int64(len(t.Items)), t.find(key)+1; at == 0 && key.Kind != IntKind {
			m.fail("invalid key to 'next'")
		}
	}
	for ; item < int64(len(t.Items)); item++ {
		if m.spend(1); t.Items[item].Kind != NilKind {
			return Int(item + 1), t.Items[item]
		}
	}
	for ; at < len(t.entries); at++ {
		if m.spend(1); t.entries[at].value.Kind != NilKind {
			return t.entries[at].key, t.entries[at].value
		}
	}
	return Value{}, Value{}
}
