// Package dataflow turns the calls of a Go program into a plan, and feeds that plan in a local run.
//
// A stream is a stage whose first slot is a typed slice. Values are encoded only where they cross the
// shuffle or rest in state. The types that users see are the root package's, so the functions here
// are told how to take those apart and how to make them.
package dataflow

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/build"
)

// A Graph is a dataflow while it is built. Its faults are gathered, and come out of Job together.
type Graph struct {
	builder  *build.Builder
	job      *plan.Job
	sources  []*Source
	nodes    []*Node
	faults   []error
	needEnd  []error // faults too, unless the input is bounded
	onReject func(record.Reject)

	// WithKafka carries out the commands of a dataflow that reads or writes topics. The steps that do so set it,
	// so that the linker leaves Kafka's client and the service out of every other program.
	WithKafka func(context.Context, *Graph, Command) error
}

// A Command is what a program asks of its dataflow: to run it, unless Reset is set.
type Command struct {
	Job                    *plan.Job
	Drain, Final, SkipLost bool
	Reset, Yes             bool
	Rejects, Replay        bool
	Shards                 int  // to reshard to; else 0
	Library                bool // the process has other work too, so its memory limit is not Weir's to set
}

// A Node is a stream, or without a stage a table.
type Node struct {
	*step
	stage *plan.Stage
	read  bool

	whole   string // the step above that waits for the end of the input, or else gives updates
	results bool   // its values are the results of windows, as they came
}

// Graph returns the graph that the stream is in.
func (n *Node) Graph() *Graph { return n.graph }

// A step is one call of the builder.
type step struct {
	graph *Graph
	op    string
	site  string // file and line
	name  string
}

// New starts a graph.
func New(name string) *Graph {
	b := build.New()
	g := &Graph{builder: b, job: b.Job}
	g.job.InGo = true
	if fault := b.SetName(name); fault != "" || name == "" {
		g.faults = append(g.faults, fmt.Errorf("%s: New: %q cannot name a dataflow, since it starts the names of topics: use ASCII letters, digits, '.', '_' and '-'", callSite(), name))
	}
	return g
}

// callSite returns where the user's code has called the builder.
func callSite() string {
	own := reflect.TypeFor[Graph]().PkgPath()
	root := strings.TrimSuffix(own, "/internal/goapi/dataflow")
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for {
		frame, more := frames.Next()
		isIn := func(pkg string) bool { return strings.HasPrefix(frame.Function, pkg+".") }
		if !more || !isIn(own) && !isIn(root) && !isIn(root+"/table") {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
}

func (g *Graph) has(name string) bool {
	return slices.ContainsFunc(g.job.Nodes, func(n plan.Node) bool { return n.Name == name })
}

// named starts a step under the user's name for it.
func (g *Graph) named(op, name string, kind plan.NodeKind) *step {
	s := &step{graph: g, op: op, site: callSite(), name: name}
	if !build.IsNodeName(name) {
		s.failf("%q cannot name a step: use letters, digits and _, and after the first also - and .", name)
	} else if g.has(name) {
		s.failf("the name %q is taken", name)
	}
	g.job.Nodes = append(g.job.Nodes, plan.Node{Name: name, Kind: kind})
	return s
}

// unnamed starts a step whose name means nothing to stored state.
func (g *Graph) unnamed(op, stem string, kind plan.NodeKind) *step {
	name := stem
	for i := 2; g.has(name); i++ {
		name = fmt.Sprint(stem, "_", i)
	}
	return g.named(op, name, kind)
}

func (s *step) String() string { return s.op + " at " + s.site }

func (s *step) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", s.site, s.op, fmt.Errorf(format, args...))
}

func (s *step) failf(format string, args ...any) {
	s.graph.faults = append(s.graph.faults, s.errorf(format, args...))
}

func (s *step) check(err error) {
	if err != nil {
		s.failf("%w", err)
	}
}

// input returns where a step reads a stream.
func (s *step) input(in *Node) plan.Input {
	if in.read = true; in.graph != s.graph {
		s.failf("one of its streams belongs to the dataflow %q, and not to %q", in.graph.job.Name, s.graph.job.Name)
	}
	return plan.Input{Stage: in.stage}
}

// finalInput is input for a step that keeps state, to which an update would be one more value.
func (s *step) finalInput(in *Node) plan.Input {
	if in.whole != "" {
		s.graph.needEnd = append(s.graph.needEnd, s.errorf("it reads %q, which has no window, so on unbounded input its results are never final; give that step a window, or use table.Totals", in.whole))
	}
	return s.input(in)
}

func (s *step) needsEnd(remedy string) {
	s.graph.needEnd = append(s.graph.needEnd, s.errorf("it waits for the end of the input, which is unbounded; %s", remedy))
}

func (s *step) addStage(origin plan.Origin, fields ...expr.Field) *plan.Stage {
	return s.graph.builder.Stage(s.name, origin, fields...)
}

// addNode makes the step's stream.
func (s *step) addNode(stage *plan.Stage, from ...*Node) *Node {
	n := &Node{step: s, stage: stage}
	for _, in := range from {
		n.whole = max(n.whole, in.whole)
	}
	s.graph.nodes = append(s.graph.nodes, n)
	return n
}

func (n *Node) values() *expr.Expr { return expr.Ref(n.stage.Fields[0]) }

func textField(name string) expr.Field {
	return expr.Field{Name: name, Type: vec.String, Canonical: name}
}

// OnReject sets what takes the rejects of a local run.
func (g *Graph) OnReject(take func(record.Reject)) { g.onReject = take }

// SkipHistory has what an edit adds start with the records to come.
func (g *Graph) SkipHistory() { g.builder.Job.SkipsHistory = true }

// Sources returns the sources, by their index in the job.
func (g *Graph) Sources() []*Source { return g.sources }

// OnKafka reports whether the sources are topics.
func (g *Graph) OnKafka() bool { return slices.ContainsFunc(g.sources, (*Source).isTopic) }

// Bounded reports whether all the sources end.
func (g *Graph) Bounded() bool {
	return !slices.ContainsFunc(g.sources, func(s *Source) bool { return !s.bounded })
}

// Job returns the plan, or else all the faults.
func (g *Graph) Job() (*plan.Job, error) {
	faults := slices.Clone(g.faults)
	if len(g.sources) == 0 {
		faults = append(faults, errors.New("the dataflow has no source"))
	}
	for _, s := range g.sources {
		if g.OnKafka() && !s.isTopic() {
			faults = append(faults, s.step.errorf("a dataflow that reads a topic can read nothing but topics, since any instance may have to read the same again"))
		}
	}
	if !g.Bounded() {
		faults = append(faults, g.needEnd...)
	}
	for _, n := range g.nodes {
		if !n.read && n.stage == nil {
			faults = append(faults, n.errorf("nothing reads its table; end it with table.ToTopic or table.ToFunc"))
		} else if !n.read {
			faults = append(faults, n.errorf("nothing reads its stream; end it with a sink such as ToWriter or ToTopic"))
		}
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	kinds := []plan.NodeKind{plan.SourceNode, plan.StreamNode, plan.ReportNode}
	slices.SortStableFunc(g.job.Nodes, func(a, b plan.Node) int { return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind) })
	g.builder.Prune()
	return g.builder.Finish(), nil
}
