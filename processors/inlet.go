package processors

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
)

// An inlet decodes a source's records into its flow.
type inlet struct {
	*flow
	source  *plan.Source
	spec    *format.Spec
	decoder plan.Decoder

	origin         string
	records        *record.Batch
	before, newest int64   // the partition's greatest event time before the batch, and the batch's
	newestBefore   []int64 // by row; filled on demand
	rejected       map[rejection]bool
}

// A record may reach a node as several rows, and is still rejected by it only once.
type rejection struct {
	node string
	row  int32
}

func newInlet(flow *flow, source *plan.Source) *inlet {
	in := &inlet{flow: flow, source: source, rejected: map[rejection]bool{}}
	if flow.from = in; source.NewDecoder != nil {
		in.decoder = source.NewDecoder()
	}
	return in
}

// Decode reads a batch into columns, and rejects what the source cannot take. It returns the
// greatest event time among the rest. Call Fold next; the records are borrowed until then.
func (f *Folder) Decode(feed plan.Feed, records *record.Batch, now time.Time, out *record.Results) (newest int64) {
	in := f.inlets[feed.Source.Index]
	if in.spec != feed.Format && in.source.NewDecoder == nil {
		in.spec, in.decoder = feed.Format, feed.Format.Decoder()
	}
	f.current, f.results, in.origin, in.records = in, out, feed.Origin, records
	clear(in.rejected)
	decoded := in.decoder.Decode(records, in.batch.Columns)
	in.batch.Rows, in.times, in.newestBefore = len(records.Values), decoded.Times, in.newestBefore[:0]
	in.failures = append(in.failures[:0], decoded.Failures...)
	decoded.ResolveRepeated(records, func(row int32) bool { return !in.isAhead(row, in.records.WrittenBy(row, now.UnixMilli())) })
	in.keepTimely(decoded.Rows, now)
	f.program.presences[in.source.Index].note(in.source, in.batch.Columns, decoded.Rows)

	in.failures.Settle()
	in.flow.reject(in.source.Name, record.Decode, in.failures)
	out.Read += int64(len(records.Values))
	out.Skipped += int64(decoded.Skipped)
	out.Undecoded += int64(len(in.failures))
	return in.newest
}

// Last returns the event time of the decoded batch's last good record, or record.NoTime.
func (f *Folder) Last() int64 {
	if rows := f.current.root.rows; len(rows) > 0 {
		return f.current.times[rows[len(rows)-1]]
	}
	return record.NoTime
}

// Fold runs the decoded batch through the streams and into the shuffle. before is the greatest
// event time of the partition's earlier records.
func (f *Folder) Fold(before int64) {
	in := f.current
	in.before = before
	in.run()
	in.records, f.results = nil, nil
}

// keepTimely selects the rows that are not too far ahead, and finds the newest.
func (in *inlet) keepTimely(rows vec.Selection, now time.Time) {
	kept, newest := in.root.rows[:0], int64(shuffle.Never)
	clock, times, records := now.UnixMilli(), in.times, in.records
	for _, row := range rows {
		if t, written := times[row], records.WrittenBy(row, clock); in.isAhead(row, written) {
			in.failures.Add(row, in.futureError(t, written*int64(time.Millisecond), written < clock))
		} else {
			kept, newest = append(kept, row), max(newest, t)
		}
	}
	in.root.rows, in.newest = kept, newest
}

// isAhead reports whether a row's event time is more than max_ahead after a time in milliseconds.
func (in *inlet) isAhead(row int32, milliseconds int64) bool {
	t, reference := in.times[row], milliseconds*int64(time.Millisecond)
	return t > reference && t-reference > int64(in.source.MaxAhead)
}

func (in *inlet) futureError(t, reference int64, ofRecord bool) error {
	what := "the clock"
	if ofRecord && !in.program.run.Bounded {
		what = "its Kafka timestamp"
	}
	return reasoned{record.Future, fmt.Errorf("%s: %s is more than max_ahead (%s) ahead of %s, %s",
		in.timeName(), in.program.timeText(t), in.source.MaxAhead, what, in.program.timeText(reference))}
}

func (in *inlet) timeName() string {
	if in.source.NewDecoder != nil {
		return "the event time"
	}
	if in.spec.TimeField < 0 {
		return "$timestamp"
	}
	return in.spec.Fields[in.spec.TimeField].Name
}

func (in *inlet) watermarkAt(row int32) int64 {
	if len(in.newestBefore) == 0 {
		in.newestBefore = vec.Resize(in.newestBefore, in.batch.Rows)
		newest := in.before
		for _, row := range in.root.rows {
			in.newestBefore[row], newest = newest, max(newest, in.times[row])
		}
	}
	return in.program.Watermark(in.source, in.newestBefore[row])
}

func (in *inlet) highestWatermark() int64 {
	return in.program.Watermark(in.source, max(in.before, in.newest))
}

func (in *inlet) partition() int32 { return in.records.Partition }

func (in *inlet) appendOrder(dst []byte, row int32) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(in.source.Index))
	dst = appendOrdinal(appendOrdinal(dst, uint64(in.records.Partition)), uint64(in.records.Offsets[row]))
	if part := in.records.Part(row); part > 0 {
		return appendOrdinal(dst, uint64(part))
	}
	return dst
}

func (in *inlet) reject(row int32, r record.Reject) {
	if in.rejected[rejection{r.Node, row}] {
		return
	}
	in.rejected[rejection{r.Node, row}] = true
	records := in.records
	r.Error += records.Place(row)
	r.Origin, r.Partition, r.Offset, r.Value = in.origin, records.Partition, records.Offsets[row], bytes.Clone(records.Values[row])
	if records.Objects != nil {
		r.Value = records.Objects.Text(row)
	}
	if len(records.Keys) > 0 {
		r.Key, r.Headers = bytes.Clone(records.Keys[row]), slices.Clone(records.Headers[row])
	}
	in.folder.results.AddReject(r)
}
