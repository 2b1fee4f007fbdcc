package edition

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/lang/plan"
)

// The operators of a changing node stand and fall together. What they read from other changing nodes needs no history,
// since those replay their rows to a new reader. They do so only to one that is new, though, and cannot catch up an old one.

// isTransient reports whether a stage belongs to a changing node that reads another operator.
func (e *edit) isTransient(stage *plan.Stage) bool {
	return stage.IsBuiltTogether() && slices.ContainsFunc(e.together(stage.Node), func(s *sink) bool {
		return slices.ContainsFunc(s.senders, func(sender *plan.Stage) bool {
			return sender.Source() == nil && (sender.Node != stage.Node || !sender.IsBuiltTogether())
		})
	})
}

func (e *edit) together(node string) []*sink {
	return slices.DeleteFunc(slices.Clone(e.sinks), func(s *sink) bool { return s.stage == nil || s.stage.Node != node || !s.stage.IsBuiltTogether() })
}

// dropPartialViews forgets the dropped operators that cannot go on, and all that are built together with one that cannot.
func (e *edit) dropPartialViews() {
	e.Operators = slices.DeleteFunc(e.Operators, func(o *Operator) bool { return o.Dropped != nil && o.Transient })
	for _, node := range e.Nodes {
		own := e.together(node)
		isLost := func(s *sink) bool {
			o, first := e.Operator(s.stage.ID), e.Operator(own[0].stage.ID)
			if o == nil || first == nil || (o.Dropped == nil) != (first.Dropped == nil) {
				return true
			}
			return o.Dropped != nil && e.facts.missing(e.only(e.Places[o.Dropped.Place], s.sources()), false) != ""
		}
		if slices.ContainsFunc(own, isLost) {
			e.Operators = slices.DeleteFunc(e.Operators, func(o *Operator) bool {
				return slices.ContainsFunc(own, func(s *sink) bool { return s.stage.ID == o.ID })
			})
		}
	}
}

func (s *sink) takesNoRows() bool {
	if s.stage == nil {
		return false
	}
	_, none := s.stage.Origin.(interface{ TakesNoRows() })
	return none
}

// takesOnlyTime reports whether a source tells the sink nothing but the time of its ticks, which needs no history.
func (s *sink) takesOnlyTime(source *plan.Stage) bool {
	return s.stage != nil && s.stage.TakesChanges() && !slices.ContainsFunc(s.stage.Origin.(interface{ Base() *plan.Keyed }).Base().From, func(x *plan.Exchange) bool {
		return !x.Broadcast && slices.Contains(x.Stage.OwnSenders(), source)
	})
}

// refuseRebuild says whether an edit that no longer fits a node's state needs a new revision. A changing node's
// topic is put right by a rebuild, so it needs none as long as that loses nothing.
func (e *edit) refuseRebuild(node string, own []*sink, compared plan.Change) (why string, refused bool) {
	appends := slices.ContainsFunc(own, func(s *sink) bool {
		return s.stage != nil && s.fate == born && !e.job.Restates(s.stage) || s.fate == born && e.job.ReportOf(s.stage) != nil
	})
	if appends || !e.wasChanging[node] && !slices.ContainsFunc(own, func(s *sink) bool { return s.stage != nil && s.stage.TakesChanges() }) {
		return compared.Detail, true
	}
	for _, b := range e.Awaited(node) {
		sources := slices.DeleteFunc(slices.Clone(e.job.Sources), func(s *plan.Source) bool { return b.Edition != e.Number || !b.Sends(s.ID()) || e.isNew(s) })
		first := e.facts.placeOf(sources, func(_ *plan.Source, _ string, _ int32, p Partition) Cursor { return Cursor{Offset: p.First} })
		if lost := e.facts.missing(first, false); lost != "" && !b.Ahead {
			return fmt.Sprintf("any edit rebuilds it, and %s; undo the edit, or give it a new `revision` to rebuild it from what is left", lost), true
		}
	}
	return "", false
}

// refill reads a changing source's topic again, for the fields that its stored rows lack.
func (e *edit) refill(s *sink, fields string) {
	for _, source := range s.sources() {
		origin := e.origin(s.stage)
		b := e.backfillFrom(s, e.facts.held(origin, []*plan.Source{source}), false)
		if slices.Contains(b.Edges, Edge{From: source.ID(), To: s.Key()}) { // it catches up from where its history begins
			continue
		}
		e.addEdge(b, source.Stage, Edge{From: source.ID(), To: s.Key(), Refills: true})
		e.noteNewFields(b)
		s.waiting = true
		e.note(s.Node, "its rows gain %s", fields)
		if lost := e.facts.missing(origin, false); lost != "" {
			e.note(s.Node, "that stays null in the rows whose records are gone, as %s", lost)
		}
	}
}

// firesAgain reports whether an output is an alert's that, when it is built, writes all that fires. One on a
// changing node does, and so does one whose groups are new.
func (e *edit) firesAgain(s *sink) bool {
	return e.job.KindOf(s.Node) == plan.AlertNode && (s.senders[0].TakesChanges() || s.regrouped)
}
