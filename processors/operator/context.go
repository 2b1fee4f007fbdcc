package operator

import (
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/progress"
)

// A Context is all that an instance sees of its shard. Whatever it stores, scans or gives is charged
// to the open commit, so it only has to ask Full.
type Context struct {
	*Env
	*Entry
	*Progress

	State *keyspace.Space
	// Aux is a second space, for a queue and for keys that State has no room for.
	Aux *keyspace.Space
	// Legacy is an Heir's space that outlasts edits. For a Changing it is State.
	Legacy *keyspace.Space
	// Out takes the operator's rows, during Work and Flush.
	Out *Output
	// Memory is what a Cacher may keep between commits, in bytes.
	Memory int
	// Served are the only readers that get a Replayer's changes. It is nil for other operators.
	Served []uint64
	// Holds says that updates would not be true yet, because of a backfill. Rebuilt says that the state was
	// made by one, so that it does not know which rows its readers have.
	Holds, Rebuilt bool
	// Gated says that its rows are kept from readers which have had those of their time.
	Gated bool

	store   *keyspace.Store
	host    Host
	grace   time.Duration
	parked  parked
	checked checked
}

// The kinds of key in Aux. A queue's blocks start with a byte below 3. This is a stored format.
const (
	parkedKind = 'o'
	// CurrentKind is the item that a queue's handler has yet to finish.
	CurrentKind = 'c'
	// OwnKind is for the operator itself.
	OwnKind = 'w'
)

// A Host is the shard.
type Host interface {
	Number() int32
	// Now is the event time of the operator's senders, and Sources that of the sources upstream.
	Now() progress.Reading
	Sources() progress.Reading
	// Spans says which source records the entries being taken come from, as far as that is known.
	Spans() []shuffle.Span
	Results() *record.Results
	// Tick is that of the rows which an operator that follows event time gives in this commit.
	Tick() int64
}

// An Entry is the shard's catalog entry for an operator. It changes only when the job does, and is stored as JSON.
type Entry struct {
	ID         uint64 `json:"id"`
	StateSpace uint32 `json:"table"`
	AuxSpace   uint32 `json:"queue"`
	// Begun is how far rows may have come before the operator existed. It skips the windows that those could have been in.
	Begun   int64            `json:"begun"`
	Parts   []Part           `json:"places,omitempty"`
	Schemas []shuffle.Schema `json:"schemas,omitempty"` // of all the rows that it was ever sent

	LegacySpace uint32 `json:"legacy,omitempty"`
	Inherits    bool   `json:"inherits,omitempty"` // another Heir has stood for its node

	SentParts int `json:"-"` // in the layout of the entries
}

// A Part is a share of the state that an edit can add or drop by itself, as one of a report's aggregates.
// Its place among the parts is never used for another.
type Part struct {
	ID    uint64 `json:"aggregate"` // 0 once it is dropped
	Begun int64  `json:"begun"`
	Space uint32 `json:"sets,omitempty"` // for keys of its own

	Own  int `json:"-"` // its place in the operator's own layout, or -1
	Sent int `json:"-"` // and in that of the entries, or -1
}

// Progress is stored by every commit.
type Progress struct {
	Frontier int64 // all before it is closed: windows that end by then, and earlier rows
	Floor    int64 // where the frontier would be without idleness and drains
	Last     int64 // see shuffle.Latest
	Ending   Span  // what the last drain closed beyond the end of the input, for the operators that care

	Cursor []byte // where Work goes on; the operator's own
	Taken  int64  // how far Take has come with an entry; the operator's own

	Version    uint64 // see Revisit
	Revisiting []byte
}

// NewContext returns the context of an operator on a shard.
func NewContext(env *Env, entry *Entry, p *Progress, store *keyspace.Store, host Host) *Context {
	c := &Context{Env: env, Entry: entry, Progress: p, store: store, host: host, grace: env.Stage.Operator().Timing().Grace}
	c.State, c.Aux = store.Space(entry.StateSpace), store.Space(entry.AuxSpace)
	if entry.LegacySpace != 0 {
		c.Legacy = store.Space(entry.LegacySpace)
	}
	c.findParked()
	return c
}

// Full reports whether the call has to yield.
func (c *Context) Full() bool { return c.store.Full() }

// Charge counts memory that is held until the commit, or the like amount of work.
func (c *Context) Charge(bytes int) { c.store.Charge(bytes) }

// Fail notes an error, which may be nil. Nothing is committed after one.
func (c *Context) Fail(err error) { c.store.Fail(err) }

// Failed reports whether there has been an error, after which reads come back empty.
func (c *Context) Failed() bool { return c.store.Err() != nil }

// SpaceOf returns a part's own space.
func (c *Context) SpaceOf(p *Part) *keyspace.Space { return c.store.Space(p.Space) }

// Host returns what the shard knows of event time and of the input.
func (c *Context) Host() Host { return c.host }

// LateBefore is the time before which no row is taken any more. Between it and the frontier lie the
// stragglers of plan.Timing.Grace, so state may be dropped only once no row from here on can need it.
func (c *Context) LateBefore() int64 {
	return min(c.Frontier, max(c.Floor, plan.Shift(c.Frontier, -c.grace)))
}

// Write takes over rows for an output's topic.
func (c *Context) Write(rows *record.Rows) {
	results := c.host.Results()
	before := results.Bytes
	results.AddRows(rows)
	c.Charge(results.Bytes - before)
}

// Reject takes over a reject.
func (c *Context) Reject(r record.Reject) {
	results := c.host.Results()
	before := results.Bytes
	results.AddReject(r)
	c.Charge(results.Bytes - before)
}

// SetVersion starts a revisit if the version is not the stored one. A version fingerprints something that
// an edit may change without losing the state, but that has to be applied to every key.
func (c *Context) SetVersion(version uint64) {
	if version != c.Version {
		c.Version, c.Revisiting = version, []byte{0}
	}
}

// Revisit shows visit the next keys of State, while Revisiting is not nil.
func (c *Context) Revisit(visit func(key, value []byte)) {
	if c.Revisiting == nil || c.Full() {
		return
	}
	next := c.State.Walk(c.Revisiting[1:], nil, visit)
	c.Revisiting = nil
	if next != nil {
		c.Revisiting = append([]byte{0}, next...)
	}
}
