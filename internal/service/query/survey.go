package query

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/service/sift"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/processors/operator"
)

// This file has the questions that look at all of a job's state. The page asks them.

// stepTime is how long an instance sifts before it says how far it has come. So one that is slow can be told from one that is gone.
const stepTime = 300 * time.Millisecond

// A Survey is what the shards that answered have said together.
type Survey struct {
	Fields      []string
	Page        sift.Page
	Sizes       map[string]int64 // by node, roughly, in bytes
	Unavailable []int32
	Work        time.Duration // on all instances together
}

// Sift goes through all the current rows of a node that have the wanted values in their key.
func (s *Server) Sift(ctx context.Context, node string, wanted map[string]*string, question sift.Question) (Survey, error) {
	r := request{Report: node, Wanted: wanted, Limit: maxLimit, Sift: &question}
	view, q, err := s.prepare(r)
	if err != nil {
		return Survey{}, err
	}
	var out Survey
	for r.Shards = shardsOf(view, q); len(r.Shards) > 0 && ctx.Err() == nil; r.Shards = slices.Sorted(maps.Keys(r.Cursors)) {
		a := s.askAll(ctx, view, q, r)
		out.add(a, r)
		for _, page := range a.Sifted {
			question.Merge(&out.Page, page)
		}
		r.Cursors = map[int32][]byte{}
		for shard, page := range a.Pages {
			if page.CatchingUp {
				return Survey{Work: out.Work}, catchingUp(node)
			} else if page.Next != nil {
				r.Cursors[shard] = page.Next
			}
		}
	}
	slices.Sort(out.Unavailable)
	return out, ctx.Err()
}

// Probe finds the shards that do not answer. With sizes, it also measures the nodes' state.
func (s *Server) Probe(ctx context.Context, sizes bool) (Survey, error) {
	r := request{Limit: 1, Sizes: sizes}
	view, _, err := s.prepare(r)
	if err != nil {
		return Survey{}, err
	}
	var out Survey
	r.Shards = shardsOf(view, nil)
	out.add(s.askAll(ctx, view, nil, r), r)
	return out, nil
}

func (out *Survey) add(a answer, r request) {
	out.Fields, out.Sizes, out.Work = a.Fields, a.Sizes, out.Work+a.Work
	for _, shard := range r.Shards {
		if _, answered := a.Pages[shard]; !answered {
			out.Unavailable = append(out.Unavailable, shard)
		}
	}
}

// siftShard takes one step, unless the answer has had its time.
func (a *answer) siftShard(view *engine.View, q *processors.Query, shard int32, r request) (operator.Page, error) {
	if a.Work > stepTime {
		return operator.Page{Next: append([]byte{}, r.Cursors[shard]...)}, nil
	}
	sieve := sift.NewSieve(r.Sift)
	page, err := view.Read(q, shard, operator.Search{From: r.Cursors[shard], Limit: r.Limit, Skips: sieve.Skips, Visit: func(position, row []byte) {
		sieve.Add(sift.Row{Key: position, JSON: row})
	}})
	if err == nil {
		if a.Sifted == nil {
			a.Sifted = make([]sift.Page, 1)
		}
		r.Sift.Merge(&a.Sifted[0], sieve.Page())
	}
	return page, err
}

func (a *answer) addSizes(sizes map[string]int64) {
	for node, size := range sizes {
		if a.Sizes == nil {
			a.Sizes = map[string]int64{}
		}
		a.Sizes[node] += size
	}
}
