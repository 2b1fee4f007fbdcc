package edition

import "slices"

// markReread notes which sinks the edition's backfills go through history for.
func (e *Edition) markReread() {
	for _, sink := range e.Sinks() {
		if slices.ContainsFunc(e.Backfills, func(b *Backfill) bool { return b.rereads(sink) }) {
			sink.Reread = e.Number
		}
	}
}

func (b *Backfill) rereads(sink *Sink) bool {
	return b.Shadow(sink.ID) != nil || slices.ContainsFunc(b.Edges, func(edge Edge) bool { return edge.To == sink.Key() && !edge.Refills })
}
