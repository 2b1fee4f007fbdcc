package dataflow

import (
	"bytes"
	"cmp"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/guard"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/user"
	"github.com/weir/weir/topology/build"
)

// A Handler takes a key's value, or its timer if that is nil, and returns the key's new state.
type Handler[K, V, S any] func(key K, at time.Time, state S, value *V) (S, error)

// Effects are what a Handler does besides changing its state.
type Effects[U any] struct {
	*user.Effects
	outputs codec.Codec[U]
	arena   vec.Arena
	scratch []byte
	failure error
}

// Emit encodes the value at once, so the caller may go on changing it.
func (e *Effects[U]) Emit(v U) {
	if len(e.Rows) == MaxEmitted {
		panic(ErrEmitted)
	}
	var err error
	e.scratch, err = e.outputs.Append(e.scratch[:0], v)
	e.Rows, e.failure = append(e.Rows, e.arena.Keep(e.scratch)), cmp.Or(e.failure, err)
}

// SetTimer sets a timer for the key.
func (e *Effects[U]) SetTimer(at time.Time) {
	if len(e.Timers) == MaxEmitted {
		panic(ErrEmitted)
	}
	t, _ := Nanos(at)
	e.Timers = append(e.Timers, t)
}

type processor[K, V, S, U any] struct {
	step    *step
	keys    codec.Codec[K]
	values  codec.Codec[V]
	states  codec.Codec[S]
	handle  Handler[K, V, S]
	effects Effects[U]
	value   V
	zero    []byte // the state that is not stored
}

// stateVersion starts a stored state, which an empty string would otherwise leave empty.
const stateVersion = 1

func (p *processor[K, V, S, U]) Handle(event user.Event, out *user.Effects) (err error) {
	defer nameKey(p.step, p.keys, event.Key, &err)
	defer guard.Recover(&err)
	var state S
	var value *V
	var stateErr, valueErr error
	if p.zero == nil {
		p.zero, _ = p.states.Append([]byte{stateVersion}, state)
	}
	key, keyErr := p.keys.Decode(event.Key)
	if len(event.State) > 0 {
		state, stateErr = p.states.Decode(vec.AsString(event.State[1:]))
	}
	if !event.Timer {
		p.value, valueErr = p.values.Decode(event.Value)
		value = &p.value
	}
	if err := cmp.Or(keyErr, stateErr, valueErr); err != nil {
		return err
	}
	p.effects.Effects, p.effects.failure = out, nil
	p.effects.arena.Reset()
	if state, err = p.handle(key, time.Unix(0, event.Time).UTC(), state, value); err != nil {
		return err
	}
	if out.State, err = p.states.Append(append(out.State, stateVersion), state); bytes.Equal(out.State, p.zero) {
		out.State = out.State[:0]
	}
	out.SetState = len(out.State)+len(event.State) > 0
	return cmp.Or(p.effects.failure, err)
}

// Process runs a handler, of which each shard has its own, with state and timers for each key.
func Process[T, K, V, S, U any](in *Node, name string, parts Parts[T, K, V], newHandler func(*Effects[U]) Handler[K, V, S]) *Node {
	s := in.graph.named("Process", name, plan.StreamNode)
	keys, values, states, outputs := keyCodec[K](s), valueCodec[V](s), valueCodec[S](s), valueCodec[U](s)
	newProcessor := func() user.Processor {
		p := &processor[K, V, S, U]{step: s, keys: keys, values: values, states: states, effects: Effects[U]{outputs: outputs}}
		p.handle = newHandler(&p.effects)
		return p
	}
	exchange := s.exchange(in, encoded(s, "value", values, parts.Value), 1, encoded(s, "key", keys, parts.Key))
	stage := s.addOperator(build.Process(keyed("process with state "+states.Format, exchange), newProcessor), textField("emitted"))
	stage.Fields[0].Canonical += " " + codec.Shape[S]()
	stage.Slots, stage.Shown[1] = 2, shown(values)
	return passed(s, stage, outputs, in)
}
