package plan

import "time"

// A Since is a time, given as such or as a duration back from when it is first needed. The zero value is none.
type Since struct {
	At   int64
	Back time.Duration
}

// IsSet reports whether there is a time.
func (s Since) IsSet() bool { return s != Since{} }

// Resolve returns the time.
func (s Since) Resolve(now time.Time) int64 {
	if s.Back != 0 {
		return Shift(now.UnixNano(), -s.Back)
	}
	return s.At
}

// A Start says how much of the past a node takes when it is built. The zero value is all that its sources hold.
type Start struct {
	Latest bool
	Since  // in event time
}

// FixedStarts returns the event time at which nodes begin, for those that name one.
func (j *Job) FixedStarts() map[string]int64 {
	starts := map[string]int64{}
	for node, start := range j.Starts {
		if start.At != 0 {
			starts[node] = start.At
		}
	}
	return starts
}

// SendersOf returns the sources and operators whose rows an output gets.
func (j *Job) SendersOf(out *Output) []*Stage {
	return j.InputOf(out).Stage.OwnSenders()
}

// InputOf returns the rows that an output writes.
func (j *Job) InputOf(out *Output) Input {
	for _, s := range j.Streams {
		if s.Output == out {
			return Input{s.Input.Stage, s}
		}
	}
	for _, r := range j.Reports {
		if r.Output == out {
			return Input{Stage: r.Stage}
		}
	}
	var last *Stage // of a changing node
	for _, s := range j.Stages {
		if s.Node == out.Node && s.Operator() != nil {
			last = s
		}
	}
	return Input{Stage: last}
}

// Trace visits an input and all that leads to it from the nearest senders.
func (in Input) Trace(visit func(Input) (goOn bool)) {
	switch {
	case !visit(in):
	case in.Stream != nil:
		in.Stream.Input.Trace(visit)
	case !in.Stage.IsSender():
		for _, up := range in.Stage.Origin.Inputs() {
			up.Trace(visit)
		}
	}
}

// Upstream returns all the stages that lead to s.
func (s *Stage) Upstream() []*Stage { return s.upstream(func(*Stage) bool { return true }) }

// ReportOf returns the report whose groups a stage holds, or nil.
func (j *Job) ReportOf(s *Stage) *Report {
	for _, r := range j.Reports {
		if r.Stage == s {
			return r
		}
	}
	return nil
}

// Restates reports whether a stage is an operator that holds all its current rows, and gives them again to
// whatever is new below it. What reads it needs no history.
func (j *Job) Restates(s *Stage) bool {
	if s.TakesChanges() || s.IsBuiltTogether() {
		return true
	}
	report := j.ReportOf(s)
	if keyed, ok := s.Origin.(interface{ Base() *Keyed }); ok {
		report = keyed.Base().Report
	}
	return report != nil && report.Window.Unit == NoWindow
}

// KindOf returns what a job file calls a node.
func (j *Job) KindOf(node string) NodeKind {
	for _, n := range j.Nodes {
		if n.Name == node {
			return n.Kind
		}
	}
	return "node"
}

// IsBuiltTogether reports whether the stage is an operator whose state is of use only with that of the others like it in its node.
func (s *Stage) IsBuiltTogether() bool {
	return s.Operator() != nil && s.Operator().Timing().BuiltTogether
}
