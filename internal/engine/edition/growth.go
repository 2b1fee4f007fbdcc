package edition

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// holdings returns the aggregates or fields that an operator's state holds, with their names, by fingerprint.
// One that finishes a report's rows holds them only in passing, unless it says what it remembers.
func holdings(job *plan.Job, stage *plan.Stage) map[uint64]string {
	held := map[uint64]string{}
	if report := job.ReportOf(stage); report != nil {
		for _, a := range report.Aggregates {
			held[plan.Fingerprint(a.Canonical)] = a.Text()
		}
	} else if op, ok := stage.Origin.(interface{ Remembers() map[string]string }); ok {
		for canonical, name := range op.Remembers() {
			held[plan.Fingerprint(canonical)] = name
		}
	} else if op, ok := stage.Origin.(interface{ Base() *plan.Keyed }); ok && op.Base().Report == nil && !stage.IsBuiltTogether() {
		for side, exchange := range op.Base().From {
			for _, field := range exchange.Fields {
				held[plan.Fingerprint(field.Canonical, fmt.Sprint(side, field.Type))] = field.Name
			}
		}
	}
	return held
}

// decodedFields returns the names of the fields that a source decodes, by a fingerprint of how it does.
func decodedFields(source *plan.Source) map[uint64]string {
	fields := map[uint64]string{}
	if source.Format == nil {
		return fields
	}
	for _, field := range source.Format.Fields {
		if field.Used {
			fields[plan.Fingerprint(fmt.Sprint(field))] = field.Name
		}
	}
	return fields
}

// stillGains reports whether a shadow that is under way has all that its operator lacks, and that is something.
func (e *edit) stillGains(s *sink, shadow *Shadow) bool {
	wanted := slices.Collect(maps.Keys(holdings(e.job, s.stage)))
	return len(lacking(s.operator.Holds, wanted)) > 0 && len(lacking(shadow.Gains, wanted)) == 0 && !e.forgoesHistory(s)
}

func (e *edit) forgoesHistory(s *sink) bool { return e.job.Starts[s.Node].Latest || e.job.SkipsHistory }

// grow has a shadow rebuild the state of an operator that is to hold more than it has.
func (e *edit) grow(s *sink) {
	held, o := holdings(e.job, s.stage), s.operator
	wanted := slices.Sorted(maps.Keys(held))
	var names []string
	for _, id := range lacking(o.Holds, wanted) {
		names = append(names, held[id])
	}
	slices.Sort(names)
	list, report := strings.Join(names, ", "), e.job.ReportOf(s.stage)
	if report != nil && len(lacking(wanted, o.Holds)) > 0 && names == nil {
		e.note(s.Node, "the aggregates that it loses are deleted at once, so a rollback needs their history")
	}
	o.Holds = lacking(lacking(wanted, o.Holds), o.Holds)
	if names == nil || s.replaced {
		return
	}

	if s.stage.TakesChanges() {
		o.Holds = wanted
		e.refill(s, list)
		return
	}
	from := e.neededBy(s)
	lost := e.facts.missing(from, true)
	switch {
	case e.forgoesHistory(s) && report != nil:
		o.Holds = wanted
		e.note(s.Node, "null in the windows and groups that have begun: %s", list)
	case e.forgoesHistory(s):
		o.Holds = wanted
		e.note(s.Node, "null in the rows that it holds: %s", list)
	case lost != "" && report != nil:
		e.refusals[s.Node] = fmt.Sprintf("%s cannot be computed over all that its other columns cover, as %s; %s", list, lost, e.remedies(report))
	case lost != "":
		o.Holds = wanted
		e.note(s.Node, "null in the rows that it holds, as %s: %s", lost, list)
	default:
		e.replace(s, from, wanted, names)
	}
}

func (e *edit) remedies(report *plan.Report) string {
	if e.job.InGo {
		return "give the step a new name to rebuild it from what is left"
	}
	return fmt.Sprintf("give it `revision: %d` to rebuild it from what is left, that and `start: latest` to start it anew, "+
		"or only `start: latest` to have nulls in the windows and groups that have begun", report.Revision+1)
}

// neededBy returns the place from which an operator's present state follows. For fixed windows straight
// below their sources, the records of those that have closed make no difference.
func (e *edit) neededBy(s *sink) Place {
	from, report := e.origin(s.stage), e.job.ReportOf(s.stage)
	settled := s.fate == kept && !e.wasBehind[s.ID]
	if report == nil || !report.Window.Fixed() || !settled || !s.keepsTimes() || e.facts.Watermark == shuffle.Never {
		return from
	}
	firstOpen, _ := report.Window.First(e.facts.Watermark)
	return e.facts.skipTo(from, firstOpen, s.sources())
}

func (e *edit) replace(s *sink, from Place, wanted []uint64, names []string) {
	b, report := e.backfillFrom(s, from, false), e.job.ReportOf(s.stage)
	shadow := e.addShadow(b, s.stage)
	shadow.Gains, s.replaced = wanted, true
	shadow.Waits = report != nil || slices.ContainsFunc(e.sinks, func(reader *sink) bool {
		return reader.output != nil && reader.fate != born && reader.reshaped && slices.Contains(reader.senders, s.stage) ||
			reader.stage != nil && reader.fate != born && reader.Node == s.Node && slices.Contains(reader.senders, s.stage)
	})
	e.noteNewFields(b)
	if shadow.Waits {
		e.note(s.Node, "it writes nothing until it has %s", strings.Join(names, ", "))
	} else {
		e.note(s.Node, "the rows that it holds gain %s", strings.Join(names, ", "))
	}
	if report == nil {
		return
	}
	for _, name := range names {
		b.Causes = append(b.Causes, Cause{s.Node, name + ":"})
	}
	if report.LiveRanks != nil {
		e.await(e.byStage[report.LiveRanks], s)
	}
}
