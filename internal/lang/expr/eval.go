package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/syntax"
)

// An Evaluator computes one expression for one worker. It owns its results' vectors and strings.
type Evaluator struct {
	root       step
	batch      *vec.Batch
	failures   vec.Failures
	arena      vec.Arena
	room       *int // the bytes that EvalWithin may still build; else nil
	scratch    []byte
	parameters []*vec.Vector          // of the lambdas whose body it computes
	shared     map[*term]**vec.Vector // where each shared term's value will be; used while building
}

// A step computes a term at the given rows of the evaluator's batch.
type step func(rows vec.Selection) *vec.Vector

// Evaluator returns a new evaluator of e.
func (e *Expr) Evaluator() *Evaluator { return newEvaluator(e.root) }

func newEvaluator(root *term) *Evaluator {
	v := &Evaluator{shared: map[*term]**vec.Vector{}}
	v.root = root.build(v)
	return v
}

// Eval computes the expression at the selected rows. The result is read-only, is valid until the
// next Eval, and may be one of b's own columns. A row that fails is added to failures, and is null.
func (v *Evaluator) Eval(b *vec.Batch, rows vec.Selection, failures *vec.Failures) *vec.Vector {
	v.arena.Reset()
	v.batch, v.failures = b, v.failures[:0]
	result := v.root(rows)
	if len(v.failures) > 0 {
		v.failures.Settle()
		for _, failure := range v.failures {
			// To the terms above it a failure is a null, which coalesce may have replaced.
			result.SetNull(failure.Row)
			failures.Add(failure.Row, failure.Err)
		}
	}
	return result
}

// outOfRoom unwinds the kernels, whose loops then need no test for it.
type outOfRoom struct{}

// EvalWithin is Eval that takes the size of the texts and lists that it builds from room. If that is
// used up, it stops at once and returns nil, and the caller should try fewer rows.
func (v *Evaluator) EvalWithin(room *int, b *vec.Batch, rows vec.Selection, failures *vec.Failures) *vec.Vector {
	v.room = room
	defer func() {
		v.room = nil
		if cause := recover(); cause != nil && cause != (outOfRoom{}) {
			panic(cause)
		}
	}()
	return v.Eval(b, rows, failures)
}

func (v *Evaluator) charge(bytes int) {
	if v.room == nil {
		return
	}
	if *v.room -= bytes; *v.room < 0 {
		panic(outOfRoom{})
	}
}

func (v *Evaluator) steps(terms []*term) []step {
	steps := make([]step, len(terms))
	for i, t := range terms {
		steps[i] = t.build(v)
	}
	return steps
}

// A kernel fills f.out from f.args at the given rows.
type kernel func(f *frame, rows vec.Selection)

// A frame is a kernel's workspace in one evaluator.
type frame struct {
	*Evaluator
	term *term
	args []*vec.Vector
	out  *vec.Vector
}

// An operation is a term that needs all of its arguments at every row.
type operation struct {
	result    vec.Type
	kernel    kernel
	newKernel func() kernel // instead of kernel, for one with state of its own
	seesNulls bool          // otherwise a null argument makes the row null, and the kernel skips it
	fallible  bool
}

func (op operation) step(v *Evaluator, t *term) step {
	run := op.kernel
	if run == nil {
		run = op.newKernel()
	}
	args := v.steps(t.args)
	f := &frame{Evaluator: v, term: t, args: make([]*vec.Vector, len(args)), out: new(vec.Vector)}
	var present vec.Selection
	return func(rows vec.Selection) *vec.Vector {
		f.out.Reset(op.result, v.batch.Rows)
		for i, arg := range args {
			f.args[i] = arg(rows)
		}
		for _, arg := range f.args {
			if arg.HasNulls() && !op.seesNulls {
				present = passNulls(f.out, arg, rows, present)
				rows = present
			}
		}
		run(f, rows)
		return f.out
	}
}

// passNulls makes out null where arg is, and writes the other rows to dst. dst may be rows.
func passNulls(out, arg *vec.Vector, rows, dst vec.Selection) vec.Selection {
	dst = dst[:0]
	for _, row := range rows {
		if arg.Nulls[row] {
			out.SetNull(row)
		} else {
			dst = append(dst, row)
		}
	}
	return dst
}

// fail rejects a row, naming the term and the values that it was given.
func (f *frame) fail(row int32, cause error) {
	if f.out.Type.IsDecimal() && errors.Is(cause, errIntOverflow) {
		cause = fmt.Errorf("the result overflows a %s", f.out.Type) // the kernels for ints serve decimals too
	}
	var given []string
	for i, arg := range f.term.args {
		if arg.constant == nil {
			given = append(given, shorten(arg.text)+" is "+describe(f.args[i], row))
		}
	}
	where := ""
	if len(given) > 0 {
		where = ", where " + strings.Join(given, " and ")
	}
	f.out.SetNull(row)
	f.failures.Add(row, fmt.Errorf("%s%s: %w", shorten(f.term.text), where, cause))
}

// setString stores text, which was appended to f.scratch[:0], as a row's result.
func (f *frame) setString(row int32, text []byte) {
	if len(text) > maxStringBytes {
		f.fail(row, errStringTooLong)
		return
	}
	f.out.Strings[row] = f.keep(text)
}

// keep returns a copy of text, which was appended to f.scratch[:0], that lasts for the batch.
func (f *frame) keep(text []byte) string {
	f.scratch = text
	f.charge(len(text))
	return f.arena.Keep(text)
}

var errStringTooLong = fmt.Errorf("the result is longer than %d MiB", maxStringBytes>>20)

func describe(v *vec.Vector, row int32) string {
	switch {
	case v.Type == vec.Null || v.IsNull(row):
		return "null"
	case v.Type == vec.String:
		return strconv.Quote(shorten(v.Strings[row]))
	case v.Type == vec.Object:
		return "an object"
	}
	return shorten(string(appendText(nil, v, row, time.UTC)))
}

func shorten(text string) string { return syntax.Shorten(text) }
