package delta

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// Carried describes rows that have all the fields of the first exchange, under the operator's key.
func (k *Keyed) Carried() *operator.Held {
	held, from := new(operator.Held), k.From[0]
	for _, carried := range from.Fields {
		held.Fields = append(held.Fields, expr.Field{Name: carried.Name, Type: carried.Type, Slot: carried.To})
	}
	for _, key := range from.Key {
		i := slices.IndexFunc(from.Fields, func(f plan.Carried) bool { return f.Slot == key.Slots()[0] })
		held.Key = append(held.Key, held.Fields[i])
	}
	if k.ByRow {
		held.Key = held.Fields
	}
	return held
}

// asStored returns a filter's values as the operator's keys have them.
func (k *Keyed) asStored(filter [][]byte) [][]byte {
	if !k.ByRow {
		return filter
	}
	stored := make([][]byte, len(filter))
	for i, value := range filter {
		if value != nil {
			var v vec.Vector
			v.Reset(k.From[0].Fields[i].Type, 1)
			keyspace.ReadField(new(wire.NewReader(value)), &v, 0)
			stored[i] = batch.AppendValue(nil, &v, 0)
		}
	}
	return stored
}

// OnlyShard implements a part of operator.Searchable. The fields of the route are enough to tell.
func (k *Keyed) OnlyShard(filter [][]byte, env *operator.Env) (int, bool) {
	key, whole := operator.Prefix(k.asStored(filter))
	if k.Route != nil {
		whole = !slices.ContainsFunc(k.Route, func(place int) bool { return filter[place] == nil })
	}
	if !whole {
		return 0, false
	}
	return k.shardOf(key, filter, env.Shards), true
}

// SearchKeys visits the keys of State that a search wants, which are its positions, once the instance has caught up.
func (k *Keyed) SearchKeys(c *operator.Context, s *operator.Search, visit func(key, value []byte)) {
	if s.CatchingUp = !NewInstance(c, nil).CaughtUp(); s.CatchingUp {
		return
	}
	s.Filter = k.asStored(s.Filter)
	prefix, _ := operator.Prefix(s.Filter)
	from, to := prefix, append(slices.Clip(prefix), 0xFF) // no field and no copy's number starts with that byte
	if bytes.Compare(s.From, from) > 0 {
		from = s.From
	}
	var fields [][]byte
	c.State.Scan(from, to, func(key, value []byte) bool {
		if fields = k.splitKey(fields[:0], key); s.Admits(key) && s.Passes(fields) {
			visit(key, value)
		}
		return s.Next == nil
	})
}

func (k *Keyed) splitKey(dst [][]byte, key []byte) [][]byte {
	if !k.ByRow {
		dst, size := k.appendFields(dst, key)
		return append(dst, key[size:]) // where an operator may have one more field
	}
	r := wire.NewReader(key)
	for _, field := range k.From[0].Fields {
		before := r.Rest()
		batch.SkipValue(&r, field.Type)
		dst = append(dst, before[:len(before)-len(r.Rest())])
	}
	return dst
}
