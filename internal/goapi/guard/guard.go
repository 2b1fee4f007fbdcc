// Package guard turns the panics of a user's code into errors.
package guard

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
)

// Recover sets err if the function that defers it panics.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = Panic(cause)
	}
}

// Panic returns the error for what recover gave. Call it in the deferred function, where the stack still shows the place.
func Panic(cause any) error {
	if limit, ok := cause.(TooLarge); ok {
		return limit
	}
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for panicked, more := false, true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")
		if panicked && !inRuntime {
			return fmt.Errorf("panic at %s:%d: %v", filepath.Base(frame.File), frame.Line, cause)
		}
		panicked = panicked || frame.Function == "runtime.gopanic"
	}
	return fmt.Errorf("panic: %v", cause)
}

// Each calls a function for each row, and notes those for which it fails or panics.
func Each(rows vec.Selection, failures *vec.Failures, call func(row int32) error) {
	for len(rows) > 0 {
		rows = rows[untilPanic(rows, failures, call):]
	}
}

// untilPanic pays for one defer, and not for one a row.
func untilPanic(rows vec.Selection, failures *vec.Failures, call func(row int32) error) (taken int) {
	defer func() {
		if cause := recover(); cause != nil {
			failures.Add(rows[taken], Panic(cause))
			taken++
		}
	}()
	for ; taken < len(rows); taken++ {
		if err := call(rows[taken]); err != nil {
			failures.Add(rows[taken], err)
		}
	}
	return taken
}

// TooLarge is the error of something that is past a limit of size.
type TooLarge string

func (e TooLarge) Error() string { return string(e) }

// Unwrap gives rejects their reason.
func (TooLarge) Unwrap() error { return format.ErrTooLarge }
