package topology_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology"
)

var update = flag.Bool("update", false, "rewrite the scenarios' expected output")

func environment(name string) (string, bool) {
	value, ok := map[string]string{
		"EMPTY":     "",
		"TOPIC":     "from-env",
		"LIMIT":     "500",
		"STRUCTURE": "a, b]\nname: other # ${TOPIC}",
		"BINARY":    "\xff",
		"LONG":      strings.Repeat("x", 100_000),
	}[name]
	return value, ok
}

// TestScenarios loads each NAME.yaml of an archive, and compares its errors or its plan with the
// NAME.out after it.
func TestScenarios(t *testing.T) {
	for path, archive := range scenarios(t) {
		var rewritten []txtar.File
		for i, file := range archive.Files {
			name, isJob := strings.CutSuffix(file.Name, ".yaml")
			if !isJob {
				continue
			}
			got := outcome(file.Data)
			rewritten = append(rewritten, file, txtar.File{Name: name + ".out", Data: []byte(got)})
			t.Run(name, func(t *testing.T) {
				if !*update && (i+1 == len(archive.Files) || got != string(archive.Files[i+1].Data)) {
					t.Errorf("differs from %s (go test ./topology -update rewrites it); got:\n%s", path, got)
				}
			})
		}
		if *update {
			archive.Files = rewritten
			if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func scenarios(t testing.TB) map[string]*txtar.Archive {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	archives := map[string]*txtar.Archive{}
	for _, path := range paths {
		if archives[path], err = txtar.ParseFile(path); err != nil {
			t.Fatal(err)
		}
	}
	return archives
}

func outcome(text []byte) string {
	job, err := topology.Parse("job.yaml", text, environment)
	if err != nil {
		return err.Error() + "\n"
	}
	return describe(job)
}

// describe writes a plan, with @ before each slot.
func describe(job *plan.Job) string {
	var text strings.Builder
	line := func(format string, args ...any) { text.WriteString(fmt.Sprintf(format, args...) + "\n") }
	optional := func(key string, e *expr.Expr) {
		if e != nil {
			line("  %s %q reads %v", key, e.Text(), e.Slots())
		}
	}
	line("job %s in %s", job.Name, job.Zone)
	for _, s := range job.Sources {
		line("source %d %s: topic %s, %s, nulls %q, time @%d, %d slots", s.Index, s.Name, s.Topic, s.Format.Kind, s.Format.Nulls, s.Format.TimeField, s.Stage.Slots)
		line("  lateness %s, idle %s, max_ahead %s, latest %t", s.Lateness, s.Idle, s.MaxAhead, s.StartLatest)
		for slot, f := range s.Format.Fields {
			line("  @%d %s %s, used %t", slot, f.Name, f.Type, f.Used)
		}
	}
	for _, s := range job.Stages {
		if op, ok := s.Origin.(interface{ Base() *plan.Keyed }); ok {
			keyed := op.Base()
			line("stage %d of %s: %s", s.Index, s.Node, keyed.Text)
			for _, exchange := range keyed.From {
				line("  from %s: %v", inputName(exchange.Input), carried(exchange.Fields))
			}
		}
	}
	for _, s := range job.Streams {
		line("stream %d %s from %s", s.Index, s.Name, inputName(s.Input))
		for _, step := range s.Steps {
			if step.Lookup != nil {
				line("  lookup in %s: %v", step.Lookup.Table.Name, carried(step.Lookup.Fields))
			} else if step.Name == "" {
				optional("filter", step.Expr)
			} else {
				optional(fmt.Sprintf("@%d %s", step.Slot, step.Name), step.Expr)
			}
		}
		optional("key", s.Key)
		var fields []string
		for _, f := range s.Fields {
			fields = append(fields, fmt.Sprintf("@%d %s %s", f.Slot, f.Name, f.Type))
		}
		line("  gives %s", strings.Join(fields, ", "))
	}
	for _, r := range job.Reports {
		line("report %d %s from %s: window %s, revision %d, %d slots", r.Index, r.Name, inputName(r.Input), r.Window, r.Revision, r.Slots)
		optional("where", r.Where)
		for _, c := range r.By {
			optional(fmt.Sprintf("@%d by %s", c.Slot, c.Name), c.Expr)
		}
		for _, a := range r.Aggregates {
			line("  @%d aggregate %s %s", a.Slot, a.Func, a.Type)
		}
		for _, c := range r.Columns {
			optional(fmt.Sprintf("@%d %s", c.Slot, c.Name), c.Expr)
		}
		optional("having", r.Having)
	}
	for _, o := range job.Outputs {
		line("output %d %s to %s: %v, updates %t", o.Index, o.Node, o.Topic, o.Fields, o.Updates)
	}
	return text.String()
}

func carried(fields []plan.Carried) (texts []string) {
	for _, f := range fields {
		texts = append(texts, fmt.Sprintf("%s @%d to @%d", f.Name, f.Slot, f.To))
	}
	return texts
}

func inputName(in plan.Input) string {
	if in.Stream != nil {
		return in.Stage.Node + "/" + in.Stream.Name
	}
	return in.Stage.Node
}

// FuzzParse checks that any text gives a plan, or errors that say where they are.
func FuzzParse(f *testing.F) {
	for _, archive := range scenarios(f) {
		for _, file := range archive.Files {
			if strings.HasSuffix(file.Name, ".yaml") {
				f.Add(file.Data)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := outcome(text); !strings.HasPrefix(got, "job.yaml:") && !strings.HasPrefix(got, "job ") {
			t.Errorf("neither a plan nor an error with a place:\n%s", got)
		}
	})
}
