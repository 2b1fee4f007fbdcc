package engine_test

import (
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology"
)

// Random jobs over random files give what a naive model of the contract gives, however the engine is tuned.
// For other cases, or more: go test ./internal/engine -run Model -rapid.seed 2 -rapid.checks 5000.
func TestLocalRunsAgreeWithModel(t *testing.T) {
	checkSeeded(t, 100, func(t *rapid.T) {
		j := drawJob(t, false)
		input := drawInput(t, j, 3, 40, 300, 0, 120)
		tuning := drawTuning(t)
		job, err := j.parse()
		if err != nil {
			t.Fatalf("%s\n%v", j.yaml, err)
		}
		sink := &modelSink{job: j}
		totals, err := engine.RunLocal(t.Context(), job, input.files(j, job), sink, tuning)
		want := runModel(j, input, true)
		if err == nil {
			err = sink.differsFrom(want)
		}
		if err != nil {
			t.Fatalf("%s\n%+v\nthe engine against the model:\n%v", j.yaml, tuning, err)
		}
		for _, source := range job.Sources {
			if got, want := totals[source.Index], input.totals(j.node(source.Name), want); got.Read != want.Read || got.Skipped != want.Skipped || got.Rejected != want.Rejected {
				t.Fatalf("%s has totals of %+v, want %+v", source.Name, got, want)
			}
		}
	})
}

// checkSeeded tries the same cases every time, unless flags say otherwise.
func checkSeeded(t *testing.T, cases int, property func(*rapid.T)) {
	for name, value := range map[string]int{"rapid.seed": 1, "rapid.checks": cases} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(strconv.Itoa(value)); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = f.Value.Set(f.DefValue) }) // a default is valid
		}
	}
	rapid.Check(t, property)
}

func drawTuning(t *rapid.T) engine.Tuning {
	return engine.Tuning{
		Workers:     oneOf(t, 1, 4, 2),
		Shards:      oneOf(t, 1, 3, 2, 8),
		BatchRows:   oneOf(t, 0, 7, 1, 64),
		CommitBytes: oneOf(t, 0, 1, 4000),
		Memory:      oneOf[int64](t, 64<<20, 64<<10), // the second leaves next to no cache, and fetches a few records at a time
		BatchBytes:  oneOf(t, 0, 0, 1, 2000),
	}
}

func (j *modelJob) parse() (*plan.Job, error) {
	return topology.Parse("job.yaml", []byte(j.yaml), func(string) (string, bool) { return "", false })
}

func (j *modelJob) node(name string) *modelNode {
	return j.nodes[slices.IndexFunc(j.nodes, func(n *modelNode) bool { return n.name == name })]
}

// files makes a file of each partition.
func (in modelInput) files(j *modelJob, job *plan.Job) (files []engine.File) {
	for _, source := range job.Sources {
		for p, records := range in[j.node(source.Name)] {
			files = append(files, engine.File{Source: source, Name: fmt.Sprint(source.Name, "/", p), Open: func() (io.ReadCloser, error) {
				return io.NopCloser(strings.NewReader(linesOf(records))), nil
			}})
		}
	}
	return files
}

func linesOf(records []modelRecord) string {
	var text strings.Builder
	for _, r := range records {
		text.WriteString(r.text + "\n")
	}
	return text.String()
}

func (in modelInput) totals(source *modelNode, o outcome) (totals engine.Totals) {
	for _, r := range slices.Concat(in[source]...) {
		if totals.Read++; r.text == "" {
			totals.Skipped++
		}
	}
	for _, line := range o.rejects {
		if strings.HasPrefix(line, source.name+" ") {
			totals.Rejected++
		}
	}
	return totals
}

type modelSink struct {
	job *modelJob
	outcome
}

func (s *modelSink) Row(out *plan.Output, value []byte) error {
	n := s.job.node(out.Node)
	s.row(n, noKey, showJSON(n.fields, value))
	return nil
}

func (s *modelSink) Reject(r record.Reject) error {
	if r.Origin == "" {
		s.reject(r.Node, string(r.Reason), showJSON(s.job.node(r.Node).fields, r.Key))
		return nil
	}
	source, file, _ := strings.Cut(r.Origin, "/")
	partition, err := strconv.Atoi(file)
	s.reject(r.Node, string(r.Reason), showOrigin(source, partition, int(r.Offset-1), string(r.Value)))
	return err
}
