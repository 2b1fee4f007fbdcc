package adhoc

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/syntax"
)

// references are the tables and columns that a query names, as far as its text alone tells.
type references struct {
	tables  []*syntax.Table // in the order of the text, without those that "with" defines
	columns map[string]use  // by their names in lower case
	nameAt  map[int]string  // the columns, by their places in the text
	defined []string        // by "with", anywhere
	hasStar bool
}

// A use is the ways in which a query uses a column. Of those that want an event time, the surer is the greater.
type use uint8

const (
	named    use = 1 << iota
	ordered      // its order matters, which is another for a text than for a number
	joinedOn     // a condition relates it to another table, or to now()
	bucketed     // or it orders a window function
	windowed
)

func referencesOf(q *syntax.Query) references {
	r := references{columns: map[string]use{}, nameAt: map[int]string{}}
	r.query(q, nil, named)
	slices.SortFunc(r.tables, func(a, b *syntax.Table) int { return a.Start - b.Start })
	return r
}

func (r *references) useOf(column string) use { return r.columns[strings.ToLower(column)] }

// query takes the names that "with" has defined around it, and the use of the columns in its where.
func (r *references) query(q *syntax.Query, defined []string, inWhere use) {
	for _, with := range q.With {
		r.query(with.Query, defined, named)
		r.defined = append(r.defined, with.Name)
		defined = append(slices.Clip(defined), strings.ToLower(with.Name))
	}
	for _, row := range q.Values {
		r.nodes(defined, named, row...)
	}
	r.order(defined, ordered, q.Order)
	r.nodes(defined, named, q.Limit, q.Offset)
	if q.Set != nil {
		r.query(q.Set.Left, defined, inWhere)
		r.query(q.Set.Right, defined, inWhere)
	}
	s := q.Select
	if s == nil {
		return
	}
	r.table(s.From, defined)
	for _, item := range s.Items {
		r.hasStar = r.hasStar || item.Expr.Kind == syntax.Star
		for _, part := range slices.Concat([]syntax.Item{item}, item.Replace, item.Rename) {
			r.nodes(defined, named, part.Expr)
		}
		r.nodes(defined, named, item.Exclude...)
	}
	if s.From != nil && s.From.Join != nil {
		inWhere = joinedOn
	}
	r.nodes(defined, inWhere, s.Where)
	r.nodes(defined, named, slices.Concat(s.DistinctOn, s.Group, []*syntax.Node{s.Having, s.Qualify})...)
	for _, window := range s.Windows {
		r.window(window, defined)
	}
}

func (r *references) table(t *syntax.Table, defined []string) {
	switch {
	case t == nil:
	case t.Join != nil:
		r.table(t.Join.Left, defined)
		r.table(t.Join.Right, defined)
		r.nodes(defined, joinedOn, t.Join.On)
		r.nodes(defined, named, t.Join.Using...)
	case t.Query != nil:
		r.query(t.Query, defined, named)
	case t.Input != nil:
		r.table(t.Input, defined)
		r.nodes(defined, windowed, t.Call.Args[:min(len(t.Call.Args), 1)]...)
		r.nodes(defined, named, t.Call.Args...)
	case t.Call != nil:
		r.nodes(defined, named, t.Call)
	case t.IsFile || !slices.Contains(defined, strings.ToLower(t.Name)):
		r.tables = append(r.tables, t)
	}
}

func (r *references) order(defined []string, u use, items []syntax.OrderItem) {
	for _, item := range items {
		r.nodes(defined, u, item.Expr)
	}
}

func (r *references) window(w *syntax.Window, defined []string) {
	r.nodes(defined, named, w.Partition...)
	r.order(defined, ordered|bucketed, w.Order)
}

var orderers = strings.Fields("< <= > >= between min max arg_min arg_max min_by max_by least greatest median quantile_disc")

func (r *references) nodes(defined []string, u use, nodes ...*syntax.Node) {
	for _, n := range nodes {
		if n == nil {
			continue
		}
		inner := u
		switch name := strings.ToLower(n.Value); {
		case n.Kind == syntax.Name, n.Kind == syntax.QuotedName:
			r.columns[name], r.nameAt[n.Start] = r.columns[name]|u|named, n.Value
		case name == "time_bucket", name == "date_trunc":
			inner |= bucketed
		case slices.Contains(orderers, name):
			if inner |= ordered; slices.ContainsFunc(n.Args, callsNow) {
				inner |= joinedOn
			}
		}
		r.nodes(defined, inner, n.Args...)
		r.nodes(defined, named, n.Filter)
		r.order(defined, ordered, n.Order)
		if n.Over != nil {
			r.window(n.Over, defined)
		}
		if n.Query != nil {
			r.query(n.Query, defined, joinedOn)
		}
	}
}

func callsNow(n *syntax.Node) bool {
	return n != nil && (n.Kind == syntax.Call && n.Value == "now" || slices.ContainsFunc(n.Args, callsNow))
}
