package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/state"
)

// A Refusal means that the job or the settings do not fit what is stored.
type Refusal struct{ error }

func refuse(format string, args ...any) error { return &Refusal{fmt.Errorf(format, args...)} }

// A Failure is a fault that trying again cannot mend. Its text gives the cause and the remedy.
type Failure struct{ error }

func failure(format string, args ...any) error { return &Failure{fmt.Errorf(format, args...)} }

func (f *Failure) Unwrap() error { return f.error }

// storeFailure makes an error of the store final: the store stays failed until it is opened again.
func storeFailure(err error) error {
	if err == nil {
		return nil
	}
	return &Failure{err}
}

// withRemedy adds to the store's errors what the operator can do, which the store cannot know.
func withRemedy(err error) error {
	switch {
	case errors.Is(err, state.ErrLocked):
		return fmt.Errorf("%w: give each instance its own WEIR_STATE_DIR", err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w: free some space, or point WEIR_STATE_DIR at a larger disk; nothing is lost", err)
	case is[*fs.PathError](err), errors.Is(err, state.ErrCorrupt):
		return fmt.Errorf("%w: point WEIR_STATE_DIR at a sound, writable folder; nothing is lost", err)
	}
	return err
}

// final reports whether an error ends the service. After any other it drops what is uncommitted and reloads.
func final(err error) bool {
	return is[*Refusal](err) || is[*Failure](err) || is[*kafka.Fatal](err)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
