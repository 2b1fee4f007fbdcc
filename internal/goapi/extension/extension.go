// Package extension turns a Go program's functions into what job files can call.
package extension

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/topology"
)

// An Extension is one name for job files, or why it cannot be.
type Extension struct {
	name  string
	fault error

	function  *expr.UserFunction
	aggregate *expr.UserAggregate
	processor *topology.Processor
}

// Collect returns the extensions by name, or else all their faults.
func Collect(extensions []Extension) (topology.Extensions, error) {
	all := topology.Extensions{
		Functions: map[string]expr.UserFunction{}, Aggregates: map[string]expr.UserAggregate{}, Processors: map[string]topology.Processor{},
	}
	var faults []error
	taken := map[string]bool{}
	for _, e := range extensions {
		kind, key, nameFault := "function", strings.ToLower(e.name), expr.CheckUserName(e.name)
		switch {
		case e.function != nil:
			all.Functions[e.name] = *e.function
		case e.aggregate != nil:
			kind, all.Aggregates[e.name] = "aggregate", *e.aggregate
		case e.processor != nil:
			kind, key, all.Processors[e.name] = "processor", "use "+e.name, *e.processor
			if e.name != "" {
				nameFault = nil
			}
		}
		if taken[key] {
			nameFault = errors.New("the name is given twice")
		}
		if taken[key] = true; e.fault != nil || nameFault != nil {
			faults = append(faults, fmt.Errorf("the %s %q: %w", kind, e.name, cmp.Or(nameFault, e.fault)))
		}
	}
	return all, errors.Join(faults...)
}

// Function returns a scalar function.
func Function[A, R any](name string, f func(A) (R, error)) Extension {
	parameters, parametersErr := parametersOf(reflect.TypeFor[A]())
	result, resultErr := cellOf(reflect.TypeFor[R]())
	user := &expr.UserFunction{Result: result.typ, Call: func(args []*vec.Vector, row int32, out *vec.Vector) error {
		var a A
		for i := range parameters {
			if err := parameters[i].read(args[i], row, unsafe.Pointer(&a)); err != nil {
				return err
			}
		}
		r, err := f(a)
		if err != nil {
			return err
		}
		return result.write(out, row, unsafe.Pointer(&r))
	}}
	for _, p := range parameters {
		user.Parameters = append(user.Parameters, p.typ)
	}
	return Extension{name: name, fault: cmp.Or(parametersErr, resultErr), function: user}
}

func parametersOf(t reflect.Type) ([]cell, error) {
	if t.Kind() != reflect.Struct || t == timeType {
		c, err := cellOf(t)
		return []cell{c}, err
	}
	if t.NumField() == 0 {
		return nil, errors.New("it needs an argument, since it may depend on nothing else")
	}
	return cellsOf(t)
}

// maxStateBytes is as much as a report keeps of a text.
const maxStateBytes = 64 << 10

// Aggregate returns an aggregate.
func Aggregate[A, S, R any](name string, add func(S, A) (S, error), merge func(a, b S) (S, error), finish func(S) (R, error)) Extension {
	argument, argumentErr := cellOf(reflect.TypeFor[A]())
	result, resultErr := cellOf(reflect.TypeFor[R]())
	states, statesErr := codec.Values[S]()
	if argument.typ.IsList() || result.typ.IsList() {
		resultErr = errors.New("an aggregate neither takes nor gives a list")
	}
	fold := &accumulate.Fold[S]{Codec: states, Combine: merge, MaxBytes: maxStateBytes}
	fold.NewAdd = func() func(*S, bool, *vec.Vector, int32) error {
		return func(state *S, _ bool, arg *vec.Vector, row int32) error {
			var a A
			if err := argument.read(arg, row, unsafe.Pointer(&a)); err != nil {
				return err
			}
			added, err := add(*state, a)
			if err == nil {
				*state = added
			}
			return err
		}
	}
	fold.Result = func(encoded string, out *vec.Vector, row int32) error {
		state, err := states.Decode(encoded)
		if err != nil {
			return err
		}
		r, err := finish(state)
		if err != nil {
			return err
		}
		return cmp.Or(result.write(out, row, unsafe.Pointer(&r)), expr.CheckValue(out, row))
	}
	return Extension{name: name, fault: cmp.Or(argumentErr, resultErr, statesErr), aggregate: &expr.UserAggregate{Argument: argument.typ, Result: result.typ, Implementation: fold}}
}
