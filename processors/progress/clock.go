// Package progress works out event time on a shard from what the senders have announced.
//
// A sender is a source or an operator. Each of its partitions or shards has a watermark: a promise that
// no earlier row will follow. The watermark travels through the shuffle behind the rows that it covers,
// so a shard that has heard it has those rows too. An operator's event time is the least watermark of
// all that it reads, with two exceptions:
//
//   - A partition that has not been heard from at all holds everything back.
//   - An idle partition holds nothing back. When all are idle, event time runs on with the clock from
//     the one that is furthest ahead. That one knows by itself when the next window ends, so it need say
//     nothing in between, and a silent job writes nothing.
//
// A drain is announced the same way: it has ended once every partition names the same one.
package progress

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
)

// A Reading is the event time of one sender, or of several together.
type Reading struct {
	Watermark int64 // windows that end by then are closed
	Floor     int64 // the watermark if no partition counted as idle
	Idle      bool  // it holds no other sender back
	Running   int64 // when idle, where the clock has taken event time; it closes only what has rows
	Newest    int64 // the greatest event time of any partition

	Drain uint64 // that every partition has ended for, or 0
	Until int64  // that drain closes what ends by then

	ofSources int64 // the watermark of the sources, which an operator passes as it closes what is open
}

var unheard = Reading{Watermark: shuffle.Never, Floor: shuffle.Never, Running: shuffle.Never, Newest: shuffle.Never}

// and combines independent inputs: two partitions, or two sources.
func (r Reading) and(other Reading) Reading {
	both := r
	switch {
	case !r.Idle && !other.Idle:
		both.Watermark = min(r.Watermark, other.Watermark)
	case !other.Idle, r.Idle && cmp.Or(cmp.Compare(other.ofSources, r.ofSources), cmp.Compare(other.Running, r.Running)) > 0:
		both = other
	}
	if both.Idle {
		both.Watermark = max(r.Watermark, other.Watermark)
	}
	both.Floor, both.Newest, both.Until = min(r.Floor, other.Floor), max(r.Newest, other.Newest), min(r.Until, other.Until)
	if r.Drain != other.Drain {
		both.Drain = 0
	}
	return both
}

// slower combines two that follow the same input, such as two shards of an operator. Neither may run ahead.
func (r Reading) slower(other Reading) Reading {
	r.Watermark, r.Floor, r.Running = min(r.Watermark, other.Watermark), min(r.Floor, other.Floor), min(r.Running, other.Running)
	r.Idle, r.Until = r.Idle && other.Idle, min(r.Until, other.Until)
	if r.Drain != other.Drain {
		r.Drain = 0
	}
	return r
}

// A clock is the last word of each of one sender's partitions. A partition is in one summary only.
//
// A partition is idle only while an instance vouches for it. Each says so again after every
// rebalance, so idleness from another round than the latest is void: its instance may be gone.
type clock struct {
	summaries []shuffle.Summary // in the order of hearing
	heard     int               // partitions
}

func (c *clock) hear(s shuffle.Summary) {
	kept := c.summaries[:0]
	for _, old := range c.summaries {
		if old.Incarnation != s.Incarnation {
			continue
		}
		s.Partitions = max(s.Partitions, old.Partitions)
		if old.Members.AndNot(old.Members, s.Members).Sign() != 0 {
			kept = append(kept, old)
		}
	}
	c.summaries, c.heard = append(kept, s), 0
	for _, s := range c.summaries {
		for _, word := range s.Members.Bits() {
			c.heard += bits.OnesCount(uint(word))
		}
	}
}

func (c *clock) read(isSource bool) (all Reading) {
	if c == nil {
		return unheard
	}
	latest := c.summaries[len(c.summaries)-1]
	for i, s := range c.summaries {
		r := Reading{Watermark: s.Watermark, Floor: s.Floor(), Running: shuffle.Never, Newest: s.Newest, Drain: s.Drain, Until: s.Until}
		if s.Silence != 0 && s.Round == latest.Round {
			r.Idle, r.Running = true, s.Running()
		} else if isSource {
			r.Watermark = r.Floor
		}
		if !isSource && r.Running != shuffle.Never {
			r.Running--
		}
		r.ofSources = r.Watermark
		switch {
		case i == 0:
			all = r
		case isSource:
			all = all.and(r)
		default:
			all = all.slower(r)
		}
	}
	if c.heard < int(latest.Partitions) {
		newest := all.Newest
		all, all.Newest = unheard, newest
	}
	return all
}

// Clocks is what one shard knows of every sender, by ID.
type Clocks map[uint64]*clock

// Hear takes a section of progress.
func (c Clocks) Hear(kind shuffle.Kind, section []byte) error {
	summaries, err := shuffle.ReadProgress(kind, section)
	for _, s := range summaries {
		if c[s.Source] == nil {
			c[s.Source] = new(clock)
		}
		c[s.Source].hear(s)
	}
	return err
}

// Append encodes the clocks as the KindSummary section that would set them.
func (c Clocks) Append(dst []byte) []byte {
	for _, sender := range slices.Sorted(maps.Keys(c)) {
		for _, s := range c[sender].summaries {
			dst = s.Append(dst)
		}
	}
	return dst
}

// Ticks returns the least of the promises on a clock of ticks, and the greatest tick that has been used.
func (c Clocks) Ticks(clock uint64) Reading { return c[clock].read(true) }

// Sources returns the event time of some sources together.
func (c Clocks) Sources(sources ...*plan.Source) (all Reading) {
	for i, source := range sources {
		if r := c[source.Stage.ID].read(true); i == 0 {
			all = r
		} else {
			all = all.and(r)
		}
	}
	return all
}

// Backfill returns how far the history on one of a backfill's clocks has come.
func (c Clocks) Backfill(id uint64) Reading {
	r := c[id].read(false)
	r.Newest = c[id].read(true).Newest
	return r
}
