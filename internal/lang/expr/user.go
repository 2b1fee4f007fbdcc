package expr

import (
	"errors"
	"fmt"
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

// CheckUserName says why a user's function or aggregate cannot have that name, if so.
// Names ignore letter case.
func CheckUserName(name string) error {
	if !syntax.IsWord(name) {
		return fmt.Errorf("%q cannot name a function: use letters, digits and _, and start with no digit", name)
	}
	word := standardName(strings.ToLower(name))
	_, isFunction := functions()[word]
	_, isAggregate := aggregateFunctions()[word]
	switch {
	case isFunction || isAggregate || word == "lag":
		return fmt.Errorf("%q is the name of a built-in function", name)
	case syntax.IsKeyword(word):
		return fmt.Errorf("%q is a keyword of expressions", name)
	}
	return nil
}

// userPrefix keeps the normal forms of users' calls apart from those of any later built-in.
const userPrefix = "go:"

// addUsers adds the scope's own functions and aggregates. A built-in is never replaced.
func (c *checker) addUsers() {
	for name, user := range c.scope.Functions {
		if name = strings.ToLower(name); !c.knows(name) {
			c.functions[name] = function{typeList(user.Parameters...), user.bind}
		}
	}
	for name, user := range c.scope.Aggregates {
		if name = strings.ToLower(name); !c.knows(name) {
			c.aggregates[name] = aggregateFunction{typeList(user.Argument), user.bind}
		}
	}
}

func typeList(types ...vec.Type) string {
	names := make([]string, len(types))
	for i, typ := range types {
		names[i] = typ.String()
	}
	return strings.Join(names, ", ")
}

func (u UserAggregate) bind(c *call, agg *Aggregate) bool {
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
