package processors

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
)

// A clock is what a shard knows of one sender's event time: the last word from each partition or shard.
//
// A partition is idle only while an instance vouches for it. Each says so again after every
// rebalance, so a claim from another round than the latest is void: its instance may be gone.
type clock struct {
	round       uint64
	incarnation uint64
	partitions  int32
	senders     map[int32]shuffle.Progress
}

func (c *clock) hear(p shuffle.Progress) {
	if c.senders == nil || p.Incarnation != c.incarnation {
		*c = clock{incarnation: p.Incarnation, senders: map[int32]shuffle.Progress{}}
	}
	c.partitions, c.round = max(c.partitions, p.Partitions), p.Round
	c.senders[p.Partition] = p
}

// append encodes the clock as the messages that would set it.
func (c *clock) append(dst []byte) []byte {
	partitions := slices.Sorted(maps.Keys(c.senders))
	for _, latest := range []bool{false, true} {
		for _, partition := range partitions {
			if p := c.senders[partition]; (p.Round == c.round) == latest {
				p.Partitions = c.partitions
				dst = p.Append(dst)
			}
		}
	}
	return dst
}

// A reading is the event time of one sender, or of several together.
type reading struct {
	watermark int64  // windows that end by then are closed
	idle      bool   // it holds no other sender back
	running   int64  // when idle, where the clock has taken event time; it closes only what has rows
	newest    int64  // the greatest event time of any partition
	drain     uint64 // that every partition has ended for, or 0

	fromSources int64 // the watermark of the sources, which a stage passes as it closes what is open
}

var unheard = reading{watermark: shuffle.Never, running: shuffle.Never, newest: shuffle.Never}

// and combines two readings. Time runs on from the source that is furthest ahead. That one knows by
// itself when the next window closes, so nothing has to be sent in between.
func (r reading) and(other reading) reading {
	both := r
	switch {
	case !r.idle && !other.idle:
		both.watermark = min(r.watermark, other.watermark)
	case !other.idle, r.idle && cmp.Or(cmp.Compare(other.fromSources, r.fromSources), cmp.Compare(other.running, r.running)) > 0:
		both = other
	}
	if both.idle {
		both.watermark = max(r.watermark, other.watermark)
	}
	if both.newest = max(r.newest, other.newest); r.drain != other.drain {
		both.drain = 0
	}
	return both
}

// read combines a source's partitions, or else a stage's shards.
func (c *clock) read(isSource bool) reading {
	if c == nil {
		return unheard
	}
	var all reading
	first := true
	for _, p := range c.senders {
		r := reading{p.Watermark, p.Silence != 0 && p.Round == c.round, shuffle.Never, p.Newest, p.Drain, p.Watermark}
		if r.idle && r.watermark != shuffle.Never {
			if r.running = plan.Shift(r.watermark, p.Silence); !isSource {
				r.running--
			}
		}
		switch {
		case first:
			all, first = r, false
		case isSource:
			all = all.and(r)
		default:
			all = all.alongside(r)
		}
	}
	if len(c.senders) < int(c.partitions) {
		return reading{watermark: shuffle.Never, running: shuffle.Never, newest: all.newest}
	}
	return all
}

// alongside combines two shards of a stage, or two kin. They follow one input, so the slower has the last word.
func (r reading) alongside(other reading) reading {
	r.watermark, r.running, r.idle = min(r.watermark, other.watermark), min(r.running, other.running), r.idle && other.idle
	if r.drain != other.drain {
		r.drain = 0
	}
	return r
}

func (s *Shard) readSender(sender *plan.Stage) reading {
	_, isSource := sender.Origin.(*plan.Source)
	return s.clocks[sender.ID].read(isSource)
}

// read returns the event time of some sources together.
func (s *Shard) read(sources []*plan.Stage) (all reading) {
	for i, source := range sources {
		if r := s.readSender(source); i == 0 {
			all = r
		} else {
			all = all.and(r)
		}
	}
	return all
}

func (s *Shard) newest(source *plan.Source) int64 { return s.clocks[source.ID()].read(true).newest }
