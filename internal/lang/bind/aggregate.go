package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/lang/syntax"
)

func (s *selection) resolveGroups() (groups []*syntax.Node) {
	if len(s.Group) != 1 || s.Group[0].Kind != syntax.Star {
		for _, n := range s.Group {
			groups = append(groups, s.resolveOrdinal(n, s.items, s.scope))
		}
		return groups
	}
	for _, item := range s.items {
		isLater := func(n *syntax.Node) bool { return s.isAggregate(n) || n.Over != nil }
		if item.Expr.Find(isLater) == nil && (!IsConstant(item.Expr) || item.Expr.Find(isSubquery) != nil) {
			groups = append(groups, item.Expr)
		}
	}
	return groups
}

// aggregate groups the rows.
func (s *selection) aggregate(written []*syntax.Node) {
	a := &Aggregate{At: s.GroupStart, What: "group by"}
	if first := s.finds(s.isAggregate); s.Group == nil && first != nil {
		a.At, a.What = first.Start, s.TextOf(first)
	}
	var groups []Definition // as they were written
	places := make([]int, len(written))
	for i, n := range written {
		if places[i] = indexOf(groups, n); places[i] >= 0 {
			continue
		}
		value := s.plain(s.joinSubqueries(&s.rows, n, s.scope), "group by")
		group := Definition{value.Column, value}
		if value.Kind != syntax.Bound || s.GroupingSets != nil {
			group = s.define(s.nameOf(n), value)
		}
		places[i], a.Groups, groups = len(groups), append(a.Groups, group), append(groups, Definition{group.Column, n})
	}
	sets := groupingSets{at: place(a.At)}
	for _, set := range s.GroupingSets {
		sets.members = append(sets.members, make([]bool, len(groups)))
		for _, i := range set {
			sets.members[len(sets.members)-1][places[i]] = true
		}
	}

	input := ColumnsOf(s.rows)
	var calls []Definition
	var groupingCalls []*syntax.Node
	s.replace(func(n *syntax.Node) *syntax.Node {
		if i := indexOf(groups, n); i >= 0 {
			return Ref(n, groups[i].Column)
		}
		switch {
		case isGroupingCall(n):
			groupingCalls = append(groupingCalls, n.Map(func(arg *syntax.Node) *syntax.Node { return arg }))
			return groupingCalls[len(groupingCalls)-1]
		case n.Kind == syntax.Bound && input[n.Column]:
			Fail(n.Start, "%q is neither grouped nor inside an aggregate; add it to group by, or write any_value(%s)", s.Columns[n.Column].Name, s.Columns[n.Column].Name)
		case !s.isAggregate(n):
			return nil
		}
		i := indexOf(calls, n)
		if i < 0 {
			call := s.define(s.nameOf(n), n.Map(func(arg *syntax.Node) *syntax.Node {
				return s.plain(s.joinSubqueries(&s.rows, arg, s.scope), "another aggregate")
			}))
			i, a.Calls, calls = len(calls), append(a.Calls, call), append(calls, Definition{call.Column, n})
		}
		return Ref(n, calls[i].Column)
	})

	a.Input = s.rows
	if len(groups) == 0 || slices.ContainsFunc(sets.members, isEmptySet) {
		sets.isInput = s.seed(a)
	}
	if sets.members != nil {
		s.repeatForSets(a, &sets)
	}
	for _, call := range groupingCalls {
		*call = *sets.bits(call, groups)
	}
	s.rows = a
}

// nameOf names a group or an aggregate as the item that selects it.
func (s *selection) nameOf(n *syntax.Node) string {
	if i := slices.IndexFunc(s.items, func(item syntax.Item) bool { return syntax.Equal(item.Expr, n) }); i >= 0 {
		return s.items[i].Alias
	}
	return s.TextOf(n)
}

// seed adds a row to an aggregate's input that no call counts, because SQL has a total even of no rows.
// It returns the column that is true for the other rows.
func (b *binder) seed(a *Aggregate) *syntax.Node {
	at := place(a.At)
	names, rows := []string{"is_input"}, [][]*syntax.Node{{syntax.Template(at, "true")}, {syntax.Template(at, "false")}}
	read := sortedColumns(Set{}.Add(a.Exprs()...))
	for _, column := range read {
		names, rows[0], rows[1] = append(names, b.Columns[column].Name), append(rows[0], Ref(at, column)), append(rows[1], syntax.Template(at, "null"))
	}
	united := b.union(at, []Relation{a.Input, new(Once)}, names, rows)
	var moved []Definition
	for i, column := range read {
		moved = append(moved, Definition{column, Ref(at, united.columns[i+1].Column)})
	}
	isInput := Ref(at, united.columns[0].Column)
	a.Input, a.unseeded = united.Relation, &Aggregate{From: a.From, At: a.At, What: a.What, Calls: slices.Clone(a.Calls)}
	for i, group := range a.Groups {
		a.Groups[i].Expr = Substitute(group.Expr, moved...)
	}
	for i, call := range a.Calls {
		a.Calls[i].Expr = onlyWhere(Substitute(call.Expr, moved...), isInput)
	}
	return isInput
}

// onlyWhere returns an aggregate's call that skips the rows in which a column is not true.
func onlyWhere(call, isInput *syntax.Node) *syntax.Node {
	counted := call.Map(func(arg *syntax.Node) *syntax.Node {
		if IsConstant(arg) {
			return arg
		}
		return syntax.Template(arg, "case when _0 then _1 end", isInput, arg) // which may fail for nulls
	})
	if counted.Filter == nil {
		counted.Filter = isInput
	} else {
		counted.Filter = syntax.Template(counted.Filter, "_0 and _1", isInput, counted.Filter)
	}
	return counted
}

// groupingSets are the sets of rollup, cube or grouping sets.
type groupingSets struct {
	at      *syntax.Node
	members [][]bool     // by set, then by group
	number  *syntax.Node // of a row's set, from 1
	isInput *syntax.Node // false for the seed; nil without one
}

func isEmptySet(members []bool) bool { return !slices.Contains(members, true) }

// pick returns a value that depends on a row's set.
func (g *groupingSets) pick(value func(members []bool) string) *syntax.Node {
	var values []string
	for _, members := range g.members {
		values = append(values, value(members))
	}
	return syntax.Template(g.at, "["+strings.Join(values, ",")+"][_0]", g.number)
}

// repeatForSets gives an aggregate each row once for each set, with nulls for the groups that the set lacks.
func (b *binder) repeatForSets(a *Aggregate, sets *groupingSets) {
	sets.number = b.unnest(&a.Input, "grouping_set", syntax.Template(sets.at, "range(1, "+strconv.Itoa(len(sets.members)+1)+")"))
	if sets.isInput != nil {
		isEmpty := sets.pick(func(members []bool) string { return strconv.FormatBool(isEmptySet(members)) })
		a.Input = &Filter{From: a.From, Condition: syntax.Template(sets.at, "_0 or _1", sets.isInput, isEmpty)}
	}
	for i, group := range a.Groups {
		if slices.ContainsFunc(sets.members, func(members []bool) bool { return !members[i] }) {
			has := sets.pick(func(members []bool) string { return strconv.FormatBool(members[i]) })
			a.Groups[i].Expr = syntax.Template(group.Expr, "case when _0 then _1 end", has, group.Expr)
		}
	}
	a.Groups, a.unseeded = append(a.Groups, Definition{sets.number.Column, sets.number}), nil
}

// bits returns the value of grouping(…), which has a bit for each argument that a row's set lacks.
func (g *groupingSets) bits(call *syntax.Node, groups []Definition) *syntax.Node {
	var places []int
	for _, arg := range call.Args {
		if places = append(places, indexOf(groups, arg)); places[len(places)-1] < 0 {
			Fail(arg.Start, "grouping takes only what is in group by")
		}
	}
	if g.members == nil {
		return syntax.Template(call, "0")
	}
	return g.pick(func(members []bool) string {
		bits := 0
		for _, i := range places {
			if bits <<= 1; !members[i] {
				bits++
			}
		}
		return strconv.Itoa(bits)
	})
}
