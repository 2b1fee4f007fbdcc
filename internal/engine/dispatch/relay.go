package dispatch

// A Relay passes a value from each task to the next, in the order of their legs.
type Relay[T any] struct{ last chan T }

// A Leg is one task's part in a relay. The task must call Receive once, then Pass once.
type Leg[T any] struct{ from, to chan T }

// NewRelay starts a relay with a value.
func NewRelay[T any](first T) Relay[T] {
	r := Relay[T]{make(chan T, 1)}
	r.last <- first
	return r
}

// Next returns the leg for the next task. Submit tasks in the order of their legs.
func (r *Relay[T]) Next() Leg[T] {
	leg := Leg[T]{r.last, make(chan T, 1)}
	r.last = leg.to
	return leg
}

// Value waits for the last leg, and returns what it passed on.
func (r *Relay[T]) Value() T {
	v := <-r.last
	r.last <- v
	return v
}

// Receive waits for the value from the leg before.
func (l Leg[T]) Receive() T { return <-l.from }

// Pass hands a value to the leg after.
func (l Leg[T]) Pass(v T) { l.to <- v }
