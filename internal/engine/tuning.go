package engine

import (
	"cmp"
	"runtime"
	"time"

	"github.com/weir/weir/internal/format/registry"
)

// Tuning changes how fast a job runs and in how much memory, and never its results.
type Tuning struct {
	Workers     int
	Memory      int64
	Shards      int // 0 takes the job's own, or the default
	BatchRows   int // 0 is the default
	CommitBytes int // 0 derives it from Memory
	BatchBytes  int // that one batch may make before it yields; 0 derives it from CommitBytes

	Registry *registry.Client // of this run alone; nil is one without an address
}

const (
	defaultMemory = 1 << 30
	defaultShards = 8

	// defaultBatchRows keeps a batch's columns and records in the second-level cache.
	defaultBatchRows = 2048

	// Two commits are in memory at once, each with up to CommitBytes of partials, changes and rows,
	// and as much again of closed windows. That is a quarter of Memory. The shares below add
	// about another third, which leaves the garbage collector its room.
	commitShare = 16
	cacheShare  = 6
	pebbleShare = 8
	fetchShare  = 64

	// The caches get half of what Memory has beyond this, if that is more than their share.
	modestMemory = 256 << 20

	// Past these sizes, larger commits and fetches only add delay.
	maxCommitBytes = 64 << 20
	maxFetchBytes  = 2 << 20

	// A commit that cannot be sent in time, as under a quota, is followed by smaller ones, down to this.
	leastCommitBytes = 2 << 20

	// A source's record may have a value of 16 MiB. One that is larger than this is rejected without being held.
	maxSourceRecordBytes = 17 << 20

	// A quiet partition's position is committed again with others' this often, so that its
	// next owner has little of the ledger to read: see dropStale.
	positionInterval = 10 * time.Second

	// A partition is read stepwise for this many records after one that filled a commit: see run.
	stepwiseRecords = 16 * defaultBatchRows

	// maxRestores shards are restored at once, and share the memory of a commit.
	maxRestores = 4

	// inboxBytes of shuffle messages may wait for their shards. Sources pause well before that,
	// because what they send would only wait behind it.
	inboxBytes     = 4 << 20
	inboxPauseSize = 256 << 10

	// A source that is this many records behind is catching up: nobody is waiting for its latest
	// record, and longer commits fold more records into each partial.
	backlogRecords  = 100_000
	backlogInterval = time.Second

	// A backfill fills no more than this share of a commit, since the live records in it wait for the rest.
	historyShare = 4

	// Once a drain has read its input, only the last rows are left to commit.
	drainInterval = 50 * time.Millisecond

	// A shard's commits are saved when they have piled up. A quiet job's must be saved too, or after a crash its
	// folder would be too old to trust.
	saveInterval = 15 * time.Minute

	// A standby is warm once it is less than warmWithin behind its changelog, and until it is coldAfter behind.
	warmWithin  = 2 * time.Second
	coldAfter   = 30 * time.Second
	standbyPace = 100 * time.Millisecond // between its fetches, once it has caught up

	transactionTimeout = 30 * time.Second
	haltTimeout        = 500 * time.Millisecond // then a batch that is still at work is given up
	stopTimeout        = 6 * time.Second        // with the next, within the ten seconds that containers get
	leaveTimeout       = 2 * time.Second
	abortTimeout       = time.Second
	trimInterval       = 10 * time.Second
)

func (t Tuning) withDefaults() Tuning {
	t.Workers = cmp.Or(t.Workers, runtime.GOMAXPROCS(0))
	t.Registry = cmp.Or(t.Registry, new(registry.Client))
	t.Memory = cmp.Or(t.Memory, defaultMemory)
	t.BatchRows = cmp.Or(t.BatchRows, defaultBatchRows)
	t.CommitBytes = cmp.Or(t.CommitBytes, int(min(t.Memory/commitShare, maxCommitBytes)))
	t.BatchBytes = cmp.Or(t.BatchBytes, max(t.CommitBytes, leastCommitBytes))
	return t
}

// cacheBytes grows faster than Memory, because the other parts stop growing.
func (t Tuning) cacheBytes(shards int) int64 {
	return max(t.Memory/cacheShare, (t.Memory-modestMemory)/2) / int64(shards)
}

func (t Tuning) pebbleBytes() int64 { return t.Memory / pebbleShare }
func (t Tuning) fetchBytes() int    { return int(min(t.Memory/fetchShare, maxFetchBytes)) }
