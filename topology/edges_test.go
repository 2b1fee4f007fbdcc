package topology_test

import (
	"strings"
	"testing"

	"github.com/weir/weir/topology"
)

func TestMistakesInIngestArchivesAndScripts(t *testing.T) {
	for _, c := range []struct{ source, streams, want string }{
		{"listen: 5140", "b: {from: a}", "listen must be a TCP address"},
		{"listen: ':5140', format: avro", "b: {from: a}", "listen takes lines"},
		{"ingest: ture", "b: {from: a}", `did you mean "true"`},
		{"", "b: {from: a, archive: out, to: none}", `cannot have "to: none"`},
		{"", "b: {from: a, archive: out, format: avro}", "a topic of JSON"},
		{"", "b: {from: a, archive: out, to: t}, c: {from: a, to: t}", `it is written by stream "b"`},
		{"", "b: {from: a, archive: 'https://host/bucket'}", "s3://BUCKET/PREFIX"},
		{"", "b: {from: a, archive: 's3://bucket/../x'}", "cannot have an empty part"},
		{"", "b: {from: a, archive: {to: out, time: n}}", `"n" is of type int`},
		{"", "b: {from: a, archive: {to: out, compression: snappy}}", "choose from gzip, zstd, none"},
		{"", "b: {from: a, steps: [script: 'return row +']}", "job:3:52: expected a value"},
		{"", "b: {from: a, steps: [script: {fields: {m: int}}]}", `script needs "code"`},
		{"", "b: {from: a, steps: [script: {code: return row, fields: {m: int}}, filter: n > 0]}", `unknown field "n"`},
	} {
		job := "name: j\nsources: {a: {fields: {n: int}, " + c.source + "}}\nstreams: {" + c.streams + "}"
		if _, err := topology.Parse("job", []byte(job), environment); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngot %v, want %s", job, err, c.want)
		}
	}
}

func TestAnArchiveIsPartitionedByTheEventTime(t *testing.T) {
	job, err := topology.Parse("job", []byte(`
name: j
sources: {a: {fields: {born: time, ts: time}, time: ts}}
streams: {b: {from: a, archive: out}}
reports: {c: {from: b, by: [ts], window: 1m, columns: {n: count(*)}, archive: out}}
`), environment)
	if err != nil {
		t.Fatal(err)
	}
	if all := job.Archived(); len(all) != 2 || all[0].Archive.Layout.Time != "ts" || all[1].Archive.Layout.Time != "window_start" {
		t.Errorf("got %+v", all)
	}
}
