package weir

import "github.com/weir/weir/internal/goapi/extension"

// An Extension adds a name to the language of job files. Give it to [Main].
//
// A job file's types are Go's bool, int or int64, float64, string and [time.Time], and slices of those
// for lists. A pointer to one of them may be nil, which is null.
type Extension extension.Extension

// Function returns a scalar function for expressions. If A is a struct, its fields are the arguments,
// in order. A call with a null argument is null.
func Function[A, R any](name string, f func(A) (R, error)) Extension {
	return Extension(extension.Function(name, f))
}

// Aggregate returns an aggregate of one argument for a report's columns. Nulls are left out, and the
// aggregate of no values is null.
//
// Each worker adds its share of a group's values to a zero S. Those states are merged in any order, and
// finish makes the result. add and merge may change and return their first argument, unless they fail.
// A failure of add rejects the record, and one of merge or finish the result row. A state may take 64 KiB.
func Aggregate[A, S, R any](name string, add func(S, A) (S, error), merge func(a, b S) (S, error), finish func(S) (R, error)) Extension {
	return Extension(extension.Aggregate(name, add, merge, finish))
}

// Processor returns the step "use: name", which makes any number of rows from each row.
//
// In and Out are structs. In is filled from the row. Each row that comes out has the fields of the one
// that went in, with those of Out added or replaced. A Go field stands for the one named by its tag, as
// in `weir:"user_id"`, or else by its own name in snake case. A null rejects the row unless its field is a pointer.
func Processor[In, Out any](name string, f func(in In, emit func(Out)) error) Extension {
	return Extension(extension.Processor(name, f))
}
