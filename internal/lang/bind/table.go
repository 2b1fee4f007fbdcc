package bind

import (
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
)

// table binds one item of from.
func (b *binder) table(t *syntax.Table, outer *scope) (r Relation, fields []field) {
	b.countTable(t.Start)
	switch {
	case t.Join != nil:
		r, fields = b.joinTables(t, outer)
	case t.Query != nil:
		inner := b.query(t.Query, outer, false)
		r, fields = inner.Relation, inner.fields("unnamed_subquery")
	case t.Input != nil:
		r, fields = b.windows(t, outer)
	case t.Call != nil:
		r, fields = b.tableFunction(t, outer)
	default:
		r, fields = b.scan(t)
	}
	if t.Alias != "" {
		fields = renamed(t.Start, slices.DeleteFunc(fields, func(f field) bool { return f.qualified }), t.Alias, t.Columns)
	}
	return r, fields
}

func (b *binder) countTable(at int) {
	if b.tables++; b.tables > maxTables {
		Fail(at, "with its named queries written out, a query may have at most %d tables and joins", maxTables)
	}
}

func renamed(at int, fields []field, table string, names []string) []field {
	if len(names) > len(fields) {
		Fail(at, "%q has %d columns, but %d are named", table, len(fields), len(names))
	}
	for i := range fields {
		if fields[i].table = table; i < len(names) {
			fields[i].name = names[i]
		}
	}
	return fields
}

func (b *binder) scan(t *syntax.Table) (Relation, []field) {
	for named := b.named; named != nil && !t.IsFile; named = named.before {
		if strings.EqualFold(named.Name, t.Name) {
			defer func(innermost *namedQuery) { b.named = innermost }(b.named)
			b.named = named.before
			inner := b.query(named.Query, named.outer, false)
			return inner.Relation, renamed(named.Start, inner.fields(""), named.Name, named.Columns)
		}
	}
	node, err := b.catalog.Find(t.Name)
	if err != nil {
		panic(&Fault{t.Start, err})
	}
	scan := &Scan{At: t.Start, Name: node.Name}
	var fields []field
	for _, f := range node.Fields {
		column := b.newColumn(t.Start, f.Name, f.Type)
		scan.Columns, fields = append(scan.Columns, column), append(fields, field{table: node.Name, name: f.Name, column: column})
		if slices.Contains(node.Key, f) {
			scan.Key = append(scan.Key, column)
		}
	}
	return scan, fields
}

func (b *binder) tableFunction(t *syntax.Table, outer *scope) (r Relation, _ []field) {
	list, name := b.resolve(t.Call, &scope{outer: outer}), t.Call.Value
	switch {
	case name == "unnest" && len(list.Args) == 1:
		if list = list.Args[0]; t.Alias != "" {
			name = t.Alias
		}
	case name == "unnest":
		Fail(t.Start, "unnest takes one list")
	case strings.HasPrefix(name, "read_"):
		Fail(t.Start, "there is no %s; weir sql reads a file that is named in quotes, as in from 'data.csv'", name)
	case name != "range" && name != "generate_series":
		Fail(t.Start, "unknown table function %q%s", name, Advice(name, "table functions", []string{"tumble", "hop", "session", "unnest", "range", "generate_series"}))
	}
	r = new(Once)
	element := b.unnest(&r, name, b.plain(list, "from"))
	return r, []field{{table: t.Call.Value, name: name, column: element.Column}}
}

var windowUsage = map[string]string{
	"tumble":  "tumble(calls, ts, interval '1 minute')",
	"hop":     "hop(calls, ts, interval '1 minute', interval '5 minutes'), with the step before the size",
	"session": "session(calls, ts, interval '30 minutes', user), with any number of keys",
}

func (b *binder) windows(t *syntax.Table, outer *scope) (Relation, []field) {
	kind, args := t.Call.Value, t.Call.Args
	if kind == "tumble" && len(args) != 2 || kind == "hop" && len(args) != 3 || len(args) < 2 {
		Fail(t.Start, "wrong number of arguments: write %s", windowUsage[kind])
	}
	input, fields := b.table(t.Input, outer)
	value := func(n *syntax.Node) *syntax.Node { return b.plain(b.resolve(n, &scope{fields: fields}), kind) }
	w := &Windows{From: From{input}, Time: value(args[0]), Window: b.windowLength(args[1], kind)}
	if typ := b.Check(w.Time).Type(); typ != vec.Time {
		Fail(args[0].Start, "%s needs a time, but %s is of type %s", kind, b.TextOf(args[0]), typ)
	}
	switch kind {
	case "hop":
		var err error
		if w.Window, err = b.windowLength(args[2], kind).Hopping(w.Window); err != nil {
			Fail(args[1].Start, "%w; write %s", err, windowUsage[kind])
		}
	case "session":
		if w.Window.Unit == plan.Months {
			Fail(args[1].Start, "months differ in length; write the gap in days")
		}
		w.Window = plan.Window{Unit: plan.Nanoseconds, Length: int64(w.Window.Usual()), Session: true}
		for _, key := range args[2:] {
			w.Keys = append(w.Keys, value(key))
		}
	}
	// The bounds of an earlier window give way, so that windows can be stacked.
	fields = slices.DeleteFunc(fields, func(f field) bool { return f.name == plan.WindowStart || f.name == plan.WindowEnd })
	w.Start, w.End = b.newColumn(t.Start, plan.WindowStart, vec.Time), b.newColumn(t.Start, plan.WindowEnd, vec.Time)
	table := t.Input.Alias
	if table == "" {
		table = t.Input.Name
	}
	r := Relation(w)
	if w.Window.Session && b.catalog.Changing {
		r = b.sessionsByOrder(w)
	}
	return r, append(fields, field{table: table, name: plan.WindowStart, column: w.Start}, field{table: table, name: plan.WindowEnd, column: w.End})
}

func (b *binder) windowLength(n *syntax.Node, kind string) plan.Window {
	if n.Kind != syntax.Interval && n.Kind != syntax.String {
		Fail(n.Start, "%s is not an interval; write %s", b.TextOf(n), windowUsage[kind])
	}
	const longestYears = 100
	months, days, clock, err := expr.ParseInterval(n.Value)
	switch {
	case err != nil:
		Fail(n.Start, "%w", err)
	case min(months, days, int64(clock)) < 0 || months == 0 && days == 0 && clock < time.Millisecond:
		Fail(n.Start, "a window is at least 1 millisecond long")
	case months/12+days/365+int64(clock/(365*24*time.Hour)) > longestYears:
		Fail(n.Start, "a window is at most %d years long", longestYears)
	case months != 0 && (days != 0 || clock != 0):
		Fail(n.Start, "months differ in length, so a window cannot mix them with days or hours")
	case months != 0:
		return plan.Window{Unit: plan.Months, Length: months, Zone: b.scope.Zone}
	case clock == 0 && days%7 == 0 && strings.ContainsAny(n.Value, "wW"):
		return plan.Window{Unit: plan.Weeks, Length: days / 7, Zone: b.scope.Zone}
	case clock == 0:
		return plan.Window{Unit: plan.Days, Length: days, Zone: b.scope.Zone}
	}
	return plan.Window{Unit: plan.Nanoseconds, Length: days*int64(24*time.Hour) + int64(clock)}
}
