package format

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/registry"
)

// declare reads fields written as "name:type" or "name:type:from". A name that starts with "_" is unused.
func declare(fields ...string) []Field {
	var declared []Field
	for _, text := range fields {
		parts := append(strings.SplitN(text, ":", 3), "")
		name, unused := strings.CutPrefix(parts[0], "_")
		f := Field{Name: name, Used: !unused, From: parts[2], Type: vec.Time, Layout: parts[1]}
		if t, err := ParseType(parts[1]); err == nil {
			f.Type, f.Layout = t, ""
		}
		declared = append(declared, f)
	}
	return declared
}

func source(kind Kind, fields ...string) Config {
	return Config{Kind: kind, Fields: declare(fields...), TimeField: -1}
}

func (c Config) with(change func(*Config)) Config {
	change(&c)
	return c
}

func mustCompile(t testing.TB, c Config) *Spec {
	t.Helper()
	s, problems := Compile(c)
	if problems != nil {
		t.Fatalf("Compile: %v", problems)
	}
	return s
}

func newColumns(s *Spec) []*vec.Vector {
	columns := make([]*vec.Vector, len(s.Fields))
	for i, f := range s.Fields {
		if f.Used {
			columns[i] = new(vec.Vector)
		}
	}
	return columns
}

func batchOf(values ...string) *record.Batch {
	b := new(record.Batch)
	for i, value := range values {
		b.Values = append(b.Values, []byte(value))
		b.Offsets = append(b.Offsets, int64(i))
		b.Timestamps = append(b.Timestamps, 1000)
	}
	return b
}

const skipped = "skipped"

// outcomes gives for each record its used values joined by "|", or "!" and its error, or skipped.
func outcomes(s *Spec, d *Decoder, in *record.Batch) []string {
	columns := newColumns(s)
	decoded := d.Decode(in, columns)
	results := make([]string, len(in.Values))
	for i := range results {
		results[i] = skipped
	}
	for _, row := range decoded.Rows {
		var values []string
		for _, v := range columns {
			switch {
			case v == nil:
			case v.IsNull(row):
				values = append(values, "∅")
			default:
				values = append(values, string(AppendText(nil, v, row, time.UTC)))
			}
		}
		results[row] = strings.Join(values, "|")
	}
	for _, failure := range decoded.Failures {
		results[failure.Row] = "!" + failure.Err.Error()
	}
	return results
}

// matches compares an outcome with what is wanted, which for an error is any part of its text.
func matches(got, want string) bool {
	if part, isError := strings.CutPrefix(want, "!"); isError {
		return strings.HasPrefix(got, "!") && strings.Contains(got, part)
	}
	return got == want
}

// expect decodes each record of the record-outcome pairs twice, so that a learned shape reads it too.
func expect(t *testing.T, c Config, pairs ...string) {
	t.Helper()
	expectWith(t, nil, c, pairs...)
}

func expectWith(t *testing.T, client *registry.Client, c Config, pairs ...string) {
	t.Helper()
	s := mustCompile(t, c)
	var records []string
	for i := 0; i < len(pairs); i += 2 {
		records = append(records, pairs[i], pairs[i])
	}
	for i, got := range outcomes(s, s.Decoder().With(client), batchOf(records...)) {
		if want := pairs[i|1]; !matches(got, want) {
			t.Errorf("%.200q:\n got %s\nwant %s", records[i], got, want)
		}
	}
}
