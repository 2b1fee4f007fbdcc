package processors

import (
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/internal/shuffle"
)

// A clock is what a shard knows of one source's event time: the last word from each partition.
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

// A reading is a source's event time.
type reading struct {
	watermark int64  // windows that end by then are closed
	running   int64  // when all is silent, where the clock has taken event time; it closes only windows with rows
	newest    int64  // the greatest event time of any partition
	drain     uint64 // that every partition has ended for, or 0
}

func (c *clock) read() reading {
	r := reading{watermark: shuffle.Never, running: shuffle.Never, newest: shuffle.Never}
	if c == nil {
		return r
	}
	slowest, active := int64(math.MaxInt64), false
	front := shuffle.Progress{Watermark: shuffle.Never}
	drain := c.senders[0].Drain
	for _, p := range c.senders {
		r.newest = max(r.newest, p.Newest)
		if p.Drain != drain {
			drain = 0
		}
		if p.Silence == 0 || p.Round != c.round {
			slowest, active = min(slowest, p.Watermark), true
		}
		if p.Watermark > front.Watermark || p.Watermark == front.Watermark && p.Silence > front.Silence {
			front = p
		}
	}
	if len(c.senders) < int(c.partitions) {
		return r
	}
	r.drain = drain
	if active {
		r.watermark = slowest
	} else if front.Watermark != shuffle.Never {
		// Time runs on from the partition that is furthest ahead. That one knows by itself when
		// the next window closes, so nothing has to be sent in between.
		r.watermark, r.running = front.Watermark, front.Watermark+int64(front.Silence)
	}
	return r
}
