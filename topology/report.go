package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/yamltree"
)

// operatorPattern matches what looks more like an expression than a misspelt name.
var operatorPattern = regexp.MustCompile(`[()<>=+*/%|]`)

// A reportLoader builds one report.
type reportLoader struct {
	*loader
	report *plan.Report
	in     rows
	result rows           // what a name means outside an aggregate, so far
	ahead  []string       // the columns still to come
	slots  map[string]int // of the overs and lags, by their Canonical

	passes []*pass
	levels map[int]int // by slot: the passes before it has its value
	order  *order
}

func (l *loader) buildReport(n *node) {
	body := l.object(n.body, n.key, n.String(),
		keys{known: "from where by window columns having order limit per emit expire to format archive revision start " + partKeys})
	l.loadStart(n, body)
	n.written = body
	n.format, n.archive = body.get("format"), body.get("archive")
	r := reportLoader{loader: l, in: l.inputOf(n, l.required(body, "from")), result: newRows(nil), slots: map[string]int{}, levels: map[int]int{}}
	r.report = &plan.Report{
		Name:     n.name,
		Revision: l.revision(body.get("revision")),
		Input:    r.in.Input(),
		Where:    r.where(body),
		Window:   l.window(body.get("window")),
		Slots:    plan.FirstResultSlot,
	}
	n.report, n.to = r.report, body.get("to")

	windowed := r.report.Window.Unit != plan.NoWindow
	if windowed {
		r.result.put(expr.Field{Name: plan.WindowStart, Type: vec.Time, Slot: plan.WindowStartSlot, Canonical: plan.WindowStart})
		r.result.put(expr.Field{Name: plan.WindowEnd, Type: vec.Time, Slot: plan.WindowEndSlot, Canonical: plan.WindowEnd})
	}
	emit, _ := l.choice(body.get("emit"), "emit", keys{known: "final updates"})
	if emit == "final" && !windowed {
		l.Errorf(body.get("emit"), "a report without a window never has a final row, so it always emits updates")
	}
	r.report.Updates = emit == "updates" || !windowed

	if r.report.Expire = l.positiveDuration(body.get("expire"), "expire", 0); r.report.Expire != 0 && windowed {
		l.Errorf(body.get("expire"), "expire is for running totals; a window's groups go when it closes")
	}

	r.loadBy(body.get("by"))
	r.loadColumns(l.required(body, "columns"))
	having := r.overResult(body.get("having"), site{what: "having", condition: true})
	r.loadOrder(body)
	if !r.in.partial && r.in.Stage.Changes() {
		r.finishChanging(n, body, having)
		return
	}
	if n.rows = r.finish(n, having); !windowed && !n.rows.partial && len(n.rows.broken) == 0 && r.passes == nil {
		n.planChanges = func() (build.Rows, error) {
			changes, err := r.changes(having)
			if err == nil {
				changes, _ = r.Materialize(build.Step{Node: n.name, Revision: r.report.Revision}, changes)
			}
			return changes, err
		}
	}
}

func (l *loader) revision(v *value) int {
	text, ok := l.text(v, "revision")
	if !ok {
		return 0
	}
	revision, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		l.Errorf(v, "revision must be a whole number from 0 to 2147483647, not %q", text)
	}
	return int(revision)
}

func (r *reportLoader) where(body object) *expr.Expr {
	return r.compileOver(body.get("where"), site{what: "where", condition: true, explain: func(fault expr.Error) string {
		if columns := body.get("columns"); columns != nil && slices.ContainsFunc(columns.Entries, func(e yamltree.Entry) bool { return e.Key.Text == fault.Name }) {
			return fmt.Sprintf("%q is a column of the report, but where tests input rows; use having", fault.Name)
		}
		return fault.Message
	}}, &r.in)
}

func (r *reportLoader) loadBy(v *value) {
	if v == nil {
		return
	}
	switch v.Kind {
	case yamltree.List:
		for _, item := range v.Items {
			r.loadByField(item)
		}
	case yamltree.Map:
		for _, e := range v.Entries {
			r.checkFieldName(e.Key)
			r.addBy(e.Key, e.Value, r.compute(e.Value, quoted("field", e.Key.Text), &r.in))
		}
	case yamltree.Invalid:
		r.result.partial = true
	default:
		r.Errorf(v, "by must be a list of fields, as in [a, b], or a map of names to expressions")
		r.result.partial = true
	}
}

func (r *reportLoader) loadByField(item *value) {
	if item.Kind == yamltree.Map || item.Kind == yamltree.Scalar && !r.in.Has(item.Text) && operatorPattern.MatchString(item.Text) {
		r.Errorf(item, "a list in by holds only fields; to compute one, make by a map, as in {name: EXPRESSION}")
		r.result.partial = true
		return
	}
	switch field, ok := r.field(item, "an item of by", &r.in); {
	case !ok:
		r.result.putUnresolved(item.Text, &r.in)
	case r.result.Has(field.Name):
		r.Errorf(item, "%q is in by twice", field.Name)
	default:
		r.addBy(item, item, expr.Ref(field))
	}
}

func (r *reportLoader) addBy(name, written *value, e *expr.Expr) {
	if e != nil && e.Type() == vec.Null {
		r.Errorf(written, "this is always null, so it has no type to group by; cast it to one")
		e = nil
	}
	if e == nil || !r.canBeKey(written, e.Type(), "by") {
		r.result.putBroken(name.Text)
		return
	}
	r.report.By = append(r.report.By, r.addResult(name.Text, e, build.ByCanonical(e)))
}

func (r *reportLoader) loadColumns(v *value) {
	if !r.isFilled(v, yamltree.Map, "columns") {
		r.result.partial = true
		return
	}
	for _, entry := range v.Entries {
		r.ahead = append(r.ahead, entry.Key.Text)
	}
	for _, entry := range v.Entries {
		name := entry.Key.Text
		r.ahead = r.ahead[1:]
		if r.checkFieldName(entry.Key) && r.result.Has(name) {
			r.Errorf(entry.Key, "the name %q is taken by a field in by", name)
		}
		e := r.overResult(entry.Value, site{what: quoted("column", name)})
		if e == nil {
			r.result.putBroken(name)
			continue
		}
		column := r.addResult(name, e, e.Canonical())
		if level := r.levelOf(e.Slots()...); level == 0 {
			r.report.Columns = append(r.report.Columns, column)
		} else {
			t := r.passes[level-1]
			r.levels[column.Slot], t.columns, r.report.LaterColumns = level, append(t.columns, column), append(r.report.LaterColumns, column)
		}
	}
}

func (r *reportLoader) addResult(name string, e *expr.Expr, canonical string) plan.Column {
	column := plan.Column{Name: name, Expr: e, Slot: r.newSlot()}
	r.result.put(expr.Field{Name: name, Type: e.Type(), Slot: column.Slot, Canonical: canonical})
	return column
}

func (r *reportLoader) newSlot() int {
	r.report.Slots++
	return r.report.Slots - 1
}

// overResult compiles an expression over result rows, in which aggregates read input rows.
func (r *reportLoader) overResult(v *value, s site) *expr.Expr {
	s.explain = r.explainUnknown
	s.scope = expr.Scope{
		Fields:    r.result.Fields,
		Input:     r.in.Fields,
		Aggregate: func(a expr.Aggregate) int { return r.aggregateSlot(v, a) },
		Over:      func(o expr.Over) int { return r.overSlot(v, o) },
		Lag:       func(l expr.Lag) int { return r.lagSlot(v, l) },
	}
	return r.compile(v, s)
}

func (r *reportLoader) explainUnknown(fault expr.Error) string {
	switch name := fault.Name; {
	case r.in.excuses(name) || r.result.excuses(name):
		return ""
	case slices.Contains(r.ahead, name) && !r.in.Has(name):
		return fmt.Sprintf("the column %q comes later, and a column can use only those before it", name)
	case (name == plan.WindowStart || name == plan.WindowEnd) && !r.result.Has(name):
		return fmt.Sprintf("a report without a window has no %s", name)
	default:
		return fault.Message
	}
}

func (r *reportLoader) aggregateSlot(written *value, a expr.Aggregate) int {
	slot, fault := build.AddAggregate(r.report, a, r.newSlot)
	if fault != "" {
		r.Errorf(written, "%s", fault)
	}
	return slot
}
