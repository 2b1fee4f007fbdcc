package topology_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology"
)

const oneSource = "name: j\nsources:\n  s: {fields: {a: int}}\n"

func mustParse(t *testing.T, text string) *plan.Job {
	t.Helper()
	job, err := topology.Parse("job.yaml", []byte(text), environment)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// numbered repeats a pattern in which %[1]d counts from 1 and %[2]d from 0.
func numbered(n int, pattern string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, pattern, i+1, i)
	}
	return text.String()
}

func TestLoadNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mine.yaml")
	if _, err := topology.Load(path, environment); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: got %v", err)
	}
	if err := os.WriteFile(path, []byte(oneSource+"streams:\n  out: {from: nowhere}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := topology.Load(path, environment); err == nil || !strings.HasPrefix(err.Error(), path+":5:15: ") {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	stream := oneSource + "streams:\n  out:\n    from: s\n    steps:\n"
	for want, text := range map[string]string{
		"larger than 512 KiB":            oneSource + strings.Repeat("# padding\n", 60_000),
		"more than 100000 keys":          "x-a: [" + strings.Repeat("1,", 60_000) + "]",
		"1:21: this is nested more than": "x-a: " + strings.Repeat("[", 50_000),
		"1:33: this is nested more than": strings.Repeat("- ", 50_000),
		"longer than 255 bytes":          strings.Repeat("k", 256) + ": 1",
		"2001:1: a map or list has":      numbered(20_000, "k%[1]d: 1\n"),
		"1:6: a map or list has":         "x-a: [" + strings.Repeat("1,", 1001) + "]\n" + stream + "      - filter: a > 0",
		"8:16: aliases and variables":    "x-0: &a0 [1]\n" + numbered(30, "x-%[1]d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d, *a%[2]d]\n"),
		"1:7: aliases and variables":     "name: " + strings.Repeat("${LONG}", 50),
		"at most 500 nodes":              oneSource + "streams:\n" + numbered(600, "  n%[1]d: {from: s}\n"),
		"at most 4000 fields":            stream + strings.Repeat("      - set: {a: a, b: a, c: a, d: a, e: a}\n", 900),
		"at most 1000 different":         oneSource + "reports:\n  r:\n    from: s\n    columns:\n" + numbered(600, "      c%[1]d: min(a + %[1]d) + max(a + %[1]d)\n"),
		"2:7: the file is not valid":     "name: j\nsourc\u00e9\xff: 1",
	} {
		t.Run(want, func(t *testing.T) {
			got := outcome([]byte(text))
			if !strings.Contains(got, want) || strings.Count(got, "job.yaml:") != 1 || len(got) > 1000 {
				t.Errorf("want one short error with %q, got:\n%.2000s", want, got)
			}
		})
	}
}

func TestOnlyTheFirstProblemsAreShown(t *testing.T) {
	got := outcome([]byte(oneSource + "streams:\n" + numbered(80, "  n%[1]d: {from: s, key: nothing}\n")))
	if strings.Count(got, "^") != 50 || !strings.HasSuffix(got, "job.yaml: and 30 more\n") {
		t.Errorf("got:\n%s", got)
	}
}

func TestWindowsLineEndsAndByteOrderMarkChangeNothing(t *testing.T) {
	for _, archive := range scenarios(t) {
		for _, file := range archive.Files {
			if !strings.HasSuffix(file.Name, ".yaml") {
				continue
			}
			saved := "\ufeff" + strings.ReplaceAll(string(file.Data), "\n", "\r\n")
			if got, want := outcome([]byte(saved)), outcome(file.Data); got != want {
				t.Errorf("%s: got:\n%s\nwant:\n%s", file.Name, got, want)
			}
		}
	}
}

func TestSuggestedLinesLoad(t *testing.T) {
	const job = "name: j\nsources:\n  s: {fields: {a: int, b: string, my field: int}}\nstreams:\n  out:\n    from: s\n    steps:\n"
	for _, line := range []string{
		`- set: {x: round(a, 1)}`,
		`- set: {x: split_part(b, ',', 1), y: a in (1, 2), z: 1} # note`,
		`- set: {x: b = 'a, b', y: coalesce("my field", 0)}`,
		`- set: {x: regexp_extract(b, '(\d+),', 1)}`,
		`- set: {x: 'web', y: 'not found'}`,
		`- set: {x: "my field"}`,
		`- set: {x: ${LIMIT}}`,
		`- filter: "my field" > 3`,
		`- filter: 'x' || b = 'xy'`,
		`- filter: b = 'error: 5'`,
		`- filter: b like '% #1'`,
	} {
		_, hint, found := strings.Cut(outcome([]byte(job+"      "+line+"\n")), "write it as:\n  8 | ")
		if !found {
			t.Errorf("no hint for %s", line)
			continue
		}
		repaired, _, _ := strings.Cut(hint, "\n")
		mustParse(t, job+repaired+"\n")
	}
}

// Stored state is recognised by these texts.
func TestCanonicalFormsOfSourceFieldsAreFixed(t *testing.T) {
	job := mustParse(t, `
name: j
sources:
  s:
    fields:
      a: int
      renamed: {type: int, from: a}
      ts: {type: time, from: é.t, layout: unix_ms}
      index: {type: float, from: [p, 2]}
      key: {type: float, from: [p, "2"]}
streams:
  out: {from: s, steps: [set: {copy: a}]}`)
	var got []string
	for _, field := range job.Streams[0].Fields {
		got = append(got, field.Canonical)
	}
	want := []string{
		`field(int,"a","")`,
		`field(int,"a","")`,
		`field(time,"\u00e9.t","unix_ms")`,
		`field(float,["p",2],"")`,
		`field(float,["p","2"],"")`,
		`field(int,"a","")`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJobsInTheManualLoad(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"../*.md", "../docs/*.md"} {
		found, err := filepath.Glob(pattern)
		if err != nil {
			t.Fatal(err)
		}
		pages = append(pages, found...)
	}
	block := regexp.MustCompile("(?s)```ya?ml\n(.*?)```")
	completeJob := regexp.MustCompile(`(?ms)^name:.*^sources:`)
	jobs := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Error(err)
		}
		for _, match := range block.FindAllSubmatch(text, -1) {
			if !completeJob.Match(match[1]) {
				continue
			}
			jobs++
			if _, err := topology.Parse(page, match[1], environment); err != nil {
				t.Errorf("lines count from the start of the block:\n%v", err)
			}
		}
	}
	if jobs == 0 {
		t.Error("found no jobs")
	}
}
