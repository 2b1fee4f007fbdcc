package processors

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/invariants"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/progress"
)

// An instance is an operator on a shard, and its host there. It turns what the senders announce into calls
// of the operator, and the operator's state into what the shard announces in turn.
type instance struct {
	operator.Instance
	*entry
	op      *prepared
	place   int // among the program's operators
	shard   *Shard
	context *operator.Context

	announced shuffle.Progress
	promised  []shuffle.Progress // in ticks
	ticks     progress.Reading   // of its senders, if it takes changes
	restraint restraint
}

func (in *instance) Number() int32             { return in.shard.number }
func (in *instance) Sources() progress.Reading { return in.shard.clocks.Sources(in.op.sources...) }
func (in *instance) Results() *record.Results  { return cmp.Or(in.restraint.own, in.shard.results) }

func (in *instance) Now() progress.Reading {
	if in.op.timing.Ticks {
		return in.ticks
	}
	now := in.withinLimit(in.withHistory(in.shard.clocks.Read(in.op.inputs)))
	if in.op.awaitsEnd && now.Watermark != shuffle.Forever {
		now.Watermark, now.Floor, now.Running = shuffle.Never, shuffle.Never, shuffle.Never
	}
	return now
}

func (in *instance) Spans() []shuffle.Span {
	spans, err := shuffle.ReadSpans(in.shard.spans)
	in.shard.store.Fail(err)
	return spans
}

// eventTime is Now, as far as the operator may follow it.
//
// In a drain, the senders' watermarks pass the end of the input before they say that it has ended. An operator
// that sees empty windows would take those in between for empty, so until then it goes no further than its sources.
func (in *instance) eventTime() progress.Reading {
	now := in.Now()
	if in.op.timing.SeesEmptyWindows && (now.Drain == 0 || now.Drain == in.drain) {
		sources := in.Sources()
		now.Watermark = min(now.Watermark, max(sources.Newest, sources.Running))
	}
	return now
}

// advance follows the senders. Watermarks close whatever they pass. A silence and a drain close only as
// far as the operator holds rows, so that they make as few later records late as they can.
func (in *instance) advance() {
	if in.op.timing.Ticks {
		in.advanceTicks()
		return
	}
	now, c := in.eventTime(), in.context
	c.Floor = max(c.Floor, now.Floor)
	in.CloseBefore(now.Watermark)
	in.CloseBefore(min(now.Running, in.Horizon()))
	if now.Drain != 0 && now.Drain != in.drain {
		in.drain, in.until, in.endedAt = now.Drain, now.Until, c.Last
		in.CloseBefore(min(now.Until, in.Horizon()))
		in.End(now.Until)
		if now.Until == shuffle.Forever {
			c.Floor = max(c.Floor, c.Frontier)
		} else { // what the clock has long passed gets no stragglers either
			c.Floor = max(c.Floor, min(c.Frontier, plan.Shift(now.Until, -in.op.timing.Grace)))
		}
	}
	if in.restraint.own != nil {
		in.meetLimit()
	}
	in.publishLateBefore()
	if invariants.Enabled {
		c.CheckProgress(shuffle.Never)
	}
}

func (in *instance) publishLateBefore() {
	known, own := &in.op.env.KnownLateBefore, in.context.LateBefore()
	for old := known.Load(); old < own && own != shuffle.Forever; old = known.Load() {
		known.CompareAndSwap(old, own)
	}
}

func (in *instance) pending() (t int64, behind bool) {
	t, behind = in.Pending()
	if !behind {
		t = shuffle.Forever
	}
	if parked, waiting := in.context.Parked(); waiting {
		return min(t, parked), true
	}
	return t, behind
}

func (in *instance) behind() bool {
	_, behind := in.pending()
	return behind
}

func (in *instance) work() {
	out := in.context.Out
	out.Resume()
	if _, waiting := in.context.Parked(); !waiting {
		in.Work()
		out.Flush()
	}
}

// use has a worker take the instance's rows.
func (in *instance) use(w *Worker) {
	w.Serve(in.restraint.audience)
	w.graph.Results = in.Results()
}

// deliver hands the commit's results to the shard, and notes how far they have come.
func (in *instance) deliver() {
	if r := &in.restraint; r.own != nil {
		r.audience.pass(in.shard.results, r.own, in.isHistory)
	}
	pending, _ := in.pending()
	in.given = max(in.given, min(pending, in.context.Frontier))
}

// announce works out what the operators below may rely on, and reports whether that is news.
func (in *instance) announce() (moved bool) {
	in.publishLateBefore()
	if !in.op.awaited {
		return false
	}
	p := in.standing()
	if invariants.Enabled {
		in.context.CheckProgress(p.Floor())
	}
	moved, in.announced = p != in.announced, p
	return moved
}

// standing returns how far the instance's rows have come.
func (in *instance) standing() shuffle.Progress {
	c := in.context
	p := shuffle.Progress{Source: in.ID, Partitions: int32(c.Shards), Partition: in.shard.number, OfOperator: true, Newest: shuffle.Never}
	if pending, behind := in.pending(); behind {
		p.Watermark = min(pending, c.Frontier)
	} else {
		now := in.eventTime()
		if deferrer, ok := in.Instance.(operator.Deferrer); ok && in.until != shuffle.Forever {
			in.until = min(in.until, deferrer.Deferred())
		}
		p.Watermark, p.Drain, p.Until = max(c.Frontier, now.Watermark), in.drain, in.until
		if now.Idle && c.Frontier >= in.Horizon() {
			p.Silence = 1 + time.Duration(max(now.Running, p.Watermark)-p.Watermark)
		}
	}
	if in.op.timing.Grace > 0 { // a straggler's rows are as far behind as it is
		p.SetFloor(c.LateBefore())
	}
	return p
}
