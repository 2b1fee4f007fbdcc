package bind

import (
	"slices"

	"github.com/weir/weir/internal/lang/syntax"
)

// A selection is a select while it is being bound. Each clause adds to its relation, and replaces what it has
// computed by columns in the expressions that are still to come.
type selection struct {
	*binder
	*syntax.Select
	rows  Relation
	scope *scope

	items           []syntax.Item
	having, qualify *syntax.Node
	distinctOn      []*syntax.Node
	order           []syntax.OrderItem
}

func (b *binder) selection(q *syntax.Query, outer *scope) (result, []syntax.OrderItem) {
	s := &selection{binder: b, Select: q.Select, rows: new(Once), scope: &scope{outer: outer, aliases: q.Select.Items, windows: q.Select.Windows}}
	if s.From != nil {
		s.rows, s.scope.fields = b.table(s.From, outer)
	}
	if s.Where != nil {
		s.where(b.resolve(s.Where, s.scope), "where")
	}
	s.resolveItems()
	groups := s.resolveGroups()
	s.resolveRest(q, groups)
	if s.Group != nil || s.having != nil || s.finds(b.isAggregate) != nil {
		s.aggregate(groups)
	}
	if having := s.having; having != nil {
		s.having = nil
		s.where(having, "having")
	}
	s.windowFunctions()
	if qualify := s.qualify; qualify != nil {
		s.qualify = nil
		s.where(qualify, "qualify")
	}
	s.replace(func(n *syntax.Node) *syntax.Node { return b.joinSubquery(&s.rows, n, s.scope) })
	s.unnestItems()
	return s.finish(q), s.order
}

func (s *selection) resolveItems() {
	for _, written := range s.Items {
		items := []syntax.Item{written}
		if written.Expr.Kind == syntax.Star {
			items = s.scope.expandStar(written)
		}
		if len(s.items)+len(items) > maxItems {
			Fail(written.Expr.Start, "a select may have at most %d columns", maxItems)
		}
		for _, item := range items {
			own := *s.scope
			own.expanding = []string{item.Alias}
			resolved := s.resolve(item.Expr, &own)
			if ReadsNow(resolved) {
				refuseNow(resolved)
			}
			if item.Alias == "" {
				item.Alias = s.defaultName(item.Expr, s.scope)
			}
			s.items = append(s.items, syntax.Item{Expr: resolved, Alias: item.Alias})
		}
	}
}

// resolveRest resolves the clauses that come after the grouping.
func (s *selection) resolveRest(q *syntax.Query, groups []*syntax.Node) {
	after := *s.scope
	if s.Group != nil || s.Having != nil || s.finds(s.isAggregate) != nil {
		after.isGrouped = func(column int) bool {
			return slices.ContainsFunc(groups, func(n *syntax.Node) bool { return n.Kind == syntax.Bound && n.Column == column })
		}
	}
	if s.Having != nil {
		s.having = s.resolve(s.Having, &after)
	}
	if s.Qualify != nil {
		s.qualify = s.resolve(s.Qualify, &after)
	}
	for _, n := range s.DistinctOn {
		s.distinctOn = append(s.distinctOn, s.resolveKey(n, s.items, &after))
	}
	s.order = s.orderItems(q.Order, s.items, &after)
}

// pending lists the expressions that are still to be computed.
func (s *selection) pending() (all []**syntax.Node) {
	for i := range s.items {
		all = append(all, &s.items[i].Expr)
	}
	for i := range s.distinctOn {
		all = append(all, &s.distinctOn[i])
	}
	for i := range s.order {
		all = append(all, &s.order[i].Expr)
	}
	return slices.DeleteFunc(append(all, &s.having, &s.qualify), func(n **syntax.Node) bool { return *n == nil })
}

func (s *selection) replace(replace func(*syntax.Node) *syntax.Node) {
	for _, n := range s.pending() {
		*n = rewrite(*n, replace)
	}
}

func (s *selection) finds(matches func(*syntax.Node) bool) *syntax.Node {
	for _, n := range s.pending() {
		if found := (*n).Find(matches); found != nil {
			return found
		}
	}
	return nil
}

func (s *selection) where(condition *syntax.Node, clause string) {
	var subqueries []*syntax.Node
	for _, c := range syntax.Conjuncts(condition) {
		if c.Find(isSubquery) != nil {
			subqueries = append(subqueries, c)
		} else {
			s.rows = s.filter(s.rows, s.condition(c, clause))
		}
	}
	s.rows = orderJoins(s.rows, s.catalog.Changing)
	s.filterBySubqueries(&s.rows, subqueries, s.scope, clause)
}

func isUnnest(n *syntax.Node) bool { return n.Kind == syntax.Call && n.Value == "unnest" }

// unnestItems repeats the rows for the lists in unnest. Several go side by side.
func (s *selection) unnestItems() {
	var lists []Definition
	s.finds(func(n *syntax.Node) bool {
		if isUnnest(n) && (len(n.Args) != 1 || n.Args[0].Find(isUnnest) != nil) {
			Fail(n.Start, "unnest takes one list of single values")
		} else if isUnnest(n) && indexOf(lists, n.Args[0]) < 0 {
			lists = append(lists, Definition{Expr: n.Args[0]})
		}
		return false
	})
	if lists == nil {
		return
	}
	var element func(list *syntax.Node) *syntax.Node
	if first := lists[0].Expr; len(lists) == 1 {
		only := s.unnest(&s.rows, "unnest", first)
		element = func(*syntax.Node) *syntax.Node { return only }
	} else {
		longest := syntax.Template(first, "0")
		for _, list := range lists {
			longest = syntax.Template(list.Expr, "greatest(_0, len(_1))", longest, list.Expr)
		}
		index := s.unnest(&s.rows, "index", syntax.Template(first, "range(_0)", longest))
		element = func(list *syntax.Node) *syntax.Node { return syntax.Template(list, "_0[_1 + 1]", list, index) }
	}
	s.replace(func(n *syntax.Node) *syntax.Node {
		if isUnnest(n) {
			return element(n.Args[0])
		}
		return nil
	})
}

// finish computes the items, and applies distinct.
func (s *selection) finish(q *syntax.Query) (r result) {
	var computed []Definition
	for i, n := range s.pending() {
		name := s.TextOf(*n)
		if i < len(s.items) {
			name = s.items[i].Alias
		}
		if (*n).Kind == syntax.Bound {
			continue
		}
		known := -1
		if i >= len(s.items) || s.Distinct {
			known = indexOf(computed, *n)
		}
		if known < 0 {
			known, computed = len(computed), append(computed, Definition{s.compute(&s.rows, name, *n), *n})
		}
		*n = Ref(*n, computed[known].Column)
	}
	for _, item := range s.items {
		r.columns = append(r.columns, Output{item.Alias, item.Expr.Column})
	}
	switch {
	case s.distinctOn != nil:
		at := s.DistinctOn[0]
		within := slices.DeleteFunc(slices.Clone(s.order), func(key syntax.OrderItem) bool { return Set{}.Add(s.distinctOn...).Covers(key.Expr) })
		first := syntax.Template(at, "_0 = 1", s.numberRows(&s.rows, at, "distinct on", s.distinctOn, within))
		s.rows = s.filter(s.rows, first)
	case s.Distinct:
		s.rows = s.distinct(s.rows, q.Start, "select distinct", exprsOfItems(s.items))
		for _, key := range s.order {
			if !ColumnsOf(s.rows).Covers(key.Expr) {
				Fail(key.Expr.Start, "with select distinct, order by can only use what is selected")
			}
		}
	}
	r.Relation = s.rows
	return r
}

func exprsOfItems(items []syntax.Item) (exprs []*syntax.Node) {
	for _, item := range items {
		exprs = append(exprs, item.Expr)
	}
	return exprs
}
