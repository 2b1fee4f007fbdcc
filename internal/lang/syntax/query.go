package syntax

import (
	"slices"
	"strings"
)

// A Query is one of a Select, a Set and Values, with what may surround any of them.
type Query struct {
	Start int
	With  []NamedQuery

	Select *Select
	Set    *Set
	Values [][]*Node

	Order         []OrderItem // "order by all" is one Star
	Limit, Offset *Node
}

// A NamedQuery is one item of with.
type NamedQuery struct {
	Start   int
	Name    string
	Columns []string
	Query   *Query
}

// A Set combines two queries.
type Set struct {
	Start       int
	Operator    string // union, intersect or except
	All, ByName bool
	Left, Right *Query
}

// A Select is a query with a list of columns.
type Select struct {
	Distinct   bool
	DistinctOn []*Node
	Items      []Item
	From       *Table // nil without one
	Where      *Node

	GroupStart   int
	Group        []*Node // "group by all" is one Star
	GroupingSets [][]int // of rollup, cube and grouping sets, by places in Group; nil for a plain grouping
	Having       *Node
	Windows      map[string]*Window // by their names in lower case
	Qualify      *Node
}

// An Item is one expression of a select, or a star.
type Item struct {
	Expr    *Node
	Alias   string
	Exclude []*Node
	Replace []Item
	Rename  []Item
}

// startsClause holds for the words that end an expression in a query, and so are no alias without "as".
func startsClause(word string) bool {
	return slices.Contains([]string{
		"select", "from", "where", "group", "having", "window", "qualify", "order", "limit", "offset", "union", "intersect", "except",
		"join", "inner", "left", "right", "full", "cross", "natural", "semi", "anti", "asof", "positional", "lateral", "on", "using",
		"with", "asc", "desc", "for", "fetch",
	}, word)
}

// atSubquery reports whether a parenthesis that many tokens ahead holds a query.
func (p *parser) atSubquery(ahead int) bool {
	open, first := p.peek(ahead), p.peek(ahead+1)
	return p.isQuery && open.kind == symbolToken && open.value == "(" && first.kind == wordToken && slices.Contains([]string{"select", "from", "with", "values"}, first.value)
}

func (p *parser) subquery(start int, kind string, args ...*Node) *Node {
	p.expect("(")
	q := p.query()
	p.expect(")")
	n := p.operator(start, kind, args...)
	n.Kind, n.Query = Subquery, q
	return n
}

func (p *parser) query() *Query {
	return nested(p, func() *Query {
		start, with := p.next().start, p.with()
		q := p.setOperations(func() *Query { return p.setOperations(p.simpleQuery, "intersect") }, "union", "except")
		if (with != nil || p.atAny("order", "limit", "offset")) && (q.With != nil || q.Order != nil || q.Limit != nil || q.Offset != nil) {
			q = &Query{Select: &Select{Items: []Item{{Expr: &Node{Kind: Star, Start: start, End: start}}}, From: &Table{Start: start, Query: q}}}
		}
		if q.Start = start; with != nil {
			q.With = with
		}
		if p.accept("order", "by", "all") {
			q.Order = []OrderItem{p.direction(&Node{Kind: Star, Start: p.taken - len("all"), End: p.taken})}
		} else if p.accept("order") {
			p.expect("by")
			q.Order = p.orderItems()
		}
		for p.atAny("limit", "offset") {
			if p.take().value == "limit" {
				q.Limit = p.expression()
			} else {
				q.Offset = p.expression()
			}
		}
		return q
	})
}

func (p *parser) with() (named []NamedQuery) {
	if !p.accept("with") {
		return nil
	}
	if p.at("recursive") && !p.at("recursive", "as") {
		p.fail(p.next().start, "a query cannot be recursive")
	}
	for more := true; more; more = p.accept(",") {
		q := NamedQuery{Start: p.next().start, Name: p.identifier("a name"), Columns: p.columnNames()}
		p.expect("as")
		if !p.accept("materialized") {
			p.accept("not", "materialized")
		}
		p.expect("(")
		q.Query = p.query()
		p.expect(")")
		named = append(named, q)
	}
	return named
}

// columnNames parses a list of names in parentheses, if one comes next.
func (p *parser) columnNames() (names []string) {
	if !p.accept("(") {
		return nil
	}
	for more := true; more; more = p.accept(",") {
		names = append(names, p.identifier("a column's name"))
	}
	p.expect(")")
	return names
}

func (p *parser) setOperations(operand func() *Query, operators ...string) *Query {
	q := operand()
	for p.atAny(operators...) {
		t := p.take()
		p.count(t.start)
		set := &Set{Start: t.start, Operator: t.value, All: p.accept("all"), Left: q}
		if !set.All {
			p.accept("distinct")
		}
		set.ByName = p.accept("by", "name")
		set.Right = operand()
		q = &Query{Start: q.Start, Set: set}
	}
	return q
}

func (p *parser) simpleQuery() *Query {
	q := &Query{Start: p.next().start}
	switch {
	case p.accept("("):
		q = p.query()
		p.expect(")")
	case p.accept("values"):
		for more := true; more; more = p.accept(",") && p.at("(") {
			p.count(p.next().start)
			p.expect("(")
			q.Values = append(q.Values, p.list())
			p.expect(")")
		}
	case p.atAny("select", "from"):
		q.Select = p.selectClauses()
	case p.atAny("create", "insert"):
		p.fail(q.Start, "write only the query: a view's name is its key in the job file, and sources are declared there too")
	default:
		p.expected("select, from, with or values")
	}
	return q
}

func (p *parser) selectClauses() *Select {
	s := &Select{Items: []Item{{Expr: &Node{Kind: Star, Start: p.next().start, End: p.next().start}}}}
	if p.accept("from") {
		s.From = p.tables()
	}
	if p.accept("select") {
		if s.Distinct = p.accept("distinct"); s.Distinct && p.accept("on", "(") {
			s.DistinctOn = p.list()
			p.expect(")")
		} else if !s.Distinct {
			p.accept("all")
		}
		s.Items = p.items()
		if s.From == nil && p.accept("from") {
			s.From = p.tables()
		}
	}
	p.refuseForeign()
	if p.accept("where") {
		s.Where = p.expression()
	}
	if p.at("group") {
		s.GroupStart = p.take().start
		p.expect("by")
		p.grouping(s)
	}
	if p.accept("having") {
		s.Having = p.expression()
	}
	p.namedWindows(s)
	if p.accept("qualify") {
		s.Qualify = p.expression()
	}
	return s
}

// moreItems takes a comma. As in DuckDB, a list may end with one.
func (p *parser) moreItems() bool {
	if !p.accept(",") {
		return false
	}
	next := p.next()
	return next.kind != endToken && !p.atAny(")", ";") && (next.kind != wordToken || !startsClause(next.value) || !p.atLaterClause())
}

// atLaterClause tells a clause that may follow a list from a keyword that is meant as the name of a column.
func (p *parser) atLaterClause() bool {
	switch after := p.peek(1); {
	case p.atAny("group", "order"):
		return after.value == "by"
	case p.atAny("union", "intersect", "except", "select"):
		return after.value != "," && after.value != "as"
	case !p.atAny("from", "where", "having", "window", "qualify", "limit", "offset", "fetch"):
		return false
	default:
		return !p.endsValue(after) && (after.kind != symbolToken || slices.Contains([]string{"(", "[", "-", "+", "~"}, after.value))
	}
}

// endsValue reports whether a token is one that follows a whole column.
func (p *parser) endsValue(t token) bool {
	return t.kind == symbolToken && (t.value == "," || t.value == ")") || t.kind == wordToken && (t.value == "as" || p.isQuery && t.value == "from")
}

func (p *parser) items() (items []Item) {
	for more := true; more; more = p.moreItems() {
		p.count(p.next().start)
		if p.at("*") || p.peek(1).value == "." && p.peek(2).value == "*" && p.peek(2).kind == symbolToken {
			items = append(items, p.star())
		} else {
			items = append(items, p.item())
		}
	}
	return items
}

func (p *parser) item() Item {
	item := Item{Expr: p.expression(), Alias: p.alias()}
	if t := p.next(); item.Alias == "" && t.kind == wordToken && IsQueryKeyword(t.value) && p.endsValue(p.peek(1)) && !p.atAny("from", "as", "union", "intersect", "except") {
		p.fail(t.start, `%s is a keyword; to give a column that name, write as "%[1]s"`, p.source[t.start:t.end])
	}
	return item
}

func (p *parser) alias() string {
	next := p.next()
	switch {
	case p.accept("as"):
		if p.next().kind == stringToken {
			return p.take().value
		}
	case next.kind == quotedNameToken:
	case next.kind != wordToken || startsClause(next.value) || isReserved(next.value) || p.at("match_recognize", "(") || p.at("emit", "changes") || p.at("emit", "final") || p.at("within") && p.peek(1).kind == numberToken:
		return ""
	}
	return p.identifier("a name")
}

func (p *parser) star() Item {
	item := Item{Expr: &Node{Kind: Star, Start: p.next().start}}
	if !p.at("*") {
		item.Expr.Table = p.identifier("a table")
		p.take()
	}
	item.Expr.End = p.take().end
	if p.accept("exclude") {
		item.Exclude = oneOrList(p, p.name)
	}
	if p.accept("replace") {
		item.Replace = oneOrList(p, p.item)
	}
	if p.accept("rename") {
		item.Rename = oneOrList(p, p.item)
	}
	return item
}

func oneOrList[T any](p *parser, rule func() T) (items []T) {
	if !p.accept("(") {
		return []T{rule()}
	}
	for more := true; more; more = p.moreItems() {
		items = append(items, rule())
	}
	p.expect(")")
	return items
}

func (p *parser) namedWindows(s *Select) {
	p.refuseForeign()
	if !p.accept("window") {
		return
	}
	s.Windows = map[string]*Window{}
	for more := true; more; more = p.accept(",") {
		start, name := p.next().start, strings.ToLower(p.identifier("a window's name"))
		if s.Windows[name] != nil {
			p.fail(start, "the window %q is defined twice", name)
		}
		p.expect("as")
		s.Windows[name] = p.window()
	}
}
