package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// A UserFunction is a scalar function written in Go. Its name is its key in Scope.Functions.
type UserFunction struct {
	Parameters []vec.Type
	Result     vec.Type // not vec.Object

	// Call sets out at row, or makes it null, from args at row. None of those is null: such a row is
	// null without a call. An error or a panic fails the row.
	//
	// Workers call it at the same time. It must depend on its arguments alone, since a call with
	// constant ones is made once, when the job is loaded. Their strings are valid only for this batch.
	Call func(args []*vec.Vector, row int32, out *vec.Vector) error
}

// A UserAggregate is an aggregate written in Go. Its name is its key in Scope.Aggregates.
type UserAggregate struct {
	Argument, Result vec.Type // neither is a list or vec.Object
	Implementation   Implementation
}

// An Implementation must be an aggregate.Function. That package imports this one, so only the
// methods that need none of its types are named here.
type Implementation interface {
	Merge(dst, a, b []byte) []byte
	Finish(state []byte, out *vec.Vector, row int32) error
}

// reservedNames are the built-ins that a user's function cannot hide. The list must not grow, since programs may use any other name.
const reservedNames = `abs approx_count_distinct approx_quantile arg_max arg_min argmax argmin array_contains array_length
	array_to_string avg ceil ceiling coalesce concat contains count date_trunc day dayofweek ends_with epoch_ms exp floor greatest
	hour if ifnull json_extract_string lag least len length list_contains ln log10 lower ltrim max max_by md5 min min_by minute month
	nullif pow power regexp_extract regexp_extract_all regexp_matches regexp_replace replace round rtrim second sha256 split split_part
	sqrt starts_with stddev stddev_samp str_split strftime string_split string_to_array strptime substr substring sum trim upper year`

// CheckUserName says why a user's function or aggregate cannot have that name, if so.
// Names ignore letter case.
func CheckUserName(name string) error {
	if !syntax.IsWord(name) {
		return fmt.Errorf("%q cannot name a function: use letters, digits and _, and start with no digit", name)
	}
	switch word := strings.ToLower(name); {
	case slices.Contains(strings.Fields(reservedNames), word):
		return fmt.Errorf("%q is the name of a built-in function", name)
	case syntax.IsKeyword(word):
		return fmt.Errorf("%q is a keyword of expressions", name)
	}
	return nil
}

// userPrefix keeps the normal forms of users' calls apart from those of any later built-in.
const userPrefix = "go:"

// addUsers adds the scope's own functions and aggregates. They hide built-ins of the same name, so that
// a new built-in never breaks a program.
func (c *checker) addUsers() {
	for name, user := range c.scope.Functions {
		c.functions[userPrefix+strings.ToLower(name)] = function{parameters: typeList(user.Parameters...), bind: user.bind}
	}
	for name, user := range c.scope.Aggregates {
		c.aggregates[userPrefix+strings.ToLower(name)] = aggregateFunction{parameters: typeList(user.Argument), bind: user.bind}
	}
}

// keyOf returns what a name as it was written has in the checker's maps.
func (c *checker) keyOf(name string) string {
	if c.knows(userPrefix + name) {
		return userPrefix + name
	}
	return standardName(name)
}

func typeList(types ...vec.Type) string {
	names := make([]string, len(types))
	for i, typ := range types {
		names[i] = typ.String()
	}
	return strings.Join(names, ", ")
}

func (u UserAggregate) bind(c *call, agg *Aggregate) bool {
	if agg.Distinct || agg.Order != nil {
		c.fail(c.node.Start, "%s is written in Go, so it takes neither distinct nor order by", c.name)
		return false
	}
	agg.Type, agg.User = u.Result, u.Implementation
	ok := c.wantScalars(c.args...) && c.want(u.Argument)
	c.name = userPrefix + c.name
	return ok
}

func (u UserFunction) bind(c *call) *term {
	t := fixed(operation{result: u.Result, fallible: true, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			if err := u.callOnce(f, row); err != nil {
				f.fail(row, err)
			}
		}
	}}, u.Parameters...)(c)
	c.name = userPrefix + c.name
	return t
}

func (u UserFunction) callOnce(f *frame, row int32) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if err := u.Call(f.args, row, f.out); err != nil {
		return err
	}
	return CheckValue(f.out, row)
}

var errNotUTF8 = errors.New("the result is not valid UTF-8")

// CheckValue holds a user's result to the promises of its type.
func CheckValue(v *vec.Vector, row int32) error {
	switch {
	case v.IsNull(row):
	case v.Type == vec.Float && !isFinite(v.Floats[row]):
		return errNotFinite
	case v.Type == vec.String && len(v.Strings[row]) > maxStringBytes:
		return errStringTooLong
	case v.Type == vec.String && !utf8.ValidString(v.Strings[row]):
		return errNotUTF8
	case v.Type.IsList():
		for item := v.Spans[row].Start; item < v.Spans[row].End; item++ {
			if err := CheckValue(v.Items, item); err != nil {
				return err
			}
		}
	}
	return nil
}
