package edition

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/weir/weir/internal/lang/plan"
)

// changes says what becomes of each node that has state or a topic.
func (e *edit) changes(before *plan.Manifest) (changes []plan.Change) {
	compared := map[string]plan.Change{}
	for _, c := range plan.Compare(before, e.job.Manifest()) {
		if compared[c.Node].Detail == "" {
			compared[c.Node] = c
		}
	}
	for _, node := range e.Nodes {
		own := slices.DeleteFunc(slices.Clone(e.sinks), func(s *sink) bool { return s.Node != node })
		if len(own) > 0 {
			changes = append(changes, e.changeOf(node, own, compared[node]))
		}
	}
	for _, node := range lacking(e.Nodes, e.oldNodes) {
		if slices.ContainsFunc(e.Operators, func(o *Operator) bool { return o.Node == node }) {
			changes = append(changes, plan.Change{Node: node, Verdict: plan.Dropped, Detail: "what it holds is not written, and is kept for a day in case of a rollback"})
		} else if compared[node].Verdict == plan.Dropped {
			changes = append(changes, plan.Change{Node: node, Verdict: plan.Dropped, Detail: "its state is deleted, and a rollback builds it again from what its inputs then hold"})
		} else if slices.ContainsFunc(e.Outputs, func(o *Output) bool { return o.Node == node }) {
			changes = append(changes, plan.Change{Node: node, Verdict: plan.Dropped, Detail: "its topic stays as it is"})
		}
	}
	return changes
}

func (e *edit) changeOf(node string, own []*sink, compared plan.Change) plan.Change {
	has := func(f fate) bool {
		return slices.ContainsFunc(own, func(s *sink) bool { return s.fate == f && s.stage != nil })
	}
	comesBack := has(revived) && !has(born) || !has(born) && !has(kept) && own[0].fate == revived
	if compared.Verdict == plan.Refused && !comesBack {
		if why, refused := e.refuseRebuild(node, own, compared); refused {
			return plan.Change{Node: node, Verdict: plan.Refused, Detail: why}
		}
	}
	if why := e.refusals[node]; why != "" {
		return plan.Change{Node: node, Verdict: plan.Refused, Detail: why}
	}
	change, details := plan.Change{Node: node, Verdict: plan.Kept}, []string(nil)
	backfills := slices.DeleteFunc(e.Awaited(node), func(b *Backfill) bool { return b.From == 0 || b.Ahead })
	switch isNew := has(born) || own[len(own)-1].fate == born; {
	case len(backfills) > 0 && comesBack:
		change.Verdict, details = plan.Backfilled, []string{"it goes on where it was dropped" + e.extent(backfills, "", ", ")}
	case len(backfills) > 0:
		change.Verdict, details = plan.Backfilled, []string{e.extent(backfills, "from the start of what its sources hold", "")}
	case isNew && slices.ContainsFunc(own, e.startsLatest):
		change.Verdict, details = plan.New, []string{"it starts with the records to come, and skips windows that have begun"}
	case has(born):
		change.Verdict, details = plan.Backfilled, []string{"from the rows that its inputs hold"}
	}
	if start, ok := e.Starts[node]; ok && has(born) {
		details = append(details, "it takes rows from "+time.Unix(0, start).In(e.job.Zone).Format(time.RFC3339))
	}
	if compared.Verdict == plan.Reset {
		details = append(details, compared.Detail)
	}
	if out := own[len(own)-1]; out.output != nil && out.fate != born && (has(born) || has(revived)) {
		if out.regrouped {
			details = append(details, "what was firing is resolved, as its groups have other fields now")
		} else if e.firesAgain(out) {
			details = append(details, "a key that still meets the condition goes on firing or waiting, and the rest resolves")
		} else if out.written.Updates {
			details = append(details, "rows that are gone get tombstones")
		} else {
			details = append(details, "rows that were written are not written again")
		}
	}
	change.Detail = strings.Join(append(details, e.notes[node]...), "; ")
	return change
}

// extent says from when and over how many records some backfills have yet to read, if the topics are known.
func (e *edit) extent(backfills []*Backfill, unknown, lead string) string {
	if e.facts.Log == nil {
		return unknown
	}
	left, deleted, earliest := int64(0), false, time.Time{}
	for _, b := range backfills {
		from := Place{}
		for _, topics := range b.Topics {
			for _, topic := range topics {
				for i, p := range e.facts.Partitions[topic] {
					c, behind := e.cursorOf(b, topic, int32(i), p)
					if !behind {
						c.Offset = p.End
					}
					from[topic], left = append(from[topic], c), left+max(p.End-c.Offset, 0)
					deleted = deleted || p.Start > max(p.First, 0) && c.Offset == p.Start
				}
			}
		}
		if t := e.facts.Log.Earliest(from); !t.IsZero() && t.Before(cmp.Or(earliest, t.Add(1))) {
			earliest = t
		}
	}
	text := "over " + records(left)
	if !earliest.IsZero() {
		text = fmt.Sprintf("from %s, %s", earliest.In(e.job.Zone).Format(time.RFC3339), text)
	}
	if deleted {
		text += ", as retention has taken those before"
	}
	return lead + text
}

func records(n int64) string {
	if n == 1 {
		return "1 record"
	}
	return humanize.Comma(n) + " records"
}

// fromManifest makes the edition that the first release would have stored. Its manifest names only reports and
// the streams that hold rows. What depends on those, or on nothing with state, is taken to have been there too.
func fromManifest(m *plan.Manifest, job *plan.Job) *Edition {
	e := &Edition{}
	last := map[string]uint64{} // by node
	add := func(id uint64, node string, holds []uint64) {
		e.Operators, last[node] = append(e.Operators, &Operator{Sink: Sink{ID: id, Node: node}, Seed: id, Holds: holds}), id
	}
	holds := func(id uint64) (all []uint64) {
		if stage := find(job.Stages, func(s *plan.Stage) bool { return s.ID == id }); stage != nil {
			all = slices.Sorted(maps.Keys(holdings(job, stage)))
		}
		return all
	}
	for _, s := range m.Streams {
		for _, id := range s.Stages {
			add(id, s.Name, holds(id))
		}
	}
	for _, r := range m.Reports {
		var aggregates []uint64
		for _, a := range r.Aggregates {
			aggregates = append(aggregates, a.ID)
		}
		add(r.ID(), r.Name, aggregates)
	}
	e.Nodes = slices.Sorted(maps.Keys(last))
	for _, stage := range job.Stages {
		if op, ok := stage.Origin.(interface{ Base() *plan.Keyed }); ok && op.Base().Report != nil && e.Operator(op.Base().Report.Stage.ID) != nil && job.View(stage.Node) == nil {
			add(stage.ID, stage.Node, holds(stage.ID))
		}
	}
	for _, out := range job.Outputs {
		output := &Output{Sink: Sink{ID: plan.Fingerprint("output", out.Topic, out.Node), Node: out.Node}, Topic: out.Topic}
		senders := job.SendersOf(out)
		if id, ok := last[out.Node]; ok {
			output.Seeds = []uint64{id}
		} else if old, ok := predecessor(senders[0], last); ok && job.View(out.Node) == nil {
			output.Seeds = []uint64{old}
		} else if job.View(out.Node) != nil || senders[0].Source() == nil {
			continue
		}
		e.Outputs, e.Nodes = append(e.Outputs, output), include(e.Nodes, out.Node)
	}
	return e
}

// predecessor returns the last operator that the sender's node had, or that of the report which it watches.
func predecessor(sender *plan.Stage, last map[string]uint64) (id uint64, found bool) {
	if op, ok := sender.Origin.(interface{ Base() *plan.Keyed }); ok && op.Base().Report != nil && last[sender.Node] == 0 {
		sender = op.Base().Report.Stage
	}
	id, found = last[sender.Node]
	return id, found && sender.Source() == nil
}
