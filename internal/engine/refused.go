package engine

import (
	"bytes"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka/txn"
)

// rejectRefused turns the rows that their topics refused into rejects, within the open transaction. So such a row
// is rejected exactly once, and the job goes on. The job's own records cannot be left out, and their refusal is fatal.
func (w *writer) rejectRefused(ctx context.Context, c *commit) error {
	rows := map[rowIdentity][]txn.Refusal{}
	refused := w.committer.TakeRefused()
	if len(refused) == 0 {
		return nil
	}
	for _, r := range refused {
		switch r.Topic {
		case w.names.state, w.names.shuffle:
			return r.Fatal()
		case w.names.rejects:
			w.produceBareReject(r)
		default:
			id := identify(r.Topic, r.Key, r.Value)
			rows[id] = append(rows[id], r)
		}
	}
	w.rejectRows(c, rows)
	if _, err := w.committer.Flush(ctx); err != nil {
		return err
	}
	// A refused tombstone needs no reject: its row has one. If even a bare reject is refused, Commit fails.
	for _, r := range w.committer.TakeRefused() {
		if r.Topic == w.names.rejects {
			w.produceBareReject(r)
		}
	}
	return nil
}

// A rowIdentity finds a refused record among a commit's rows, which carry no number through the producer.
type rowIdentity struct {
	topic, key, value string
	keyed             bool
}

func identify(topic string, key, value []byte) rowIdentity {
	return rowIdentity{topic, string(key), string(value), key != nil}
}

// rejectRows writes a reject for each refused row, in the name of the node that made it. Where
// that row was a key's latest update, a tombstone removes the update before, which is out of date.
func (w *writer) rejectRows(c *commit, refused map[rowIdentity][]txn.Refusal) {
	outdated := map[rowIdentity]bool{}
	c.unwritten = map[*record.Rows]int{}
	for _, results := range c.results() {
		for _, rows := range results.Rows {
			out, topic := w.job.Outputs[rows.Output], w.topics.outputs[rows.Output].Name
			if !out.HasTopic() {
				continue
			}
			for key, value := range rows.All() {
				id, keyID := identify(topic, key, value), identify(topic, key, nil)
				if delete(outdated, keyID); len(refused[id]) == 0 {
					continue
				}
				r := refused[id][0]
				refused[id] = refused[id][1:]
				reject := record.Reject{Reason: record.Refused, Error: r.Cause(), Node: out.Node, Records: 1, Partition: -1, Offset: -1, Key: key, Value: value}
				if r.TooLarge() {
					reject.Reason = record.TooLarge
				}
				w.produceReject(reject)
				results.AddReject(reject)
				c.unwritten[rows]++
				if out.Updates && key != nil && value != nil {
					outdated[keyID] = true
				}
			}
		}
	}
	for id := range outdated {
		w.committer.Produce(id.topic, byKey, []byte(id.key), nil, nil)
	}
}

// bareErrorBytes of its error are kept in a reject that has to be as small as can be.
const bareErrorBytes = 100

// produceBareReject replaces a reject that was itself refused with one that has only Weir's own headers.
func (w *writer) produceBareReject(r txn.Refusal) {
	start := 0
	for i, h := range r.Headers {
		if h.Key == record.ReasonHeader {
			start = i // the last one: the record's own headers come first
		}
	}
	headers := slices.DeleteFunc(slices.Clone(r.Headers[start:]), func(h kgo.RecordHeader) bool { return h.Key == record.TruncatedHeader || h.Key == record.ReplayHeader })
	for i, h := range headers {
		if h.Key == record.ErrorHeader {
			headers[i].Value = bytes.ToValidUTF8(h.Value[:min(len(h.Value), bareErrorBytes)], nil)
		}
	}
	w.committer.Produce(r.Topic, r.Partition, nil, []byte{}, append(headers, kgo.RecordHeader{Key: record.TruncatedHeader, Value: []byte("true")}))
}
