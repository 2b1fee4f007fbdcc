package engine

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// A replayRequest is the last record of the topic of requests, as JSON. It says how far to replay, and never from where.
type replayRequest struct {
	Topic uint64       `json:"topic"` // the incarnation of the rejects topic
	Spans []replaySpan `json:"spans"`
}

// A replaySpan says that a partition of the rejects topic has rejects of a source partition before End.
type replaySpan struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Rejects   int32  `json:"rejects"`
	End       int64  `json:"end"`
}

func (s replaySpan) source() kafka.Partition {
	return kafka.Partition{Topic: s.Topic, Index: s.Partition}
}

// replayed is a source partition's progress through its rejects. Commits share the map, so it is replaced and never changed.
type replayed struct {
	Run     uint64          `json:"run"`               // see record.Replay
	Topic   uint64          `json:"topic,omitempty"`   // the incarnation of the rejects topic
	Offsets map[int32]int64 `json:"offsets,omitempty"` // by its partitions
	Partial *partial        `json:"partial,omitempty"` // of the reject at the offset in partition In
	In      int32           `json:"in,omitempty"`
}

// of forgets the progress through an earlier rejects topic.
func (r replayed) of(rejects kafka.Topic) replayed {
	if r.Topic != incarnation(rejects) {
		return replayed{Run: r.Run}
	}
	return r
}

func (q *replayRequest) owes(s replaySpan, done replayed) bool {
	return done.Topic != q.Topic || done.Offsets[s.Rejects] < s.End
}

// lastRequest returns the last request unless that is before an offset, and the offset after it.
func (in *instance) lastRequest(ctx context.Context, from int64) (request replayRequest, end int64, err error) {
	if found, err := in.cluster.Exists(ctx, in.names.replays); err != nil || !found {
		return request, 0, err
	}
	p := kafka.Partition{Topic: in.names.replays}
	bounds, err := in.cluster.Bounds(ctx, p.Topic)
	if end = bounds[p].End; err != nil || end == from || end == bounds[p].Start {
		return request, end, err
	}
	err = fetch.Replay(ctx, in.cluster, p, end-1, end, func(b *record.Batch) error {
		if len(b.Values) == 0 || json.Unmarshal(b.Values[0], &request) != nil {
			request = replayRequest{}
			in.log.Warn("ignoring a record that is no request for a replay", "topic", p.Topic, "offset", end-1)
		}
		return nil
	})
	return request, end, err
}

// spansIn returns nil if the request speaks of an earlier rejects topic.
func (q *replayRequest) spansIn(rejects kafka.Topic) []replaySpan {
	if q.Topic != incarnation(rejects) {
		return nil
	}
	return slices.DeleteFunc(q.Spans, func(s replaySpan) bool { return s.Rejects < 0 || s.Rejects >= rejects.Partitions })
}
