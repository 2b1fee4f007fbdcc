package engine_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/testkit/kafkatest"
)

// A modelCase is a job that is run as a service.
type modelCase struct {
	job    *modelJob
	input  modelInput
	tuning engine.Tuning
	drains int // the input comes in this many parts, each followed by a drain
}

// Drained through Kafka, random jobs give what the model gives, late records included. Every fourth runs
// a job without windows several times, which restores its state and takes rows back with tombstones.
func TestDrainsAgreeWithModel(t *testing.T) {
	for seed := range 12 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := rapid.Custom(func(t *rapid.T) modelCase {
				drains := []int{1, 1, 1, 3}[seed%4]
				j := drawJob(t, drains > 1)
				return modelCase{j, drawInput(t, j, 200, 60, 400, 0), drawTuning(t), drains}
			}).Example(seed)

			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			r := &modelRun{T: t, modelCase: c, ctx: ctx, brokers: kafkatest.Brokers(t), prefix: kafkatest.Prefix(t)}
			r.connect()
			for part := range c.drains {
				r.feed(part)
				r.drain()
			}
			want := runModel(c.job, c.input, false)
			got := r.collect(want)
			r.check(got.differsFrom(want))
		})
	}
}

type modelRun struct {
	*testing.T
	modelCase
	ctx     context.Context
	brokers []string
	prefix  string
	client  *kgo.Client
}

func (r *modelRun) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%s\n%+v\n%v", r.job.yaml, r.tuning, err)
	}
}

func (r *modelRun) connect() {
	var err error
	r.client, err = kgo.NewClient(kgo.SeedBrokers(r.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(1000), kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(20*time.Millisecond),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(50*time.Millisecond))
	r.check(err)
	r.Cleanup(r.client.Close)
	for source, partitions := range r.input {
		_, err := kadm.NewClient(r.client).CreateTopic(r.ctx, int32(len(partitions)), -1, nil, r.prefix+source.name)
		r.check(err)
	}
}

func (r *modelRun) feed(part int) {
	var records []*kgo.Record
	for source, partitions := range r.input {
		for p, all := range partitions {
			for _, in := range all[len(all)*part/r.drains : len(all)*(part+1)/r.drains] {
				record := &kgo.Record{Topic: r.prefix + source.name, Partition: int32(p)}
				if in.text != "" {
					record.Value = []byte(in.text)
				}
				records = append(records, record)
			}
		}
	}
	r.check(r.client.ProduceSync(r.ctx, records...).FirstErr())
}

func (r *modelRun) drain() {
	r.check(errors.Join(r.service(engine.Options{StateDir: r.TempDir(), Drain: true}).Run(r.ctx), r.ctx.Err()))
}

func (r *modelRun) service(o engine.Options) *engine.Service {
	job, err := r.job.parse()
	r.check(err)
	o.Tuning, o.Conn, o.Prefix, o.InstanceID = r.tuning, []kgo.Opt{kgo.SeedBrokers(r.brokers...)}, r.prefix, "only"
	o.CommitInterval, o.SessionTimeout = 5*time.Millisecond, 30*time.Second
	o.Logger = slog.New(slog.NewTextHandler(r.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	return engine.NewService(job, o)
}

// consume reads topics to their ends, with an ordinary client.
func (r *modelRun) consume(topics ...string) map[string][]*kgo.Record {
	ends, err := kadm.NewClient(r.client).ListEndOffsets(r.ctx, topics...)
	r.check(errors.Join(err, ends.Error()))
	unfinished := 0
	ends.Each(func(end kadm.ListedOffset) { unfinished += int(min(end.Offset, 1)) })
	r.client.AddConsumeTopics(topics...)
	records := map[string][]*kgo.Record{}
	for unfinished > 0 {
		fetches := r.client.PollFetches(r.ctx)
		r.check(fetches.Err())
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() {
				records[record.Topic] = append(records[record.Topic], record)
			}
			if record.Offset+1 == ends[record.Topic][record.Partition].Offset {
				unfinished--
			}
		}
	}
	return records
}

func (r *modelRun) written() []string {
	topics := []string{r.prefix + "job.rejects"}
	for _, n := range r.job.nodes {
		if n.topic != "" {
			topics = append(topics, r.prefix+n.topic)
		}
	}
	return topics
}

func (r *modelRun) collect(want outcome) (got outcome) {
	records := r.consume(r.written()...)
	for _, n := range r.job.nodes {
		r.check(got.addRecords(n, records[r.prefix+n.topic]))
	}
	r.collectRejects(&got, records[r.prefix+"job.rejects"], want)
	return got
}

func headerOf(record *kgo.Record, name string) string {
	for _, h := range record.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

// addRecords takes a node's topic. Of a report's it keeps each key's last row, as compaction would, and
// checks how the topic got there.
func (o *outcome) addRecords(n *modelNode, records []*kgo.Record) error {
	isFinal := func(record *kgo.Record) bool { return record != nil && headerOf(record, "weir-final") == "true" }
	last := map[string]*kgo.Record{}
	for _, record := range records {
		switch before := last[string(record.Key)]; {
		case n.report == nil:
			key := string(record.Key)
			if record.Key == nil {
				key = noKey
			} else if isFinal(record) {
				key = showJSON(n.fields, record.Key)
			}
			o.row(n, key, showJSON(n.fields, record.Value))
			continue
		case isFinal(before):
			return fmt.Errorf("%s wrote %s again after its final row", n.name, record.Key)
		case record.Value == nil && (before == nil || before.Value == nil):
			return fmt.Errorf("%s wrote a tombstone for %s, which had no row", n.name, record.Key)
		case !n.report.updates && !isFinal(record):
			return fmt.Errorf("%s wrote an update for %s", n.name, record.Key)
		}
		last[string(record.Key)] = record
	}
	for _, record := range last {
		if record.Value == nil {
			continue
		}
		if isFinal(record) != (n.report.window != "") {
			return fmt.Errorf("the last row of %s for %s has the headers %q", n.name, record.Key, record.Headers)
		}
		o.row(n, showJSON(n.fields, record.Key), showJSON(n.fields, record.Value))
	}
	return nil
}

// collectRejects leaves out the rejects of passing updates, which depend on where the commits fell.
func (r *modelRun) collectRejects(got *outcome, records []*kgo.Record, want outcome) {
	var updates outcome
	for _, record := range records {
		n, reason := r.job.node(headerOf(record, "weir-node")), headerOf(record, "weir-reason")
		if topic := headerOf(record, "weir-topic"); topic != "" {
			partition, partitionErr := strconv.Atoi(headerOf(record, "weir-partition"))
			offset, offsetErr := strconv.Atoi(headerOf(record, "weir-offset"))
			r.check(errors.Join(partitionErr, offsetErr))
			got.reject(n.name, reason, showOrigin(strings.TrimPrefix(topic, r.prefix), partition, offset, string(record.Value)))
		} else if n.report != nil && n.report.updates && reason == "eval" {
			updates.reject(n.name, reason, showJSON(n.fields, record.Key))
		} else {
			got.reject(n.name, reason, showJSON(n.fields, record.Key))
		}
	}
	for _, line := range want.rejects {
		if slices.Contains(updates.rejects, line) {
			got.rejects = append(got.rejects, line)
		}
	}
}
