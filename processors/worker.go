package processors

import (
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
)

// A Worker is one goroutine's share of tier 1. It takes batches of any source, partition and shard.
type Worker struct {
	program *Program
	graph   *flow.Graph
	inputs  []*input           // by source
	senders []operator.Sender  // by operator
	outputs []*operator.Output // likewise
	current *input             // of the batch between Decode and Fold
}

// NewWorker returns a worker.
func (p *Program) NewWorker() *Worker {
	w := &Worker{program: p, graph: flow.NewGraph(p.Env, p.tables, &p.halted), senders: make([]operator.Sender, len(p.operators))}
	for _, source := range p.Job.Sources {
		w.inputs = append(w.inputs, newInput(w.graph.Flow(source.Stage), source, &p.presences[source.Index]))
	}
	// Those that filter their input go last, because they can use the groupings of the others.
	for _, last := range []bool{false, true} {
		for i, o := range p.operators {
			if filter, ok := o.Operator.(operator.Filterer); last == (ok && filter.Filters()) {
				w.senders[i] = o.NewSender(o.env, w.graph)
			}
		}
	}
	for _, o := range p.operators {
		w.outputs = append(w.outputs, operator.NewOutput(w.graph.Flow(o.env.Stage)))
	}
	return w
}

// Bytes is the memory that the entries for the shuffle take, flushed and packed too.
func (w *Worker) Bytes() int { return w.graph.Bytes() }

// Flush encodes what the worker has gathered since the last Flush, and forgets it.
func (w *Worker) Flush() shuffle.Flushed {
	flushed := make(shuffle.Flushed, len(w.senders))
	for i, sender := range w.senders {
		flushed[i] = sender.Flush()
	}
	w.graph.Reset()
	return flushed
}

// Pack makes one commit's messages for a shard from what all the workers flushed.
func (w *Worker) Pack(shard int, flushed []shuffle.Flushed, news shuffle.News) [][]byte {
	out := shuffle.NewWriter(news.Spans)
	if news.NewSender {
		out.Layout(w.program.layout)
	}
	var latest []shuffle.Latest
	for i, sender := range w.senders {
		var entries [][]byte
		last := int64(shuffle.Never)
		for _, worker := range flushed {
			last = max(last, worker[i].Last)
			if own := worker[i].ByShard[shard]; len(own) > 0 {
				entries = append(entries, own)
			}
		}
		if len(entries) > 0 {
			entries = sender.Combine(entries)
		}
		for _, some := range entries {
			out.Partials(i, some)
		}
		if last != shuffle.Never {
			latest = append(latest, shuffle.Latest{Node: i, End: last})
		}
	}
	out.Latest(latest)
	out.Progress(news.Progress)
	return out.Messages()
}
