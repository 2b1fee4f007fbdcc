package engine

import (
	"errors"
	"fmt"

	"github.com/weir/weir/kafka"
)

// A Refusal means that the job or the settings do not fit what is stored.
type Refusal struct{ error }

func refuse(format string, args ...any) error { return &Refusal{fmt.Errorf(format, args...)} }

// A Failure is a fault that trying again cannot mend. Its text gives the cause and the remedy.
type Failure struct{ error }

func failure(format string, args ...any) error { return &Failure{fmt.Errorf(format, args...)} }

func (f *Failure) Unwrap() error { return f.error }

// final reports whether an error ends the service. After any other it drops what is uncommitted and reloads.
func final(err error) bool {
	return is[*Refusal](err) || is[*Failure](err) || is[*kafka.Fatal](err)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
