package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/suggest"
	"github.com/weir/weir/internal/lang/syntax"
)

// A checker turns nodes into terms. A nil term means that its error has been reported: what stands
// on it says nothing more, but its neighbours are still checked.
type checker struct {
	source     string
	scope      Scope
	functions  map[string]function
	aggregates map[string]aggregateFunction
	errors     []Error
	parameters []parameter // of the lambdas around the node at hand

	inAggregate, inOver bool
}

var quantileNames = regexp.MustCompile(`^(p\d+|(approx_)?percentile(_\w+)?|quantile(_\w+)?)$`)

func didYouMean(word string, known []string) string {
	if meant, ok := suggest.Closest(word, known); ok {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}

func (c *checker) fail(offset int, format string, args ...any) *term {
	c.errors = append(c.errors, Error{Offset: offset, Message: fmt.Sprintf(format, args...)})
	return nil
}

func (c *checker) textOf(n *syntax.Node) string { return c.source[n.Start:n.End] }

// check returns the term for a node that must have a value.
func (c *checker) check(n *syntax.Node) *term {
	t := c.checkOperand(n)
	if t != nil && t.isBytes {
		return c.strayBytes(t)
	}
	return t
}

// checkOperand also allows bytes.
func (c *checker) checkOperand(n *syntax.Node) *term {
	var t *term
	switch n.Kind {
	case syntax.Name, syntax.QuotedName:
		t = c.field(n)
	case syntax.Bound:
		bound := *c.scope.Bound(n).root
		bound.literal, bound.digits = false, ""
		t = &bound
	case syntax.Operator:
		if n.Value == "lambda" {
			return c.fail(n.Start, "a lambda is for list_transform and list_filter")
		}
		if n.Value == "row" {
			return c.fail(n.Start, "several values in parentheses can only be counted, or compared with a subquery's")
		}
		t = c.bind(n, n.Value, operator(n.Value))
	case syntax.Parameter:
		t = c.parameter(n)
	case syntax.Call:
		t = c.function(n)
	case syntax.Star:
		return c.fail(n.Start, "* stands for every row only in count(*)")
	default:
		var err error
		if t, err = literal(n); err != nil {
			return c.fail(n.Start, "%s", err)
		}
	}
	if t != nil {
		t.offset, t.text = n.Start, c.textOf(n)
	}
	return t
}

func literal(n *syntax.Node) (t *term, err error) {
	switch {
	case n.Kind == syntax.Number:
		return numberLiteral(n.Value)
	case n.Kind == syntax.Interval:
		span, err := parseInterval(n.Value)
		t = constantTerm(vec.Interval, string(span.Encode(nil)))
		t.canonical = intervalForm(span)
		return t, err
	case n.Kind == syntax.String:
		t = constantTerm(vec.String, n.Value)
		t.literal, t.canonical = true, boundCanonical("'"+strings.ReplaceAll(n.Value, "'", "''")+"'")
		return t, nil
	case n.Value == "null":
		t = nullTerm(vec.Null)
	default:
		t = constantTerm(vec.Bool, bit(n.Value == "true"))
	}
	t.canonical = n.Value
	return t, nil
}

func numberLiteral(text string) (*term, error) {
	digits, ok := plainNumber(text)
	if ok && !strings.ContainsAny(digits, ".eE") {
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%s is too large for an int; add .0 to make it a float", shorten(text))
		}
		t := constantTerm(vec.Int, n)
		t.canonical = strconv.FormatInt(n, 10)
		return t, nil
	}
	x, err := strconv.ParseFloat(digits, 64)
	if errors.Is(err, strconv.ErrRange) {
		return nil, fmt.Errorf("%s is too large for a float", shorten(text))
	}
	if !ok || err != nil {
		return nil, fmt.Errorf("%s is not a number", shorten(text))
	}
	t := constantTerm(vec.Float, x)
	t.digits, t.canonical = digits, strconv.FormatFloat(x, 'e', -1, 64)
	return t, nil
}

func findField(fields []Field, name string) (Field, bool) {
	i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })
	if i < 0 {
		return Field{}, false
	}
	return fields[i], true
}

func (c *checker) field(n *syntax.Node) *term {
	visible, hidden := c.scope.Fields, c.scope.Input
	if c.inAggregate {
		visible, hidden = hidden, visible
	}
	if f, ok := findField(visible, n.Value); ok {
		return fieldTerm(f)
	}
	names := make([]string, len(visible))
	for i, f := range visible {
		names[i] = f.Name
	}
	name := shorten(n.Value)
	_, isHidden := findField(hidden, n.Value)
	message, suggestion := fmt.Sprintf("unknown field %q", name), didYouMean(n.Value, names)
	switch {
	case isHidden && c.inAggregate:
		message = fmt.Sprintf("%q is a column of the report, but inside an aggregate a name is an input field", name)
	case isHidden && c.inOver:
		message = fmt.Sprintf("%q is an input field, but with over a name is a by field or an earlier column", name)
	case isHidden:
		message = fmt.Sprintf("%q is an input field: use it inside an aggregate, such as max(%s), or add it to by",
			name, shorten(c.textOf(n)))
	case suggestion != "":
		message += suggestion
	case n.Kind == syntax.QuotedName:
		message += fmt.Sprintf("; double quotes make a name, and text is written '%s'", strings.ReplaceAll(name, "'", "''"))
	case len(names) > 0:
		message += "; the fields here are " + shorten(strings.Join(names, ", "))
	}
	c.errors = append(c.errors, Error{Offset: n.Start, Message: message, Name: n.Value})
	return nil
}

func (c *checker) knows(name string) bool {
	return c.functions[name].bind != nil || c.aggregates[name].bind != nil || name == "lag"
}

func (c *checker) function(n *syntax.Node) *term {
	key := c.keyOf(n.Value)
	name := strings.TrimPrefix(key, userPrefix)
	if fn, isAggregate := c.aggregates[key]; isAggregate {
		return c.aggregate(n, name, fn)
	}
	switch fn := c.functions[key]; {
	case !c.knows(key) && quantileNames.MatchString(name):
		return c.fail(n.Start, "unknown function %q; use quantile_cont(x, 0.95) for p95, or approx_quantile(x, 0.95) for an estimate in less state", shorten(n.Value))
	case !c.knows(key) && whyRefused(name) != "":
		return c.fail(n.Start, "%s %s", name, whyRefused(name))
	case !c.knows(key):
		names := slices.Concat(slices.Sorted(maps.Keys(c.functions)), slices.Sorted(maps.Keys(c.aggregates)))
		for i := range names {
			names[i] = strings.TrimPrefix(names[i], userPrefix)
		}
		return c.fail(n.Start, "unknown function %q%s", shorten(n.Value), didYouMean(name, append(names, "lag")))
	case n.Order != nil || n.IgnoreNulls:
		return c.fail(n.Start, "%s takes no order by, and no ignore nulls", name)
	case n.Filter != nil:
		return c.fail(n.Filter.Start, "filter (where …) goes with an aggregate, and %s is not one", name)
	case n.Distinct:
		return c.fail(n.Start, "distinct goes with an aggregate, and %s is not one", name)
	case n.Over != nil && name == "lag":
		return c.fail(n.Over.Start, "lag takes no over: it looks at the same group, as in lag(calls, interval '1 day')")
	case n.Over != nil:
		return c.fail(n.Over.Start, "over goes with an aggregate, and %s is not one", name)
	case name == "lag":
		return c.lag(n)
	case !takes(fn.parameters, len(n.Args)):
		return c.fail(n.Start, "wrong number of arguments: write %s(%s)", name, fn.parameters)
	default:
		return c.bind(n, name, fn.bind)
	}
}

// bind checks a node's arguments, and has bind make the term from them.
func (c *checker) bind(n *syntax.Node, name string, bind binder) *term {
	call := &call{checker: c, node: n, name: name}
	forms, ok := call.checkArguments(c.checkOperand)
	if !ok {
		return nil
	}
	written := slices.Clone(call.args)
	bound := bind(call)
	if bound == nil {
		return nil
	}
	for _, arg := range written {
		if arg.isBytes && !call.takesBytes {
			return c.strayBytes(arg)
		}
		if arg.body != nil && !call.takesLambda {
			return c.fail(n.Start, "%s takes no lambda", name)
		}
	}
	if bound.below > syntax.MaxTerms {
		return c.fail(n.Start, "%s", syntax.ErrTooManyTerms)
	}
	if call.usesZone {
		call.name += "@" + c.scope.Zone.String()
	}
	t := *bound // which may be one of the arguments
	t.traits = call.result
	t.literal, t.digits, t.canonical = false, "", canonicalCall(call.name, append(forms, call.exactForms...)...)
	return &t
}
