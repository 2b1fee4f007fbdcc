package engine

import (
	"fmt"

	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/processors"
)

// sealed is all the work of one commit. It shares no memory with the pipeline.
type sealed struct {
	folded   []*folded
	messages [][][]byte // by shard
	shards   []sealedShard

	sentLayout bool
}

type sealedShard struct {
	number int32
	processors.Sealed
	offset  int64 // of its next message
	epoch   kafka.Epoch
	drained uint64
}

// seal ends the open commit. The workers must be idle, as they are again when it returns.
func (p *pipeline) seal(news shuffle.News) (*sealed, error) {
	if err := p.err(); err != nil {
		return nil, err
	}
	out := &sealed{folded: p.folded, messages: make([][][]byte, len(p.shards))}
	// The shards go first: the rows that they give to other nodes belong in this commit's messages.
	shards := make([]sealedShard, len(p.shards))
	budget := max(p.tuning.CommitBytes/max(p.countBehind(), 1), 1)
	p.pool.Each(len(p.shards), func(w *worker, i int) {
		if s := p.shards[i]; s != nil {
			part, err := s.Seal(w.folder, budget)
			if err != nil {
				p.fail(&Failure{fmt.Errorf("shard %d: %w", i, err)})
			}
			shards[i], s.used = sealedShard{s.number, part, s.Offset(), s.epoch, s.Drained()}, false
		}
	})
	for _, s := range shards {
		if s.Changes != nil {
			out.shards, news.Progress = append(out.shards, s), append(news.Progress, s.Progress...)
		}
	}
	flushed := make([]shuffle.Flushed, len(p.pool.Workers()))
	p.pool.Each(len(flushed), func(_ *worker, i int) { flushed[i] = p.pool.Workers()[i].folder.Flush() })
	// A layout goes only with something that it explains.
	news.NewSender = news.NewSender && (len(p.folded) > 0 || len(news.Progress) > 0 || len(out.shards) > 0 && p.chained)
	out.sentLayout = news.NewSender
	p.pool.Each(len(p.shards), func(w *worker, i int) { out.messages[i] = w.folder.Pack(i, flushed, news) })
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
		all = append(all, shard.Results)
	}
	return all
}
