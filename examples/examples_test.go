// Package examples runs each example with the real command, and compares what it writes with
// results that were worked out without Weir.
package examples

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const rejectsFile = "rejects.jsonl"

func TestExamples(t *testing.T) {
	weir := filepath.Join(t.TempDir(), "weir")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", weir, "../cmd/weir").CombinedOutput(); err != nil {
		t.Fatalf("building weir: %v\n%s", err, output)
	}
	jobs, err := filepath.Glob("*/job.yaml")
	if err != nil || len(jobs) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, job := range jobs {
		dir := filepath.Dir(job)
		t.Run(dir, func(t *testing.T) {
			got, want := results(t, run(t, weir, dir)), results(t, filepath.Join(dir, "expected"))
			for name := range got {
				if _, ok := want[name]; !ok {
					t.Errorf("%s is not expected:\n%s", name, got[name])
				}
			}
			for name := range want {
				if got[name] != want[name] {
					t.Errorf("%s: got\n%s\nwant\n%s", name, got[name], want[name])
				}
			}
		})
	}
}

// run gives the job in dir every SOURCE.EXT beside it, and returns the folder of its results.
func run(t *testing.T, weir, dir string) string {
	t.Helper()
	out := t.TempDir()
	args := []string{"local", "job.yaml", "--out", out}
	for _, name := range fileNames(t, dir) {
		if name != "job.yaml" {
			args = append(args, strings.TrimSuffix(name, filepath.Ext(name))+"="+name)
		}
	}
	command := exec.CommandContext(t.Context(), weir, args...)
	command.Dir, command.Env = dir, []string{} // the jobs' variables keep their defaults
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("weir %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return out
}

// results returns the sorted lines of each file in dir that has any.
func results(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, name := range fileNames(t, dir) {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		var lines []string
		for line := range strings.Lines(string(text)) {
			if name == rejectsFile {
				line = withoutWording(t, line)
			}
			lines = append(lines, strings.TrimSpace(line))
		}
		if len(lines) > 0 {
			slices.Sort(lines)
			files[name] = strings.Join(lines, "\n")
		}
	}
	return files
}

// withoutWording keeps of a reject which record it was, and why.
func withoutWording(t *testing.T, line string) string {
	t.Helper()
	var reject struct {
		Reason, Node, File string
		Line               int
	}
	if err := json.Unmarshal([]byte(line), &reject); err != nil {
		t.Fatal(err)
	}
	kept, err := json.Marshal(reject)
	if err != nil {
		t.Fatal(err)
	}
	return string(kept)
}

func fileNames(t *testing.T, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

func TestDocsQuoteTheirExamples(t *testing.T) {
	for page, files := range map[string][]string{
		"records.md":        {"routing/job.yaml"},
		"change-capture.md": {"change-capture/job.yaml", "change-capture/setup/connector.properties"},
	} {
		text, err := os.ReadFile("../docs/" + page)
		for _, name := range files {
			example, exampleErr := os.ReadFile(name)
			if err != nil || exampleErr != nil || !bytes.Contains(text, example) {
				t.Errorf("%s does not quote %s: %v", page, name, errors.Join(err, exampleErr))
			}
		}
	}
}

func TestEveryRecipeIsInTheCookbookExample(t *testing.T) {
	page, job := words(t, "../docs/cookbook.md"), words(t, "cookbook/job.yaml")
	recipes := regexp.MustCompile("```sql -- (\\w+) (.*?) ```").FindAllStringSubmatch(page, -1)
	if len(recipes) == 0 || len(recipes) != strings.Count(page, "```sql") {
		t.Fatalf("only %d of the recipes start with their view's name", len(recipes))
	}
	for _, recipe := range recipes {
		if !strings.Contains(job, recipe[1]+": | "+recipe[2]) {
			t.Errorf("the recipe %s differs from its view in cookbook/job.yaml", recipe[1])
		}
	}
}

func TestEveryRecipeForSendingIsInItsExample(t *testing.T) {
	page, job := words(t, "../docs/cookbook.md"), words(t, "sending/job.yaml")
	recipes := slices.DeleteFunc(regexp.MustCompile("```yaml (.*?) ```").FindAllStringSubmatch(page, -1), func(recipe []string) bool {
		return !strings.Contains(recipe[1], " send: ")
	})
	if len(recipes) == 0 {
		t.Fatal("the cookbook has none")
	}
	for _, recipe := range recipes {
		if !strings.Contains(job, recipe[1]) {
			t.Errorf("sending/job.yaml lacks %s", recipe[1])
		}
	}
}

// words returns a file's text with one space between its words.
func words(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(string(text)), " ")
}
