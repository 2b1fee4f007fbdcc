// Package operator is the boundary between the engine and an operator: what each may ask of the other.
//
// An operator has three parts. Its definition is a value in the plan. Its Sender runs on every worker, and
// turns rows into entries for the shuffle. Its Instance runs on every shard, takes those entries, keeps
// state and gives rows again. An Instance sees nothing of its shard but a Context.
//
// To add an operator, write a package with those three and a Mover, and have the builder put it in a stage.
package operator

import (
	"sync/atomic"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/table"
)

// An Operator is the definition of one that can run.
type Operator interface {
	plan.Operator
	// Layout says what the entries hold, so that another version of the job can read them.
	Layout() shuffle.NodeLayout
	// Begun returns the time up to which a new instance may have missed rows, or shuffle.Never if that does
	// no harm. reach is how far its input has come, and frontier tells that of another operator.
	Begun(reach int64, frontier func(*plan.Stage) int64) int64
	NewSender(env *Env, graph *flow.Graph) Sender
	Open(c *Context) Instance
}

// A Cacher is an Operator that may want Context.Memory.
type Cacher interface{ Caches() bool }

// A Filterer is an Operator whose sender may drop rows before it groups them.
type Filterer interface{ Filters() bool }

// An Heir is an Operator with a Context.Legacy, which it takes over from its node's earlier one if both have the same
// heritage. Such operators must put a key on the same shard.
type Heir interface{ Heritage(env *Env) uint64 }

// An Env is what an operator's senders and instances in one process have in common.
type Env struct {
	*batch.Env
	Stage  *plan.Stage
	Tables table.Tables
	Seed   uint64 // for shuffle.ShardOf
	Born   int    // the edition from which the operator dates

	// KnownLateBefore is the greatest Context.LateBefore of the instances here. A drain or idleness can put
	// it ahead of the watermarks. With it, a sender rejects such late records while it still has their
	// bytes. Instances do not rely on that.
	KnownLateBefore atomic.Int64
}

// A Sender gathers what one worker sends to an operator in a commit. It adds its steps to the worker's graph.
type Sender interface {
	// Flush encodes the entries by shard. The graph's buffers are reset afterwards.
	Flush() shuffle.FlushedNode
	// Combine may merge what the workers have flushed for one shard.
	Combine(entries [][]byte) [][]byte
}

// A Status says whether a call has finished. After Again it is repeated, perhaps after a commit or a
// crash, so all that it needs to go on must be in the store or in Progress.
type Status bool

// The two outcomes of a resumable call.
const (
	Done  Status = true
	Again Status = false
)

// An Instance is an operator on one shard. One goroutine uses it at a time. A failure goes to Context.Fail.
//
// Closing takes effect at once, for the next entry already. The rows that it makes due are given by
// Work, when commits are sealed, and may take many of them.
type Instance interface {
	// Take takes the next entry. It may yield while the context is Full, and is then given the same entry again.
	Take(entries *wire.Reader) Status
	// CloseBefore moves the frontier on, as far towards t as it can.
	CloseBefore(t int64)
	// Horizon is how far it has to close for all that it holds to be written.
	Horizon() int64
	// End follows the closing at the end of a drain, which may reach no further than until.
	End(until int64)
	// Pending reports whether Work has anything to do. No row that it will give is earlier than t.
	Pending() (t int64, pending bool)
	// Work gives what is due, until the context is Full.
	Work()
	// Flush ends a commit. It gives updates, and leaves nothing but in the store.
	Flush()
}

// A Prefetcher is an Instance that is shown the key of each entry ahead of its turn, for keyspace.Space.Prefetch.
type Prefetcher interface {
	PrefetchEntry(key []byte)
}

// A Deferrer is an Instance that may leave work for after a drain, though its time is over by the clock.
// The drain then closes nothing below that the rows of that work belong to.
type Deferrer interface {
	// Deferred returns the time of the first such work, or shuffle.Forever.
	Deferred() int64
}

// A Republisher is an Instance that gives updates. It gives none while its Context Holds.
type Republisher interface {
	// Republish has it give all its current rows again.
	Republish()
}

// A Span is the times [Start, End).
type Span struct{ Start, End int64 }

// Holds reports whether t is in the span.
func (s Span) Holds(t int64) bool { return s.Start <= t && t < s.End }
