//go:build unix

package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func (s *site) send(topic string, partition int32, values ...string) {
	s.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: s.prefix + topic, Partition: partition, Value: []byte(value)})
	}
	s.produce(s.client, records...)
}

func (s *site) produce(client *kgo.Client, records ...*kgo.Record) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	s.must(client.ProduceSync(ctx, records...).FirstErr())
}

// read returns a topic's committed records, in order within each partition. It waits out the
// transactions that are open.
func (s *site) read(topic string) []*kgo.Record {
	s.Helper()
	unread := s.awaitEnds(topic)
	maps.DeleteFunc(unread, func(_ int32, end int64) bool { return end == 0 })
	consumer := s.connect(kgo.ConsumeTopics(s.prefix+topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(200*time.Millisecond))
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	var records []*kgo.Record
	for len(unread) > 0 {
		fetches := consumer.PollFetches(ctx)
		if ctx.Err() != nil {
			s.Fatalf("cannot read %s up to %v: %v", topic, unread, context.Cause(ctx))
		}
		for record := range fetches.RecordsAll() {
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
		}
	}
	return records
}

func header(record *kgo.Record, name string) string {
	for _, h := range record.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

// A view is what a consumer makes of a topic, as lines in any order.
type view func([]*kgo.Record) []string

// every shows each record's row.
func every(records []*kgo.Record) (lines []string) {
	for _, record := range records {
		lines = append(lines, brief(record.Value))
	}
	return lines
}

// finals shows the rows of closed windows.
func finals(records []*kgo.Record) []string {
	return every(slices.DeleteFunc(slices.Clone(records), func(r *kgo.Record) bool { return header(r, "weir-final") != "true" }))
}

// latest shows what compaction would leave: each key's last row.
func latest(records []*kgo.Record) []string {
	last := map[string]*kgo.Record{}
	for _, record := range records {
		last[string(record.Key)] = record
		if record.Value == nil {
			delete(last, string(record.Key))
		}
	}
	return every(slices.Collect(maps.Values(last)))
}

// rejects shows each reject as "REASON NODE PARTITION/OFFSET VALUE".
func rejects(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%s %s %s/%s %s",
			header(r, "weir-reason"), header(r, "weir-node"), header(r, "weir-partition"), header(r, "weir-offset"), r.Value))
	}
	return lines
}

// reasons shows each reject as "REASON NODE", for those that may hold partial results instead of a record.
func reasons(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		lines = append(lines, header(r, "weir-reason")+" "+header(r, "weir-node"))
	}
	return lines
}

// brief writes a row as its values, with its window in Unix seconds: "60 120 apple 3".
// What is not a flat JSON object stays as it is.
func brief(row []byte) string {
	decoder := json.NewDecoder(bytes.NewReader(row))
	decoder.UseNumber()
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return string(row)
	}
	var values []string
	for decoder.More() {
		name, _ := decoder.Token() // an error here fails the next call too
		value, err := decoder.Token()
		if err != nil {
			return string(row)
		}
		text := fmt.Sprint(value)
		if value == nil {
			text = "null"
		} else if t, err := time.Parse(time.RFC3339, text); err == nil && (name == "window_start" || name == "window_end") {
			text = fmt.Sprint(t.Unix())
		}
		values = append(values, text)
	}
	return strings.Join(values, " ")
}

// expect checks that a topic shows just these lines now.
func (s *site) expect(topic string, show view, want ...string) {
	s.Helper()
	if err := compare(topic, show(s.read(topic)), want); err != nil {
		s.Fatal(err)
	}
}

// eventually waits until a topic shows just these lines.
func (s *site) eventually(topic string, show view, want ...string) {
	s.Helper()
	s.await(func(context.Context) error { return compare(topic, show(s.read(topic)), want) })
}

// compare describes how two lists differ, whatever their order.
func compare(what string, got, want []string) error {
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 })
	if len(surplus) == 0 {
		return nil
	}
	var first strings.Builder
	for _, line := range slices.Sorted(maps.Keys(surplus))[:min(len(surplus), 10)] {
		fmt.Fprintf(&first, "\n%+4d  %s", surplus[line], line)
	}
	return fmt.Errorf("%s has %d lines, want %d; %d are in excess (+) or missing (-):%s", what, len(got), len(want), len(surplus), &first)
}
