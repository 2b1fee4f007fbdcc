package processors_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/invariants"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/table"
	"github.com/weir/weir/state"
	"github.com/weir/weir/topology"
)

// source has rows such as "61,a,5": seconds, a key and a number.
const source = `
name: t
sources:
  in:
    format: csv
    fields: {ts: {type: time, layout: unix}, k: string, n: int}
    time: ts
    lateness: 5s
`

// ample is a budget that no test fills.
const ample = 1 << 30

// A setup is a way to run a job that must not change its rows.
type setup struct {
	name   string
	shards int
	// tiny makes everything yield as early as it can, and restarts the job after every commit.
	tiny    bool
	bounded bool // the input ends
	// resharded changes the number of shards whenever the job has settled, and at each restart without an edit.
	resharded bool
}

// A rig is both tiers by hand: two partitions of each source and some shards, with the shuffle held between them.
type rig struct {
	testing.TB
	setup
	store      *state.Store
	cache      int64 // bytes, from the next restart on
	batchBytes int   // likewise; 0 is no limit
	room       int   // for each message that a shard consumes; 0 is ample
	job        *plan.Job
	edition    *edition.Edition // nil unless a test sets one
	close      func()

	tables    table.Tables
	senders   *processors.Program // apart from the shards', as on another instance
	sender    *processors.Worker
	newSender bool
	reading   int                 // the source
	newest    map[[2]uint64]int64 // by source and partition
	ticks     map[[2]uint64]*partitionTicks
	promised  bool // since the restart
	offset    int64
	round     uint64
	folded    int // the last partials' size

	*rigShard // the first
	all       []*rigShard
	worker    *processors.Worker // of the shards
	announced []shuffle.Progress // by them, last

	written []string          // since they were last checked
	net     map[string]int    // how often each row was appended, and the records that each node has rejected for a reason
	latest  map[string]string // the updates by key

	observe func(*record.Results) // takes the place of those three, if it is set
}

type rigShard struct {
	shuffle   [][]byte
	shard     *processors.Shard
	changelog map[string][]byte
}

func newRig(t testing.TB, reports string) *rig {
	return openRig(t, setup{shards: 1}, parse(t, source+"reports:\n"+reports))
}

func openRig(t testing.TB, how setup, job *plan.Job) *rig {
	r := &rig{TB: t, setup: how, cache: 1 << 20, newest: map[[2]uint64]int64{}, ticks: map[[2]uint64]*partitionTicks{}, net: map[string]int{}, latest: map[string]string{}}
	for range how.shards {
		r.all = append(r.all, &rigShard{changelog: map[string][]byte{}})
	}
	r.rigShard = r.all[0]
	var err error
	r.store, err = state.Open("state", state.Options{Memory: 4 << 20, FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
	r.check(err)
	r.close = sync.OnceFunc(func() { r.check(r.store.Close()) })
	t.Cleanup(r.close)
	r.restartAs(job)
	return r
}

func parse(t testing.TB, text string) *plan.Job {
	t.Helper()
	job, err := topology.Parse("job.yaml", []byte(text), func(string) (string, bool) { return "", false })
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) restart(reports string) { r.restartAs(parse(r, source+"reports:\n"+reports)) }

// restartAs keeps only what was stored, and the messages not yet consumed. An edited job starts with empty tables.
func (r *rig) restartAs(job *plan.Job) {
	r.Helper()
	if job != r.job {
		r.job, r.tables = job, table.New(job)
	} else if r.resharded {
		r.reshard()
	}
	r.reopen()
}

func (r *rig) reopen() {
	r.senders = r.newProgram()
	r.sender, r.newSender, r.promised = r.senders.NewWorker(), true, false
	r.reopenShards()
}

func (r *rig) newProgram() *processors.Program {
	run := plan.Run{Shards: r.shards, BatchBytes: r.batchBytes}
	if r.tiny {
		run.BatchBytes = 1
	}
	if r.edition != nil {
		return processors.NewEditedProgram(r.job, run, r.tables, r.edition)
	}
	return processors.NewProgram(r.job, run, r.tables)
}

func (r *rig) reopenShards() {
	program := r.newProgram()
	r.worker = program.NewWorker()
	for number, s := range r.all {
		stored, err := r.store.Shard(int32(number), r.cache)
		r.check(err)
		s.shard, err = program.OpenShard(stored, int32(number))
		r.check(err)
	}
}

// read commits some rows of a partition to the shuffle.
func (r *rig) read(partition int32, rows ...string) {
	r.send(partition, shuffle.Progress{}, rows...)
}

// both moves both partitions on to a time, with rows that have no other value.
func (r *rig) both(second int) {
	r.read(0, fmt.Sprint(second, ",,"))
	r.read(1, fmt.Sprint(second, ",,"))
}

func (r *rig) idle(partition int32, silence time.Duration) {
	r.send(partition, shuffle.Progress{Silence: silence})
}

func (r *rig) drain(id uint64) { r.drainUntil(id, shuffle.Forever) }

// drainUntil ends every partition of every source.
func (r *rig) drainUntil(id uint64, until int64) {
	defer func(source int) { r.reading = source }(r.reading)
	for r.reading = range r.job.Sources {
		r.send(0, shuffle.Progress{Drain: id, Until: until})
		r.send(1, shuffle.Progress{Drain: id, Until: until})
	}
}

// batch takes a row "KEY=>VALUE" as having a Kafka key, and without a value as a tombstone. "@N " before a row is its timestamp.
func (r *rig) batch(partition int32, rows []string) *record.Batch {
	b := &record.Batch{Partition: partition}
	for _, row := range rows {
		timestamp := r.offset
		if _, err := fmt.Sscanf(row, "@%d ", &timestamp); err == nil {
			_, row, _ = strings.Cut(row, " ")
		}
		var key, value []byte = nil, []byte(row)
		if before, after, hasKey := strings.Cut(row, "=>"); hasKey {
			key, value = []byte(before), append([]byte(nil), after...)
		}
		b.Values, b.Keys, b.Headers = append(b.Values, value), append(b.Keys, key), append(b.Headers, nil)
		b.Offsets, b.Timestamps = append(b.Offsets, r.offset), append(b.Timestamps, timestamp)
		r.offset++
	}
	return b
}

func (r *rig) send(partition int32, p shuffle.Progress, rows ...string) {
	in, first := r.job.Sources[r.reading], r.offset
	batch, place := r.batch(partition, rows), [2]uint64{in.ID(), uint64(partition)}
	before, known := r.newest[place]
	if !known {
		before = shuffle.Never
	}
	var cursor processors.Cursor
	ticks := r.ticksOf(in, partition)
	for status := operator.Again; status == operator.Again; {
		var results record.Results
		newest, _ := r.sender.Decode(plan.Feed{Source: in, Format: in.Format, Tick: ticks.open}, batch, time.Unix(1e9, 0))
		r.sender.TimeTicks(before)
		status = r.sender.Fold(before, &cursor, r.senders.BatchBytes, &results)
		r.note(&results)
		r.folded = r.sender.Bytes()
		news := shuffle.News{NewSender: r.newSender, Spans: []shuffle.Span{{Source: in.ID(), Partition: partition, First: first, Last: r.offset - 1}}}
		if status == operator.Done {
			batch.Scramble()
			r.newest[place] = max(before, newest)
			p.Source, p.Partitions, p.Partition, p.Round = in.ID(), 2, partition, r.round
			p.Newest, p.Watermark = r.newest[place], r.senders.Watermark(in, r.newest[place])
			if ticks.progress = p; len(rows) > 0 {
				ticks.used = in.TickAt(ticks.open, p.Newest)
			}
			news.Progress = shuffle.Summarize(append(r.promise(in, ticks, ticks.used+1), p)...)
		}
		r.pack(r.sender, news)
		if r.newSender = false; r.tiny {
			r.sender = r.senders.NewWorker()
		}
	}
}

func (r *rig) pack(w *processors.Worker, news shuffle.News) {
	flushed := []shuffle.Flushed{w.Flush()}
	for number, s := range r.all {
		s.shuffle = append(s.shuffle, w.Pack(number, flushed, news)...)
	}
}

// commit has the shards consume the shuffle, and seals them once.
func (r *rig) commit(budget int) {
	r.Helper()
	room := cmp.Or(r.room, ample)
	if r.tiny {
		budget, room = 1, 1
	}
	var progress []shuffle.Progress
	moved := false
	for _, s := range r.all {
		for len(s.shuffle) > 0 {
			status, err := s.shard.Consume(s.shuffle[0], s.shard.Offset(), room)
			if r.check(err); status == operator.Again {
				break
			}
			invariants.Scramble(s.shuffle[0])
			s.shuffle = s.shuffle[1:]
		}
		sealed, err := s.shard.Seal(r.worker, budget)
		r.check(err)
		progress, moved = s.shard.Progress(progress), moved || sealed.Moved
		if sealed.Changes == nil {
			continue
		}
		r.note(sealed.Results)
		for key, value := range sealed.Changes.All() {
			if s.changelog[string(key)] = value; value == nil {
				delete(s.changelog, string(key))
			}
		}
		r.check(sealed.Changes.Apply(state.Mark{}))
	}
	// A shard that was reopened says everything again, which would keep the shuffle busy for ever.
	if !moved || slices.Equal(progress, r.announced) {
		progress = nil
	} else {
		r.announced = progress
	}
	r.pack(r.worker, shuffle.News{Progress: shuffle.Summarize(progress...)})
	if r.tickAlong(); r.tiny {
		r.reopenShards()
	}
}

func (r *rig) busy() bool {
	return slices.ContainsFunc(r.all, func(s *rigShard) bool { return len(s.shuffle) > 0 || s.shard.Behind() })
}

// settle commits until nothing is left to do.
func (r *rig) settle(budget int) {
	r.Helper()
	if r.rest(budget); r.resharded {
		r.reshard()
	}
}

func (r *rig) rest(budget int) {
	r.Helper()
	for commits := 0; commits == 0 || r.busy(); commits++ {
		if commits == 100_000 {
			r.Fatal("the job never comes to rest")
		}
		r.commit(budget)
	}
}

var punctuation = strings.NewReplacer(`"`, "", "{", "", "}", "", "window_start", "", "1970-01-01T00", "", "Z", "")

// terse writes a row without quotes, braces, the date or the window's end.
func terse(row []byte) string {
	fields := slices.DeleteFunc(strings.Split(punctuation.Replace(string(row)), ","), func(f string) bool { return strings.HasPrefix(f, "window_end") })
	return strings.TrimLeft(strings.Join(fields, " "), ":")
}

func (r *rig) note(results *record.Results) {
	if r.observe != nil {
		r.observe(results)
		return
	}
	for _, rows := range results.Rows {
		output := *r.job.Outputs[rows.Output]
		if r.job.InGo {
			output.Node = output.Topic
		}
		for key, value := range rows.All() {
			line := fmt.Sprint(output.Node, " ", terse(value))
			if value == nil {
				line = fmt.Sprint(output.Node, " delete ", terse(key))
			} else if rows.Final {
				line = fmt.Sprint(output.Node, " final ", terse(value))
			}
			r.written = append(r.written, line)
			switch id := fmt.Sprint(output.Node, " ", string(key)); {
			case !output.Updates:
				r.net[line]++
			case value == nil:
				delete(r.latest, id)
			default:
				r.latest[id] = line
			}
		}
	}
	for _, reject := range results.Rejects {
		r.written = append(r.written, fmt.Sprintf("%s %s %.200s", reject.Node, reject.Reason, reject.Value))
		r.net[fmt.Sprint(reject.Node, " ", reject.Reason)] += int(reject.Records)
	}
}

// outcome is what a reader of the topics ends up with, in no particular order.
func (r *rig) outcome() []string {
	lines := slices.Collect(maps.Values(r.latest))
	for line, times := range r.net {
		lines = append(lines, fmt.Sprintf("%s (%d)", line, times))
	}
	slices.Sort(lines)
	return lines
}

// expect settles, and checks all that was written since it was last called.
func (r *rig) expect(want ...string) {
	r.Helper()
	r.settle(ample)
	if !slices.Equal(r.written, want) {
		r.Fatalf("written:\n%s\nwant:\n%s", strings.Join(r.written, "\n"), strings.Join(want, "\n"))
	}
	r.written = nil
}

// groups counts the changelogs' live records, less each shard's own two.
func (r *rig) groups() (n int) {
	for _, s := range r.all {
		n += max(len(s.changelog)-2, 0)
	}
	return n
}
