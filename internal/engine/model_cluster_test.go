package engine_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/table"
	"github.com/weir/weir/state"
)

// A cluster runs both tiers on one goroutine, as if each partition and each shard had an instance of its
// own. A seed decides whose turn it is, so some fall far behind, and when a shard loses its memory.
type cluster struct {
	*rapid.T
	graph  *modelGraph
	job    *plan.Job
	tuning engine.Tuning
	rng    *rand.Rand
	tables table.Tables
	store  *state.Store

	readers  []*reader
	shards   []*simulatedShard
	topics   map[string][]*kgo.Record
	rejects  outcome
	rejected map[string]int64 // records, by node

	disturbed bool
	drains    uint64
}

// A member is an instance since its last start.
type member struct {
	program *processors.Program
	folders []*processors.Worker
	known   bool // it has sent its layout
}

type reader struct {
	member
	source   *plan.Source
	records  []modelRecord
	next     int
	progress shuffle.Progress
}

type simulatedShard struct {
	member
	*processors.Shard
	inbox     [][]byte // all that it was ever sent
	changelog map[string]bool
}

func (c *cluster) check(err error) {
	if err != nil {
		c.Helper()
		c.Fatalf("%s\n%+v, ending with %s\n%v", c.graph.yaml, c.tuning, c.graph.ending, err)
	}
}

func newCluster(t *rapid.T, g *modelGraph, tuning engine.Tuning) *cluster {
	c := &cluster{T: t, graph: g, tuning: tuning, rng: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "schedule"), 0))}
	c.topics, c.rejected = map[string][]*kgo.Record{}, map[string]int64{}
	var err error
	c.job, err = g.parse()
	c.check(err)
	c.store, err = state.Open("state", state.Options{Memory: max(tuning.Memory/8, 128<<10), FS: vfs.NewMem()})
	c.check(err)
	t.Cleanup(func() { c.check(c.store.Close()) })
	c.tables = table.New(c.job)
	for i, planned := range c.job.Tables {
		c.tables[i].Add(plan.Feed{Source: planned.Source, Format: planned.Format}, batchOf(g.table, 0, 0), new(record.Results))
	}
	for _, source := range c.job.Sources {
		partitions := g.input[g.node(source.Name)]
		for p, records := range partitions {
			c.readers = append(c.readers, &reader{member: c.newMember(tuning.Workers), source: source, records: records, progress: shuffle.Progress{
				Source: source.ID(), Partitions: int32(len(partitions)), Partition: int32(p), Newest: shuffle.Never, Watermark: shuffle.Never,
			}})
		}
	}
	for i := range tuning.Shards {
		c.shards = append(c.shards, &simulatedShard{changelog: map[string]bool{}})
		c.restart(i)
	}
	return c
}

func (c *cluster) newMember(workers int) member {
	m := member{program: processors.NewProgram(c.job, plan.Run{Shards: c.tuning.Shards, BatchBytes: c.tuning.BatchBytes}, c.tables)}
	for range workers {
		m.folders = append(m.folders, m.program.NewWorker())
	}
	return m
}

func (c *cluster) restart(number int) {
	stored, err := c.store.Shard(int32(number), c.tuning.Memory/64)
	c.check(err)
	s := c.shards[number]
	s.member = c.newMember(1)
	s.Shard, err = s.program.OpenShard(stored, int32(number))
	c.check(err)
}

func batchOf(records []modelRecord, partition int32, first int) *record.Batch {
	b := &record.Batch{Partition: partition}
	for i, r := range records {
		b.Values, b.Offsets, b.Timestamps = append(b.Values, []byte(r.text)), append(b.Offsets, int64(first+i)), append(b.Timestamps, time.Now().UnixMilli())
	}
	return b
}

// read commits a few batches of a partition.
func (c *cluster) read(r *reader) {
	var results record.Results
	for range 1 + c.rng.IntN(4) {
		records, folder := r.records[r.next:], pick(c.rng, r.folders...)
		records = records[:min(len(records), 1+c.rng.IntN(cmp.Or(c.tuning.BatchRows, 2000)))]
		var newest int64
		var cursor processors.Cursor
		for status := operator.Again; status == operator.Again; {
			newest, _ = folder.Decode(plan.Feed{Source: r.source, Format: r.source.Format, Origin: r.source.Name}, batchOf(records, r.progress.Partition, r.next), time.Now())
			status = folder.Fold(r.progress.Newest, &cursor, c.tuning.BatchBytes, &results)
		}
		r.next, r.progress.Newest = r.next+len(records), max(r.progress.Newest, newest)
	}
	r.progress.Watermark, r.progress.Silence = r.program.Watermark(r.source, r.progress.Newest), 0
	c.commit(&r.member, &results, r.progress)
}

func (c *cluster) commit(m *member, results *record.Results, progress ...shuffle.Progress) {
	var flushed []shuffle.Flushed
	for _, folder := range m.folders {
		flushed = append(flushed, folder.Flush())
	}
	for i, s := range c.shards {
		s.inbox = append(s.inbox, m.folders[0].Pack(i, flushed, shuffle.News{NewSender: !m.known, Progress: shuffle.Summarize(progress...)})...)
	}
	m.known = true
	for _, rows := range results.Rows {
		topic := c.job.Outputs[rows.Output].Topic
		for key, value := range rows.All() {
			written := &kgo.Record{Key: slices.Clone(key), Value: slices.Clone(value)}
			if rows.Final {
				written.Headers = []kgo.RecordHeader{{Key: "weir-final", Value: []byte("true")}}
			}
			c.topics[topic] = append(c.topics[topic], written)
		}
	}
	for _, r := range results.Rejects {
		if c.rejected[r.Node] += r.Records; r.Origin == "" {
			c.rejects.reject(r.Node, string(r.Reason), r.Error)
		} else {
			c.rejects.reject(r.Node, string(r.Reason), showOrigin(r.Origin, int(r.Partition), int(r.Offset), string(r.Value)))
		}
	}
}

func (s *simulatedShard) hasWork() bool { return s.Offset() < int64(len(s.inbox)) || s.Behind() }

// work gives a shard a turn, which ends in a commit or now and then in a crash.
func (c *cluster) work(number int) {
	s := c.shards[number]
	for n := pick(c.rng, 1, 3, 10, 1000); n > 0 && s.Offset() < int64(len(s.inbox)); n-- {
		_, err := s.Consume(s.inbox[s.Offset()], s.Offset(), pick(c.rng, 1<<20, 1<<20, 1<<20, 2000))
		c.check(err)
	}
	sealed, err := s.Seal(s.folders[0], pick(c.rng, cmp.Or(c.tuning.CommitBytes, 1<<20), cmp.Or(c.tuning.CommitBytes, 1<<20), 20_000))
	if c.check(err); c.rng.IntN(30) == 0 {
		c.restart(number)
		return
	}
	var progress []shuffle.Progress
	if sealed.Moved {
		progress = s.Progress(nil)
	}
	c.commit(&s.member, sealed.Results, progress...)
	for key, value := range sealed.Changes.All() {
		if s.changelog[string(key)] = true; value == nil {
			delete(s.changelog, string(key))
		}
	}
	c.check(sealed.Changes.Apply(state.Mark{}))
}

// workSome gives the shards up to that many turns.
func (c *cluster) workSome(turns int) (done bool) {
	for ; turns > 0; turns-- {
		if !slices.ContainsFunc(c.shards, (*simulatedShard).hasWork) {
			return true
		}
		if number := min(c.rng.IntN(len(c.shards)), c.rng.IntN(2*len(c.shards))); c.shards[number].hasWork() {
			c.work(number)
		}
	}
	return false
}

func (c *cluster) settle() {
	if !c.workSome(1_000_000) {
		c.check(errors.New("the shards never finish"))
	}
}

// announce has each partition say one more thing, in any order.
func (c *cluster) announce(change func(*reader)) {
	for _, i := range c.rng.Perm(len(c.readers)) {
		change(c.readers[i])
		c.commit(&c.readers[i].member, new(record.Results), c.readers[i].progress)
		c.workSome(c.rng.IntN(8))
	}
}

func (c *cluster) run() {
	for unread := slices.Clone(c.readers); len(unread) > 0; {
		c.read(pick(c.rng, unread[0], pick(c.rng, unread...), pick(c.rng, unread...)))
		unread = slices.DeleteFunc(unread, func(r *reader) bool { return r.known && r.next == len(r.records) })
		if c.workSome(c.rng.IntN(2 * len(c.shards))); c.disturbed {
			c.disturb()
		}
	}
	switch c.graph.ending {
	case silence:
		c.fallSilent()
	case timePasses:
		c.passTime()
	default:
		c.drains++
		c.announce(func(r *reader) { r.progress.Drain, r.progress.Until = c.drains, shuffle.Forever })
		c.awaitDrain()
	}
	c.settle()
}

func (c *cluster) awaitDrain() {
	c.settle()
	for i, s := range c.shards {
		if s.Drained() != c.drains {
			c.check(fmt.Errorf("shard %d is at rest, and not drained", i))
		}
	}
}

func (c *cluster) passTime() {
	far := c.graph.farAhead().UnixNano()
	c.announce(func(r *reader) {
		r.progress.Newest, r.progress.Watermark, r.progress.Drain, r.progress.Silence = far, far, 0, 0
	})
}

// fallSilent announces each partition's silence as the engine does: once, and then when it may close something.
func (c *cluster) fallSilent() {
	c.announce(func(r *reader) { r.progress.Silence = time.Second })
	for {
		var due *reader
		var soonest time.Duration
		for _, r := range c.readers {
			if next, ok := r.program.NextClose(r.source, r.progress.Newest, r.progress.Silence); ok && (due == nil || next < soonest) {
				due, soonest = r, next
			}
		}
		if due == nil {
			return
		}
		due.progress.Silence = soonest
		c.commit(&due.member, new(record.Results), due.progress)
		c.workSome(c.rng.IntN(4))
	}
}

// checkFreed lets time pass. Each shard is then left with its catalog and its progress.
func (c *cluster) checkFreed() {
	c.passTime()
	c.settle()
	for i, s := range c.shards {
		if len(s.changelog) != 2 {
			c.check(fmt.Errorf("shard %d still keeps %d keys: %.300q", i, len(s.changelog), fmt.Sprint(s.changelog)))
		}
	}
}
