package processors

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/intern"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
)

// A Folder is one worker's share of tier 1. It takes batches of any source and partition.
type Folder struct {
	program  *Program
	sources  []*sourceFolder
	reports  []*reportFolder
	current  *sourceFolder // of the batch between Decode and Fold
	combiner combiner
}

// A sourceFolder is a source's graph, and the batch that is in it.
type sourceFolder struct {
	graph
	program *Program
	source  *plan.Source
	spec    *format.Spec
	decoder *format.Decoder
	streams map[*plan.Stream]*selection

	origin         string
	records        *record.Batch
	results        *record.Results
	before, newest int64   // the partition's greatest event time before the batch, and the batch's
	newestBefore   []int64 // by row; filled on demand
	failures       vec.Failures
}

// NewFolder returns a worker's tier 1.
func (p *Program) NewFolder() *Folder {
	f := &Folder{program: p, reports: make([]*reportFolder, len(p.reports))}
	f.combiner.keys = intern.NewStrings()
	for _, source := range p.job.Sources {
		s := &sourceFolder{program: p, source: source, streams: map[*plan.Stream]*selection{}}
		s.root = newSelection(nil)
		s.streams[nil] = s.root
		s.batch.Columns = newVectors(source.Slots)
		f.sources = append(f.sources, s)
	}
	for _, stream := range p.job.Streams {
		f.sources[stream.Input.Source.Index].addStream(stream)
	}
	// Reports without a where go first, because the others can use their groupings.
	for _, filtered := range []bool{false, true} {
		for i, r := range p.reports {
			if (r.Where != nil) == filtered {
				f.reports[i] = f.sources[r.Input.Source.Index].addReport(r)
			}
		}
	}
	return f
}

func newVectors(n int) []*vec.Vector {
	vectors := make([]*vec.Vector, n)
	for i := range vectors {
		vectors[i] = new(vec.Vector)
	}
	return vectors
}

// Decode reads a batch into columns, and rejects what the source cannot take. It returns the
// greatest event time among the rest. Call Fold next; the records are borrowed until then.
func (f *Folder) Decode(in plan.Feed, records *record.Batch, now time.Time, out *record.Results) (newest int64) {
	s := f.sources[in.Source.Index]
	if s.spec != in.Format {
		s.spec, s.decoder = in.Format, in.Format.Decoder()
	}
	f.current, s.origin, s.records, s.results = s, in.Origin, records, out
	decoded := s.decoder.Decode(records, s.batch.Columns)
	s.batch.Rows, s.times, s.newestBefore = len(records.Values), decoded.Times, s.newestBefore[:0]
	s.failures = append(s.failures[:0], decoded.Failures...)
	s.keepTimely(decoded.Rows, now)

	s.failures.Settle()
	s.reject(s.source.Name, record.Decode, s.failures)
	out.Read += int64(len(records.Values))
	out.Skipped += int64(decoded.Skipped)
	out.Undecoded += int64(len(s.failures))
	return s.newest
}

// keepTimely selects the rows that are not too far ahead, and finds the newest.
func (s *sourceFolder) keepTimely(rows vec.Selection, now time.Time) {
	kept, newest := s.root.rows[:0], int64(shuffle.Never)
	clock, times, timestamps := now.UnixMilli(), s.times, s.records.Timestamps
	for _, row := range rows {
		// As an unsigned number a missing timestamp, -1, is later than the clock.
		reference := int64(min(uint64(timestamps[row]), uint64(clock))) * int64(time.Millisecond)
		if t := times[row]; t > reference && t-reference > int64(s.source.MaxAhead) {
			s.failures.Add(row, s.futureError(t, reference, timestamps[row] >= 0 && timestamps[row] < clock))
		} else {
			kept, newest = append(kept, row), max(newest, t)
		}
	}
	s.root.rows, s.newest = kept, newest
}

func (s *sourceFolder) futureError(t, reference int64, ofRecord bool) error {
	what := "the clock"
	if ofRecord && !s.program.run.Bounded {
		what = "its Kafka timestamp"
	}
	return reasoned{record.Future, fmt.Errorf("%s: %s is more than max_ahead (%s) ahead of %s, %s",
		s.timeName(), s.program.timeText(t), s.source.MaxAhead, what, s.program.timeText(reference))}
}

func (s *sourceFolder) timeName() string {
	if s.spec.TimeField < 0 {
		return "$timestamp"
	}
	return s.spec.Fields[s.spec.TimeField].Name
}

// Fold runs the decoded batch through the streams and into the reports. before is the greatest
// event time of the partition's earlier records.
func (f *Folder) Fold(before int64) {
	s := f.current
	s.before = before
	for _, step := range s.steps {
		step()
	}
	s.records, s.results = nil, nil
}

// watermarkAt returns the partition's watermark as it stood when a row was read.
func (s *sourceFolder) watermarkAt(row int32) int64 {
	if len(s.newestBefore) == 0 {
		s.newestBefore = vec.Resize(s.newestBefore, s.batch.Rows)
		newest := s.before
		for _, row := range s.root.rows {
			s.newestBefore[row], newest = newest, max(newest, s.times[row])
		}
	}
	return s.program.Watermark(s.source, s.newestBefore[row])
}

// Bytes is the memory that the partials take, flushed and packed too.
func (f *Folder) Bytes() (n int) {
	for _, r := range f.reports {
		n += 2 * r.keyBytes
	}
	for _, s := range f.sources {
		for _, t := range s.tables {
			n += t.Bytes()
		}
	}
	return n
}

// reasoned is a failure whose reason is not that of the step where it came up.
type reasoned struct {
	reason record.Reason
	error
}

func reasonOf(err error, usual record.Reason) record.Reason {
	r, _ := errors.AsType[reasoned](err)
	switch {
	case errors.Is(err, format.ErrTooLarge):
		return record.TooLarge
	case errors.Is(err, format.ErrFuture):
		return record.Future
	}
	return cmp.Or(r.reason, usual)
}

func (s *sourceFolder) reject(node string, usual record.Reason, failures vec.Failures) {
	in := s.records
	for _, f := range failures {
		reject := record.Reject{
			Reason: reasonOf(f.Err, usual), Error: f.Err.Error(), Node: node, Records: 1,
			Origin: s.origin, Partition: in.Partition, Offset: in.Offsets[f.Row], Value: bytes.Clone(in.Values[f.Row]),
		}
		if len(in.Keys) > 0 {
			reject.Key, reject.Headers = bytes.Clone(in.Keys[f.Row]), slices.Clone(in.Headers[f.Row])
		}
		s.results.AddReject(reject)
	}
}

// A namedValue is a value as one node knows it. Nodes share values, but not their names for them.
type namedValue struct {
	*value
	name string
}

func (v namedValue) addFailures(to *vec.Failures) {
	for _, f := range v.failures {
		to.Add(f.Row, fmt.Errorf("%s: %w", v.name, f.Err))
	}
}

func (p *Program) timeText(t int64) string {
	return time.Unix(0, t).In(p.job.Zone).Format(time.RFC3339Nano)
}

// checkSize refuses a row that its topic would not take.
func (p *Program) checkSize(out *plan.Output, key, value []byte) error {
	if size := len(key) + len(value); p.run.RowBytes != nil && size > p.run.RowBytes[out.Index] {
		return reasoned{record.TooLarge, fmt.Errorf("the row takes %d bytes, and max.message.bytes of topic %s leaves room for %d", size, out.Topic, p.run.RowBytes[out.Index])}
	}
	return nil
}
