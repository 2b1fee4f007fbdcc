package bind

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/lang/syntax"
)

func (b *binder) joinTables(t *syntax.Table, outer *scope) (Relation, []field) {
	written := t.Join
	j := &Join{At: t.Start, What: "this " + written.Kind + " join", Kind: JoinKind(written.Kind), AsOf: written.AsOf}
	if written.Kind == "cross" {
		j.Kind, j.What = Inner, "this join"
	}
	var left, right []field
	j.Sides[0], left = b.table(written.Left, outer)
	j.Sides[1], right = b.table(written.Right, &scope{fields: left, outer: outer})
	outside := ColumnsOf(j.Sides[0])
	for i, f := range right {
		if at := place(written.Right.Start); j.Kind != Inner && outside[f.column] { // the copy is null where a row has no partner
			right[i].column = b.compute(&j.Sides[1], f.name, syntax.Template(at, "coalesce(_0, _0)", Ref(at, f.column)))
		}
		if f.table != "" && f.table != "unnamed_subquery" && f.table != "unnest" && slices.ContainsFunc(left, func(l field) bool { return strings.EqualFold(l.table, f.table) }) {
			Fail(written.Right.Start, "%q is in from twice; give one of them another name, as in %[1]s as other", f.table)
		}
	}
	both := &scope{fields: slices.Concat(left, right), outer: outer}
	var subqueries []*syntax.Node
	if written.On != nil {
		for _, c := range syntax.Conjuncts(b.resolve(written.On, both)) {
			if c.Find(isSubquery) != nil && !j.AsOf && j.Kind != Right && j.Kind != Full {
				subqueries = append(subqueries, c)
			} else {
				j.On = append(j.On, b.condition(c, "a join's on"))
			}
		}
	}
	if j.Kind != Inner { // they choose the right rows for each left one, as in a lateral subquery
		b.filterBySubqueries(&j.Sides[1], subqueries, &scope{fields: right, outer: &scope{fields: left, outer: outer}}, "on")
		subqueries = nil
	}
	shared := b.matchUsing(t, j, left, right)
	if j.AsOf && b.catalog.Changing {
		b.asOfByOrder(j)
	}
	r := b.join(j)
	b.filterBySubqueries(&r, subqueries, both, "on")
	if !j.Kind.Pairs() {
		return r, left
	}
	fields := slices.Concat(left, right)
	for _, pair := range shared {
		merged := field{name: pair[0].name, column: pair[0].column}
		if at := place(t.Start); j.Kind == Full {
			merged.column = b.compute(&r, merged.name, syntax.Template(at, "coalesce(_0, _1)", Ref(at, pair[0].column), Ref(at, pair[1].column)))
		} else if j.Kind == Right {
			merged.column = pair[1].column
		}
		first, second := slices.Index(fields, pair[0]), slices.Index(fields, pair[1])
		fields[first].qualified, fields[second].qualified = true, true
		fields = slices.Insert(fields, first, merged)
	}
	return r, fields
}

// matchUsing adds the conditions of using or natural, and returns the fields that they pair.
func (b *binder) matchUsing(t *syntax.Table, j *Join, left, right []field) (shared [][2]field) {
	sides, using := [2]*scope{{fields: left}, {fields: right}}, t.Join.Using
	if t.Join.Natural {
		for _, f := range sides[0].visible("") {
			name := &syntax.Node{Kind: syntax.Name, Value: f.name, Start: t.Start, End: t.End}
			if _, ok := sides[1].find(name); ok {
				using = append(using, name)
			}
		}
		if using == nil {
			Fail(t.Start, "the two sides of this natural join have no column of the same name")
		}
	}
	for i, name := range using {
		var pair [2]field
		for side, s := range sides {
			var ok bool
			if pair[side], ok = s.find(name); !ok {
				s.refuseName(name)
			}
		}
		if slices.Contains(shared, pair) {
			continue
		}
		comparison := "_0 = _1"
		if j.AsOf && i == len(using)-1 {
			comparison = "_0 >= _1"
		}
		shared, j.On = append(shared, pair), append(j.On, b.condition(syntax.Template(name, comparison, Ref(name, pair[0].column), Ref(name, pair[1].column)), "using"))
	}
	return shared
}

// join returns the simplest relation that has the rows of j. Its right side may read the columns of its left.
func (b *binder) join(j *Join) Relation {
	if _, isValues := j.Sides[0].(*Values); isValues && j.Kind == Right || j.Kind == Inner && isLiteral(j.Sides[0]) && b.correlation(j.Sides[1], ColumnsOf(j.Sides[0])) == nil {
		if !j.AsOf {
			j.Sides, j.Kind = [2]Relation{j.Sides[1], j.Sides[0]}, map[JoinKind]JoinKind{Inner: Inner, Right: Left}[j.Kind]
		}
	}
	if r := b.joinTotal(j); r != nil {
		return r
	}
	values, isValues := j.Sides[1].(*Values)
	lateral, isUnnest := j.Sides[1].(*Unnest)
	switch {
	case j.AsOf:
	case j.Kind == Inner && isLiteral(j.Sides[1]):
		return b.filter(graft(j.Sides[1], j.Sides[0]), j.On...)
	case isValues && j.Kind != Right && j.Kind != Full:
		return b.joinValues(j, values)
	case isUnnest && j.Kind == Left && isOnce(lateral.Input) && isAlwaysTrue(j.On):
		lateral.Input, lateral.Expr = j.Sides[0], orOneNull(lateral.Expr)
		return lateral
	case j.Kind != Right && j.Kind != Full:
		b.untie(&j.Sides[1], j.Sides[0])
		j.On = append(j.On, b.decorrelate(&j.Sides[1], ColumnsOf(j.Sides[0]))...)
	}
	b.refuseCorrelation(j.Sides[1], ColumnsOf(j.Sides[0]))
	on := j.On
	j.On = nil
	for _, c := range on {
		b.addCondition(j, c)
	}
	return j
}

func isAlwaysTrue(conditions []*syntax.Node) bool {
	return !slices.ContainsFunc(conditions, func(c *syntax.Node) bool { return c.Kind != syntax.Keyword || c.Value != "true" })
}

func isOnce(r Relation) bool {
	_, is := r.(*Once)
	return is
}

// isLiteral reports whether a relation makes its rows from nothing but expressions.
func isLiteral(r Relation) bool {
	switch r.(type) {
	case *Values, *Compute, *Filter, *Unnest:
		return isLiteral(r.Inputs()[0])
	}
	return isOnce(r)
}

// graft makes a literal relation's rows once for each row of another.
func graft(literal, onto Relation) Relation {
	if values, ok := literal.(*Values); ok {
		return graft(values.Input, onto)
	}
	if isOnce(literal) {
		return onto
	}
	from := literal.(unary).from()
	from.Input = graft(from.Input, onto)
	return literal
}

func orOneNull(list *syntax.Node) *syntax.Node {
	return syntax.Template(list, "case when len(_0) > 0 then _0 else [_0[1]] end", list)
}

// joinValues joins without state, by working out the numbers of the rows that match.
func (b *binder) joinValues(j *Join, v *Values) Relation {
	at, r := place(j.At), j.Sides[0]
	var numbers []*syntax.Node
	for i, cells := range v.Cells {
		var row []Definition
		for c, column := range v.Columns {
			row = append(row, Definition{column, b.Convert(cells[c], b.Columns[column].Type)})
		}
		matches := syntax.Chain("and", append([]*syntax.Node{syntax.Template(at, "true")}, j.On...))
		b.spend(at, matches.Size(maxTerms)*columnsPerTerm)
		numbers = append(numbers, syntax.Template(at, "case when _0 then "+strconv.Itoa(i+1)+" end", Substitute(matches, row...)))
	}
	matching := Ref(at, b.compute(&r, "matches", syntax.Template(at, "list_distinct(_0)", syntax.List(at, numbers))))
	found := syntax.Template(at, "len(_0) > 0", matching)
	switch j.Kind {
	case Semi:
		return &Filter{From: From{r}, Condition: found}
	case Anti:
		return &Filter{From: From{r}, Condition: syntax.Template(at, "not _0", found)}
	case Mark:
		return &Compute{From{r}, Definition{j.Mark, found}}
	}
	number := b.unnest(&r, "row", orOneNull(matching))
	for i, column := range v.Columns {
		r = &Compute{From{r}, Definition{column, v.pick(i, number)}}
	}
	return r
}
