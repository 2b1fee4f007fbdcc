package engine_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/testkit/kafkatest"
)

// Random graphs of all the operators give what a naive model gives, over files.
// For other cases, or more: go test ./internal/engine -run Graphs -rapid.seed 2 -rapid.checks 2000 -drains 100.
func TestLocalGraphsAgreeWithModel(t *testing.T) {
	checkSeeded(t, 30, func(t *rapid.T) {
		g := drawGraph(t, endOfFiles, 30, 100, 3, 0, 30, 300)
		tuning := g.drawTuning()
		if tuning.CommitBytes == 0 {
			tuning.CommitBytes = 100_000
		} else {
			tuning.Memory = 64 << 20 // or each of very many commits would wait for the disk
		}
		job, err := g.parse()
		if err != nil {
			t.Fatalf("%s\n%v", g.yaml, err)
		}
		files := g.input.files(g.modelJob, job)
		for _, table := range job.Tables {
			files = append(files, engine.File{Source: table.Source, Name: table.Name, Open: func() (io.ReadCloser, error) {
				return io.NopCloser(strings.NewReader(linesOf(g.table))), nil
			}})
		}
		sink := &modelSink{job: g.modelJob}
		if _, err = engine.RunLocal(t.Context(), job, files, sink, tuning); err == nil {
			err = sink.differsFrom(g.want)
		}
		if err != nil {
			t.Fatalf("%s\n%+v\nthe engine against the model:\n%v", g.yaml, tuning, err)
		}
	})
}

// They do so as a service too, with late records, however the work is scheduled and the input ends.
// Once time has passed, no state is left.
func TestScheduledGraphsAgreeWithModel(t *testing.T) {
	checkSeeded(t, 50, func(t *rapid.T) {
		g := drawGraph(t, evenly(t, drained, timePasses, silence), 30, 100, 3, 0, 30, 300)
		c := newCluster(t, g, g.drawTuning())
		c.run()
		if !g.dependsOnClock() {
			c.check(g.judge(c.topics, c.rejects))
		}
		if !g.eternal {
			c.checkFreed()
		}
	})
}

// They do so on Kafka, where the service is stopped twice in the middle, and once loses its folder.
func TestDrainedGraphsAgreeWithModel(t *testing.T) {
	for seed := range *drainsFlag {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var g *modelGraph
			c := rapid.Custom(func(t *rapid.T) modelCase {
				g = drawGraph(t, drained, 30, 100, 60, 0)
				tuning := g.drawTuning()
				tuning.CommitBytes, tuning.Memory = evenly(t, 1<<20, 30_000), max(tuning.Memory, 1<<20)
				return modelCase{g.modelJob, g.input, tuning, 3}
			}).Example(seed)

			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			r := &modelRun{T: t, modelCase: c, ctx: ctx, brokers: kafkatest.Brokers(t), prefix: kafkatest.Prefix(t)}
			r.connect()
			r.feedTable("names", g.table)
			folder := t.TempDir()
			for part := range 2 {
				r.feed(part)
				r.serve(folder, time.Duration(20+seed%4*60)*time.Millisecond)
			}
			r.feed(2)
			r.drain()
			topics := map[string][]*kgo.Record{}
			for topic, records := range r.consume(r.written()...) {
				topics[strings.TrimPrefix(topic, r.prefix)] = records
			}
			var got outcome
			r.collectRejects(&got, topics["job.rejects"], g.want)
			r.check(g.judge(topics, got))
		})
	}
}

var drainsFlag = flag.Int("drains", 4, "how many jobs TestDrainedGraphsAgreeWithModel runs")

func (r *modelRun) feedTable(topic string, rows []modelRecord) {
	_, err := kadm.NewClient(r.client).CreateTopic(r.ctx, 1, -1, nil, r.prefix+topic)
	r.check(err)
	for _, row := range rows {
		r.check(r.client.ProduceSync(r.ctx, &kgo.Record{Topic: r.prefix + topic, Value: []byte(row.text)}).FirstErr())
	}
}

// serve stops the service a while after it is ready, wherever that finds it.
func (r *modelRun) serve(folder string, while time.Duration) {
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	service := r.service(engine.Options{StateDir: folder})
	go func() {
		for service.Ready() != nil && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		time.AfterFunc(while, stop)
	}()
	r.check(errors.Join(service.Run(ctx), r.ctx.Err()))
}

// drawTuning gives a crowd large batches, so that one commit has more of a group's values than a partial takes.
func (g *modelGraph) drawTuning() engine.Tuning {
	tuning := drawTuning(g.t)
	if g.crowded {
		tuning.Workers, tuning.BatchRows, tuning.CommitBytes = min(tuning.Workers, 2), 0, evenly(g.t, 0, 4000)
	}
	return tuning
}

// judge compares the records of the written topics, and the rejects, with the model's.
func (g *modelGraph) judge(topics map[string][]*kgo.Record, got outcome) (err error) {
	for _, n := range g.nodes {
		err = errors.Join(err, got.addRecords(n, topics[n.topic]))
	}
	return errors.Join(err, got.differsFrom(g.want))
}
