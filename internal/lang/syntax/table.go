package syntax

import "slices"

// A Table is one item of from: a name, a file, a subquery, a call of a table function, or a join.
type Table struct {
	Start, End int

	Name   string
	IsFile bool // the name is in single quotes
	Query  *Query
	Call   *Node // a first argument that is a table is Input instead
	Input  *Table
	Join   *Join

	Alias   string
	Columns []string
}

// A Join is two tables. A comma makes a cross join.
type Join struct {
	Kind          string // inner, left, right, full, cross, semi or anti
	AsOf, Natural bool
	Left, Right   *Table
	On            *Node
	Using         []*Node
}

func (p *parser) tables() *Table {
	t := p.joins()
	for p.at(",") {
		start := p.next().start
		if !p.moreItems() && !p.at("lateral") {
			break
		}
		p.count(start)
		t = &Table{Start: start, End: start + 1, Join: &Join{Kind: "cross", Left: t, Right: p.joins()}}
	}
	return t
}

func (p *parser) joins() *Table {
	t := p.table()
	for p.atAny("join", "inner", "left", "right", "full", "cross", "natural", "semi", "anti", "asof", "positional") {
		start := p.next().start
		p.count(start)
		if p.at("positional") {
			p.fail(start, "a positional join needs an order of rows, which topics do not have")
		}
		j := &Join{Kind: "inner", Left: t, Natural: p.accept("natural"), AsOf: p.accept("asof")}
		if p.atAny("inner", "left", "right", "full", "cross", "semi", "anti") {
			j.Kind = p.take().value
			p.accept("outer")
		}
		p.expect("join")
		t = &Table{Start: start, End: p.taken, Join: j}
		j.Right = p.table()
		p.refuseForeign()
		switch {
		case j.Natural || j.Kind == "cross":
		case p.accept("on"):
			j.On = p.expression()
		case p.at("using", "("):
			p.take()
			j.Using = oneOrList(p, p.name)
		default:
			p.expected("on or using")
		}
	}
	return t
}

// windowFunctions are the table functions whose first argument is a table.
var windowFunctions = []string{"tumble", "hop", "session"}

func (p *parser) table() *Table {
	return nested(p, func() *Table {
		p.accept("lateral")
		p.refuseForeign()
		next := p.next()
		t := &Table{Start: next.start}
		switch {
		case p.atSubquery(0) || p.at("(", "(") && p.atSubquery(1) && p.closesQuery():
			p.take()
			t.Query = p.query()
			p.expect(")")
		case p.accept("("):
			t = p.joins()
			p.expect(")")
			if t.Join == nil || !p.at("as") {
				return t
			}
		case p.at("values", "("):
			t.Query = p.simpleQuery()
		case next.kind == stringToken:
			t.Name, t.IsFile = p.take().value, true
		case p.accept("-"): // standard input
			t.Name, t.IsFile = "-", true
		case next.kind == wordToken && p.peek(1).value == "(" && slices.Contains(windowFunctions, next.value):
			t.Call = p.leaf(Call)
			p.take()
			t.Input = p.table()
			p.expect(",")
			t.Call.Args = p.list()
			p.expect(")")
		case next.kind == wordToken && p.peek(1).value == "(" && p.peek(1).kind == symbolToken:
			t.Call = p.call()
		case next.kind == wordToken && startsClause(next.value):
			p.fail(next.start, `expected a table, found the keyword %s; a table of that name is written "%[1]s"`, p.source[next.start:next.end])
		default:
			t.Name = p.tableName()
		}
		t.End = p.taken
		if t.Alias = p.alias(); t.Alias != "" {
			t.Columns = p.columnNames()
		}
		return t
	})
}

// tableName takes the dots that a node or topic may have in its name, and hyphens that touch both their neighbours.
func (p *parser) tableName() string {
	name := p.identifier("a table")
	for {
		switch after := p.peek(1); {
		case p.accept("."):
			name += "." + p.identifier("a name")
		case p.at("-") && p.next().start == p.taken && after.start == p.taken+1 && (after.kind == wordToken || after.kind == numberToken):
			p.take()
			p.take()
			name += "-" + p.source[after.start:after.end]
		default:
			return name
		}
	}
}

// closesQuery tells "((select …) union …)" from "((select …) a join …)", at the first parenthesis.
func (p *parser) closesQuery() bool {
	depth := 0
	for i, t := range p.tokens[1:] {
		if t.kind == symbolToken && t.value == "(" {
			depth++
		} else if t.kind == symbolToken && t.value == ")" {
			depth--
		}
		if depth == 0 {
			return slices.Contains([]string{")", "union", "intersect", "except", "order", "limit"}, p.peek(i+2).value)
		}
	}
	return false
}

// refuseForeign explains the clauses of Flink and ksqlDB that people bring along.
func (p *parser) refuseForeign() {
	var advice string
	switch {
	case p.at("table", "(") || p.at("table") && p.peek(1).kind == wordToken && p.peek(2).value == ",":
		advice = "that is Flink's spelling; write from tumble(calls, ts, interval '1 minute'), without table(…) and descriptor(…), and likewise hop and session"
	case p.at("window", "tumbling"):
		advice = "that is ksqlDB's spelling; write from tumble(calls, ts, interval '1 minute'), and group by window_start too"
	case p.at("window", "hopping"):
		advice = "that is ksqlDB's spelling; write from hop(calls, ts, interval '1 minute', interval '5 minutes'), with the step before the size, and group by window_start too"
	case p.at("window", "session", "("):
		advice = "that is ksqlDB's spelling; write from session(calls, ts, interval '30 minutes', user), and group by window_start too"
	case p.at("emit", "changes") || p.at("emit", "final"):
		advice = "that is ksqlDB's spelling; leave it out, and for a window's running rows give the view \"emit: updates\""
	case p.at("within") && p.peek(1).kind == numberToken:
		advice = "that is ksqlDB's spelling; bound the times in on, as in: and b.ts between a.ts and a.ts + interval '1 hour'"
	case p.at("for", "system_time"):
		advice = "that is Flink's spelling; write asof join rates r on p.currency = r.currency and p.ts >= r.ts, or join one of the job's tables by its key"
	case p.at("match_recognize", "("):
		advice = "there is no match_recognize; compare a row with earlier ones by lag(…) over (partition by … order by ts)"
	default:
		return
	}
	p.fail(p.next().start, "%s", advice)
}
