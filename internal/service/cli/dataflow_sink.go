package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/txn"
)

// A dataflowSink takes the rejects of a dataflow's local run, and the rows that are for topics.
type dataflowSink struct {
	ctx     context.Context
	graph   *dataflow.Graph
	summary display.RejectSummary
	summing rate.Sometimes

	client *kgo.Client
	topics []kafka.Topic // by output
}

const (
	recordOverhead  = 1 << 10 // in a Kafka batch, besides one record's key and value
	deliveryTimeout = time.Minute
)

// connect creates the topics, and returns the most that a row may take, by output.
func (d *dataflowSink) connect(s *setup) (rowBytes []int, err error) {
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

func (d *dataflowSink) Records(out *plan.Output, rows *record.Rows) error {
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

// Row is never called, since there is Records.
func (*dataflowSink) Row(*plan.Output, []byte) error { return errors.ErrUnsupported }

func (d *dataflowSink) Reject(r record.Reject) error {
	taken, err := d.graph.Reject(r)
	if taken || err != nil {
		return err
	}
	if d.summary.Add(r); !d.graph.Bounded() { // the end may never come
		d.summing.Interval = time.Minute
		d.summing.Do(d.sumUp)
	}
	return nil
}

func (d *dataflowSink) sumUp() { fmt.Fprint(os.Stderr, d.summary.Take()) }

func (d *dataflowSink) close() {
	if d.sumUp(); d.client != nil {
		d.client.Close()
	}
}
