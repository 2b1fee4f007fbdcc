package examples

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/weir/weir"

// TestGoExamples builds them as a user would, in a module of their own.
func TestGoExamples(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	read := func(path string) string {
		t.Helper()
		text, err := os.ReadFile(path)
		must(err)
		return string(text)
	}
	dir := t.TempDir()
	checkout, err := filepath.Abs("..")
	must(err)
	must(os.CopyFS(dir, os.DirFS("go")))
	must(os.WriteFile(filepath.Join(dir, "go.sum"), []byte(read("../go.sum")), 0o666))
	must(os.WriteFile(filepath.Join(dir, "go.mod"), fmt.Appendf(nil, "module example.com/mine\n\ngo 1.26.0\n\nrequire %s v0.0.0\n\nreplace %[1]s => %q\n", module, checkout), 0o666))
	output := func(stdin, program string, args ...string) string {
		t.Helper()
		var stderr strings.Builder
		command := exec.CommandContext(t.Context(), program, args...)
		command.Dir, command.Stdin, command.Stderr = dir, strings.NewReader(stdin), &stderr
		stdout, err := command.Output()
		if err != nil {
			t.Fatalf("%s %s: %v\n%s", program, args, err, stderr.String())
		}
		return string(stdout)
	}
	output("", "go", "build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", "-o", "bin/", "./...")

	got := output(read("word-count/lines.txt"), "bin/word-count")
	if want := strings.NewReplacer(`"word"`, `"key"`, `"count"`, `"value"`).Replace(read("word-count/expected/counts.jsonl")); got != want {
		t.Errorf("word-count wrote\n%swant\n%s", got, want)
	}
	if got := output("", "bin/word-count", "plan"); !strings.Contains(got, "FlatMap at main.go:") {
		t.Errorf("the plan lacks a step:\n%s", got)
	}

	got = output("", "bin/custom-weir", "local", "custom-weir/job.yaml", "custom-weir/requests.jsonl", "--format", "csv")
	if want := `window_start,window_end,parameter,requests,values,typical_ms
2026-03-02T09:00:00Z,2026-03-02T09:01:00Z,page,1,1,20
2026-03-02T09:00:00Z,2026-03-02T09:01:00Z,q,2,2,40
2026-03-02T09:01:00Z,2026-03-02T09:02:00Z,q,1,1,50
`; got != want {
		t.Errorf("custom-weir wrote\n%swant\n%s", got, want)
	}
}
