package weir

import (
	"errors"
	"math"
	"time"

	"github.com/weir/weir/internal/goapi/dataflow"
)

// Forever makes [Distinct] and the joins forget nothing. On unbounded input, their state then grows without end.
const Forever time.Duration = math.MaxInt64

// Distinct keeps a key's earliest value, and drops those less than within after it. The next one starts anew.
func Distinct[T any, K comparable](s Stream[T], name string, within time.Duration, key func(T) K) Stream[T] {
	return Stream[T]{dataflow.Distinct(s.node, name, within, key)}
}

// Sort gives the values of a bounded input in the ascending order of by, which is of any type that a
// key may have. Equal ones keep the order of their event times, and then of reading. They need not fit in memory.
func Sort[T any, O comparable](s Stream[T], name string, by func(T) O) Stream[T] {
	return Stream[T]{dataflow.Sort(s.node, name, by)}
}

// An Event is a key's turn in [Process]. It is valid only during the call that it is given to.
type Event[K comparable, S, U any] struct {
	Key  K
	Time time.Time // the value's event time, or the timer's

	// State is kept for the key's next event. It starts as the zero S, and setting it to that frees it.
	State S

	effects *dataflow.Effects[U]
}

// Emit gives a value with the event's time.
func (e *Event[K, S, U]) Emit(value U) { e.effects.Emit(value) }

// SetTimer asks for a call for the key once event time has passed at, after the values of that time.
// A timer fires once however often it was set, and cannot be cancelled: keep the time that counts in State.
func (e *Event[K, S, U]) SetTimer(at time.Time) { e.effects.SetTimer(at) }

var errNoTimerFunction = errors.New("a timer was set, but onTimer is nil")

// Process calls onValue with each value and onTimer for each timer, with the state of its key.
// onTimer may be nil if no timer is set.
//
// A key's calls come in the order of event time, however the values arrived. A call that fails has no
// effect. When the input ends, the timers that are set fire at once, and those that they set do not.
// A drain does the same for the timers that the clock has passed, but keeps those that they set. A key and its state may take 900 KiB.
func Process[K comparable, V, S, U any](s Stream[Pair[K, V]], name string, onValue func(e *Event[K, S, U], value V) error, onTimer func(e *Event[K, S, U]) error) Stream[U] {
	return Stream[U]{dataflow.Process(s.node, name, parts[K, V](), func(effects *dataflow.Effects[U]) dataflow.Handler[K, V, S] {
		e := new(Event[K, S, U])
		return func(key K, at time.Time, state S, value *V) (_ S, err error) {
			switch *e = (Event[K, S, U]{key, at, state, effects}); {
			case value != nil:
				err = onValue(e, *value)
			case onTimer != nil:
				err = onTimer(e)
			default:
				err = errNoTimerFunction
			}
			return e.State, err
		}
	})}
}
