// Package accumulate has the aggregate functions.
//
// Rows are folded into typed arrays, one element for each group. From there on a group's state is
// bytes, the same in the shuffle and in the store, and is merged and finished as bytes.
// A state is never empty. Its encoding is a stored format.
package accumulate

import (
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// A Function is one aggregate for one type of argument.
type Function interface {
	NewAccumulator() Accumulator
	// Merge appends the state of the rows of both a and b, which do not lie in dst's spare capacity.
	// The state of a group without rows changes nothing.
	Merge(dst, a, b []byte) []byte
	// Finish writes a state's value to a row. A string borrows the state's bytes.
	Finish(state []byte, out *vec.Vector, row int32) error
}

// An Accumulator folds rows into the states of numbered groups.
type Accumulator interface {
	// Grow makes room for that many groups.
	Grow(groups int)
	// Update folds each of the rows into groups[row]. args is empty for count(*), and otherwise holds
	// Arg, any By, and for an Ordered call last a column of strings that sort as the rows do. None of the
	// rows is null in any of them, unless the call KeepsNulls. flow.Checks.Arguments prepares all that.
	Update(groups []uint32, rows vec.Selection, args []*vec.Vector)
	AppendState(dst []byte, group uint32) []byte
	Bytes() int
	Reset()
}

// A Fallible is an Accumulator that may refuse a row, as a user's own code can.
type Fallible interface {
	// Try adds to failures the rows that a new group would refuse, and changes no group.
	Try(rows vec.Selection, args []*vec.Vector, failures *vec.Failures)
	// Refused returns the rows that the last Update left out.
	Refused() vec.Failures
}

// For returns the function that a checked call names.
func For(call expr.Aggregate) Function {
	switch {
	case call.User != nil:
		return call.User.(Function)
	case call.Func == "count" && call.Distinct:
		return distinct{}
	}
	var c collector
	switch call.Func {
	case "quantile_cont", "quantile_disc":
		c = newPercentile(call)
	case "mode":
		c = mode{}
	case "list", "string_agg":
		c = list{distinct: call.Distinct, ofText: call.Arg.Type().InStrings(), joined: call.Func == "string_agg", separator: call.Separator}
	default:
		if !call.Distinct {
			return bounded(call)
		}
		arguments := []vec.Type{call.Arg.Type()}
		if call.By != nil {
			arguments = append(arguments, call.By.Type())
		}
		c = once{bounded(call), arguments}
	}
	return bag{c, !call.Distinct}
}

// bounded returns a function whose state does not grow with the values.
func bounded(call expr.Aggregate) Function {
	if call.Func == "count" || call.Func == "regr_count" {
		return count{}
	}
	argument := call.Arg.Type()
	scale := 0
	if argument.IsDecimal() {
		scale = argument.Scale()
	}
	switch call.Func {
	case "sum", "avg", "count_if":
		switch argument {
		case vec.Float:
			return floatSum{mean: call.Func == "avg"}
		case vec.Time, vec.Interval:
			return timeSum{mean: call.Func == "avg"}
		}
		return intSum{mean: call.Func == "avg", scale: scale}
	case "stddev", "stddev_pop", "variance", "var_pop":
		d := deviation{population: strings.HasSuffix(call.Func, "_pop"), squared: strings.HasPrefix(call.Func, "var")}
		if argument == vec.Float {
			return floatDeviation{d}
		}
		return intDeviation{d, scale}
	case "product", "geomean":
		return product{mean: call.Func == "geomean"}
	case "min", "max", "bool_and", "bool_or":
		return extreme{of: argument, greatest: call.Func == "max" || call.Func == "bool_or"}
	case "bit_and":
		return bitwise(func(a, b int64) int64 { return a & b })
	case "bit_or":
		return bitwise(func(a, b int64) int64 { return a | b })
	case "bit_xor":
		return bitwise(func(a, b int64) int64 { return a ^ b })
	case "arg_min", "arg_max":
		return pick{of: argument, by: call.By.Type(), greatest: call.Func == "arg_max"}
	case "first", "last":
		return first{pick{greatest: call.Func == "last"}}
	case "approx_count_distinct":
		return hyperLogLog{}
	case "approx_quantile":
		return newQuantile(argument, call.Fractions[0])
	}
	if formula := regressionOf(call.Func); formula != nil {
		return formula
	}
	panic("accumulate: the type checker let through " + call.Func)
}
