package engine

import (
	"fmt"
	"sync/atomic"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/state"
)

// A shard is a tier 2 processor with the messages that wait for it.
type shard struct {
	*processors.Shard
	number int32
	epoch  kafka.Epoch // of the last batch of messages that it was given
	inbox  []message
	busy   atomic.Bool // a worker has it
	used   bool        // it has taken a message since the last seal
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
	p.waiting += len(m.bytes)
}

// runShards gives a turn to each shard that has messages and no worker, while the commit has room.
// It starts behind the shard that it served last, so that full commits starve none.
func (p *pipeline) runShards() {
	for range p.shards {
		if p.waiting == 0 || p.full() {
			return
		}
		p.turn = (p.turn + 1) % len(p.shards)
		if s := p.shards[p.turn]; s != nil && len(s.inbox) > 0 && !s.busy.Load() {
			p.runShard(s)
		}
	}
}

func (p *pipeline) runShard(s *shard) {
	count, size := 0, 0
	for ; count < len(s.inbox) && size < turnBytes; count++ {
		size += len(s.inbox[count].bytes)
	}
	messages := s.inbox[:count:count]
	s.inbox, s.used, p.waiting = s.inbox[count:], true, p.waiting-size
	s.busy.Store(true)
	p.pool.Submit(func(*worker) {
		before := s.Bytes()
		for _, m := range messages {
			if err := s.Consume(m.bytes, m.offset); err != nil {
				p.fail(&Failure{fmt.Errorf("shard %d, at offset %d of the shuffle: %w", s.number, m.offset, err)})
				break
			}
		}
		clear(messages)
		p.bytes.Add(int64(s.Bytes() - before))
		s.busy.Store(false)
		p.signal()
	})
}

func (p *pipeline) removeShard(number int32) {
	if s := p.shards[number]; s != nil {
		for _, m := range s.inbox {
			p.waiting -= len(m.bytes)
		}
	}
	p.shards[number] = nil
}
