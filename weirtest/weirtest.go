// Package weirtest tests a dataflow or a job file step by step: push records, advance time, check rows.
//
// It runs the same processors and store as production does, with no broker. Each call returns once all
// that follows from it is written, so a test never sleeps. The clock plays no part.
package weirtest

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/goapi/extension"
	"github.com/weir/weir/internal/lang/plan"
)

// A Tester is one run, which lasts until its test ends. Each source has one partition.
//
// A mistake, such as an unknown name, ends the test. So does a reject that the test never asked for with [Tester.Rejects].
type Tester struct {
	t       testing.TB
	job     *plan.Job
	sources []*dataflow.Source // nil for a job file
	run     *engine.Local
	taken   *collector
	offsets map[string]int64
	now     time.Time
	bounded bool
	ended   bool
}

// Dataflow starts a test of a dataflow. Its sources read only what is pushed, and what it writes to
// topics is kept for [Tester.Rows]. Its other sinks work as ever. If all its sources are bounded, so is the test.
func Dataflow(t testing.TB, d *weir.Dataflow) *Tester {
	t.Helper()
	graph := (*dataflow.Graph)(d)
	job, err := graph.Job()
	if err != nil {
		t.Fatal(err)
	}
	return (&Tester{t: t, job: job, sources: graph.Sources(), bounded: graph.Bounded()}).start()
}

// Job starts a test of the job file at path, as it would run on Kafka.
func Job(t testing.TB, path string, extensions ...weir.Extension) *Tester {
	t.Helper()
	var list []extension.Extension
	for _, e := range extensions {
		list = append(list, extension.Extension(e))
	}
	all, err := extension.Collect(list)
	if err != nil {
		t.Fatal(err)
	}
	job, err := all.Load(path, os.LookupEnv)
	if err != nil {
		t.Fatal(err)
	}
	return (&Tester{t: t, job: job}).start()
}

const testMemory = 64 << 20

func (t *Tester) start() *Tester {
	t.t.Helper()
	t.taken, t.offsets, t.now = &collector{rows: map[*plan.Output][]string{}, current: map[*plan.Output]map[string]string{}}, map[string]int64{}, time.Unix(0, 0)
	for _, source := range t.job.Sources {
		source.MaxAhead = math.MaxInt64
	}
	var err error
	t.run, err = engine.OpenLocal(t.t.Context(), t.job, plan.Run{Bounded: t.bounded}, t.taken, engine.Tuning{Workers: 1, Memory: testMemory})
	t.must(err)
	t.t.Cleanup(func() {
		if err := t.run.Close(); err != nil {
			t.t.Error(err)
		}
		for _, r := range t.Rejects() {
			t.t.Errorf("%s rejected %s (%s): %s", r.Step, r.Value, r.Reason, r.Cause)
		}
	})
	return t
}

func (t *Tester) must(err error) {
	t.t.Helper()
	if err != nil {
		t.t.Fatal(err)
	}
}

// Push gives records to a source, or to a job's table. Each is a value of a dataflow's source's own
// type, the text of a record as a string or a []byte, or else something to marshal as JSON. A [Record]
// adds a Kafka key to any of those, or is a tombstone. Changing rows take the records of one call together.
//
// Event time moves on with them, less the source's lateness. Their Kafka timestamp is the time last
// given to [Tester.Advance], and at first the Unix epoch.
func (t *Tester) Push(source string, records ...any) {
	t.t.Helper()
	t.mustBeOpen()
	sources := t.job.Feedable()
	to := sources[find(t, "source", source, sources, func(s *plan.Source) string { return s.Name })]
	for _, r := range records {
		keyed, hasKey := r.(Record)
		if hasKey {
			r = keyed.Value
		}
		var objects record.Objects
		var value []byte
		if !hasKey || r != nil {
			objects, value = t.encode(to, r)
		}
		var key []byte
		if keyed.Key != nil {
			key = t.text(keyed.Key, true)
		}
		offset, timestamp := t.offsets[source], t.now.UnixMilli()
		t.offsets[source]++
		t.must(t.run.Push(t.t.Context(), to, func(b *record.Batch) {
			b.Objects, b.Values, b.Offsets, b.Timestamps = objects, append(b.Values, value), append(b.Offsets, offset), append(b.Timestamps, timestamp)
			if hasKey {
				b.Keys, b.Headers = append(b.Keys, key), append(b.Headers, nil)
			}
		}))
	}
	t.must(t.run.Advance(t.t.Context(), nil))
}

func (t *Tester) encode(to *plan.Source, r any) (record.Objects, []byte) {
	t.t.Helper()
	if t.sources != nil {
		source := t.sources[to.Index]
		if objects := source.Wrap(r); objects != nil {
			return objects, nil
		} else if !source.IsEncoded() {
			t.t.Fatalf("source %s takes no %T", to.Name, r)
		}
	}
	return nil, t.text(r, to.OfTable)
}

// text encodes a key or a value. With anyString, every type of string is its own bytes, as a table reads it.
func (t *Tester) text(r any, anyString bool) []byte {
	t.t.Helper()
	switch r := r.(type) {
	case string:
		return []byte(r)
	case []byte:
		return bytes.Clone(r)
	}
	if v := reflect.ValueOf(r); v.Kind() == reflect.String && anyString && !codec.HasOwnJSON(v.Type()) {
		return []byte(v.String())
	}
	text, err := json.Marshal(r)
	t.must(err)
	return text
}

// Advance moves every source's watermark on to a time. The windows that end by then close, and the
// timers before it fire.
func (t *Tester) Advance(to time.Time) {
	t.t.Helper()
	t.mustBeOpen()
	nanos, ok := dataflow.Nanos(to)
	if t.bounded {
		t.t.Fatal("the dataflow's sources are all bounded, so time moves on only at their end: call End")
	} else if !ok || to.Before(t.now) {
		t.t.Fatalf("cannot advance from %v to %v", t.now.UTC(), to)
	}
	t.now = to
	for _, source := range t.job.Sources {
		t.run.Raise(source, nanos)
	}
	t.must(t.run.Advance(t.t.Context(), nil))
}

// End ends the input, which closes all that is open.
func (t *Tester) End() {
	t.t.Helper()
	t.mustBeOpen()
	t.ended = true
	t.must(t.run.Finish(t.t.Context()))
}

func (t *Tester) mustBeOpen() {
	t.t.Helper()
	if t.ended {
		t.t.Fatal("the input has ended")
	}
}

// Rows returns the values that a job's node or a dataflow's topic has been given since the last call
// for it. A tombstone is "null".
func (t *Tester) Rows(name string) (rows []string) {
	t.t.Helper()
	for _, out := range t.outputs(name) {
		rows = append(rows, t.taken.rows[out]...)
		delete(t.taken.rows, out)
	}
	return rows
}

// outputs returns those of a name, of which there is at least one.
func (t *Tester) outputs(name string) []*plan.Output {
	t.t.Helper()
	nameOf := func(out *plan.Output) string {
		if t.job.InGo {
			return out.Topic
		}
		return out.Node
	}
	outputs := slices.DeleteFunc(slices.Clone(t.job.Outputs), func(out *plan.Output) bool { return !out.HasTopic() })
	find(t, "output", name, outputs, nameOf)
	return slices.DeleteFunc(outputs, func(out *plan.Output) bool { return nameOf(out) != name })
}

// Expect fails the test unless [Tester.Rows] returns just these, in any order.
func (t *Tester) Expect(name string, want ...string) {
	t.t.Helper()
	got, want := slices.Sorted(slices.Values(t.Rows(name))), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.t.Errorf("%s got %d rows:\n%s\nwant %d:\n%s", name, len(got), strings.Join(got, "\n"), len(want), strings.Join(want, "\n"))
	}
}

// Rejects returns the rejects since the last call.
func (t *Tester) Rejects() (rejects []weir.Reject) {
	rejects, t.taken.rejects = t.taken.rejects, nil
	return rejects
}

func find[T any](t *Tester, what, name string, among []T, nameOf func(T) string) int {
	t.t.Helper()
	var names []string
	for _, item := range among {
		names = append(names, nameOf(item))
	}
	i := slices.Index(names, name)
	if i < 0 {
		t.t.Fatalf("there is no %s %q, only %q", what, name, names)
	}
	return i
}

// A collector keeps what the run writes.
type collector struct {
	rows    map[*plan.Output][]string
	current map[*plan.Output]map[string]string // of those with updates
	rejects []weir.Reject
}

// Records implements engine.RecordSink.
func (c *collector) Records(out *plan.Output, rows *record.Rows) error {
	if c.current[out] == nil {
		c.current[out] = map[string]string{}
	}
	for key, value := range rows.All() {
		if value == nil {
			delete(c.current[out], string(key))
		} else if out.Updates {
			c.current[out][string(key)] = string(value)
		}
		if err := c.Row(out, value); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) Row(out *plan.Output, value []byte) error {
	if value == nil {
		value = []byte("null")
	}
	c.rows[out] = append(c.rows[out], string(value))
	return nil
}

func (c *collector) Reject(r record.Reject) error {
	c.rejects = append(c.rejects, weir.Reject(dataflow.RejectOf(r)))
	return nil
}
