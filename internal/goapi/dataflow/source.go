package dataflow

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
)

// Input is weir.Input.
type Input[T any] struct {
	Name                     string
	Decode                   func(in *record.Batch, row int32) (T, error)
	Time                     func(T) time.Time
	Lateness, Idle, MaxAhead time.Duration
	StartLatest, Bounded     bool
}

// A Source is a plan's source, and how a local run reads it.
type Source struct {
	*plan.Source
	step    *step
	pattern string // of its files
	newPump func(batchRows int, wake chan<- struct{}) pump
	bounded bool
	timed   bool  // its values have their own event times
	began   int64 // else, if it is not 0, the event time of all of them

	// Wrap returns a value as a batch of one, or nil if it is not of the source's type.
	Wrap func(value any) record.Objects
}

func (s *Source) isTopic() bool { return s.step.op == "FromTopic" || s.OfTable }

// IsEncoded reports whether the source decodes records.
func (s *Source) IsEncoded() bool { return s.newPump == nil }

// ages is longer than any input spans, and short enough to add to its times.
const ages = 150 * 365 * 24 * time.Hour

func addSource[T any](g *Graph, op, stem string, inputs []Input[T], bounded bool) (*Source, *Node) {
	var in Input[T]
	if len(inputs) > 0 {
		in = inputs[0]
	}
	var s *step
	if in.Name != "" {
		s = g.named(op, in.Name, plan.SourceNode)
	} else {
		s = g.unnamed(op, stem, plan.SourceNode)
	}
	source := &Source{step: s, bounded: bounded || in.Bounded, timed: in.Time != nil, Source: &plan.Source{
		Name: s.name, Topic: s.name, StartLatest: in.StartLatest,
		Lateness: max(cmp.Or(in.Lateness, plan.DefaultLateness), 0), Idle: max(cmp.Or(in.Idle, plan.DefaultIdle), 0), MaxAhead: cmp.Or(in.MaxAhead, plan.DefaultMaxAhead),
	}}
	isEncoded := op == "FromTopic" || op == "FromFiles"
	switch {
	case len(inputs) > 1:
		s.failf("a source takes one Input, not %d", len(inputs))
	case in.Bounded && source.isTopic():
		s.failf("a topic cannot be Bounded; Drain reads it to its present end")
	case in.Decode != nil && !isEncoded:
		s.failf("its values are not encoded, so it takes no Decode")
	case in.MaxAhead < 0:
		s.failf("MaxAhead cannot be negative")
	}
	if source.bounded {
		source.Lateness, source.MaxAhead = ages, ages
	} else if !source.timed && !isEncoded {
		source.Lateness = 0
	}
	source.NoTopic, source.Described = !source.isTopic(), []string{s.String(), source.timeText()}
	kind, t := format.Text, reflect.TypeFor[T]()
	if isEncoded && in.Decode == nil && !isText(t) {
		kind = format.JSON
		s.check(codec.CheckJSON(t))
	}
	source.Format = format.Plain(kind)
	source.NewDecoder = func() plan.Decoder { return newDecoder(source, in) }
	source.Wrap = func(value any) record.Objects {
		if v, ok := value.(T); ok {
			return &column[T]{[]T{v}}
		}
		return nil
	}
	g.sources = append(g.sources, source)
	return source, s.addNode(g.builder.Source(source.Source, objects[T]()))
}

func (s *Source) timeText() string {
	switch lateness := ", lateness " + plan.DurationText(s.Lateness); {
	case s.timed && s.bounded:
		return "event time: the values' own"
	case s.timed:
		return "event time: the values' own" + lateness
	case s.isTopic():
		return "event time: the record's timestamp" + lateness
	case s.bounded:
		return "event time: the start of the run"
	}
	return "event time: the time of arrival"
}

// FromTopic reads a topic.
func FromTopic[T any](g *Graph, topic string, inputs []Input[T]) *Node {
	source, n := addSource(g, "FromTopic", stemOf(topic), inputs, false)
	source.Topic = topic
	n.useTopic(topic, "read", false)
	return n
}

// FromFiles reads the files that a pattern stands for when the run starts.
func FromFiles[T any](g *Graph, pattern string, inputs []Input[T]) *Node {
	source, n := addSource(g, "FromFiles", "files", inputs, true)
	source.pattern = pattern
	return n
}

// From reads what a function emits.
func From[T any](g *Graph, op, stem string, read func(context.Context, func(T) error) error, inputs []Input[T], bounded bool) *Node {
	source, n := addSource(g, op, stem, inputs, bounded)
	source.newPump = func(batchRows int, wake chan<- struct{}) pump { return newBuffer(read, batchRows, wake) }
	return n
}

// stemOf returns a name for what reads or writes a topic.
func stemOf(topic string) string {
	if !build.IsNodeName(topic) {
		return "topic"
	}
	return topic
}

func (s *step) useTopic(topic, how string, sharable bool) {
	if fault := s.graph.builder.UseTopic(build.TopicUse{Topic: topic, By: how + " by " + s.String(), Sharable: sharable}); fault != "" {
		s.failf("it cannot use the topic %q: %s", topic, fault)
	}
}
