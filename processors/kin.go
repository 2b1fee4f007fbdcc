package processors

import (
	"slices"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
)

// Kin are those of a node's senders that follow the same sources, some of them more commits behind than others.
type kin struct{ senders, sources []*plan.Stage }

func kinAmong(senders []*plan.Stage) (all []kin) {
	for _, sender := range senders {
		sources := sourcesOf(sender)
		i := slices.IndexFunc(all, func(k kin) bool { return slices.Equal(k.sources, sources) })
		if i < 0 {
			i, all = len(all), append(all, kin{sources: sources})
		}
		all[i].senders = append(all[i].senders, sender)
	}
	return all
}

// sourcesOf returns the stages of the sources that a stage's rows come from, in order.
func sourcesOf(stage *plan.Stage) (sources []*plan.Stage) {
	if _, ok := stage.Origin.(*plan.Source); ok {
		return []*plan.Stage{stage}
	}
	for _, source := range stage.Sources() {
		sources = append(sources, source.Stage)
	}
	slices.SortFunc(sources, func(a, b *plan.Stage) int { return a.Index - b.Index })
	return sources
}

// readSenders returns the event time of all a node's senders together.
func (s *Shard) readSenders(n *node) (all reading) {
	for i, k := range n.kin {
		if r := s.readKin(k); i == 0 {
			all = r
		} else {
			all = all.and(r)
		}
	}
	return all
}

// readKin lets none of them run ahead of another, in a silence either.
func (s *Shard) readKin(k kin) (all reading) {
	input := s.read(k.sources)
	for i, sender := range k.senders {
		r := s.readSender(sender)
		if !input.idle { // a stage's own word on that is still on its way, with the rows that woke it
			r.idle, r.running = false, shuffle.Never
		}
		if i == 0 {
			all = r
			continue
		}
		if all.idle != r.idle {
			all.watermark, r.watermark = max(all.watermark, all.running), max(r.watermark, r.running)
		}
		all = all.alongside(r)
	}
	all.fromSources = input.watermark
	return all
}
