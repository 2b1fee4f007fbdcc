package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/syntax"
)

// wordsPattern matches what reads as a label rather than a calculation: web, not found, n/a, eu-west-1.
var wordsPattern = regexp.MustCompile(`^([\pL\pN_./:@#?!-]|\b \b)*$`)

// A site is a place where an expression is written.
type site struct {
	what      string
	condition bool
	isText    bool // people expect to write plain text here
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
		if s.isText && l.reportPlainText(v, s, fault) {
			return
		}
		l.ErrorWithin(v, fault.Offset, fault.Message)
	}
}

var (
	calculates  = regexp.MustCompile(`^'|\|\||\w\(|(?i)^case\s+when\b`)
	placeholder = regexp.MustCompile(`\{\s*\.?\w+\s*\}`)
)

// reportPlainText reports a fault whose likely cause is that no expression was meant, and is false for any other.
func (l *loader) reportPlainText(v *value, s site, fault expr.Error) bool {
	_, malformed := syntax.ParseExpression(v.Text)
	switch {
	case calculates.MatchString(v.Text):
		return false
	case strings.HasPrefix(v.Text, `{"`) || strings.HasPrefix(v.Text, `{ "`):
		l.Errorf(v, "%s is an expression, not JSON; build an object as in json_object('name', field)", s.what)
	case placeholder.MatchString(v.Text):
		l.Errorf(v, "%s is an expression, not a template; put fields into a text as in format('{} is late', field)", s.what)
	case malformed != nil || fault.Name != "" && !strings.Contains(fault.Message, "did you mean"):
		l.ErrorWithRepair(v, fmt.Sprintf("%s is an expression, so plain text needs quotes of its own (%s)", s.what, fault.Message),
			"'"+strings.ReplaceAll(v.Text, "'", "''")+"'")
	default:
		return false
	}
	return true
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

// computeText compiles an expression whose value is sent or written as text.
func (l *loader) computeText(v *value, what string, in *rows) *expr.Expr {
	return l.compileOver(v, site{what: what, isText: true}, in)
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
