package plan

import (
	"slices"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/vec"
)

// A Stage is a place where batches begin. Its streams only narrow them and add columns.
type Stage struct {
	Index  int // in Job.Stages
	Node   string
	Origin Origin
	Fields []expr.Field // that the origin fills
	Slots  int          // the columns of a batch: those, and every field set below

	// ID names a sender's state and progress. It is 0 for the others.
	ID uint64

	// Shown turns the values that a Go program has encoded in some slots into JSON, for rejects.
	Shown map[int]func(encoded string) []byte

	ancestry []string // its lineage, once known; a graph of diamonds would otherwise take exponential time
}

// An Origin makes a stage's batches.
//
// A *Source, a *Report and a *Keyed are senders: each announces its own event time in the shuffle.
// A *Union and an *Expand pass rows on within one worker.
type Origin interface{ Inputs() []Input }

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

// A Union takes the rows of several inputs.
type Union struct{ From []*Edge }

// An Expand makes any number of rows from each row. They keep its event time and the edge's fields.
type Expand struct {
	From  *Edge
	Text  string       // as a job file has it
	Args  []*expr.Expr // over the input
	Gives []expr.Field
	New   func() Transform // called once for each worker

	Identity string // differs if the number of rows may; empty if the state below is to outlive any change to it
}

// A Transform is one worker's code for an Expand.
type Transform interface {
	// Apply takes at least the first of the rows, and returns how many it took. It should stop once
	// it has made ExpandRows. Its strings must stay valid until its next call.
	Apply(args []*vec.Vector, times []int64, rows vec.Selection, out *Expansion) (taken int)
}

// ExpandRows is the size that a Transform's batches aim at.
const ExpandRows = 2048

// An Expansion is what a Transform has made.
type Expansion struct {
	Columns  []*vec.Vector // by Expand.Gives; the Transform resets and fills them
	Parents  []int32       // the input row of each row made, in ascending order
	Failures vec.Failures  // input rows that are rejected, and so made none
}

func (*Source) Inputs() []Input   { return nil }
func (r *Report) Inputs() []Input { return []Input{r.Input} }
func (e *Expand) Inputs() []Input { return []Input{e.From.Input} }

func (u *Union) Inputs() (inputs []Input) {
	for _, edge := range u.From {
		inputs = append(inputs, edge.Input)
	}
	return inputs
}

func (k *Keyed) Inputs() (inputs []Input) {
	for _, exchange := range k.From {
		inputs = append(inputs, exchange.Input)
	}
	return inputs
}

// IsSender reports whether the stage has an event time of its own.
func (s *Stage) IsSender() bool {
	switch s.Origin.(type) {
	case *Union, *Expand:
		return false
	}
	return true
}

// Senders returns the nearest senders upstream, whose watermarks are the stage's.
func (s *Stage) Senders() []*Stage {
	return slices.DeleteFunc(s.upstream(func(up *Stage) bool { return !up.IsSender() }), func(up *Stage) bool { return !up.IsSender() })
}

// Sources returns every source upstream.
func (s *Stage) Sources() (sources []*Source) {
	for _, up := range s.upstream(func(*Stage) bool { return true }) {
		if source, ok := up.Origin.(*Source); ok {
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
