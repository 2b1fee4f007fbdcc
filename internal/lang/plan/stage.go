package plan

import (
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// A Stage is a place where batches begin: a source, a union, an expansion or an operator. The streams
// below it only narrow its batches and add columns to them.
type Stage struct {
	Index  int    // in Job.Stages
	Node   string // the name of the user's node that it is a part of
	Origin Origin
	Fields []expr.Field // that the origin fills
	Slots  int          // the columns of a batch: those, and every field set below

	// ID names a sender's state and progress. It is 0 for the others.
	ID uint64

	Shape

	// Shown turns the values that a Go program has encoded in some slots into JSON, for rejects and queries.
	Shown map[int]func(encoded string) []byte
	// ShownAs has the type that such JSON is like, for the key and the value of the rows that a step holds.
	ShownAs map[int]vec.Type

	lineage []string // cached, since a graph of diamonds would otherwise take exponential time
}

// An Origin makes a stage's batches. It answers for itself, so nothing has to ask which kind it is.
type Origin interface {
	Inputs() []Input
	// Describe says what it does, for people, a line for each thing.
	Describe() []string
	// Lineage lists what decides which rows the stage has. Fingerprints are made from it.
	Lineage(s *Stage) []string
	// Prune is called once all readers of the stage have marked what they use. It stops carrying
	// the rest, and marks the columns of its inputs that it needs.
	Prune(s *Stage, used Usage)
}

// An Operator is an origin with state on the shards. Its rows reach it through the shuffle.
type Operator interface {
	Origin
	// Fingerprint is the same for two operators only if one can take over the other's state.
	Fingerprint(j *Job, s *Stage) uint64
	// Declare adds its state to the job's manifest, which decides what an edit keeps.
	Declare(j *Job, s *Stage, m *Manifest)
	// Reach returns the latest event time of a row that it makes from a row of time t.
	Reach(t int64) int64
	Timing() Timing
}

// Timing says when event time makes an operator's results due.
type Timing struct {
	Window   Window // if it is fixed, results are due only at its ends; else at any moment
	Timeless bool   // no result waits for event time

	// Timers says that results may be due however long the input has been silent.
	Timers bool
	// SeesEmptyWindows says that a window without rows has a result too.
	SeesEmptyWindows bool

	// Ticks says that it takes and gives changes, and follows their ticks in place of event time. Retracts says
	// that it may take back a row.
	Ticks, Retracts bool
	// BuiltTogether says that its state is of use only with that of all such operators of its node.
	BuiltTogether bool

	// Grace is how far behind the operator's frontier a row may be, and still belong to no result that
	// has been written. Such a row, a straggler, comes from a partition that was taken for idle.
	Grace time.Duration
}

// An Input is a stage's rows, or those that a stream has kept of them.
type Input struct {
	Stage  *Stage
	Stream *Stream // nil for the stage itself
}

// Node names the node that gives the rows.
func (in Input) Node() string {
	if in.Stream != nil {
		return in.Stream.Name
	}
	return in.Stage.Node
}

// An Edge carries an input's fields into another stage.
type Edge struct {
	Input
	Fields []Carried
}

// A Carried is a field, and its slot on the other side.
type Carried struct {
	expr.Field
	To int
}

// Source returns the stage's source, or nil if it has another origin.
func (s *Stage) Source() *Source {
	source, _ := s.Origin.(*Source)
	return source
}

// Operator returns the stage's operator, or nil if it has another origin.
func (s *Stage) Operator() Operator {
	op, _ := s.Origin.(Operator)
	return op
}

// IsSender reports whether the stage announces an event time of its own, as sources and operators do.
func (s *Stage) IsSender() bool { return s.Source() != nil || s.Operator() != nil }

// Senders returns the nearest senders upstream, whose watermarks are the stage's.
func (s *Stage) Senders() []*Stage {
	passesOn := func(up *Stage) bool { return !up.IsSender() }
	return slices.DeleteFunc(s.upstream(passesOn), passesOn)
}

// Sources returns every source upstream.
func (s *Stage) Sources() (sources []*Source) {
	for _, up := range s.upstream(func(*Stage) bool { return true }) {
		if source := up.Source(); source != nil {
			sources = append(sources, source)
		}
	}
	return sources
}

// upstream lists the stages that s reads, and goes on through those that it may.
func (s *Stage) upstream(through func(*Stage) bool) (found []*Stage) {
	seen := map[*Stage]bool{}
	var visit func(*Stage)
	visit = func(s *Stage) {
		for _, in := range s.Origin.Inputs() {
			if !seen[in.Stage] {
				seen[in.Stage], found = true, append(found, in.Stage)
				if through(in.Stage) {
					visit(in.Stage)
				}
			}
		}
	}
	visit(s)
	return found
}

// IsRead reports whether any stream or stage reads a stage.
func (j *Job) IsRead(s *Stage) bool {
	reads := func(in Input) bool { return in.Stage == s }
	return slices.ContainsFunc(j.Streams, func(stream *Stream) bool { return reads(stream.Input) }) ||
		slices.ContainsFunc(j.Stages, func(other *Stage) bool { return slices.ContainsFunc(other.Origin.Inputs(), reads) })
}

// Reach returns, by stage, the latest event time of a row that is made from the sources' records so
// far. newest gives a source's greatest event time. math.MinInt64 stands for no row.
func (j *Job) Reach(newest func(*Source) int64) []int64 {
	reach := make([]int64, len(j.Stages))
	for i, s := range j.Stages {
		reach[i] = s.InputReach(reach)
		if source := s.Source(); source != nil {
			reach[i] = newest(source)
		} else if mover, ok := s.Origin.(interface{ Reach(int64) int64 }); ok && reach[i] != math.MinInt64 {
			reach[i] = mover.Reach(reach[i])
		}
	}
	return reach
}

// InputReach is the reach of the rows that come into the stage.
func (s *Stage) InputReach(reach []int64) int64 {
	t := int64(math.MinInt64)
	for _, in := range s.Origin.Inputs() {
		t = max(t, reach[in.Stage.Index])
	}
	return t
}
