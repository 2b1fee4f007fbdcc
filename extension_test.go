package weir_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/goapi/extension"
	"github.com/weir/weir/weirtest"
)

func writeJob(t *testing.T, nodes string) string {
	path := filepath.Join(t.TempDir(), "job.yaml")
	const sources = "name: job\nsources: {in: {fields: {n: int, user_id: string, tags: list(string), at: time}}}\n"
	if err := os.WriteFile(path, []byte(sources+nodes), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func tagger() weir.Extension {
	type in struct {
		Count  int `weir:"n"`
		UserID *string
		Tags   []string
		At     time.Time
	}
	type out struct {
		N      float64
		Tag    string
		Known  bool
		Later  *time.Time
		Counts []int64
	}
	return weir.Processor("tagger", func(row in, emit func(out)) error {
		for _, tag := range row.Tags {
			o := out{N: math.Sqrt(float64(row.Count)), Tag: tag, Known: row.UserID != nil, Counts: []int64{int64(len(tag))}}
			if o.Known {
				o.Later = new(row.At.Add(time.Hour))
			}
			emit(o)
		}
		panicAt13(row.Count)
		return nil
	})
}

func TestAProcessorInAJobFile(t *testing.T) {
	job := weirtest.Job(t, writeJob(t, "streams: {out: {from: in, steps: [{use: tagger}, {select: [user_id, n, tag, known, later, counts]}]}}"), tagger())
	const rest = `"tags":["a","bc"],"at":"2026-03-02T12:00:00Z"}`
	job.Push("in", `{"n":4,"user_id":"u",`+rest, `{"n":9,`+rest)
	job.Expect("out",
		`{"user_id":"u","n":2,"tag":"a","known":true,"later":"2026-03-02T13:00:00Z","counts":[1]}`,
		`{"user_id":"u","n":2,"tag":"bc","known":true,"later":"2026-03-02T13:00:00Z","counts":[2]}`,
		`{"user_id":null,"n":3,"tag":"a","known":false,"later":null,"counts":[1]}`,
		`{"user_id":null,"n":3,"tag":"bc","known":false,"later":null,"counts":[2]}`)
	for n, cause := range map[string]string{"13": "use tagger: panic at .*unlucky", "null": "n: it is null", "-1": "use tagger: n: .*finite"} {
		job.Push("in", `{"n":`+n+`,`+rest)
		oneReject(t, job.Rejects(), "eval", cause, `"n":`+n)
	}
	job.Expect("out")
}

func TestFunctionsAndAggregatesInAJobFile(t *testing.T) {
	unlucky := func(n int) (int, error) { return panicAt13(n), nil }
	job := weirtest.Job(t, writeJob(t, `
reports:
  sums:
    from: in
    by: [user_id]
    window: 1m
    columns:
      rows: count(*)
      a: total(plus(n, 0))
      b: total(n - 1)
      none: total(n) filter (where n < 0)
      all: total(rows) over ()
`),
		weir.Function("plus", func(args struct{ A, B int }) (int, error) { return panicAt13(args.A-100) + 100 + args.B, nil }),
		weir.Aggregate("total", func(s, n int) (int, error) { return s + panicAt13(n), nil }, func(a, b int) (int, error) {
			return panicAt13(a+b-1000) + 1000, nil
		}, func(s int) (int, error) {
			_, err := unlucky(s - 2000)
			return s, err
		}))
	job.Push("in", `{"user_id":"a","n":1}`, `{"user_id":"a","n":2}`)
	for n, cause := range map[string]string{"113": "plus", "13": `total\(plus\(n, 0\)\)`, "14": `total\(n - 1\)`} {
		job.Push("in", `{"user_id":"a","n":`+n+`}`)
		oneReject(t, job.Rejects(), "eval", cause+".*unlucky", n)
	}
	job.Advance(time.Unix(60, 0))
	job.Expect("sums", `{"window_start":"1970-01-01T00:00:00Z","window_end":"1970-01-01T00:01:00Z","user_id":"a","rows":2,"a":3,"b":1,"none":null,"all":2}`)

	job.Push("in", `{"user_id":"merge","n":1000}`)
	job.Push("in", `{"user_id":"merge","n":3}`, `{"user_id":"merge","n":10}`)
	job.Advance(time.Unix(120, 0))
	oneReject(t, job.Rejects(), "eval", "unlucky", "merge")
	job.Push("in", `{"user_id":"finish","n":2013}`)
	job.End()
	oneReject(t, job.Rejects(), "eval", "unlucky", "finish")
	job.Expect("sums")
}

func TestMistakesInExtensions(t *testing.T) {
	identity := func(n int) (int, error) { return n, nil }
	for want, e := range map[string]weir.Extension{
		`the function "SUM": "SUM" is the name of a built-in`: weir.Function("SUM", identity),
		"job files have no type for uint8":                    weir.Function("f", func(uint8) (int, error) { return 0, nil }),
		`the processor "p": int is no struct`:                 weir.Processor("p", func(int, func(struct{})) error { return nil }),
		`the aggregate "a": error is an interface`: weir.Aggregate("a", func(error, int) (error, error) { return nil, nil },
			func(error, error) (error, error) { return nil, nil }, func(error) (int, error) { return 0, nil }),
		"given twice": tagger(),
	} {
		if _, err := extension.Collect([]extension.Extension{extension.Extension(tagger()), extension.Extension(e)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	all, _ := extension.Collect([]extension.Extension{extension.Extension(tagger())})
	for steps, want := range map[string]string{
		"{use: taggre}":                          `job.yaml:3:41: unknown processor "taggre"; did you mean "tagger"?`,
		"{select: [n, tags, at]}, {use: tagger}": `tagger needs a field "user_id" of type string`,
		"{set: {n: n / 2}}, {use: tagger}":       `tagger needs "n" to be of type int, not float`,
	} {
		if _, err := all.Load(writeJob(t, "streams: {out: {from: in, steps: ["+steps+"]}}"), os.LookupEnv); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
