package bind

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/lang/syntax"
)

// A namedQuery is bound anew at each use, where it sees only those before it.
type namedQuery struct {
	syntax.NamedQuery
	before *namedQuery
	outer  *scope
}

func (b *binder) query(q *syntax.Query, outer *scope, isTop bool) (r result) {
	b.spend(place(q.Start), termsPerQuery*columnsPerTerm)
	defer func(named *namedQuery) { b.named = named }(b.named)
	for i, named := range q.With {
		if slices.ContainsFunc(q.With[:i], func(other syntax.NamedQuery) bool { return strings.EqualFold(other.Name, named.Name) }) {
			Fail(named.Start, "there are two queries named %q", named.Name)
		}
		b.named = &namedQuery{named, b.named, outer}
	}
	var order []syntax.OrderItem
	if q.Select != nil {
		r, order = b.selection(q, outer)
	} else {
		if q.Set != nil {
			r = b.setOperation(q.Set, outer)
		} else {
			r = b.values(q.Values, outer)
		}
		s := &scope{fields: r.fields(""), outer: outer}
		order = b.orderItems(q.Order, r.items(place(q.Start)), s)
		for i := range order {
			order[i].Expr = b.plain(order[i].Expr, "the order of a union")
		}
	}
	nameApart(r.columns)
	b.sortAndLimit(&r.Relation, q, order, isTop)
	return r
}

func (r result) fields(table string) (fields []field) {
	for _, c := range r.columns {
		fields = append(fields, field{table: table, name: c.Name, column: c.Column})
	}
	return fields
}

func (r result) items(at *syntax.Node) (items []syntax.Item) {
	for _, c := range r.columns {
		items = append(items, syntax.Item{Expr: Ref(at, c.Column), Alias: c.Name})
	}
	return items
}

// nameApart numbers the columns whose names are taken. Unlike DuckDB it lets a source's fields differ only in case.
func nameApart(columns []Output) {
	taken, last := map[string]bool{}, map[string]int{}
	for i, c := range columns {
		for taken[columns[i].Name] {
			last[c.Name]++
			columns[i].Name = c.Name + "_" + strconv.Itoa(last[c.Name])
		}
		taken[columns[i].Name] = true
	}
}

// orderItems resolves an order by, in which a number or a bare name means one of the select's items.
func (b *binder) orderItems(written []syntax.OrderItem, items []syntax.Item, s *scope) (order []syntax.OrderItem) {
	for _, key := range written {
		if key.Expr.Kind != syntax.Star {
			key.Expr = b.resolveKey(key.Expr, items, s)
			order = append(order, key)
			continue
		}
		for _, item := range items {
			key.Expr = item.Expr
			order = append(order, key)
		}
	}
	return order
}

func (b *binder) resolveKey(n *syntax.Node, items []syntax.Item, s *scope) *syntax.Node {
	if (n.Kind == syntax.Name || n.Kind == syntax.QuotedName) && n.Table == "" {
		if named := withName(items, n.Value, func(item syntax.Item) string { return item.Alias }); len(named) > 0 {
			return named[len(named)-1].Expr
		}
	}
	return b.resolveOrdinal(n, items, s)
}

func (b *binder) resolveOrdinal(n *syntax.Node, items []syntax.Item, s *scope) *syntax.Node {
	i, err := strconv.Atoi(n.Value)
	if n.Kind != syntax.Number || err != nil {
		return b.resolve(n, s)
	}
	if i < 1 || i > len(items) {
		Fail(n.Start, "there is no column %d; they go from 1 to %d", i, len(items))
	}
	return items[i-1].Expr
}

func (b *binder) sortAndLimit(r *Relation, q *syntax.Query, order []syntax.OrderItem, isTop bool) {
	amount := func(n *syntax.Node, what string, otherwise int64) int64 {
		if n == nil {
			return otherwise
		}
		count := b.Count(b.resolve(n, new(scope)), what)
		if count < 0 {
			Fail(n.Start, "%s cannot be negative", what)
		}
		return min(count, math.MaxInt64/4)
	}
	limit, offset := amount(q.Limit, "limit", -1), amount(q.Offset, "offset", 0)
	switch isCut := limit >= 0 || offset > 0; {
	case isTop && b.catalog.Printed && order == nil:
		b.Limit, b.Offset = limit, offset
		return
	case isTop && !b.catalog.Finite:
		if b.Order = order; !isCut {
			return
		}
	case !isCut && (order == nil || !b.catalog.Finite):
		return
	}
	at := place(q.Start)
	for _, n := range []*syntax.Node{q.Offset, q.Limit} {
		if n != nil {
			at = n
		}
	}
	number := b.numberRows(r, at, "limit", nil, order)
	(*r).(*Over).Sorts, b.Sorted = b.catalog.Finite, isTop && b.catalog.Finite
	if limit >= 0 {
		*r = b.filter(*r, syntax.Template(b.withKeyword("limit", q.Limit), "_0 <= "+strconv.FormatInt(limit+offset, 10), number))
	}
	if offset > 0 {
		*r = b.filter(*r, syntax.Template(b.withKeyword("offset", q.Offset), "_0 > "+strconv.FormatInt(offset, 10), number))
	}
}

// withKeyword returns the place of a clause, so that a plan can quote it.
func (b *binder) withKeyword(keyword string, n *syntax.Node) *syntax.Node {
	before := strings.TrimRightFunc(b.Text[:n.Start], unicode.IsSpace)
	if start := max(0, len(before)-len(keyword)); strings.EqualFold(before[start:], keyword) {
		return &syntax.Node{Start: start, End: n.End}
	}
	return n
}

// numberRows adds row_number() to a relation.
func (b *binder) numberRows(r *Relation, at *syntax.Node, what string, partition []*syntax.Node, order []syntax.OrderItem) *syntax.Node {
	return b.addCall(r, what, "row_number", syntax.Template(at, "row_number()"), partition, order...)
}

func (b *binder) values(rows [][]*syntax.Node, outer *scope) result {
	at, v := rows[0][0], new(Values)
	var numbers []*syntax.Node
	for i, row := range rows {
		if len(row) != len(rows[0]) {
			Fail(row[0].Start, "this row has %d values, and the first has %d", len(row), len(rows[0]))
		}
		var cells []*syntax.Node
		for _, cell := range row {
			cells = append(cells, b.plain(b.resolve(cell, &scope{outer: outer}), "values"))
		}
		v.Cells, numbers = append(v.Cells, cells), append(numbers, syntax.Template(at, strconv.Itoa(i+1)))
	}
	v.Input = new(Once)
	var number *syntax.Node
	if len(rows) > 1 {
		number = b.unnest(&v.Input, "row", syntax.List(at, numbers))
	}
	r := result{Relation: v}
	for i := range rows[0] {
		name, value := "col"+strconv.Itoa(i), v.pick(i, number)
		d := b.define(name, value)
		v.Input, v.Columns, r.columns = &Compute{From{v.Input}, d}, append(v.Columns, d.Column), append(r.columns, Output{name, d.Column})
	}
	return r
}

// pick returns a column's value in the row of that number, which is nil if there is only one.
func (v *Values) pick(column int, number *syntax.Node) *syntax.Node {
	if number == nil {
		return v.Cells[0][column]
	}
	var cells []*syntax.Node
	for _, row := range v.Cells {
		cells = append(cells, row[column])
	}
	return syntax.Template(cells[0], "_0[_1]", syntax.List(cells[0], cells), number)
}

// unnest adds the elements of a list to a relation.
func (b *binder) unnest(r *Relation, name string, list *syntax.Node) *syntax.Node {
	t := b.Check(list).Type()
	if !t.IsList() {
		Fail(list.Start, "unnest needs a list, but %s is of type %s; string_split and regexp_extract_all make lists", b.TextOf(list), t)
	}
	column := b.newColumn(list.Start, name, t.Item())
	*r = &Unnest{From{*r}, Definition{column, list}}
	return Ref(list, column)
}
