// Package plan is a job after it has been checked: a typed graph, with every name resolved.
// It is read-only once built, and shared by all workers.
package plan

import (
	"time"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/registry"
)

// A Job is the whole graph.
type Job struct {
	Registry *registry.Client // shared by all its formats

	Name    string
	Zone    *time.Location
	Sources []*Source
	Streams []*Stream // each after the stream that it reads
	Reports []*Report
	Outputs []*Output // the written nodes: streams, then reports, as the file orders them
}

// Weir's own topics are the job's name with these endings.
const (
	RejectsSuffix = ".rejects"
	ShuffleSuffix = ".shuffle"
	StateSuffix   = ".state"
)

// A Source reads one topic. Its fields take the first slots of its batches, in their declared order;
// the streams below it add theirs to the same batches.
type Source struct {
	Index  int // in Job.Sources
	Name   string
	Topic  string // without WEIR_PREFIX
	Format *format.Spec
	Slots  int // the columns of a batch: the declared fields and every field set below

	Lateness    time.Duration
	Idle        time.Duration // 0 is never
	MaxAhead    time.Duration
	StartLatest bool
}

// An Input is what a stream or report reads: a source's rows, or those that a stream has kept of them.
type Input struct {
	Source *Source
	Stream *Stream // nil for the source itself
}

// A Stream filters rows and computes fields.
type Stream struct {
	Index  int // in Job.Streams
	Name   string
	Input  Input
	Steps  []Step       // select needs none: it only changes Fields
	Fields []expr.Field // of the rows that come out
	Key    *expr.Expr   // nil for records without a key
	Output *Output      // nil unless written
}

// A Step is a filter, or the computing of one field.
type Step struct {
	Expr *expr.Expr
	Name string // of the field set; empty for a filter
	Slot int    // of the field set: always a new one, even where its name replaces another field's
}

// An Output is a written node.
type Output struct {
	Index   int // in Job.Outputs
	Node    string
	Topic   string   // without WEIR_PREFIX
	Fields  []string // the keys of a row, in order
	Updates bool     // a later row replaces an earlier one with its key
}

// A Run is how a job is being run.
type Run struct {
	Shards int
	// Bounded is for files: nothing is late, and only final rows and each running total's last row are written.
	Bounded bool
	// RowBytes is the most that a row's key and value may take, by Output.Index. Nil is no limit.
	RowBytes []int
}

// A Feed is one topic or file of a source.
type Feed struct {
	Source *Source
	Format *format.Spec // the source's, or one with a file's own column order
	Origin string       // the name that rejects give it
}
