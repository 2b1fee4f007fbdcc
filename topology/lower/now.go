package lower

import (
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/syntax"
	"github.com/weir/weir/topology/build"
)

// filter keeps the rows for which some conditions hold. Each comparison with now() becomes an operator that marks them.
func (s *stream) filter(conditions ...*syntax.Node) {
	for _, c := range conditions {
		c = s.marked(c) // before the filters are read, since it takes them
		s.filters = append(s.filters, c)
	}
}

func (s *stream) marked(n *syntax.Node) *syntax.Node {
	if !bind.ReadsNow(n) {
		return n
	}
	as := func(text string, args ...*syntax.Node) *syntax.Node {
		return s.marked(syntax.Template(n, text, args...))
	}
	switch {
	case n.Is("between"):
		return as("_0 >= _1 and _0 <= _2", n.Args...)
	case n.Is("<>"):
		return as("not _0 = _1", n.Args...)
	case n.Kind != syntax.Operator || bind.Mirrored[n.Value] == "" || s.Check(n.Args[0]).Type() == vec.Bool:
		return n.Map(s.marked)
	case n.Is("="):
		return as("_0 >= _1 and _0 <= _1", n.Args...)
	}
	value, threshold, comparison := n.Args[0], n.Args[1], n.Value
	if bind.IsConstant(value) && bind.ReadsNow(value) || bind.ReadsNow(threshold) && !bind.IsConstant(threshold) {
		value, threshold, comparison = threshold, value, bind.Mirrored[comparison]
	}
	switch isAge := value.Is("-") && len(value.Args) == 2 && s.Check(value).Type() == vec.Interval && bind.IsConstant(threshold) && !bind.ReadsNow(threshold); {
	case isAge && bind.IsConstant(value.Args[0]):
		return as("_1 "+bind.Mirrored[comparison]+" _0 - _2", value.Args[0], value.Args[1], threshold)
	case isAge && bind.IsConstant(value.Args[1]):
		return as("_0 "+comparison+" _1 + _2", value.Args[0], value.Args[1], threshold)
	}
	t := s.CommonType(value, threshold)
	if bind.ReadsNow(value) || !bind.IsConstant(threshold) || t != vec.Time && t != vec.Date || !rises(threshold) {
		return n // which fails when it is compiled
	}
	passed := s.passed(n, s.Convert(value, t), s.Convert(threshold, t), comparison == ">" || comparison == "<=")
	if comparison[0] == '>' {
		return syntax.Template(n, "not _0", passed)
	}
	return passed
}

// rises reports whether an expression of now() does not fall as time passes.
func rises(n *syntax.Node) bool {
	if n.Kind == syntax.Bound {
		return true
	}
	reading := slices.DeleteFunc(slices.Clone(n.Args), func(arg *syntax.Node) bool { return !bind.ReadsNow(arg) })
	keepsOrder := slices.Contains([]string{"+", "cast", "date_trunc", "datetrunc", "time_bucket", "date_add", "least", "greatest"}, n.Value)
	return len(reading) == 1 && (keepsOrder || n.Is("-") && len(n.Args) == 2 && reading[0] == n.Args[0]) && rises(reading[0])
}

// passed returns a column that says whether the threshold has passed the value.
func (s *stream) passed(at, value, threshold *syntax.Node, inclusive bool) *syntax.Node {
	if s.clock == nil {
		s.clock = s.builder.NewClock(s.step(""), s.timedSources(), false)
	}
	now := s.newStream(s.clock.Rows)
	now.put(bind.Now, s.clock.Fields[0])
	now.times[bind.Now] = build.EventTime
	p := build.Passing{Value: s.compile(value), Threshold: now.compile(threshold), Inclusive: inclusive, Span: build.Unbounded}
	own, ownKnown := s.timeOf(value)
	if clock, clockKnown := now.timeOf(threshold); ownKnown && clockKnown {
		p.Span = build.Sum(own.Ahead, clock.Behind)
	}
	from, columns := s.pack()
	mark := s.newColumn(s.TextOf(at), vec.Bool)
	s.unpack(s.builder.Passing(s.step("follows "+s.TextOf(at)), from, s.clock, p), append(columns, mark))
	s.holds(at.Start, "", "the rows that "+s.TextOf(threshold)+" has yet to pass")
	return bind.Ref(at, mark)
}

// timedSources leaves out those that name no time, if any does. When a table's rows were written says nothing of a stream's time.
func (p *planner) timedSources() []*plan.Source {
	if timed := slices.DeleteFunc(p.sources(), func(s *plan.Source) bool { return !s.NamesTime }); len(timed) > 0 {
		return timed
	}
	return p.sources()
}

// sources returns those that the view's rows come from, in the job's order.
func (p *planner) sources() (all []*plan.Source) {
	for _, in := range p.inputs {
		if in.Table == nil {
			all = append(all, in.Rows.Stage.AllSources()...)
		}
	}
	if all = slices.DeleteFunc(all, func(s *plan.Source) bool { return s.OfTable }); len(all) == 0 {
		all = p.AnySource().Stage.AllSources()
	}
	slices.SortFunc(all, func(a, b *plan.Source) int { return a.Index - b.Index })
	return slices.Compact(all)
}
