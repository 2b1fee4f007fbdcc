package aggregate

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// Holds implements operator.Searchable.
func (o Operator) Holds(*plan.Stage) *operator.Held {
	if o.LiveRanks != nil || o.Inner {
		return nil
	}
	return &operator.Held{Fields: o.WrittenFields(), Key: operator.ByFields(o.Report)}
}

// OnlyShard implements operator.Searchable.
func (o Operator) OnlyShard(filter [][]byte, env *operator.Env) (int, bool) {
	group, whole := operator.Prefix(filter)
	return shuffle.ShardOf(env.Seed, group, env.Shards), whole
}

// Search implements operator.Searchable. A position is a window's start, if there are fixed windows, and a group's fields.
func (o Operator) Search(c *operator.Context, query *operator.Search) {
	s := &search{Search: query, groups: newGroups(o, c)}
	s.prefix, _ = operator.Prefix(query.Filter)
	s.filters = slices.ContainsFunc(query.Filter, func(wanted []byte) bool { return wanted != nil })
	o.open(s.groups).search(s)
	s.evaluate()
}

type search struct {
	*operator.Search
	groups  *groups
	prefix  []byte // the first fields, as far as they are all given
	filters bool

	positions [][]byte // of the batch of results
}

func (s *search) admits(position []byte) bool {
	if len(s.Rows)+len(s.positions) >= s.Limit || len(s.positions) == resultRows || s.groups.out().size > resultBytes {
		s.evaluate()
	}
	return s.Admits(position)
}

func (s *search) matches(g group) bool {
	fields := wire.NewReader(g.fields)
	for i, by := range s.groups.report.By {
		if field := keyspace.CutField(&fields, by.Expr.Type()); s.Filter[i] != nil && !bytes.Equal(field, s.Filter[i]) {
			return false
		}
	}
	return true
}

// consider adds a group to the batch, if it matches.
func (s *search) consider(position []byte, found group) {
	if s.filters && !s.matches(found) {
		return
	}
	r := s.groups.out()
	s.positions, found = append(s.positions, vec.AsBytes(r.arena.Keep(position))), r.copyOf(found)
	r.batched, r.size = append(r.batched, found), r.size+len(found.states)
}

func (s *search) evaluate() {
	if len(s.positions) == 0 {
		return
	}
	r := s.groups.out()
	r.compute()
	add := s.Adder(r.valueWriter)
	for _, row := range r.rows {
		add(s.positions[row], row)
	}
	r.clear()
	s.positions = s.positions[:0]
}

// bounds returns the fields to look at in the window whose positions start with head.
func (s *search) bounds(head []byte) (from, to []byte) {
	from, to = s.prefix, keyspace.AfterFields(s.prefix)
	if rest, ok := bytes.CutPrefix(s.From, head); ok && bytes.Compare(rest, from) > 0 {
		from = rest
	}
	return from, to
}

// stored looks at the groups whose keys start with head, and go on with their fields.
func (s *search) stored(head []byte) {
	from, to := s.bounds(head)
	s.groups.State.Scan(slices.Concat(head, from), slices.Concat(head, to), func(key, value []byte) bool {
		if s.admits(key) {
			s.consider(key, s.groups.read(key, value))
		}
		return s.Next == nil
	})
}

func (*sessions) search(s *search) { s.stored(nil) }

func (w *wholeWindows) search(s *search) {
	if !w.report.Window.Fixed() {
		s.stored(nil)
		return
	}
	for from := s.From[:min(len(s.From), keyspace.TimeBytes)]; s.Next == nil; {
		key := w.State.First(from, nil)
		if key == nil {
			return
		}
		s.stored(key[:keyspace.TimeBytes])
		from = keyspace.AfterFields(key[:keyspace.TimeBytes])
	}
}

func (p *panes) search(s *search) {
	for start := max(p.firstOpen(), keyspace.Time(s.From)); s.Next == nil; {
		window, found := p.windowFrom(start)
		head := keyspace.AppendTime(nil, window.Start)
		from, to := s.bounds(head)
		if !found || !s.admits(slices.Concat(head, from)) {
			return
		}
		for more := !missed(p.Begun, window.Start); more && s.Next == nil; more = from != nil {
			from = p.visitSlice(window, from, to, func(g group) {
				if position := slices.Concat(head, g.fields); s.admits(position) {
					s.consider(position, g)
				}
			})
		}
		start = p.report.Window.Next(window.Start)
	}
}
