package processors

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/lang/plan"
)

// An Audience is the sinks that get a sender's rows while a backfill is under way. Nil stands for all of them.
// A worker has steps of its own for each audience, so that a record pays nothing for there being several.
type Audience struct {
	program *Program
	sinks   []uint64

	only     *edition.Backfill   // whose cursor or shadow the sender is, or nil
	withheld []*edition.Backfill // or else those that have yet to catch up with it
	detour   *detour             // or else the way of a reject that is replayed
	steps    map[plan.Input]bool // that lead to the sinks, if there is only or a detour
}

// History returns the audience of a backfill's cursor.
func (p *Program) History(source *plan.Source, b *edition.Backfill) *Audience {
	return p.audience(source.Stage, b, nil, nil)
}

// Live returns the audience of a partition's live cursor while some backfills are behind it.
func (p *Program) Live(source *plan.Source, behind []*edition.Backfill) *Audience {
	return p.audience(source.Stage, nil, behind, nil)
}

// audience leaves out the sinks that have had the sender's next rows already.
func (p *Program) audience(sender *plan.Stage, only *edition.Backfill, withheld []*edition.Backfill, had []uint64) *Audience {
	if only == nil && len(withheld)+len(had) == 0 {
		return nil
	}
	name := fmt.Sprintf("%d %p %v", sender.Index, only, had)
	for _, b := range withheld {
		name += fmt.Sprint(" ", b.Number)
	}
	if known, ok := p.audiences.Load(name); ok {
		return known.(*Audience)
	}
	a := &Audience{program: p, only: only, withheld: slices.Clone(withheld)}
	for _, sink := range p.sinksOf[sender] {
		feeds := func(b *edition.Backfill) bool {
			return slices.ContainsFunc(b.Edges, func(e edition.Edge) bool { return e.From == sender.ID && e.To == sink && (b == only || !e.Refills) })
		}
		if (only == nil || feeds(only)) && !slices.ContainsFunc(withheld, feeds) && !slices.Contains(had, sink) {
			a.sinks = append(a.sinks, sink)
		}
	}
	if only != nil {
		a.traceSteps()
	}
	known, _ := p.audiences.LoadOrStore(name, a)
	return known.(*Audience)
}

func (a *Audience) traceSteps() {
	a.steps = map[plan.Input]bool{}
	add := func(in plan.Input) bool {
		isNew := !a.steps[in]
		a.steps[in] = true
		return isNew
	}
	for _, out := range a.program.Job.Outputs {
		if a.Writes(out) {
			a.program.Job.InputOf(out).Trace(add)
		}
	}
	for _, o := range slices.Concat(a.program.operators, a.program.shadows) {
		if a.has(o) {
			for _, in := range o.Inputs() {
				in.Trace(add)
			}
		}
	}
}

func (a *Audience) has(o *prepared) bool { return a == nil || slices.Contains(a.sinks, o.key) }

// refills reports whether an operator has had the audience's rows before, and gets them again for what they have gained.
func (a *Audience) refills(o *prepared) bool {
	return a != nil && a.only != nil && slices.ContainsFunc(a.only.Edges, func(e edition.Edge) bool { return e.To == o.key && e.Refills })
}

// Runs implements flow.Selector. Live rows take every step, since each may reject some.
func (a *Audience) Runs(in plan.Input) bool { return a == nil || a.steps == nil || a.steps[in] }

// Feeds implements flow.Selector.
func (a *Audience) Feeds(node string, in plan.Input) bool {
	return a == nil || a.detour == nil || a.detour.feeds(node, in)
}

// Writes implements flow.Selector.
func (a *Audience) Writes(out *plan.Output) bool {
	return a == nil || slices.Contains(a.sinks, a.program.outputKeys[out.Index])
}

// IsNews reports whether a reject is written from here, and not by the other cursor that has its record.
func (a *Audience) IsNews(r record.Reject) bool {
	rejects := func(b *edition.Backfill) bool { return slices.Contains(b.Rejecting, r.Node) }
	if a == nil || a.only == nil {
		return a == nil || !slices.ContainsFunc(a.withheld, rejects)
	}
	began, _ := a.program.Edition.Places[a.only.From].At(r.Origin, r.Partition)
	return rejects(a.only) || r.Offset < began.Live && slices.ContainsFunc(a.only.Causes, func(c edition.Cause) bool {
		return c.Node == r.Node && strings.HasPrefix(r.Error, c.Prefix)
	})
}

// pass moves to out the results that are for the audience. isHistory says which rows, or with nil the rejects, are a backfill's.
func (a *Audience) pass(out, from *record.Results, isHistory func(*record.Rows) bool) {
	for _, rows := range from.Rows {
		if rows.Backfill = isHistory(rows); a.Writes(a.outputOf(rows)) {
			out.AddRows(rows)
		}
	}
	for _, r := range from.Rejects {
		if r.Backfill = isHistory(nil); a.IsNews(r) && (a == nil || a.detour == nil || a.detour.adopt(&r)) {
			out.AddReject(r)
		}
	}
	if a == nil || a.only == nil && a.detour == nil { // each record counts once
		out.Read, out.Skipped, out.Undecoded = out.Read+from.Read, out.Skipped+from.Skipped, out.Undecoded+from.Undecoded
	}
	*from = record.Results{}
}

func (a *Audience) outputOf(rows *record.Rows) *plan.Output {
	if a == nil {
		return nil
	}
	return a.program.Job.Outputs[rows.Output]
}

// Backfill returns the number of the backfill whose cursor has this audience, or 0.
func (a *Audience) Backfill() int {
	if a == nil || a.only == nil {
		return 0
	}
	return a.only.Number
}
