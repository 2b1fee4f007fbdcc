package edition

import (
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// carryBackfills keeps of the unfinished backfills what the job still needs.
func (e *edit) carryBackfills() {
	for _, b := range e.Backfills {
		edges, shadows := b.Edges, b.Shadows
		b.Edges, b.Shadows = nil, nil
		clear(b.Topics)
		for _, s := range e.sinks {
			for _, sender := range s.senders {
				i := slices.IndexFunc(edges, func(edge Edge) bool { return edge.From == sender.ID && edge.To == s.Key() })
				if i >= 0 && s.fate == kept && (b.From != 0 || e.byStage[sender].fate == kept) {
					e.addEdge(b, sender, edges[i])
				}
			}
		}
		for _, shadow := range shadows {
			s := find(e.sinks, func(s *sink) bool { return s.stage != nil && s.ID == shadow.Of })
			if shadow.Replaces() && s != nil && s.fate == kept && e.stillGains(s, shadow) {
				shadow.Gains, s.replaced = slices.Sorted(maps.Keys(holdings(e.job, s.stage))), true
				*e.addShadow(b, s.stage) = *shadow
			}
		}
	}
	e.Backfills = slices.DeleteFunc(e.Backfills, func(b *Backfill) bool { return b.Edges == nil })
}

// addEdge adds an edge, and where its sender is an operator, the shadows that give its rows again.
func (e *edit) addEdge(b *Backfill, sender *plan.Stage, edge Edge) {
	b.Edges = include(b.Edges, edge)
	if source := sender.Source(); source != nil {
		b.Topics[sender.ID] = include(b.Topics[sender.ID], e.facts.Topics[source]...)
	} else if b.From != 0 {
		e.addShadow(b, sender)
	}
}

func (e *edit) addShadow(b *Backfill, stage *plan.Stage) *Shadow {
	if shadow := b.Shadow(stage.ID); shadow != nil {
		return shadow
	}
	for _, sender := range stage.Senders() {
		e.addEdge(b, sender, Edge{From: sender.ID, To: b.ID(stage.ID)})
	}
	shadow := &Shadow{Of: stage.ID}
	b.Shadows = append(b.Shadows, shadow)
	return shadow
}

func (e *edit) newBackfill() *Backfill {
	e.LastBackfill++
	b := &Backfill{Number: e.LastBackfill, Edition: e.Number}
	e.Backfills = append(e.Backfills, b)
	return b
}

// backfillFrom returns a backfill of this edition whose cursors begin at a place. Sinks share one if they
// begin alike in the topics that they have in common, and one sink's sources are read side by side.
func (e *edit) backfillFrom(s *sink, from Place, ahead bool) *Backfill {
	alike := func(a, b Cursor) bool {
		return a.Offset == b.Offset && a.Partial == nil && b.Partial == nil && (a.Newest == nil) == (b.Newest == nil)
	}
	b := find(e.Backfills, func(b *Backfill) bool {
		if b.Edition != e.Number || b.From == 0 || b.Ahead != ahead {
			return false
		}
		related := slices.ContainsFunc(b.Edges, func(edge Edge) bool { return edge.To == s.Key() })
		for topic, cursors := range e.Places[b.From] {
			if from[topic] != nil && !slices.EqualFunc(cursors, from[topic], alike) {
				return false
			}
			related = related || from[topic] != nil
		}
		return related
	})
	if b == nil {
		b = e.newBackfill()
		b.Ahead, b.Topics = ahead, map[uint64][]string{}
	}
	both := maps.Clone(from)
	maps.Copy(both, e.Places[b.From])
	b.From = e.intern(both)
	return b
}

// connect gives each of a sink's edges the backfill that it needs.
func (e *edit) connect(s *sink) {
	origin := Place{}
	if s.operator != nil && s.fate == born {
		s.operator.Latest = e.startsLatest(s)
	}
	for _, sender := range s.senders {
		if sender.Source() == nil {
			maps.Copy(origin, e.connectOperator(s, e.byStage[sender]))
		} else if !s.takesOnlyTime(sender) {
			maps.Copy(origin, e.connectSource(s, sender))
		}
	}
	if s.operator != nil && s.fate == born && len(origin) > 0 {
		s.operator.Origin = e.intern(origin)
	}
}

func (e *edit) startsLatest(s *sink) bool {
	return s.fate == born && (e.job.Starts[s.Node].Latest || e.job.SkipsHistory && !e.firstRun)
}

// connectSource returns where the edge's history begins.
func (e *edit) connectSource(s *sink, sender *plan.Stage) (from Place) {
	source, latest := sender.Source(), e.startsLatest(s)
	sources, isNew := []*plan.Source{source}, e.isNew(source)
	switch {
	case latest && e.job.Starts[s.Node].Latest && !s.takesNoRows():
		from = e.facts.end(source)
	case e.firstRun, (s.fate == kept || s.takesNoRows()) && !isNew:
		return nil
	case latest && !isNew:
		return e.facts.placeOf(sources, func(_ *plan.Source, _ string, _ int32, p Partition) Cursor { return Cursor{Offset: p.Live.Offset} })
	case s.fate == revived && !isNew:
		from = e.facts.held(s.resume, sources)
	default:
		from = e.facts.beginning(source)
		if start, ok := e.Starts[s.Node]; ok && s.keepsTimes() {
			from = e.facts.skipTo(from, start, sources)
		}
	}
	b := e.backfillFrom(s, from, latest && e.job.Starts[s.Node].Latest)
	b.Resumes = b.Resumes || s.fate == revived && s.operator != nil
	e.addEdge(b, sender, Edge{From: sender.ID, To: s.Key()})
	e.noteRejecting(b, s)
	s.waiting = true
	return from
}

// isNew reports whether the job has never read a source. Its live cursors then begin at the end, and all before is history.
func (e *edit) isNew(source *plan.Source) bool { return e.facts.New[source] }

// keepsTimes reports whether the rows reach the sink with the event times that their sources gave them.
func (s *sink) keepsTimes() bool {
	keeps := true
	s.trace(func(in plan.Input) {
		_, retimes := in.Stage.Origin.(*plan.Retime)
		keeps = keeps && !retimes && in.Stage.Operator() == nil
	})
	return keeps
}

// trace visits all that leads to the sink from its senders.
func (s *sink) trace(visit func(plan.Input)) {
	seen := map[plan.Input]bool{}
	for _, in := range s.inputs {
		in.Trace(func(in plan.Input) bool {
			if seen[in] {
				return false
			}
			seen[in] = true
			visit(in)
			return true
		})
	}
}

// connectOperator returns where the edge's history begins, if the sender has a shadow for it.
func (e *edit) connectOperator(s, sender *sink) (from Place) {
	if s.operator != nil && s.fate == born && sender.fate == born {
		s.operator.Latest = s.operator.Latest || sender.operator.Latest
	}
	restates := e.job.Restates(sender.stage)
	switch {
	case sender.fate == born, e.stoppedWith(sender, s), restates:
		if sender.waiting && (s.fate != kept || sender.fate != kept) || restates && s.stage != nil && s.fate != kept && !e.firstRun {
			e.await(s, sender)
		}
		return nil
	case s.fate == kept && sender.fate == kept, e.startsLatest(s):
		return nil
	}
	from = e.facts.held(e.origin(sender.stage), sender.stage.Sources())
	b := e.backfillFrom(s, from, false)
	e.addEdge(b, sender.stage, Edge{From: sender.ID, To: s.Key(), Had: e.hadFromSources(s)})
	e.noteRejecting(b, s)
	s.waiting = true
	return from
}

// await has a sink wait for an operator that is catching up.
func (e *edit) await(s, sender *sink) {
	b := find(e.Backfills, func(b *Backfill) bool { return b.Edition == e.Number && b.From == 0 && b.Nodes[0] == s.Node })
	if b == nil {
		b = e.newBackfill()
		b.Nodes = []string{s.Node}
	}
	b.Edges, s.waiting = include(b.Edges, Edge{From: sender.ID, To: s.Key(), Had: e.hadFromSources(s)}), true
}

// hadFromSources returns the least watermark of the sources that fed a sink, if an operator has come between. Else it is 0.
func (e *edit) hadFromSources(s *sink) int64 {
	had := int64(shuffle.Forever)
	for _, source := range e.job.Sources {
		if !slices.Contains(s.Sources, source.ID()) || slices.Contains(s.senders, source.Stage) {
			continue
		}
		for _, topic := range e.facts.Topics[source] {
			for i, p := range e.facts.Partitions[topic] {
				c := p.Live
				if s.fate == revived {
					c, _ = s.resume.At(topic, int32(i))
				}
				if c.Newest != nil {
					had = min(had, plan.Shift(*c.Newest, -source.Lateness))
				}
			}
		}
	}
	return had % shuffle.Forever
}

// origin returns the place from which an operator's state was made, whether or not those records are still there.
func (e *edit) origin(stage *plan.Stage) Place {
	stages := append(stage.Upstream(), stage)
	return e.facts.placeOf(stage.Sources(), func(_ *plan.Source, topic string, i int32, p Partition) Cursor {
		origin := Cursor{Offset: p.First}
		own := false
		for _, up := range stages {
			if o := e.Operator(up.ID); o != nil {
				if c, found := e.Places[o.Origin].At(topic, i); found && c.Topic == p.Incarnation && (!own || c.Offset > origin.Offset) {
					origin, own = Cursor{Offset: c.Offset}, true
				}
			}
		}
		return origin
	})
}

// only returns a place's cursors in some sources.
func (e *edit) only(place Place, sources []*plan.Source) Place {
	part := Place{}
	for _, source := range sources {
		for _, topic := range e.facts.Topics[source] {
			part[topic] = place[topic]
		}
	}
	return part
}

// noteRejecting says whose rejects are news on the way to a sink.
func (e *edit) noteRejecting(b *Backfill, s *sink) {
	claim := func(node string) {
		if !slices.ContainsFunc(e.Backfills, func(other *Backfill) bool { return other.Edition == e.Number && slices.Contains(other.Rejecting, node) }) {
			b.Rejecting = append(b.Rejecting, node)
		}
	}
	if s.fate != kept && (s.stage != nil || !slices.Contains(e.oldNodes, s.Node)) {
		b.Rejecting = include(b.Rejecting, s.Node)
	}
	s.trace(func(in plan.Input) {
		if source := in.Stage.Source(); in.Stream == nil && source != nil {
			if e.isNew(source) {
				claim(source.Name)
			}
		} else if !slices.Contains(e.oldNodes, in.Node()) && (in.Stream != nil || !in.Stage.IsSender()) {
			claim(in.Node())
		}
	})
	e.noteNewFields(b)
}

// noteNewFields has a backfill write the rejects of fields that its sources did not decode before.
func (e *edit) noteNewFields(b *Backfill) {
	for _, source := range e.job.Sources {
		old, known := e.oldFields[source.ID()]
		fields := decodedFields(source)
		for _, id := range lacking(old, slices.Sorted(maps.Keys(fields))) {
			cause := Cause{source.Name, "field " + fields[id] + ":"}
			if known && b.Sends(source.ID()) && !slices.ContainsFunc(e.Backfills, func(other *Backfill) bool { return other.Edition == e.Number && slices.Contains(other.Causes, cause) }) {
				b.Causes = append(b.Causes, cause)
			}
		}
	}
}

// nameWaitingNodes lists for each backfill the nodes of its sinks, and the nodes that wait for those.
func (e *edit) nameWaitingNodes() {
	feeds := func(b *Backfill, s *sink) bool {
		return slices.ContainsFunc(b.Edges, func(edge Edge) bool { return edge.To == s.Key() })
	}
	for _, b := range e.Backfills {
		b.Nodes = nil
		waiting := map[uint64]bool{}
		for _, s := range e.sinks {
			awaits := func(relay *Backfill) bool {
				return relay.From == 0 && slices.ContainsFunc(relay.Edges, func(edge Edge) bool { return edge.To == s.Key() && waiting[edge.From] })
			}
			if shadow := b.Shadow(s.ID); feeds(b, s) || shadow != nil && shadow.Replaces() || slices.ContainsFunc(e.Backfills, awaits) {
				waiting[s.ID], b.Nodes = true, include(b.Nodes, s.Node)
			}
		}
	}
}

// planSweeps finds the compacted topics whose rows are all written again.
func (e *edit) planSweeps() {
	e.Sweeps = slices.DeleteFunc(e.Sweeps, func(sweep *Sweep) bool {
		s := find(e.sinks, func(s *sink) bool {
			return s.output != nil && s.output.Topic == sweep.Topic && (sweep.Alert && e.job.KindOf(s.Node) == plan.AlertNode || !sweep.Alert && s.written.Updates)
		})
		if s != nil {
			sweep.Node = s.Node
		}
		return s == nil
	})
	for _, s := range e.sinks {
		if s.output == nil || !s.written.Updates && !e.firesAgain(s) || !s.written.HasTopic() || s.fate == born {
			continue
		}
		rebuilt := func(other *sink) bool {
			return other.stage != nil && (other.Node == s.Node || slices.Contains(s.senders, other.stage)) && (other.fate != kept || other.replaced)
		}
		if (s.fate == kept || !s.written.Updates) && !slices.ContainsFunc(e.sinks, rebuilt) {
			continue
		}
		s.output.Published = e.Number
		e.Sweeps = slices.DeleteFunc(e.Sweeps, func(sweep *Sweep) bool { return sweep.Topic == s.output.Topic })
		if e.facts.Log != nil {
			e.Sweeps = append(e.Sweeps, &Sweep{s.Node, s.output.Topic, e.facts.Log.Ends(s.written), !s.written.Updates})
		}
	}
}
