package processors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// An input decodes a source's records into its flow, and is their provenance.
type input struct {
	*flow.Flow
	source   *plan.Source
	presence *presence
	spec     *format.Spec
	decoder  plan.Decoder

	hasManyTopics bool
	forked        map[string]bool // see forkedNodes

	origin         string
	tick           int64
	records        *record.Batch
	decoded        *format.Decoded
	rows           vec.Selection // that are good
	failures       vec.Failures
	skipped        int
	before, newest int64   // the partition's greatest event time before the batch, and the batch's
	newestBefore   []int64 // by row; filled on demand
	reached        []int64 // by row, after TimeTicks
	rejected       map[Rejection]bool
}

// A Rejection is a node's reject of a batch's record. The record may reach the node as several rows, and is still rejected only once.
type Rejection struct {
	Node string `json:"node"`
	Row  int32  `json:"row"`
}

// A Cursor says how much of a batch is done. The zero value is its start.
type Cursor struct {
	Marks    []byte      `json:"marks,omitempty"` // see flow.Flow.Run
	Rejected []Rejection `json:"rejected,omitempty"`
}

func newInput(f *flow.Flow, source *plan.Source, seen *presence) *input {
	in := &input{Flow: f, source: source, presence: seen, hasManyTopics: source.HasManyTopics(), rejected: map[Rejection]bool{}}
	f.From, in.forked = in, forkedNodes(f.Job, source)
	if source.NewDecoder != nil {
		in.decoder = source.NewDecoder()
	}
	return in
}

// Decode reads a batch into columns. It has no effect yet, and the records are borrowed until Fold.
// It returns the greatest event time of the good records and that of the last, or record.NoTime.
func (w *Worker) Decode(feed plan.Feed, records *record.Batch, now time.Time) (newest, last int64) {
	in := w.inputs[feed.Source.Index]
	if in.spec != feed.Format && in.source.NewDecoder == nil {
		in.spec, in.decoder = feed.Format, decoderOf(feed)
	}
	w.current, in.origin, in.tick, in.records, records.TopicName = in, feed.Origin, feed.Tick, records, feed.Topic
	decoded := in.decoder.Decode(records, in.Batch.Columns)
	if in.decoded = decoded; in.source.OfTable { // which has no event time
		for row := range decoded.Times {
			decoded.Times[row] = record.NoTime
		}
	}
	in.Batch.Rows, in.Times, in.newestBefore = len(records.Values), decoded.Times, in.newestBefore[:0]
	in.reached = in.reached[:0]
	in.failures, in.skipped = append(in.failures[:0], decoded.Failures...), decoded.Skipped
	decoded.ResolveRepeated(records, func(row int32) bool { return !in.isAhead(row, records.WrittenBy(row, now.UnixMilli())) })
	in.keepTimely(decoded.Rows, now)
	in.presence.note(in.source, in.Batch.Columns, decoded.Rows, decoded.Skipped)
	for _, row := range slices.Backward(in.rows) {
		if in.Times[row] != record.NoTime { // a delete has no time
			return in.newest, in.Times[row]
		}
	}
	return in.newest, record.NoTime
}

// TimeTicks gives the decoded records the ticks of their event times, where those are later than the feed's.
// before is the greatest event time of the earlier records in their partition or file.
func (w *Worker) TimeTicks(before int64) {
	in := w.current
	if in.source.TickStep == 0 {
		return
	}
	in.reached = vec.Resize(in.reached, in.Batch.Rows)
	for _, row := range in.rows {
		before = max(before, in.Times[row])
		in.reached[row] = before
	}
}

// Adopt makes a cursor that another version of the job has left in the decoded batch fit this one, if it can.
func (w *Worker) Adopt(cursor *Cursor) (ok bool) {
	cursor.Marks, ok = w.current.Adopt(cursor.Marks)
	return ok
}

// Fold runs the decoded batch through the streams and into the operators' senders. before is the greatest
// event time of the partition's earlier records. It yields once it has made about room bytes, unless that is 0.
// To go on, decode the same records again and call it with the same cursor.
func (w *Worker) Fold(before int64, cursor *Cursor, room int, out *record.Results) operator.Status {
	if a := w.audience; a != nil {
		all, own := out, new(record.Results)
		defer a.pass(all, own, func(*record.Rows) bool { return a.only != nil })
		out = own
	}
	in := w.current
	in.before, in.Results = before, out
	clear(in.rejected)
	for _, r := range cursor.Rejected {
		in.rejected[r] = true
	}
	if cursor.Marks == nil {
		in.failures.Settle()
		for _, f := range in.failures {
			in.Reject(f.Row, batch.Reject(in.source.Name, record.Decode, f.Err))
		}
		out.Read, out.Skipped, out.Undecoded = out.Read+int64(in.Batch.Rows), out.Skipped+int64(in.skipped), out.Undecoded+int64(len(in.failures))
	}
	marks, done := in.Run(in.rows, cursor.Marks, room)
	*cursor, in.records, in.Results = Cursor{}, nil, nil
	if !done {
		// The rows that are under way are the last, so a caller with little room can keep the end of this list.
		*cursor = Cursor{marks, slices.SortedFunc(maps.Keys(in.rejected), func(a, b Rejection) int { return cmp.Compare(a.Row, b.Row) })}
	}
	return operator.Status(done)
}

// Truncation returns the offset of a record in the decoded batch that empties its table, if there is one.
func (w *Worker) Truncation() (offset int64, found bool) {
	in := w.current
	for i := 0; in.decoded.Ops != nil && i < len(in.rows); i++ {
		if row := in.rows[i]; in.decoded.Ops[row] == format.OpTruncate {
			return in.records.Offsets[row], true
		}
	}
	return 0, false
}

// Refuse rejects all of the decoded batch, in place of Fold.
func (w *Worker) Refuse(err error, out *record.Results) {
	in := w.current
	in.Results = out
	clear(in.rejected)
	for row := range int32(in.Batch.Rows) {
		r := batch.Reject(in.source.Name, record.Decode, err)
		r.Replay.Missed = record.MissedSome
		in.Reject(row, r)
	}
}

// keepTimely selects the rows that are not too far ahead, and finds the newest.
func (in *input) keepTimely(rows vec.Selection, now time.Time) {
	kept, newest := in.rows[:0], int64(shuffle.Never)
	clock, times, records := now.UnixMilli(), in.Times, in.records
	for _, row := range rows {
		if t, written := times[row], records.WrittenBy(row, clock); in.isAhead(row, written) {
			in.failures.Add(row, in.futureError(t, written*int64(time.Millisecond), written < clock))
		} else {
			kept, newest = append(kept, row), max(newest, t)
		}
	}
	in.rows, in.newest = kept, newest
}

// isAhead reports whether a row's event time is more than max_ahead after a time in milliseconds.
func (in *input) isAhead(row int32, milliseconds int64) bool {
	t, reference := in.Times[row], milliseconds*int64(time.Millisecond)
	return t > reference && t-reference > int64(in.source.MaxAhead)
}

func (in *input) futureError(t, reference int64, ofRecord bool) error {
	what := "the clock"
	if ofRecord && !in.Bounded {
		what = "its Kafka timestamp"
	}
	return batch.Refuse(record.Future, "%s: %s is more than max_ahead (%s) ahead of %s, %s", in.TimeName(), in.TimeText(t), in.source.MaxAhead, what, in.TimeText(reference))
}

func (in *input) TimeName() string {
	if in.source.NewDecoder != nil || in.source.Time != nil {
		return "the event time"
	}
	if in.spec.TimeField < 0 {
		return "$timestamp"
	}
	return in.spec.Fields[in.spec.TimeField].Name
}

func (in *input) WatermarkAt(row int32) int64 {
	if len(in.newestBefore) == 0 {
		in.newestBefore = vec.Resize(in.newestBefore, in.Batch.Rows)
		newest := in.before
		for _, row := range in.rows {
			in.newestBefore[row], newest = newest, max(newest, in.Times[row])
		}
	}
	return in.Watermark(in.source, in.newestBefore[row])
}

func (in *input) HighestWatermark() int64 { return in.Watermark(in.source, max(in.before, in.newest)) }

// Records implements flow.Originals.
func (in *input) Records() *record.Batch { return in.records }

func (in *input) Change(row int32, _ uint64) (tick, weight int64) {
	if len(in.reached) == 0 {
		return in.tick, 1
	}
	return in.source.TickAt(in.tick, in.reached[row]), 1
}

// Reached implements alert.Records.
func (in *input) Reached() []int64 { return in.reached }

// Decoded implements upsert.Records.
func (in *input) Decoded() (_ *record.Batch, _ *format.Decoded, topic uint64) {
	if in.hasManyTopics {
		topic = xxh3.HashString(in.records.TopicName)
	}
	return in.records, in.decoded, topic
}

func (in *input) Partition() int32 { return in.records.Partition }

func (in *input) AppendOrder(dst []byte, row int32) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(in.source.Index))
	if in.hasManyTopics {
		dst = binary.BigEndian.AppendUint64(dst, xxh3.HashString(in.records.TopicName))
	}
	dst = keyspace.AppendOrdinal(keyspace.AppendOrdinal(dst, uint64(in.records.Partition)), uint64(in.records.Offsets[row]))
	if part := in.records.Part(row); part > 0 {
		dst = keyspace.AppendOrdinal(dst, uint64(part))
	}
	if len(in.records.Elements) > 0 {
		return keyspace.AppendOrdinal(dst, uint64(in.records.Elements[row]))
	}
	return dst
}

func (in *input) Reject(row int32, r record.Reject) {
	if in.rejected[Rejection{r.Node, row}] {
		return
	}
	in.rejected[Rejection{r.Node, row}] = true
	records := in.records
	r.Error += records.Place(row)
	r.Origin, r.Partition, r.Offset, r.Value = in.origin, records.Partition, records.Offsets[row], bytes.Clone(records.Values[row])
	if records.Objects != nil {
		r.Value = records.Objects.Text(row)
	}
	if len(records.Keys) > 0 {
		r.Key, r.Headers = bytes.Clone(records.Keys[row]), slices.Clone(records.Headers[row])
		r.Replay.Timestamp = records.Timestamps[row]
	}
	if in.forked[r.Node] || !in.isWholeRecord(row) {
		r.Replay.Missed = record.MissedSome
	}
	in.Results.AddReject(r)
}

// isWholeRecord reports whether a row is the only one of its record.
func (in *input) isWholeRecord(row int32) bool {
	records := in.records
	if part := records.Part(row); part != 1 {
		return part == 0
	}
	if int(row)+1 < len(records.Offsets) {
		return records.Offsets[row+1] != records.Offsets[row]
	}
	return !records.HasMoreRows()
}
