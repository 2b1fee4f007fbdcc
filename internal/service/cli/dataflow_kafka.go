package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/settings"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/txn"
)

// DataflowWithKafka carries out a command of a dataflow that reads or writes topics.
func DataflowWithKafka(ctx context.Context, g *dataflow.Graph, c dataflow.Command) error {
	if !g.OnKafka() && !c.Reset {
		return runToTopics(ctx, g, c)
	}
	run := runCommand{Drain: c.Drain, Final: c.Final, SkipLost: c.SkipLost}
	if err := run.check(); err != nil {
		return err
	}
	s, err := setUpDataflow(c, request{Needs: settings.Needs{Brokers: true, StateDir: true}})
	if err != nil {
		return err
	}
	if c.Reset {
		return s.reset(ctx, c.Yes)
	}
	if c.Rejects {
		return rejectsCommand{Replay: c.Replay}.show(ctx, s)
	}
	if c.Shards != 0 {
		return s.reshard(ctx, c.Shards)
	}
	if err := run.serveDataflow(ctx, s); err != nil {
		return s.logged("the job failed", err)
	}
	return nil
}

func (c runCommand) serveDataflow(ctx context.Context, s *setup) error {
	in, err := c.newInstance(s)
	if err != nil {
		return err
	}
	stopHTTP := s.serveRoutes(in.listener, s.routes(in.options, in.observer, in.Ready, in.service))
	defer stopHTTP()
	in.logStart(s)
	return c.outcome(ctx, in.Run(ctx))
}

func runToTopics(ctx context.Context, g *dataflow.Graph, c dataflow.Command) error {
	s, err := setUpDataflow(c, request{Needs: settings.Needs{Brokers: true}, logLevel: slog.LevelWarn})
	if err != nil {
		return err
	}
	sink := &topicSink{rejectSink: rejectSink{graph: g}, ctx: ctx}
	rowBytes, err := sink.connect(s)
	if err != nil {
		return err
	}
	defer sink.client.Close()
	defer sink.sumUp()
	return s.runLocally(ctx, g, sink, rowBytes)
}

// A topicSink also takes the rows that a dataflow's local run has for topics.
type topicSink struct {
	rejectSink
	ctx    context.Context
	client *kgo.Client
	topics []kafka.Topic // by output
}

const (
	recordOverhead  = 1 << 10 // in a Kafka batch, besides one record's key and value
	deliveryTimeout = time.Minute
)

// connect creates the topics, and returns the most that a row may take, by output.
func (d *topicSink) connect(s *setup) (rowBytes []int, err error) {
	cluster, err := connect(d.ctx, s)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	batchBytes := 16 << 20
	d.topics, rowBytes = make([]kafka.Topic, len(s.job.Outputs)), make([]int, len(s.job.Outputs))
	for i, out := range s.job.Outputs {
		if out.HasTopic() {
			if d.topics[i], err = cluster.EnsureOutput(d.ctx, s.Prefix+out.Topic, out.Updates, out.Window, int32(s.Shards)); err != nil {
				return nil, err
			}
			batchBytes = min(batchBytes, d.topics[i].MaxMessageBytes)
		}
	}
	for i, out := range s.job.Outputs {
		if rowBytes[i] = math.MaxInt; out.HasTopic() {
			rowBytes[i] = batchBytes - recordOverhead
		}
	}
	d.client, err = kgo.NewClient(append(s.Conn(s.log), kgo.ProducerBatchMaxBytes(int32(batchBytes)), kgo.ProducerLinger(0),
		kgo.RecordDeliveryTimeout(deliveryTimeout), kgo.AllowIdempotentProduceCancellation())...)
	return rowBytes, err
}

func (d *topicSink) Records(out *plan.Output, rows *record.Rows) error {
	var headers []kgo.RecordHeader
	if rows.Final {
		headers = []kgo.RecordHeader{{Key: "weir-final", Value: []byte("true")}}
	}
	topic, records := d.topics[out.Index].Name, make([]*kgo.Record, 0, rows.Len())
	for key, value := range rows.All() {
		records = append(records, &kgo.Record{Topic: topic, Key: key, Value: value, Headers: headers})
	}
	for _, result := range d.client.ProduceSync(d.ctx, records...) {
		r, err := result.Record, result.Err
		if txn.BlamesRecords(err) { // the client fails a refused batch whole, so each of its rows is tried alone
			err = d.client.ProduceSync(d.ctx, &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Headers: headers}).FirstErr()
		}
		if txn.BlamesRecords(err) {
			cause := fmt.Sprintf("topic %s refused it with %v", topic, err)
			if err := d.Reject(record.Reject{Reason: record.Refused, Error: cause, Node: out.Node, Records: 1, Partition: -1, Offset: -1, Key: r.Key, Value: r.Value}); err != nil {
				return err
			}
		} else if err != nil {
			return cmp.Or(d.ctx.Err(), fmt.Errorf("writing to %s: %w", topic, err))
		}
	}
	return nil
}
