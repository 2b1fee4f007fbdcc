package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/lang/suggest"
	"github.com/weir/weir/internal/lang/syntax"
)

// A field is a column under one of its names.
type field struct {
	table, name string
	column      int
	qualified   bool // using has merged it with another, so it needs its table's name
}

// A scope is the names that the expressions of one select can use.
type scope struct {
	fields []field
	outer  *scope

	aliases []syntax.Item
	windows map[string]*syntax.Window
	// isGrouped, where it is set, lets an alias win over a column that is no group.
	isGrouped func(column int) bool
	expanding []string // the aliases being resolved
}

// withName returns the items that have a name. Letter case counts only where it tells several apart.
func withName[T any](items []T, name string, nameOf func(T) string) (found []T) {
	for _, item := range items {
		if strings.EqualFold(nameOf(item), name) {
			found = append(found, item)
		}
	}
	if exact := slices.DeleteFunc(slices.Clone(found), func(item T) bool { return nameOf(item) != name }); len(exact) > 0 {
		return exact
	}
	return found
}

// visible lists the fields of a table, or else those that need no table's name.
func (s *scope) visible(table string) []field {
	return slices.DeleteFunc(slices.Clone(s.fields), func(f field) bool {
		return table == "" && f.qualified || table != "" && !strings.EqualFold(f.table, table)
	})
}

func (s *scope) find(n *syntax.Node) (field, bool) {
	found := withName(s.visible(n.Table), n.Value, func(f field) string { return f.name })
	if len(found) > 1 {
		Fail(n.Start, "%q is ambiguous; write %s.%s or %s.%s", n.Value, found[0].table, found[0].name, found[1].table, found[1].name)
	}
	if len(found) == 0 {
		return field{}, false
	}
	return found[0], true
}

// resolve binds an expression's names, and spells out its aliases and named windows.
func (b *binder) resolve(n *syntax.Node, s *scope) *syntax.Node {
	if n.Kind == syntax.Name || n.Kind == syntax.QuotedName {
		b.spend(n, len(s.fields)+len(s.aliases))
		return b.resolveName(n, s)
	}
	b.spend(n, 0)
	switch {
	case n.Kind == syntax.Call && b.clock(n) != nil:
		return b.clock(n)
	case n.Kind == syntax.Call && n.Over == nil && !b.scope.Knows(n.Value) && !IsWindowFunction(n.Value) && !isUnnest(n) && !isGroupingCall(n):
		refuseForeignCall(n)
		b.Check(n) // before its arguments can be blamed
	case n.Over != nil:
		call := *n
		n, call.Over = &call, s.window(n.Over, 0)
	case b.isAggregate(n) && s.isGrouped != nil:
		inner := *s
		s, inner.isGrouped = &inner, nil
	}
	return n.Map(func(child *syntax.Node) *syntax.Node { return b.resolve(child, s) })
}

func (b *binder) resolveName(n *syntax.Node, s *scope) *syntax.Node {
	f, isColumn := s.find(n)
	if !isColumn || s.isGrouped != nil && !s.isGrouped(f.column) {
		aliases := withName(s.aliases, n.Value, func(item syntax.Item) string { return item.Alias })
		if n.Table == "" && len(aliases) > 0 && !slices.Contains(s.expanding, aliases[0].Alias) {
			inner := *s
			inner.isGrouped, inner.expanding = nil, append(slices.Clip(s.expanding), aliases[0].Alias)
			return b.resolve(aliases[len(aliases)-1].Expr, &inner)
		}
	}
	for outer := s.outer; outer != nil && !isColumn; outer = outer.outer {
		f, isColumn = outer.find(n)
	}
	if !isColumn && b.clock(n) != nil {
		return b.clock(n)
	} else if !isColumn {
		s.refuseName(n)
	}
	return Ref(n, f.column)
}

func (s *scope) refuseName(n *syntax.Node) {
	var names, tables []string
	for at := s; at != nil; at = at.outer {
		for _, f := range at.visible(n.Table) {
			names = append(names, f.name)
		}
		for _, f := range at.fields {
			if f.table != "" && !slices.Contains(tables, f.table) {
				tables = append(tables, f.table)
			}
		}
	}
	_, isNested := s.find(&syntax.Node{Value: n.Table})
	switch name := strings.ToLower(n.Value); {
	case n.Table != "" && names == nil && isNested:
		Fail(n.Start, "%q is a column, not a table; read a part of JSON with %[1]s->>'%s'", n.Table, n.Value)
	case n.Table != "" && names == nil:
		Fail(n.Start, "unknown table %q%s", n.Table, Advice(n.Table, "tables", tables))
	case name == "window_start" || name == "window_end" || name == "windowstart" || name == "windowend" || name == "window_time":
		if !slices.Contains(names, "window_start") {
			Fail(n.Start, "unknown column %q; window_start and window_end come from a window, as in from tumble(calls, ts, interval '1 minute')", n.Value)
		}
	case name == "rowtime" || name == "proctime":
		Fail(n.Start, "unknown column %q; event time is the field that the source names in its time key", n.Value)
	}
	for _, item := range s.aliases {
		if n.Table == "" && item.Alias != "" && !slices.Contains(s.expanding, item.Alias) {
			names = append(names, item.Alias)
		}
	}
	if _, near := suggest.Closest(n.Value, names); !near && n.Kind == syntax.QuotedName && n.Table == "" {
		Fail(n.Start, "unknown column %q; double quotes make a name, and text is written '%s'", syntax.Shorten(n.Value), syntax.Shorten(n.Value))
	}
	Fail(n.Start, "unknown column %q%s", syntax.Shorten(n.Value), Advice(n.Value, "columns", names))
}

// Advice ends a message about an unknown name with the one that was meant, or else with the known ones.
func Advice(name, plural string, known []string) string {
	if meant, ok := suggest.Closest(name, known); ok {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	if len(known) == 0 {
		return ""
	}
	return "; the " + plural + " here are " + syntax.Shorten(strings.Join(known, ", "))
}

// window spells out a window that names another.
func (s *scope) window(w *syntax.Window, depth int) *syntax.Window {
	if w.Name == "" {
		return w
	}
	named := s.windows[strings.ToLower(w.Name)]
	if named == nil || depth > len(s.windows) {
		Fail(w.Start, "unknown window %q; define it after having, as in window %[1]s as (partition by card order by ts)", w.Name)
	}
	whole := *s.window(named, depth+1)
	if w.Partition != nil || w.Order != nil && whole.Order != nil || w.Frame != nil && whole.Frame != nil {
		Fail(w.Start, "a window can only add the order or the frame that %q lacks", w.Name)
	}
	if whole.Start = w.Start; w.Order != nil {
		whole.Order = w.Order
	}
	if w.Frame != nil {
		whole.Frame = w.Frame
	}
	return &whole
}

// expandStar returns the items that a star stands for.
func (s *scope) expandStar(star syntax.Item) (items []syntax.Item) {
	fields := s.visible(star.Expr.Table)
	if len(fields) == 0 && star.Expr.Table != "" {
		s.refuseName(star.Expr)
	}
	names := func(n *syntax.Node, f field) bool {
		return strings.EqualFold(n.Value, f.name) && (n.Table == "" || strings.EqualFold(n.Table, f.table))
	}
	mentioned := slices.Clone(star.Exclude)
	for _, item := range star.Rename {
		mentioned = append(mentioned, item.Expr)
	}
	for _, item := range star.Replace {
		mentioned = append(mentioned, &syntax.Node{Value: item.Alias, Start: item.Expr.Start})
	}
	for _, n := range mentioned {
		if !slices.ContainsFunc(fields, func(f field) bool { return names(n, f) }) {
			(&scope{fields: fields}).refuseName(n)
		}
	}
	for _, f := range fields {
		item := syntax.Item{Expr: Ref(star.Expr, f.column), Alias: f.name}
		if i := slices.IndexFunc(star.Replace, func(r syntax.Item) bool { return strings.EqualFold(r.Alias, f.name) }); i >= 0 {
			item = star.Replace[i]
		}
		if i := slices.IndexFunc(star.Rename, func(r syntax.Item) bool { return names(r.Expr, f) }); i >= 0 {
			item.Alias = star.Rename[i].Alias
		}
		if !slices.ContainsFunc(star.Exclude, func(n *syntax.Node) bool { return names(n, f) }) {
			items = append(items, item)
		}
	}
	if len(items) == 0 {
		Fail(star.Expr.Start, "* stands for no column here")
	}
	return items
}
