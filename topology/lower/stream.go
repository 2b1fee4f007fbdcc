package lower

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

// maxInlinedTerms is the size past which a column is computed once, and no longer written into its readers.
const maxInlinedTerms = 300

// A stream is a relation's rows in the plan. Its filters and columns become steps only when they have to, so
// that a grouping can take them over, as a report would have them.
type stream struct {
	*planner
	rows    build.Rows // without Fields
	isOwn   bool       // rows.Stream takes this view's steps
	filters []*syntax.Node
	at      int // the number of the relation that the rows are

	values map[int]*expr.Expr // by column
	fields map[int]expr.Field // the columns that are in slots
	terms  map[int]int        // the sizes of the others
	times  map[int]build.Time

	atEnd   bool  // all rows have the time plan.LastMoment
	session []int // columns that together tell a session, and so the event time

	report *plan.Report // whose rows these still are
}

func (p *planner) newStream(rows build.Rows) *stream {
	rows.Fields, rows.Times = nil, nil
	return &stream{planner: p, rows: rows, values: map[int]*expr.Expr{}, fields: map[int]expr.Field{}, terms: map[int]int{}, times: map[int]build.Time{}}
}

func (s *stream) compile(n *syntax.Node) *expr.Expr { return s.Compile(n, s.value, nil) }

func (s *stream) value(column int) *expr.Expr {
	if e := s.values[column]; e != nil || column == bind.Now {
		return e
	}
	if s.Columns[column].Type != vec.Null { // which is never carried
		bind.Fail(0, "Weir has lost track of the column %q in this query; please report that", s.Columns[column].Name)
	}
	return s.Check(syntax.Template(new(syntax.Node), "null"))
}

// reach notes that no column is wanted any more that only r, or what is below it, reads.
func (s *stream) reach(r bind.Relation) { s.at = s.numbers[r] }

// put says that a column is in a slot.
func (s *stream) put(column int, f expr.Field) {
	s.fields[column], s.values[column] = f, expr.Ref(f)
	delete(s.terms, column)
}

func (s *stream) define(d bind.Definition) {
	if !s.isNeeded(d.Column) {
		return
	}
	if t, ok := s.timeOf(d.Expr); ok {
		s.times[d.Column] = t
	}
	size := 0
	d.Expr.Find(func(n *syntax.Node) bool {
		if size++; n.Kind == syntax.Bound {
			size += s.terms[n.Column]
		}
		return false
	})
	s.values[d.Column], s.terms[d.Column] = s.compile(d.Expr), size
	delete(s.fields, d.Column)
	if size > maxInlinedTerms && (s.report == nil || s.report.Inner) {
		s.field(d.Column)
	} else if size > syntax.MaxTerms {
		bind.Fail(d.Expr.Start, "with the columns that it reads written out, %w", syntax.ErrTooManyTerms)
	}
}

// steps returns the rows, ready for another step after the filters so far.
func (s *stream) steps() *build.Rows {
	if !s.isOwn {
		s.builder.Begin(s.Node, &s.rows)
		s.isOwn, s.report = true, nil
	}
	for _, condition := range s.filters {
		s.rows.Filter(s.compile(condition))
	}
	s.filters = nil
	return &s.rows
}

// input returns where the rows can be read.
func (s *stream) input() plan.Input {
	if s.filters != nil {
		s.steps()
	}
	return s.rows.Input()
}

// takeFilters returns the filters as one condition, or nil.
func (s *stream) takeFilters() (all *expr.Expr) {
	if s.filters != nil {
		all, s.filters = s.compile(syntax.Chain("and", s.filters)), nil
	}
	return all
}

// field puts a column in a slot.
func (s *stream) field(column int) expr.Field {
	if _, ok := s.fields[column]; !ok {
		s.put(column, s.compute(s.Columns[column].Name, s.value(column)))
	}
	return s.fields[column]
}

func (s *stream) compute(name string, e *expr.Expr) expr.Field {
	if s.rows.Stage.Slots >= build.MaxSlots {
		bind.Fail(0, "a source and the nodes below it declare and compute at most %d fields", build.MaxSlots)
	}
	return s.steps().Compute(cmp.Or(name, "value"), e) // a step without a name is a filter
}

func (s *stream) fieldOf(n *syntax.Node) expr.Field {
	if n.Kind == syntax.Bound {
		return s.field(n.Column)
	}
	return s.compute(s.TextOf(n), s.compile(n))
}

// pack returns the rows with a field for each column that may be read further on, and those columns.
func (s *stream) pack() (rows build.Rows, columns []int) {
	var fields []expr.Field
	for _, column := range slices.Sorted(maps.Keys(s.values)) {
		if _, inSlot := s.fields[column]; (inSlot || s.needed[column] <= s.at) && s.Columns[column].Type != vec.Null {
			fields, columns = append(fields, s.field(column)), append(columns, column)
		}
	}
	s.input()
	rows = s.rows
	rows.Fields = fields
	return rows, columns
}

// unpack goes on in a stage that has brought those columns along.
func (s *stream) unpack(rows build.Rows, columns []int) {
	next := s.newStream(rows)
	for i, column := range columns {
		next.put(column, rows.Fields[i])
	}
	next.at, next.times, next.atEnd, next.session = s.at, s.times, s.atEnd, s.session
	*s = *next
}

// carry goes on in a stage with another origin.
func (s *stream) carry(origin plan.Origin, edge *plan.Edge) {
	rows, columns := s.pack()
	s.unpack(s.builder.Carry(s.Node, origin, rows, edge), columns)
}

// expand goes on with the rows that e makes, in which some more columns have the fields that it gives.
func (s *stream) expand(e *plan.Expand, gives []expr.Field, columns ...int) {
	rows, carried := s.pack()
	next := s.builder.Expand(s.Node, e, rows, gives)
	next.Fields = next.Stage.Fields // of which some may share a name
	s.unpack(next, carried)
	for i, column := range columns {
		s.put(column, e.Gives[i])
	}
}

// key compiles an expression that rows are matched or sorted by.
func (s *stream) key(n *syntax.Node, use string) *expr.Expr {
	e := s.compile(n)
	switch {
	case e.Type() == vec.Null:
		return s.compile(s.Convert(n, vec.Bool))
	case e.Type().IsList():
		bind.Fail(n.Start, "%s is a list, which cannot be used in %s; unnest it, or use array_to_string", s.TextOf(n), use)
	}
	return e
}
