package engine_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/topology"
)

var siteTimeout = flag.Duration("edits.timeout", 3*time.Minute, "how long a test of edits may take")

// A site is a cluster on which versions of a job run, one after the other.
type site struct {
	*testing.T
	ctx     context.Context
	brokers []string
	prefix  string
	client  *kgo.Client
	admin   *kadm.Client
	tuning  engine.Tuning
	folders map[string]string // by instance
	log     lockedBuffer
	stopped sync.WaitGroup
}

type lockedBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.String()
}

// shopSources have rows such as "61,7,apple,5": seconds, an ID, an item and a number.
const shopSources = `
sources:
  sales: &rows
    format: csv
    fields: {ts: {type: time, layout: unix}, id: int, item: string, n: int}
    time: ts
    lateness: 5s
    idle: never
`

const salesPartitions = 3

func newSite(t *testing.T) *site {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), *siteTimeout)
	s := &site{T: t, ctx: ctx, brokers: kafkatest.Brokers(t), prefix: kafkatest.Prefix(t), folders: map[string]string{}}
	s.tuning = engine.Tuning{Shards: 3, Workers: 2, Memory: 64 << 20}
	var err error
	s.client, err = kgo.NewClient(kgo.SeedBrokers(s.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(1000),
		kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(20*time.Millisecond))
	s.must(err)
	s.admin = kadm.NewClient(s.client)
	t.TempDir() // its removal has to wait for the instances
	t.Cleanup(func() {
		cancel()
		s.stopped.Wait()
		s.client.Close()
		if t.Failed() {
			t.Log(s.log.String())
		}
	})
	s.createTopic("sales", salesPartitions)
	return s
}

func (s *site) must(err error) {
	if err != nil {
		s.Helper()
		s.Fatal(err)
	}
}

func (s *site) note(format string, args ...any) {
	_, _ = fmt.Fprintf(&s.log, "== "+format+"\n", args...)
}

func (s *site) createTopic(name string, partitions int32) {
	_, err := s.admin.CreateTopic(s.ctx, partitions, -1, nil, s.prefix+name)
	s.must(err)
}

func (s *site) send(topic string, partition int32, rows ...string) {
	s.sendAt(time.Time{}, topic, partition, rows...)
}

func (s *site) sendAt(timestamp time.Time, topic string, partition int32, rows ...string) {
	var records []*kgo.Record
	for _, row := range rows {
		records = append(records, &kgo.Record{Topic: s.prefix + topic, Partition: partition, Value: []byte(row), Timestamp: timestamp})
	}
	s.must(s.client.ProduceSync(s.ctx, records...).FirstErr())
}

// expire deletes a partition's records before an offset, as retention would.
func (s *site) expire(topic string, partition int32, before int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(s.prefix+topic, partition, before, -1)
	deleted, err := s.admin.DeleteRecords(s.ctx, offsets)
	s.must(errors.Join(err, deleted.Error()))
}

// job has the sources of shopSources, unless the text has its own.
func (s *site) job(name, text string) *plan.Job {
	s.Helper()
	if !strings.Contains(text, "sources:") {
		text = shopSources + text
	}
	job, err := topology.Parse("job.yaml", []byte("name: "+name+"\n"+text), func(string) (string, bool) { return "", false })
	s.must(err)
	return job
}

func (s *site) options(instance string) engine.Options {
	if s.folders[instance] == "" {
		s.folders[instance] = s.TempDir()
	}
	return engine.Options{
		Tuning: s.tuning, Conn: []kgo.Opt{kgo.SeedBrokers(s.brokers...)}, Prefix: s.prefix, InstanceID: instance, StateDir: s.folders[instance],
		CommitInterval: 5 * time.Millisecond, SessionTimeout: 30 * time.Second, Logger: slog.New(slog.NewTextHandler(&s.log, nil)).With("by", instance),
	}
}

// A process is a running instance, whose connections can be cut.
type process struct {
	*engine.Service
	site   *site
	name   string
	cancel context.CancelFunc
	done   chan error

	mu    sync.Mutex
	conns []net.Conn
	dead  bool
}

func (s *site) start(instance string, job *plan.Job, change ...func(*engine.Options)) *process {
	p, o := &process{site: s, name: instance, done: make(chan error, 1)}, s.options(instance)
	o.Conn = append(o.Conn, kgo.Dialer(p.dial))
	for _, change := range change {
		change(&o)
	}
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(s.ctx)
	p.Service = engine.NewService(job, o)
	s.stopped.Go(func() { p.done <- p.Run(ctx) })
	return p
}

func (p *process) dial(ctx context.Context, network, address string) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead {
		return nil, errors.New("the process is dead")
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		p.conns = append(p.conns, conn)
	}
	return conn, err
}

func (p *process) stop() {
	p.cancel()
	p.site.must(<-p.done)
}

// kill cuts the process off in the middle of whatever it does. Its successor gets another folder.
func (p *process) kill() {
	p.check()
	p.mu.Lock()
	p.dead = true
	for _, conn := range p.conns {
		_ = conn.Close() // it may be closed already
	}
	p.mu.Unlock()
	p.cancel()
	delete(p.site.folders, p.name)
}

func (p *process) check() {
	select {
	case err := <-p.done:
		p.site.Fatalf("%s has ended: %v", p.name, err)
	default:
	}
}

func (p *process) await(what string, holds func() bool) {
	p.site.Helper()
	for !holds() {
		if p.check(); p.site.ctx.Err() != nil {
			p.site.Fatal("never: ", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (p *process) awaitCaughtUp() {
	p.site.Helper()
	p.await("caught up", func() bool {
		backfills, known := p.Backfills()
		return known && len(backfills) == 0
	})
}

// tryDrain runs a job to the end of its input.
func (s *site) tryDrain(job *plan.Job) error {
	p := s.start("a", job, func(o *engine.Options) { o.Drain, o.Final = true, true })
	return errors.Join(<-p.done, s.ctx.Err())
}

func (s *site) drain(text string) {
	s.Helper()
	s.must(s.tryDrain(s.job("shop", text)))
}

// catchUp runs a job until it has taken all its input, and leaves its windows open.
func (s *site) catchUp(text string) {
	s.Helper()
	job := s.job("shop", text)
	p := s.start("a", job)
	p.awaitCaughtUp()
	for _, source := range job.Sources {
		s.awaitRead(p, source.Topic, 0)
	}
	for range job.Stages {
		s.awaitRead(p, "shop.shuffle", 1)
	}
	p.stop()
}

// awaitRead waits until the group is at the topic's present end, but for some markers.
func (s *site) awaitRead(p *process, topic string, markers int64) {
	ends, err := s.admin.ListEndOffsets(s.ctx, s.prefix+topic)
	s.must(err)
	p.await("read "+topic, func() bool {
		offsets, err := s.admin.FetchOffsets(s.ctx, s.prefix+"shop")
		read := err == nil
		ends.Each(func(end kadm.ListedOffset) {
			at, found := offsets.Lookup(end.Topic, end.Partition)
			read = read && found && at.At >= end.Offset-markers
		})
		return read
	})
}

// records reads a topic to its end. Those of one partition are in order.
func (s *site) records(topic string) (records []*kgo.Record) {
	ends, err := s.admin.ListEndOffsets(s.ctx, s.prefix+topic)
	s.must(errors.Join(err, ends.Error()))
	unfinished := 0
	ends.Each(func(end kadm.ListedOffset) { unfinished += int(min(end.Offset, 1)) })
	reader, err := kgo.NewClient(kgo.SeedBrokers(s.brokers...), kgo.ConsumeTopics(s.prefix+topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond))
	s.must(err)
	defer reader.Close()
	for unfinished > 0 {
		fetches := reader.PollFetches(s.ctx)
		s.must(fetches.Err())
		for r := range fetches.RecordsAll() {
			if end := ends[r.Topic][r.Partition].Offset; r.Offset+1 == end {
				unfinished--
			}
			if !r.Attrs.IsControl() {
				records = append(records, r)
			}
		}
	}
	return records
}

// compacted returns each key's last record, unless that is a tombstone.
func compacted(records []*kgo.Record) []*kgo.Record {
	last := map[string]*kgo.Record{}
	for _, r := range records {
		last[string(r.Key)] = r
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(last)), func(r *kgo.Record) bool { return r.Value == nil })
}

// terse writes a row's values, with times as seconds, and a star if a backfill has written it.
func terse(r *kgo.Record) string {
	var values []string
	text := r.Value
	if text == nil {
		values, text = []string{"delete"}, r.Key
	}
	tokens := json.NewDecoder(bytes.NewReader(text))
	for i := 0; ; i++ {
		token, err := tokens.Token()
		if err != nil {
			break
		} else if _, isBrace := token.(json.Delim); isBrace || i%2 == 1 {
			continue
		}
		if t, err := time.Parse(time.RFC3339, fmt.Sprint(token)); err == nil {
			token = t.Unix()
		}
		values = append(values, strings.ReplaceAll(fmt.Sprint(token), "<nil>", "null"))
	}
	if headerOf(r, "weir-backfill") == "true" {
		values = append(values, "*")
	}
	return strings.Join(values, " ")
}

func (s *site) expectRecords(topic string, records []*kgo.Record, want []string, stars bool) {
	s.Helper()
	var got []string
	for _, r := range records {
		if got = append(got, terse(r)); !stars {
			got[len(got)-1] = strings.TrimSuffix(terse(r), " *")
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		s.Fatalf("%s has\n%q\nwant\n%q", topic, got, want)
	}
}

// expect checks all of a topic's records, in any order.
func (s *site) expect(topic string, want ...string) {
	s.Helper()
	s.expectRecords(topic, s.records(topic), want, true)
}

// expectRows is expect without regard to who has written them.
func (s *site) expectRows(topic string, want ...string) {
	s.Helper()
	s.expectRecords(topic, s.records(topic), want, false)
}

func (s *site) expectTable(topic string, want ...string) {
	s.Helper()
	s.expectRecords(topic, compacted(s.records(topic)), want, false)
}
