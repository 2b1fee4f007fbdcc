package progress

import (
	"slices"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// Inputs are an operator's senders, grouped by the sources that they follow.
//
// Senders of one group see the same records, some of them more commits later than others. So one of
// them that looks idle may only have yet to hear that its source has woken, and none may run ahead.
type Inputs []senderGroup

type senderGroup struct {
	senders []*plan.Stage
	sources []*plan.Source
}

// InputsOf returns the inputs of an operator's stage.
func InputsOf(stage *plan.Stage) (all Inputs) {
	for _, sender := range stage.Senders() {
		sources := sender.Sources()
		if source := sender.Source(); source != nil {
			sources = []*plan.Source{source}
		}
		slices.SortFunc(sources, func(a, b *plan.Source) int { return a.Index - b.Index })
		i := slices.IndexFunc(all, func(g senderGroup) bool { return slices.Equal(g.sources, sources) })
		if i < 0 {
			i, all = len(all), append(all, senderGroup{sources: sources})
		}
		all[i].senders = append(all[i].senders, sender)
	}
	return all
}

// Read returns the event time of all an operator's senders together.
func (c Clocks) Read(inputs Inputs) (all Reading) {
	for i, group := range inputs {
		if r := c.readGroup(group); i == 0 {
			all = r
		} else {
			all = all.and(r)
		}
	}
	return all
}

func (c Clocks) readGroup(g senderGroup) (all Reading) {
	sources := c.Sources(g.sources...)
	for i, sender := range g.senders {
		r := c[sender.ID].read(sender.Source() != nil)
		if !sources.Idle { // an operator's own word on that is still on its way, with the rows that woke it
			r.Idle, r.Running = false, shuffle.Never
		}
		if i == 0 {
			all = r
			continue
		}
		if all.Idle != r.Idle {
			all.Watermark, r.Watermark = max(all.Watermark, all.Running), max(r.Watermark, r.Running)
		}
		all = all.slower(r)
	}
	all.ofSources = sources.Watermark
	return all
}
