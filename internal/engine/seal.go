package engine

import (
	"fmt"

	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/state"
)

// sealed is all the work of one commit. It shares no memory with the pipeline.
type sealed struct {
	folded   []*folded
	messages [][][]byte // by shard
	shards   []sealedShard
}

type sealedShard struct {
	number  int32
	results *record.Results
	changes *state.Changes
	offset  int64 // of its next message
	drained uint64
}

// seal ends the open commit. The workers must be idle, as they are again when it returns.
func (p *pipeline) seal(news shuffle.News) (*sealed, error) {
	if err := p.err(); err != nil {
		return nil, err
	}
	out := &sealed{folded: p.folded, messages: make([][][]byte, len(p.shards))}
	var flushed []shuffle.Flushed
	if len(p.folded) > 0 {
		flushed = make([]shuffle.Flushed, len(p.pool.Workers()))
		p.pool.Each(len(flushed), func(_ *worker, i int) { flushed[i] = p.pool.Workers()[i].folder.Flush() })
	}
	shards := make([]sealedShard, len(p.shards))
	budget := max(p.tuning.CommitBytes/max(p.countBehind(), 1), 1)
	p.pool.Each(len(p.shards), func(w *worker, i int) {
		out.messages[i] = w.folder.Pack(i, flushed, news)
		if s := p.shards[i]; s != nil {
			results, changes, err := s.Seal(budget)
			if err != nil {
				p.fail(&Failure{fmt.Errorf("shard %d: %w", i, err)})
			}
			shards[i], s.used = sealedShard{s.number, results, changes, s.Offset(), s.Drained()}, false
		}
	})
	for _, s := range shards {
		if s.changes != nil {
			out.shards = append(out.shards, s)
		}
	}
	p.folded, p.behind = nil, p.countBehind()
	p.bytes.Store(0)
	return out, p.err()
}

func (p *pipeline) countBehind() (n int) {
	for _, s := range p.shards {
		if s != nil && s.Behind() {
			n++
		}
	}
	return n
}

// results lists the commit's rows and rejects: the streams' in the order of reading, then the reports'.
func (s *sealed) results() []*record.Results {
	var all []*record.Results
	for _, f := range s.folded {
		all = append(all, &f.Results)
	}
	for _, shard := range s.shards {
		all = append(all, shard.results)
	}
	return all
}
