package processors_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors"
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
reports:
`

// A rig is both tiers by hand: two partitions and one shard, with the shuffle held between them.
type rig struct {
	testing.TB
	store  *state.Store
	source string
	cache  int64 // bytes, from the next restart on
	job    *plan.Job

	senders   *processors.Program // apart from the shard's, as on another instance
	folder    *processors.Worker
	newSender bool
	reading   int // the source
	newest    [2]int64
	offset    int64
	round     uint64
	folded    int // the last partials' size

	shuffle     [][]byte
	shard       *processors.Shard
	shardFolder *processors.Worker
	changelog   map[string][]byte
	written     []string
}

func newRig(t testing.TB, reports string) *rig {
	r := &rig{TB: t, source: source, cache: 1 << 20, newest: [2]int64{shuffle.Never, shuffle.Never}, changelog: map[string][]byte{}}
	var err error
	r.store, err = state.Open("state", state.Options{Memory: 4 << 20, FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
	r.check(err)
	t.Cleanup(func() { r.check(r.store.Close()) })
	r.restart(reports)
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// restart keeps only what was stored, and the messages not yet consumed.
func (r *rig) restart(reports string) {
	r.Helper()
	var err error
	r.job, err = topology.Parse("job.yaml", []byte(r.source+reports), func(string) (string, bool) { return "", false })
	r.check(err)
	r.senders = processors.NewProgram(r.job, plan.Run{Shards: 1}, nil)
	r.folder, r.newSender = r.senders.NewWorker(), true
	stored, err := r.store.Shard(0, r.cache)
	r.check(err)
	own := processors.NewProgram(r.job, plan.Run{Shards: 1}, nil)
	r.shardFolder = own.NewWorker()
	r.shard, err = own.OpenShard(stored, 0)
	r.check(err)
}

// read commits some rows of a partition to the shuffle.
func (r *rig) read(partition int32, rows ...string) {
	r.send(partition, shuffle.Progress{}, rows...)
}

func (r *rig) idle(partition int32, silence time.Duration) {
	r.send(partition, shuffle.Progress{Silence: silence})
}

func (r *rig) drain(id uint64) {
	r.send(0, shuffle.Progress{Drain: id, Until: shuffle.Forever})
	r.send(1, shuffle.Progress{Drain: id, Until: shuffle.Forever})
}

func (r *rig) send(partition int32, p shuffle.Progress, rows ...string) {
	in, batch, first := r.job.Sources[r.reading], record.Batch{Partition: partition}, r.offset
	for _, row := range rows {
		batch.Values, batch.Offsets, batch.Timestamps = append(batch.Values, []byte(row)), append(batch.Offsets, r.offset), append(batch.Timestamps, -1)
		r.offset++
	}
	var results record.Results
	newest, _ := r.folder.Decode(plan.Feed{Source: in, Format: in.Format}, &batch, time.Unix(1e9, 0))
	r.folder.Fold(r.newest[partition], new(processors.Cursor), 0, &results)
	r.newest[partition] = max(r.newest[partition], newest)
	r.note(&results)
	r.folded = r.folder.Bytes()

	p.Source, p.Partitions, p.Partition, p.Round = in.ID(), 2, partition, r.round
	p.Newest, p.Watermark = r.newest[partition], r.senders.Watermark(in, r.newest[partition])
	news := shuffle.News{NewSender: r.newSender, Progress: shuffle.Summarize(p),
		Spans: []shuffle.Span{{Source: in.ID(), Partition: partition, First: first, Last: r.offset - 1}}}
	r.shuffle, r.newSender = append(r.shuffle, r.folder.Pack(0, []shuffle.Flushed{r.folder.Flush()}, news)...), false
}

// commit has the shard consume the shuffle, and seals it once.
func (r *rig) commit(budget int) {
	r.Helper()
	for _, message := range r.shuffle {
		_, err := r.shard.Consume(message, r.shard.Offset(), 1<<30)
		r.check(err)
	}
	r.shuffle = nil
	sealed, err := r.shard.Seal(r.shardFolder, budget)
	r.check(err)
	changes := sealed.Changes
	if changes == nil {
		return
	}
	r.note(sealed.Results)
	var news shuffle.News
	if sealed.Moved {
		news.Progress = shuffle.Summarize(r.shard.Progress(nil)...)
	}
	r.shuffle = r.shardFolder.Pack(0, []shuffle.Flushed{r.shardFolder.Flush()}, news)
	for key, value := range changes.All() {
		if r.changelog[string(key)] = value; value == nil {
			delete(r.changelog, string(key))
		}
	}
	r.check(changes.Apply(state.Mark{}))
}

// note writes rows tersely: without quotes, braces, the date or the window's end.
func (r *rig) note(results *record.Results) {
	terse := func(row []byte) string {
		fields := strings.Split(strings.NewReplacer(`"`, "", "{", "", "}", "", "window_start", "", "1970-01-01T00", "", "Z", "").Replace(string(row)), ",")
		fields = slices.DeleteFunc(fields, func(f string) bool { return strings.HasPrefix(f, "window_end") })
		return strings.TrimLeft(strings.Join(fields, " "), ":")
	}
	for _, rows := range results.Rows {
		for key, value := range rows.All() {
			node := r.job.Outputs[rows.Output].Node
			switch {
			case value == nil:
				r.written = append(r.written, fmt.Sprint(node, " delete ", terse(key)))
			case rows.Final:
				r.written = append(r.written, fmt.Sprint(node, " final ", terse(value)))
			default:
				r.written = append(r.written, fmt.Sprint(node, " ", terse(value)))
			}
		}
	}
	for _, reject := range results.Rejects {
		r.written = append(r.written, fmt.Sprintf("%s %s %.200s", reject.Node, reject.Reason, reject.Value))
	}
}

// expect commits, and checks all that was written since it was last called.
func (r *rig) expect(want ...string) {
	r.Helper()
	for r.commit(1 << 30); len(r.shuffle) > 0; {
		r.commit(1 << 30)
	}
	if !slices.Equal(r.written, want) {
		r.Fatalf("written:\n%s\nwant:\n%s", strings.Join(r.written, "\n"), strings.Join(want, "\n"))
	}
	r.written = nil
}

// groups counts the changelog's live records, less the shard's own two.
func (r *rig) groups() int { return len(r.changelog) - 2 }
