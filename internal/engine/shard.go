package engine

import (
	"fmt"
	"sync/atomic"

	"github.com/weir/weir/internal/invariants"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/state"
)

// A shard is a tier 2 processor with the messages that wait for it.
type shard struct {
	*processors.Shard
	number  int32
	inbox   []message
	epoch   fetch.Epoch // of the last batch of messages that it was given
	fetched int64       // the offset after those
	unswept bool        // it is the first, and the edition's sweeps are not done
	used    bool        // it has had a turn since the last seal

	busy  atomic.Bool // a worker has it
	taken int         // of the inbox's messages, by its last turn
}

type message struct {
	bytes  []byte
	offset int64
}

func openShard(program *processors.Program, store *state.Store, number int32, cacheBytes int64) (*shard, error) {
	stored, err := store.Shard(number, cacheBytes)
	if err != nil {
		return nil, err
	}
	processor, err := program.OpenShard(stored, number)
	if err != nil {
		return nil, err
	}
	return &shard{Shard: processor, number: number}, nil
}

// turnBytes of messages are a shard's turn on a worker. Short turns keep a commit near its limit.
const turnBytes = 32 << 10

func (p *pipeline) deliver(s *shard, m message) {
	s.inbox = append(s.inbox, m)
	p.waiting.Add(int64(len(m.bytes)))
}

// runShards gives a turn to each shard that has messages and no worker, while the commit has room.
// It starts behind the shard that it served last, so that full commits starve none.
func (p *pipeline) runShards() {
	for range p.shards {
		if p.waiting.Load() == 0 || p.full() {
			return
		}
		p.turn = (p.turn + 1) % len(p.shards)
		if s := p.shards[p.turn]; s != nil && !s.busy.Load() && len(s.inbox) > s.taken {
			p.runShard(s)
		}
	}
}

func (p *pipeline) runShard(s *shard) {
	s.inbox, s.taken, s.used = s.inbox[s.taken:], 0, true
	messages := s.inbox
	s.busy.Store(true)
	p.pool.Submit(func(*worker) {
		before, size, room := s.Bytes(), 0, max(p.tuning.CommitBytes/p.tuning.Workers/2, 1)
		for ; s.taken < len(messages) && size < turnBytes; s.taken++ {
			m := messages[s.taken]
			status, err := s.Consume(m.bytes, m.offset, room-(s.Bytes()-before))
			if err != nil {
				p.fail(&Failure{fmt.Errorf("shard %d, at offset %d of the shuffle: %w", s.number, m.offset, err)})
			}
			if err != nil || status == operator.Again {
				break
			}
			size += len(m.bytes)
			invariants.Scramble(m.bytes)
		}
		p.waiting.Add(-int64(size))
		p.bytes.Add(int64(s.Bytes() - before))
		s.busy.Store(false)
		p.signal()
	})
}

// removeShard needs idle workers.
func (p *pipeline) removeShard(number int32) {
	s := p.shards[number]
	for _, m := range s.inbox[s.taken:] {
		p.waiting.Add(-int64(len(m.bytes)))
	}
	p.shards[number] = nil
}
