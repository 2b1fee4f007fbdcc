package engine

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/processors"
)

// sealed is all the work of one commit. It shares no memory with the pipeline.
type sealed struct {
	folded   []folded
	messages [][][]byte // by shard
	shards   []sealedShard

	sentLayout bool
}

// folded is what tier 1 made of some of a source's records.
type folded struct {
	source *plan.Source
	*record.Results
}

type sealedShard struct {
	number int32
	processors.Sealed
	offset   int64 // of its next message
	epoch    fetch.Epoch
	drained  uint64
	usedTick int64

	finished    []int // as in position
	watermark   int64
	busy, swept bool
}

// news is what the sources have to tell the shards in a commit.
type news struct {
	newSender bool // the instance has yet to send its layout
	spans     []shuffle.Span
	progress  []shuffle.Progress // of all its partitions of each source that has moved
}

// seal ends the open commit. The workers must be idle, as they are again when it returns.
func (p *pipeline) seal(n news) (*sealed, error) {
	if err := p.err(); err != nil {
		return nil, err
	}
	out := &sealed{folded: p.takeFolded(), messages: make([][][]byte, len(p.shards))}
	// The shards go first: the rows that they give to other operators belong in this commit's messages.
	out.shards = p.sealShards()
	if slices.ContainsFunc(out.shards, func(s sealedShard) bool { return s.Moved }) {
		for _, s := range p.shards {
			if s != nil {
				n.progress = s.Progress(n.progress)
			}
		}
	}
	flushed := make([]shuffle.Flushed, len(p.pool.Workers()))
	p.pool.Each(len(flushed), func(_ *worker, i int) { flushed[i] = p.pool.Workers()[i].Flush() })
	told := shuffle.News{Spans: n.spans, Progress: p.summarize(n.progress)}
	// A layout goes only with something that it explains.
	told.NewSender = n.newSender && (len(out.folded) > 0 || len(told.Progress) > 0 || len(out.shards) > 0 && p.program.Chained())
	out.sentLayout = told.NewSender
	p.pool.Each(len(p.shards), func(w *worker, i int) { out.messages[i] = w.Pack(i, flushed, told) })
	p.behind = p.countBehind()
	p.bytes.Store(0)
	p.intake.bytes.Store(0)
	return out, p.err()
}

// takeFolded takes the runs' results, but for those that would overtake a paused run of their partition.
func (p *pipeline) takeFolded() (taken []folded) {
	blocked := map[*relay]bool{}
	p.runs = slices.DeleteFunc(p.runs, func(r *run) bool {
		if blocked[r.relay] {
			return false
		}
		taken, r.out = append(taken, folded{r.feed.Source, r.out}), new(record.Results)
		if r.state != finished {
			blocked[r.relay] = true
		}
		return r.state == finished
	})
	p.paused = len(p.runs) > 0
	return taken
}

func (p *pipeline) sealShards() []sealedShard {
	shards := make([]sealedShard, len(p.shards))
	budget := max(p.tuning.CommitBytes/max(p.countBehind(), 1), 1)
	p.pool.Each(len(p.shards), func(w *worker, i int) {
		if s := p.shards[i]; s != nil {
			part, err := s.Seal(w.Worker, budget)
			if err != nil {
				p.fail(&Failure{fmt.Errorf("shard %d: %w", i, err)})
			}
			shards[i], s.used = sealedShard{s.number, part, s.Offset(), s.epoch, s.Drained(), s.UsedTick(), s.Finished(), s.Watermark(), s.Behind(), i == 0 && !s.unswept}, false
			if s.unswept {
				shards[i].drained = 0
			}
		}
	})
	return slices.DeleteFunc(shards, func(s sealedShard) bool { return s.Changes == nil })
}

// summarize leaves out the summaries that the shards have already.
func (p *pipeline) summarize(progress []shuffle.Progress) []shuffle.Summary {
	now := map[uint64][][]byte{}
	summaries := slices.DeleteFunc(shuffle.Summarize(progress...), func(s shuffle.Summary) bool {
		encoded := s.Append(nil)
		now[s.Source] = append(now[s.Source], encoded)
		return slices.ContainsFunc(p.announced[s.Source], func(old []byte) bool { return bytes.Equal(old, encoded) })
	})
	maps.Copy(p.announced, now)
	return summaries
}

func (p *pipeline) countBehind() (n int) {
	for _, s := range p.shards {
		if s != nil && s.Behind() {
			n++
		}
	}
	return n
}

// results lists the commit's rows and rejects: the streams' in the order of reading, then the operators'.
func (s *sealed) results() []*record.Results {
	var all []*record.Results
	for _, f := range s.folded {
		all = append(all, f.Results)
	}
	for _, shard := range s.shards {
		all = append(all, shard.Results)
	}
	return all
}
