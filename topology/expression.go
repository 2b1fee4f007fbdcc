package topology

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// wordsPattern matches what reads as a label rather than a calculation: web, not found, n/a, eu-west-1.
var wordsPattern = regexp.MustCompile(`^([\pL\pN_./:@#?!-]|\b \b)*$`)

// A site is a place where an expression is written.
type site struct {
	what      string
	condition bool
	scope     expr.Scope
	// explain gives the message for an unknown name, or none if an earlier problem is the cause.
	explain func(expr.Error) string
}

// compile returns nil for an expression that has, or depends on, a reported problem.
func (l *loader) compile(v *value, s site) *expr.Expr {
	text, ok := l.text(v, s.what)
	if !ok {
		return nil
	}
	s.scope.Zone, s.scope.Functions, s.scope.Aggregates = l.Job.Zone, l.extensions.Functions, l.extensions.Aggregates
	e, faults := expr.Compile(text, s.scope)
	if len(faults) > 0 {
		l.reportFaults(v, s, faults)
		return nil
	}
	if s.condition && e.Type() != vec.Bool {
		l.Errorf(v, "%s must be true or false, but this is of type %s", s.what, e.Type())
		return nil
	}
	return e
}

func (l *loader) reportFaults(v *value, s site, faults []expr.Error) {
	for _, fault := range faults {
		if fault.Name != "" {
			fault.Message = s.explain(fault)
		}
		if fault.Message == "" {
			continue
		}
		if meant := beforeUnquoting(v, s); meant != "" {
			l.ErrorWithRepair(v, fault.Message+" (YAML strips the outer quotes)", meant)
			return
		}
		l.ErrorWithin(v, fault.Offset, fault.Message)
	}
}

// beforeUnquoting returns the name or string that a faulty expression probably was until YAML
// took its quotes for its own. It is empty if they are not the likely cause.
func beforeUnquoting(v *value, s site) string {
	switch {
	case v.Quote == 0:
		return ""
	case v.Quote == '"' && slices.ContainsFunc(s.scope.Input, named(v.Text)):
		return "" // an input field outside an aggregate, however it is quoted
	case slices.ContainsFunc(s.scope.Fields, named(v.Text)):
		return `"` + strings.ReplaceAll(v.Text, `"`, `""`) + `"`
	case !s.condition && wordsPattern.MatchString(v.Text):
		return "'" + v.Text + "'"
	default:
		return ""
	}
}

func named(name string) func(expr.Field) bool {
	return func(f expr.Field) bool { return f.Name == name }
}

// compute compiles an expression over input rows.
func (l *loader) compute(v *value, what string, in *rows) *expr.Expr {
	return l.compileOver(v, site{what: what}, in)
}

// condition compiles a test of input rows.
func (l *loader) condition(v *value, what string, in *rows) *expr.Expr {
	return l.compileOver(v, site{what: what, condition: true}, in)
}

func (l *loader) compileOver(v *value, s site, in *rows) *expr.Expr {
	s.scope.Fields = in.Fields
	explain := s.explain
	s.explain = func(fault expr.Error) string {
		switch {
		case in.excuses(fault.Name):
			return ""
		case explain != nil:
			return explain(fault)
		}
		return fault.Message
	}
	return l.compile(v, s)
}
