package processors

import (
	"slices"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/operator"
)

// A Worker is one goroutine's share of tier 1. It takes batches of any source, partition and shard.
type Worker struct {
	*route  // in use
	program *Program
	routes  []*route // the first is for all sinks
	current *input   // of the batch between Decode and Fold
}

// A route is a worker's steps for one audience.
type route struct {
	audience *Audience
	graph    *flow.Graph
	inputs   []*input           // by source
	senders  []operator.Sender  // by operator; nil if neither it nor a shadow is in the audience
	to       [][]int            // likewise: the places of those that are
	outputs  []*operator.Output // likewise
}

// NewWorker returns a worker.
func (p *Program) NewWorker() *Worker {
	w := &Worker{program: p}
	w.Serve(nil)
	return w
}

// Serve says whom the next batches are for.
func (w *Worker) Serve(a *Audience) {
	i := slices.IndexFunc(w.routes, func(r *route) bool { return r.audience == a })
	if i < 0 {
		i, w.routes = len(w.routes), append(w.routes, w.program.newRoute(a))
	}
	w.route = w.routes[i]
}

func (p *Program) newRoute(a *Audience) *route {
	n := len(p.operators)
	r := &route{audience: a, graph: flow.NewGraph(p.Env, p.tables, &p.halted, a), senders: make([]operator.Sender, n), to: make([][]int, n)}
	for _, source := range p.Job.Sources {
		r.inputs = append(r.inputs, newInput(r.graph.Flow(source.Stage), source, &p.presences[source.Index]))
	}
	// Those that filter their input go last, because they can use the groupings of the others.
	for _, last := range []bool{false, true} {
		for i, o := range p.operators {
			if filter, ok := o.Operator.(operator.Filterer); last != (ok && filter.Filters()) {
				continue
			}
			for _, one := range append([]*prepared{o}, o.twins...) {
				if a.has(one) {
					r.to[i] = append(r.to[i], one.place)
				}
			}
			if r.to[i] != nil {
				r.graph.Node, r.graph.Refills = o.env.Stage.Node, a.refills(o)
				r.senders[i] = o.NewSender(p.at(r.to[i][0]).env, r.graph)
			}
		}
	}
	for _, o := range p.operators {
		r.outputs = append(r.outputs, operator.NewOutput(r.graph.Flow(o.env.Stage)))
	}
	return r
}

// Bytes is the memory that the entries for the shuffle take, flushed and packed too.
func (w *Worker) Bytes() (n int) {
	for _, r := range w.routes {
		n += r.graph.Bytes()
	}
	return n
}

// ChangeBytes is the part of Bytes that is changes.
func (w *Worker) ChangeBytes() (n int) {
	for _, r := range w.routes {
		for _, sender := range r.senders {
			if changes, ok := sender.(operator.ChangeSender); ok {
				n += changes.ChangeBytes()
			}
		}
	}
	return n
}

// Flush encodes what the worker has gathered since the last Flush, and forgets it.
func (w *Worker) Flush() shuffle.Flushed {
	flushed := make(shuffle.Flushed, len(w.program.operators))
	for _, r := range w.routes {
		for i, sender := range r.senders {
			if sender != nil {
				node := sender.Flush()
				node.To = r.to[i]
				flushed[i] = append(flushed[i], node)
			}
		}
		r.graph.Reset()
	}
	return flushed
}

// Pack makes one commit's messages for a shard from what all the workers flushed.
func (w *Worker) Pack(shard int, flushed []shuffle.Flushed, news shuffle.News) [][]byte {
	out := shuffle.NewWriter(news.Spans)
	if e := w.program.Edition; news.NewSender && e != nil && e.Number > 0 {
		out.Edition(e.Number)
	}
	if news.NewSender {
		out.Layout(w.program.layout)
	}
	var latest []shuffle.Latest
	var nodes []shuffle.FlushedNode
	for i, sender := range w.routes[0].senders {
		for _, worker := range flushed {
			nodes = append(nodes, worker[i]...)
		}
		for len(nodes) > 0 {
			var entries [][]byte
			to, last := nodes[0].To, int64(shuffle.Never)
			nodes = slices.DeleteFunc(nodes, func(node shuffle.FlushedNode) bool {
				if !slices.Equal(node.To, to) {
					return false
				}
				if last = max(last, node.Last); len(node.ByShard[shard]) > 0 {
					entries = append(entries, node.ByShard[shard])
				}
				return true
			})
			if len(entries) > 0 {
				entries = sender.Combine(entries)
			}
			for _, some := range entries {
				out.Partials(some, to...)
			}
			for _, place := range to {
				if last != shuffle.Never {
					latest = append(latest, shuffle.Latest{Node: place, End: last})
				}
			}
		}
	}
	out.Latest(latest)
	out.Progress(news.Progress)
	return out.Messages()
}
