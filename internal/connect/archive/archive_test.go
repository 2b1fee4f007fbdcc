package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/kafka"
)

// A rig is a topic of one partition, and its archive in a folder.
type rig struct {
	*testing.T
	ctx     context.Context
	options Options
	out     *plan.Output
	client  *kgo.Client
	cluster *kafka.Cluster
	sent    []string
	working sync.RWMutex // read-locked by each copier, for as long as it may write to the folder
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	dir := t.TempDir()
	r := &rig{T: t, ctx: ctx, out: &plan.Output{Node: "rows", Topic: "rows", Archive: &plan.Archive{
		To: dir, Path: dir, Every: time.Hour,
		Layout: plan.ArchiveLayout{Format: "jsonl", Compression: "none", Partition: "hour", Time: "ts", Zone: "UTC"},
	}}}
	t.Cleanup(r.working.Lock) // a relay does not wait for its copiers
	r.options.Options = relay.Options{
		Conn: []kgo.Opt{kgo.SeedBrokers(kafkatest.Brokers(t)...)}, Prefix: kafkatest.Prefix(t),
		SessionTimeout: 6 * time.Second, Logger: slog.New(slog.DiscardHandler),
	}
	var err error
	r.cluster, err = kafka.Connect(ctx, r.options.Conn, r.options.Logger)
	r.must(err)
	t.Cleanup(r.cluster.Close)
	r.createTopic()
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) topic() string { return r.options.Prefix + "rows" }

func (r *rig) createTopic() {
	_, err := r.cluster.EnsureTopic(r.ctx, r.topic(), kafka.Results, 1)
	r.must(err)
	r.client, err = kgo.NewClient(append(r.options.Conn, kgo.DefaultProduceTopic(r.topic()))...)
	r.must(err)
	r.Cleanup(r.client.Close)
}

// send writes a row for each of the hours.
func (r *rig) send(hours ...int) {
	var records []*kgo.Record
	for _, hour := range hours {
		row := fmt.Sprintf(`{"id":%d,"ts":"2025-03-01T%02d:30:00Z"}`, len(r.sent), hour)
		r.sent, records = append(r.sent, row), append(records, kgo.StringRecord(row))
	}
	r.must(r.client.ProduceSync(r.ctx, records...).FirstErr())
}

// A trial is what a test may change before the archive starts.
type trial struct {
	*archiver
	*relay.Route
	*relay.Options
}

type tracked struct {
	relay.Destination
	working *sync.RWMutex
}

type trackedCopier struct {
	relay.Copier
	working *sync.RWMutex
}

func (d tracked) Open(ctx context.Context, t *relay.Term) (relay.Copier, error) {
	if !d.working.TryRLock() {
		return nil, errors.New("the test has ended")
	}
	copier, err := d.Destination.Open(ctx, t)
	if err != nil {
		d.working.RUnlock()
		return nil, err
	}
	return trackedCopier{copier, d.working}, nil
}

func (c trackedCopier) Close() {
	c.Copier.Close()
	c.working.RUnlock()
}

func (r *rig) begin(change func(trial)) (*relay.Relays, trial) {
	o, archive := r.options, *r.out.Archive
	o.Metrics = prometheus.NewRegistry()
	out := *r.out
	out.Archive = &archive
	routes, err := Routes("job", []*plan.Output{&out}, o)
	r.must(err)
	a := trial{routes[0].Destination.(*archiver), &routes[0], &o.Options}
	if change != nil {
		change(a)
	}
	routes[0].Destination = tracked{routes[0].Destination, &r.working}
	s := relay.Start(routes, o.Options)
	r.Cleanup(s.Close)
	return s, a
}

func (r *rig) start(change func(trial)) *relay.Relays {
	s, _ := r.begin(change)
	return s
}

func (r *rig) finish(change func(trial)) trial {
	r.Helper()
	s, a := r.begin(change)
	r.must(s.Finish(r.ctx))
	s.Close()
	return a
}

// expect compares the rows in all visible files, and returns the files' names.
func (r *rig) expect(want []string) (names []string) {
	r.Helper()
	var got []string
	files := os.DirFS(path.Join(r.out.Archive.Path, "rows"))
	r.must(fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(name, ownFolder) {
			return err
		}
		data, err := fs.ReadFile(files, name)
		names, got = append(names, name), append(got, strings.Fields(string(data))...)
		return err
	}))
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		r.Fatalf("%v hold\n%s\nwant\n%s", names, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return names
}

// A stalling store holds back the files of one folder until it is released.
type stalling struct {
	store
	folder            string
	reached, released chan struct{}
	others            atomic.Int32
	finished          chan error
}

func (s *stalling) put(ctx context.Context, name string, data []byte) error {
	if !strings.Contains(name, s.folder) {
		defer s.others.Add(1)
		return s.store.put(ctx, name, data)
	}
	close(s.reached)
	<-s.released
	s.finished <- s.store.put(ctx, name, data)
	return nil
}

// interrupt leaves a run of two files half written, by an instance that wake lets go on.
func (r *rig) interrupt() (wake func()) {
	r.send(1, 2, 1)
	slow := &stalling{folder: "hour=02", reached: make(chan struct{}), released: make(chan struct{}), finished: make(chan error, 1)}
	s := r.start(func(a trial) { slow.store, a.store = a.store, slow })
	<-slow.reached
	for slow.others.Load() < 2 { // the note, and the other file
		r.must(r.ctx.Err())
		time.Sleep(time.Millisecond)
	}
	s.Close()
	release := sync.OnceFunc(func() { close(slow.released) })
	r.Cleanup(release)
	return func() {
		release()
		r.must(<-slow.finished)
	}
}

func TestTakeOverWithAnotherLayoutThenTheFrozenOneWakes(t *testing.T) {
	r := newRig(t)
	wake := r.interrupt()
	r.send(1, 2)
	r.out.Archive.Layout.Partition = "day"
	r.finish(nil)
	r.expect(r.sent)
	wake()
	if names := r.expect(r.sent); len(names) != 3 {
		t.Errorf("want two files by hour and one by day, got %v", names)
	}
}

func TestGroupOffsetsAreForgotten(t *testing.T) {
	r := newRig(t)
	r.send(1, 2)
	r.finish(nil)
	wake := r.interrupt()
	r.send(2, 3)
	a := r.finish(func(a trial) { a.Group += "-forgotten" })
	if notes, err := fs.Glob(os.DirFS(string(a.store.(folder))), ownFolder+"/*-0/*"); err != nil || len(notes) != 1 {
		t.Errorf("want only the latest note, got %v %v", notes, err)
	}
	wake()
	r.expect(r.sent)
}

func TestRetentionDoesNotShrinkAFileThatExists(t *testing.T) {
	r := newRig(t)
	defer r.interrupt()()
	r.must(r.cluster.Trim(r.ctx, map[kafka.Partition]int64{{Topic: r.topic()}: 1}))
	a := r.finish(func(a trial) { a.Losses = relay.SkipEarlierLoss })
	r.expect(r.sent)
	if lost := testutil.ToFloat64(a.Lost); lost != 1 {
		t.Errorf("%v offsets counted as lost", lost)
	}
}

func (r *rig) expectLoss(s *relay.Relays, offsets string) {
	r.Helper()
	ctx, release := s.Guard(r.ctx)
	finished := s.Finish(ctx)
	if err := release(); finished == nil || err == nil || !strings.Contains(err.Error(), offsets) || !strings.Contains(err.Error(), "--skip-lost") {
		r.Fatalf("finished with %v, and the loss is %v", finished, err)
	}
	s.Close()
}

func TestRowsThatRetentionTookStopTheArchive(t *testing.T) {
	r := newRig(t)
	trim := func(before int64) {
		r.must(r.cluster.Trim(r.ctx, map[kafka.Partition]int64{{Topic: r.topic()}: before}))
	}
	r.send(1)
	r.finish(nil)
	r.send(1, 1, 1)
	trim(3)
	r.expectLoss(r.start(nil), "offsets 1 to 2")
	r.expect(r.sent[:1])

	s := r.start(func(a trial) { a.Losses = relay.SkipEarlierLoss })
	r.must(s.Finish(r.ctx))
	r.expect([]string{r.sent[0], r.sent[3]})
	time.Sleep(300 * time.Millisecond) // for its last hurried round
	r.send(1, 1)
	trim(5)
	r.expectLoss(s, "offsets 4 to 4")
}

func TestRetentionOfArchivedRowsIsNoLoss(t *testing.T) {
	r := newRig(t)
	r.send(1, 2)
	r.finish(nil)
	r.send(3)
	r.must(r.cluster.Trim(r.ctx, map[kafka.Partition]int64{{Topic: r.topic()}: 2}))
	a := r.finish(func(a trial) { a.Group += "-forgotten" })
	r.expect(r.sent)
	if lost := testutil.ToFloat64(a.Lost); lost != 0 {
		t.Errorf("%v offsets counted as lost", lost)
	}
}

func TestRecreatedTopicAndAnotherPlace(t *testing.T) {
	r := newRig(t)
	r.send(1, 1, 1)
	r.finish(nil)
	_, err := kadm.NewClient(r.client).DeleteTopic(r.ctx, r.topic())
	r.must(err)
	for found := true; found; {
		_, found, err = r.cluster.Topic(r.ctx, r.topic())
		r.must(err)
	}
	r.createTopic()
	r.send(1)
	r.finish(nil)
	r.expect(r.sent)

	r.out.Archive.Path = t.TempDir()
	r.out.Archive.To = r.out.Archive.Path
	r.finish(nil)
	r.expect(r.sent[3:])
}

func TestRunsAreBoundedAndAbortedRowsLeftOut(t *testing.T) {
	r := newRig(t)
	r.send(1, 1, 1)
	aborted, err := kgo.NewClient(append(r.options.Conn, kgo.TransactionalID(r.topic()))...)
	r.must(err)
	defer aborted.Close()
	r.must(aborted.BeginTransaction())
	r.must(aborted.ProduceSync(r.ctx, &kgo.Record{Topic: r.topic(), Value: []byte(`{"aborted":true}`)}).FirstErr())
	r.must(aborted.EndTransaction(r.ctx, kgo.TryAbort))
	r.must(r.client.ProduceSync(r.ctx, &kgo.Record{Key: []byte("tombstone")}).FirstErr())
	r.send(1, 1)
	r.finish(func(a trial) { a.runBytes = 2 * len(r.sent[0]) })
	if names := r.expect(r.sent); len(names) != 3 {
		t.Errorf("want three files of up to two rows, got %v", names)
	}
}

func TestNewerProgressIsRefused(t *testing.T) {
	newer := bytes.Replace(intent{Version: intentVersion}.encode(), []byte(`"weir_archive":1`), []byte(`"weir_archive":2`), 1)
	if _, ok, err := decodeIntent(newer, 0); ok || err == nil {
		t.Errorf("got %v, %v", ok, err)
	}
}
