// Package build makes a job's plan. Every front end goes through it: the job file, and a Go program's dataflow.
//
// A front end checks what its user wrote and says where a fault is. The builder knows how stages connect,
// which columns they carry, which topics they may use, and which package runs each operator.
package build

import (
	"regexp"
	"slices"
	"time"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// MaxSlots bounds the columns of a batch, each of which takes memory in every worker.
const MaxSlots = 4000

// A Builder makes one job.
type Builder struct {
	Job    *plan.Job
	topics map[string]TopicUse // under names in which '.' and '_' are the same, as they are to Kafka
}

// New starts a job.
func New() *Builder {
	return &Builder{Job: &plan.Job{Zone: time.UTC, Starts: map[string]plan.Start{}}, topics: map[string]TopicUse{}}
}

// A node's name is also a file's, and stands before the = of SOURCE=FILE.
var nodeName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.-]*$`)

// IsNodeName reports whether a node may be called so.
func IsNodeName(name string) bool { return nodeName.MatchString(name) }

// Stage adds a stage of a node. Its first slots are those fields.
func (b *Builder) Stage(node string, origin plan.Origin, fields ...expr.Field) *plan.Stage {
	s := &plan.Stage{Index: len(b.Job.Stages), Node: node, Origin: origin}
	for _, field := range fields {
		Give(s, field)
	}
	b.Job.Stages = append(b.Job.Stages, s)
	return s
}

// NewSlot adds a column to a stage's batches.
func NewSlot(s *plan.Stage) int {
	s.Slots++
	return s.Slots - 1
}

// Give adds a field that the stage's origin fills.
func Give(s *plan.Stage, f expr.Field) expr.Field {
	f.Slot = NewSlot(s)
	s.Fields = append(s.Fields, f)
	return f
}

// Source adds a source and its stage.
func (b *Builder) Source(s *plan.Source, fields ...expr.Field) *plan.Stage {
	s.Index, s.Stage, b.Job.Sources = len(b.Job.Sources), b.Stage(s.Name, s, fields...), append(b.Job.Sources, s)
	return s.Stage
}

// Stream adds a stream without steps.
func (b *Builder) Stream(node string, in plan.Input) *plan.Stream {
	s := &plan.Stream{Index: len(b.Job.Streams), Name: node, Input: in}
	b.Job.Streams = append(b.Job.Streams, s)
	return s
}

// Output adds a written node.
func (b *Builder) Output(out *plan.Output) *plan.Output {
	out.Index, b.Job.Outputs = len(b.Job.Outputs), append(b.Job.Outputs, out)
	return out
}

// Checkpoint returns a function that takes back the stages, streams and reports that are added from now on.
func (b *Builder) Checkpoint() (rewind func()) {
	stages, streams, reports := len(b.Job.Stages), len(b.Job.Streams), len(b.Job.Reports)
	slots := make([]int, stages)
	for i, s := range b.Job.Stages {
		slots[i] = s.Slots
	}
	return func() {
		b.Job.Stages, b.Job.Streams, b.Job.Reports = b.Job.Stages[:stages], b.Job.Streams[:streams], b.Job.Reports[:reports]
		for i, s := range b.Job.Stages {
			s.Slots = slots[i]
		}
	}
}

// Prune stops carrying what nothing uses, from the outputs back to the sources. Call it once all is added.
func (b *Builder) Prune() plan.Usage {
	used := plan.Usage{}
	for _, stream := range b.Job.Streams {
		stage := stream.Input.Stage
		used.Exprs(stage, stream.Key)
		if stream.Output.IsOriginal() {
			used.Exprs(stage, stream.Output.Parts.Exprs()...)
		} else if stream.Output != nil {
			used.Fields(stage, stream.Fields)
		}
		for _, step := range stream.Steps {
			used.Exprs(stage, step.Expr)
			if step.Lookup != nil {
				used.Exprs(stage, step.Lookup.By...)
			}
		}
	}
	for _, s := range slices.Backward(b.Job.Stages) {
		s.Origin.Prune(s, used)
	}
	for _, stream := range b.Job.Streams {
		for _, step := range stream.Steps {
			if step.Lookup != nil {
				pruneLookup(step.Lookup, stream.Input.Stage, used)
			}
		}
	}
	return used
}

func pruneLookup(lookup *plan.Lookup, stage *plan.Stage, used plan.Usage) {
	lookup.Fields = used.Only(stage, lookup.Fields)
	for _, field := range lookup.Fields {
		if t := lookup.Table; !slices.Contains(t.Fields, field.Field) {
			t.Fields = append(t.Fields, field.Field)
		}
	}
}

// Finish fingerprints the job, and returns it.
func (b *Builder) Finish() *plan.Job {
	b.Job.Identify()
	return b.Job
}
