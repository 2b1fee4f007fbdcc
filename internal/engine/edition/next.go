package edition

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// A fate is what an edit does to one of the new job's sinks.
type fate int

const (
	kept fate = iota
	born
	revived
)

// A sink is one of the new job's, while its edition is worked out.
type sink struct {
	*Sink
	operator *Operator // or
	output   *Output

	stage   *plan.Stage // nil for an output
	written *plan.Output
	inputs  []plan.Input
	senders []*plan.Stage

	fate      fate
	resume    Place // where the sources stood when it was dropped
	waiting   bool  // for a backfill of this edition
	replaced  bool  // by its shadow
	reshaped  bool  // an output has other columns than before
	regrouped bool  // an alert's output has other groups than before
}

// An edit makes an edition from the one before.
type edit struct {
	*Edition
	facts    *Facts
	job      *plan.Job
	firstRun bool

	oldNodes    []string
	oldFields   map[uint64][]uint64
	wasChanging map[string]bool // the nodes that had operators of changing views
	wasBehind   map[uint64]bool // the operators that an unfinished backfill may have held back
	sinks       []*sink         // the operators in the job's order, then the outputs
	byStage     map[*plan.Stage]*sink
	notes       map[string][]string // by node, for people
	refusals    map[string]string
}

// First returns the edition of a job's first run, as far as it follows from the job alone.
func First(job *plan.Job) *Edition {
	e := newEdit(new(Edition), job, &Facts{})
	e.firstRun = true
	e.match()
	e.Starts = job.FixedStarts()
	e.finish()
	return e.Edition
}

// NeedsFacts reports whether a job's first run depends on the clock, or on what its topics hold.
func NeedsFacts(job *plan.Job) bool { return len(job.Starts) > len(job.FixedStarts()) }

// Next returns the edition in which a job takes over from the one before, and what becomes of each node.
// The manifest is nil at a first run. The edition is nil if the first release wrote the ledger.
func Next(before *plan.Manifest, old *Edition, job *plan.Job, facts *Facts) (*Edition, []plan.Change) {
	if before == nil {
		old = new(Edition)
	} else if old == nil {
		old = fromManifest(before, job)
	}
	e := newEdit(old, job, facts)
	e.Number, e.firstRun = old.Number+1, before == nil
	e.closeFinished()
	e.dropAbsent()
	e.dropPartialViews()
	e.match()
	e.carryBackfills()
	e.resolveStarts()
	for _, s := range e.sinks {
		if e.connect(s); s.stage != nil && s.fate != born {
			e.grow(s)
		}
	}
	e.planSweeps()
	e.finish()
	e.markReread()
	return e.Edition, e.changes(cmp.Or(before, new(plan.Manifest)))
}

func newEdit(old *Edition, job *plan.Job, facts *Facts) *edit {
	e := &edit{facts: facts, job: job, wasChanging: map[string]bool{}, wasBehind: map[uint64]bool{}, byStage: map[*plan.Stage]*sink{}, notes: map[string][]string{}, refusals: map[string]string{}}
	text, _ := json.Marshal(old) // a deep copy of what was read from JSON
	_ = json.Unmarshal(text, &e.Edition)
	if e.Places == nil {
		e.Places = map[uint64]Place{}
	}
	for _, o := range e.Operators {
		e.wasChanging[o.Node] = e.wasChanging[o.Node] || o.Together && o.Dropped == nil
	}
	e.oldNodes, e.oldFields, e.Nodes, e.Fields = e.Nodes, e.Fields, nil, map[uint64][]uint64{}
	for _, n := range job.Nodes {
		e.Nodes = append(e.Nodes, n.Name)
	}
	for _, source := range job.Sources {
		e.Fields[source.ID()] = slices.Sorted(maps.Keys(decodedFields(source)))
	}
	for _, stage := range job.Stages {
		if stage.Operator() != nil {
			e.byStage[stage] = &sink{stage: stage, inputs: stage.Origin.Inputs(), senders: stage.Senders()}
			e.sinks = append(e.sinks, e.byStage[stage])
		}
	}
	for _, out := range job.Outputs {
		e.sinks = append(e.sinks, &sink{written: out, inputs: []plan.Input{job.InputOf(out)}, senders: job.SendersOf(out)})
	}
	return e
}

// closeFinished forgets the backfills that are over, and the dropped state that has waited long enough.
func (e *edit) closeFinished() {
	e.Backfills = slices.DeleteFunc(e.Backfills, func(b *Backfill) bool {
		finished := slices.Contains(e.facts.Finished, b.Number)
		for _, o := range e.Operators {
			shadow, key := b.Shadow(o.ID), o.Key()
			replaced := shadow != nil && shadow.Replaces()
			if finished && replaced {
				o.Holds = shadow.Gains
			} else if !finished && (replaced || slices.ContainsFunc(b.Edges, func(edge Edge) bool { return edge.To == key })) {
				e.wasBehind[o.ID] = true
			}
		}
		return finished
	})
	e.Operators = slices.DeleteFunc(e.Operators, func(o *Operator) bool { return o.Dropped != nil && e.facts.Now.Sub(o.Dropped.Time) > Grace })
	if e.facts.Swept {
		e.Sweeps = nil
	}
}

// dropAbsent drops the sinks that the job no longer has. So it does one whose way from the sources changes
// in the middle of its backfill, which then comes back at once with a new one.
func (e *edit) dropAbsent() {
	e.renameOutputs()
	present := map[*Sink]*sink{}
	for _, s := range e.sinks {
		if s.stage != nil && e.Operator(s.stage.ID) != nil {
			present[&e.Operator(s.stage.ID).Sink] = s
		} else if s.stage == nil && e.Output(s.written) != nil {
			present[&e.Output(s.written).Sink] = s
		}
	}
	for _, old := range e.Sinks() {
		s := present[old]
		if old.Dropped == nil && (s == nil || e.isBehind(old) && old.Upstream != s.upstream()) {
			old.Dropped = &Drop{e.facts.Now, e.intern(e.fedUpTo(old))}
		}
	}
	for _, b := range e.Backfills {
		for _, edge := range b.Edges {
			if sender := e.Operator(edge.From); sender != nil && b.Shadow(edge.From) != nil {
				sender.Feeds = lacking([]uint64{edge.To}, sender.Feeds)
			}
		}
	}
}

// renameOutputs lets a node that is new to a topic go on from one that no longer writes it.
func (e *edit) renameOutputs() {
	for _, out := range e.job.Outputs {
		if e.Output(out) != nil {
			continue
		}
		for _, old := range slices.Backward(e.Outputs) {
			if old.Topic == out.Topic && !slices.ContainsFunc(e.job.Outputs, func(other *plan.Output) bool { return e.Output(other) == old }) {
				old.Node = out.Node
				break
			}
		}
	}
}

func (e *edit) isBehind(s *Sink) bool {
	key := s.Key()
	return slices.ContainsFunc(e.Backfills, func(b *Backfill) bool {
		return b.From != 0 && slices.ContainsFunc(b.Edges, func(edge Edge) bool { return edge.To == key })
	})
}

// fedUpTo returns how far the sources have fed a sink.
func (e *edit) fedUpTo(s *Sink) Place {
	place := Place{}
	for topic, partitions := range e.facts.Partitions {
		for _, p := range partitions {
			place[topic] = append(place[topic], p.Live)
		}
	}
	for _, b := range e.Backfills {
		for source, topics := range b.Topics {
			if !slices.Contains(b.Edges, Edge{From: source, To: s.Key()}) {
				continue
			}
			for _, topic := range topics {
				for i, p := range e.facts.Partitions[topic] {
					if c, behind := e.cursorOf(b, topic, int32(i), p); behind {
						place[topic][i] = c
					}
				}
			}
		}
	}
	return place
}

func (s *sink) upstream() (sum uint64) {
	seen := map[*plan.Stage]bool{}
	for _, sender := range s.senders {
		for _, up := range append(sender.Upstream(), sender) {
			if !seen[up] {
				seen[up], sum = true, sum+up.ID
			}
		}
	}
	return sum
}

// match finds each of the job's sinks among the stored ones, or adds it.
func (e *edit) match() {
	for _, s := range e.sinks {
		if s.stage != nil {
			e.matchOperator(s)
		} else {
			e.matchOutput(s)
		}
		s.Dropped = nil
	}
	for _, s := range e.sinks {
		e.passSeeds(s)
	}
}

func (e *edit) matchOperator(s *sink) {
	o := e.Operator(s.stage.ID)
	if o != nil && o.Dropped != nil {
		s.Sink, s.fate, s.resume = &o.Sink, revived, e.Places[o.Dropped.Place]
		if !e.canRevive(s) {
			e.Operators, o = slices.DeleteFunc(e.Operators, func(other *Operator) bool { return other.ID == s.stage.ID }), nil
		}
	}
	if o == nil {
		o = &Operator{Sink: Sink{ID: s.stage.ID, Born: e.Number}, Seed: s.stage.ID, Holds: slices.Sorted(maps.Keys(holdings(e.job, s.stage)))}
		e.Operators, s.fate = append(e.Operators, o), born
	}
	o.Node, s.operator, s.Sink = s.stage.Node, o, &o.Sink
}

// canRevive reports whether a dropped operator should go on from its state. If rows from another operator are
// missing, all history is read for those anyway, and building it anew is better as long as none of that is lost.
func (e *edit) canRevive(s *sink) bool {
	if lost := e.facts.missing(e.only(s.resume, s.sources()), false); lost != "" {
		e.note(s.stage.Node, "the state that it had cannot be caught up, as "+lost)
		return false
	}
	return s.stage.TakesChanges() || !slices.ContainsFunc(s.senders, func(sender *plan.Stage) bool { return sender.Source() == nil && !e.stoppedWith(e.byStage[sender], s) }) ||
		e.facts.missing(e.origin(s.stage), true) != ""
}

// stoppedWith reports whether a sender was dropped, and had given a sink all its rows up to then.
func (e *edit) stoppedWith(sender, s *sink) bool {
	return sender.fate == revived && s.fate != born && slices.Contains(sender.operator.Feeds, s.Key())
}

func (e *edit) matchOutput(s *sink) {
	o := e.Output(s.written)
	if o == nil {
		o = &Output{Sink: Sink{ID: plan.Fingerprint("output", s.written.Topic, s.written.Node), Node: s.written.Node, Born: e.Number}, Topic: s.written.Topic}
		e.Outputs, s.fate = append(e.Outputs, o), born
	} else if o.Dropped != nil {
		s.fate, s.resume = revived, e.Places[o.Dropped.Place]
	}
	var columns []string
	if stream := s.inputs[0].Stream; stream != nil {
		for _, field := range stream.Fields {
			columns = append(columns, field.Canonical)
		}
		columns = append(columns, plan.Canonical(stream.Key))
	}
	now := plan.Fingerprint(columns...)
	s.reshaped, o.Columns = o.Columns != now, now
	if e.job.KindOf(o.Node) == plan.AlertNode {
		groups := plan.Fingerprint(plan.List(s.inputs[0].Stream.KeyFields, func(f expr.Field) string { return f.Name + " " + f.Type.String() }, ""))
		s.regrouped, o.Groups = o.Groups != 0 && o.Groups != groups, groups
	}
	s.output, s.Sink = o, &o.Sink
}

// passSeeds gives the sink's new feeders the seeds of those that they replace.
func (e *edit) passSeeds(s *sink) {
	free := slices.Clone(s.Seeds)
	for _, sender := range s.senders {
		if feeder := e.byStage[sender]; feeder != nil {
			free = lacking([]uint64{feeder.operator.Seed}, free)
		}
	}
	for _, sender := range s.senders {
		if feeder := e.byStage[sender]; feeder != nil && feeder.fate == born && feeder.operator.Seed == sender.ID && len(free) > 0 && !e.job.Restates(sender) {
			feeder.operator.Seed, free = free[0], free[1:]
		}
	}
}

// sources returns those that feed the sink without an operator between.
func (s *sink) sources() (sources []*plan.Source) {
	for _, sender := range s.senders {
		if source := sender.Source(); source != nil {
			sources = append(sources, source)
		}
	}
	return sources
}

func (e *edit) note(node, format string, args ...any) {
	if len(args) > 0 {
		format = fmt.Sprintf(format, args...)
	}
	e.notes[node] = include(e.notes[node], format)
}

// resolveStarts fixes the start of the nodes that are built now. The others keep theirs.
func (e *edit) resolveStarts() {
	old := e.Starts
	e.Starts = map[string]int64{}
	for _, node := range e.Nodes {
		start, built := e.job.Starts[node], find(e.sinks, func(s *sink) bool { return s.stage != nil && s.Node == node })
		switch {
		case built != nil && built.fate != born:
			e.Starts[node] = built.operator.Start
		case built == nil && start.Back != 0 && old[node] != 0:
			e.Starts[node] = old[node]
		case start.IsSet():
			e.Starts[node] = start.Resolve(e.facts.Now)
		}
	}
	maps.DeleteFunc(e.Starts, func(_ string, t int64) bool { return t == 0 })
}

// maxBytes leaves an edition room in a Kafka record of the default size.
const maxBytes = 600 << 10

// finish records the job's edges for the next edit.
func (e *edit) finish() {
	for _, s := range e.byStage {
		s.operator.Feeds, s.operator.Start, s.operator.Transient = nil, e.Starts[s.Node], e.isTransient(s.stage)
		s.operator.Together = s.stage.IsBuiltTogether()
	}
	for _, s := range e.sinks {
		s.Upstream, s.Seeds, s.Sources = s.upstream(), nil, nil
		for _, sender := range s.senders {
			if feeder := e.byStage[sender]; feeder != nil {
				s.Seeds, feeder.operator.Feeds = append(s.Seeds, feeder.operator.Seed), append(feeder.operator.Feeds, s.Key())
			} else {
				s.Sources = append(s.Sources, sender.ID)
			}
		}
	}
	e.nameWaitingNodes()
	for e.forgetPlaces(); e.size() > maxBytes && e.forgetOldest(); {
		e.forgetPlaces()
	}
}

func (e *Edition) size() int {
	text, _ := json.Marshal(e)
	return len(text)
}

// forgetOldest forgets what was dropped first, and reports whether there was any.
func (e *Edition) forgetOldest() bool {
	dropped := slices.DeleteFunc(e.Sinks(), func(s *Sink) bool { return s.Dropped == nil })
	if len(dropped) == 0 {
		return false
	}
	oldest := slices.MinFunc(dropped, func(a, b *Sink) int { return a.Dropped.Time.Compare(b.Dropped.Time) })
	e.Operators = slices.DeleteFunc(e.Operators, func(o *Operator) bool { return &o.Sink == oldest })
	e.Outputs = slices.DeleteFunc(e.Outputs, func(o *Output) bool { return &o.Sink == oldest })
	return true
}

func (e *Edition) forgetPlaces() {
	used := map[uint64]bool{}
	for _, s := range e.Sinks() {
		if s.Dropped != nil {
			used[s.Dropped.Place] = true
		}
	}
	for _, o := range e.Operators {
		used[o.Origin] = true
	}
	for _, b := range e.Backfills {
		used[b.From] = true
	}
	maps.DeleteFunc(e.Places, func(id uint64, _ Place) bool { return !used[id] })
}
