// Package plan is a job after it has been checked: a typed graph, with every name resolved.
// It is read-only once built, and shared by all workers.
package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/format/registry"
	"github.com/weir/weir/internal/lang/expr"
)

// A Job is the whole graph.
//
// Users see nodes. The engine sees stages, where batches begin, and the streams and reports that
// work on them. One node may be several of those, which all bear its name.
type Job struct {
	InGo bool // it is a Go program's dataflow, and has no job file
	// NeedsRegistry is the first node that cannot do without a Schema Registry on Kafka, if there is one.
	NeedsRegistry string

	Name    string
	Zone    *time.Location
	Nodes   []Node
	Sources []*Source
	Tables  []*Table
	Stages  []*Stage  // each after those that it reads
	Streams []*Stream // likewise
	Reports []*Report
	Views   []*View
	Outputs []*Output // the written nodes, in the order of Nodes

	Starts       map[string]Start // by node, unless it has the default
	SkipsHistory bool             // what an edit adds starts with the records to come
}

// A Node is something that the user has named.
type Node struct {
	Name string
	Kind NodeKind
}

// A NodeKind is what a job file calls a node.
type NodeKind string

const (
	SourceNode NodeKind = "source"
	TableNode  NodeKind = "table"
	StreamNode NodeKind = "stream"
	ReportNode NodeKind = "report"
	ViewNode   NodeKind = "view"
	AlertNode  NodeKind = "alert"
)

// Weir's own topics are the job's name with these endings.
const (
	RejectsSuffix = ".rejects"
	ShuffleSuffix = ".shuffle"
	StateSuffix   = ".state"
	StagingSuffix = ".state.reshard"
	ReplaySuffix  = ".state.replay"
)

// A Source reads one topic, or several as if they were one. Its fields take the first slots of its batches, in their declared order.
type Source struct {
	Index  int // in Job.Sources
	Name   string
	Topic  string // without WEIR_PREFIX; see Topics
	Format *format.Spec
	Stage  *Stage // nil for a table's

	NewDecoder func() Decoder // a Go program's own; Format then only cuts files into records
	Described  []string       // what it does then, for people
	NoTopic    bool           // the program feeds it
	OfTable    bool           // it reads a table's topic as upserts, and has no event time

	NamesTime   bool          // its event time is not just the record's timestamp
	Time        *ComputedTime // nil if the event time is a field, or the record's timestamp
	Lateness    time.Duration
	Idle        time.Duration // 0 is never
	MaxAhead    time.Duration
	StartLatest bool
	Since       Since // its first run begins with the records written from then on

	// TickStep, unless it is 0, makes its records' ticks follow their event time, in steps of so many whole milliseconds.
	TickStep time.Duration

	Ingest bool   // it takes records over HTTP
	Listen string // the TCP address on which it takes lines, if any
}

// A source's defaults.
const (
	DefaultLateness = 10 * time.Second
	DefaultIdle     = 30 * time.Second
	DefaultMaxAhead = time.Hour
)

// Inputs implements Origin.
func (*Source) Inputs() []Input { return nil }

// Describe implements Origin.
func (s *Source) Describe() []string {
	if s.NewDecoder != nil {
		return s.Described
	}
	used := slices.DeleteFunc(slices.Clone(s.Format.Fields), func(f format.Field) bool { return !f.Used })
	lines := []string{fmt.Sprintf("decodes %s: %s", s.Format.Kind, List(used, func(f format.Field) string { return f.Name }, "no fields"))}
	if s.Format.Each != nil {
		lines = append(lines, "a row for each of "+strings.Join(s.Format.Each, "."))
	}
	if s.Stage == nil || s.OfTable {
		return lines
	}
	eventTime := "the record's timestamp"
	if s.Time != nil {
		eventTime = s.Time.Expr.Text()
	} else if s.Format.TimeField >= 0 {
		eventTime = s.Format.Fields[s.Format.TimeField].Name
	}
	return append(lines, fmt.Sprintf("event time: %s, lateness %s", eventTime, DurationText(s.Lateness)))
}

// Lineage implements Origin.
func (s *Source) Lineage(*Stage) []string {
	if s.Format != nil && s.Format.Each != nil {
		return []string{s.Topic, fmt.Sprintf("each %q", s.Format.Each)}
	}
	return []string{s.Topic}
}

// Prune implements Origin. A source's format is compiled from the usage afterwards.
func (*Source) Prune(*Stage, Usage) {}

// A Table holds the latest row of each key, from a file or else from its Source's topic.
type Table struct {
	*Source // its Index is in Job.Tables
	File    string
	Key     []expr.Field
	Fields  []expr.Field // the others that a lookup uses
	Changes *Source      // that reads the same topic for changing views, or nil
}

// Feedable lists what is read from topics, and so can be given files instead: the sources, then tables.
func (j *Job) Feedable() []*Source {
	all := slices.DeleteFunc(slices.Clone(j.Sources), func(s *Source) bool {
		return slices.ContainsFunc(j.Tables, func(t *Table) bool { return t.Changes == s }) // which gets the table's input
	})
	for _, t := range j.Tables {
		if t.File == "" {
			all = append(all, t.Source)
		}
	}
	return all
}

// A Stream filters a stage's rows and adds fields to them.
type Stream struct {
	Index  int // in Job.Streams
	Name   string
	Input  Input
	Steps  []Step       // select needs none: it only changes Fields
	Fields []expr.Field // of the rows that come out
	Output *Output      // nil unless written

	Key       *expr.Expr   // nil for records without a key
	Final     bool         // its rows are a report's or an alert's
	KeyFields []expr.Field // of those
}

// A Step is a filter, the computing of one field, or a lookup.
type Step struct {
	Expr   *expr.Expr
	Name   string // of the field set; empty for a filter
	Slot   int    // of the field set: always a new one, even where its name replaces another field's
	Lookup *Lookup
}

// A Lookup adds a table's fields.
type Lookup struct {
	Table  *Table
	By     []*expr.Expr
	Fields []Carried
}

// An Output is a written node.
type Output struct {
	Index   int // in Job.Outputs
	Node    string
	Topic   string        // without WEIR_PREFIX
	Fields  []string      // the keys of a row, in order
	Types   []vec.Type    // beside Fields
	Updates bool          // a later row replaces an earlier one with its key
	Window  time.Duration // the longest that a window of those updates lasts; 0 for running totals

	AvroSchema string // of its values on Kafka; empty for JSON
	// NewAvroReader reads such records back. It is nil without an AvroSchema.
	NewAvroReader func() (*format.AvroRowReader, error)
	Sink          *Sink    // nil unless a Go program writes the rows
	Archive       *Archive // nil without one
	Parts         *Parts   // nil if its records have only the key and value of their rows
	Sending       *Sending // likewise
}

// A Run is how a job is being run.
type Run struct {
	Shards int
	// Bounded is for files: nothing is late, and only final rows and each running total's last row are written.
	Bounded bool
	// Lenient is for a run that announces the watermarks itself: a record is late only if its window has closed.
	Lenient bool
	// BatchBytes is how much output one batch may make before it has to yield to a commit. 0 is no limit.
	BatchBytes int
	// RowBytes is the most that a row's key and value may take, by Output.Index. Nil is no limit.
	RowBytes []int
	// AvroHeaders start the values of Avro outputs, by Output.Index. An output without one is written as JSON.
	AvroHeaders map[int][]byte
}

// A Feed is one topic or file of a source.
type Feed struct {
	Source *Source
	Format *format.Spec // the source's, or one with a file's own column order
	Origin string       // the name that rejects give it
	Topic  string       // that it is or stands for, without WEIR_PREFIX

	Tick     int64 // of the records
	Siblings bool  // the source has other partitions or files

	Registry *registry.Client // the run's; may be nil
}

// Decoder returns a new decoder of the feed's records.
func (f Feed) Decoder() *format.Decoder { return f.Format.Decoder().With(f.Registry) }
