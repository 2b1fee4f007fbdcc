package main

import (
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/topology"
)

func TestFiguresReplaceOnlyTheirPartOfThePage(t *testing.T) {
	page, err := os.ReadFile("../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	first, _ := withFigures(string(page), "old figures")
	second, err := withFigures(first, "new figures")
	if err != nil || second != strings.Replace(first, "old figures", "new figures", 1) || !strings.Contains(second, "## Method") {
		t.Errorf("got %v, and\n%s", err, second)
	}
	if _, err := withFigures("no markers", ""); err == nil {
		t.Error("filled a page that has no place for figures")
	}
}

func TestVerdictsNameLossesAndMissedTargets(t *testing.T) {
	got := verdictList(verdicts([]summary{
		{name: "b", engine: "weir", rate: 1}, {name: "b", engine: "streams", rate: 2}, {name: "b", engine: "flink", rate: 1},
		{name: "c", engine: "weir", rate: 4}, {name: "c", engine: "flink", rate: 2},
		{name: "top", engine: "weir", rate: 6}, {name: "top", engine: "flink", rate: 2},
		{name: "q0", engine: "weir", rate: 16}, {name: "q0", engine: "flink", rate: 1},
		{name: "q3", engine: "weir", rate: 1}, {name: "q3", engine: "flink", rate: 1}, {name: "q3", engine: "dbsp", rate: 4},
	}))
	for _, want := range []string{
		"**0.500×**, so Weir loses.", "**2.00×**, short of the 3× aimed for.", "**3.00×**.",
		"of 2 queries: **4.00×**, short of the 5× aimed for.", "short of the 2× aimed for. Against `dbsp`, which commits nothing: 0.250×.",
	} {
		if !strings.Contains(got, want+"\n") {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestEveryWorkloadsJobIsValid(t *testing.T) {
	for _, w := range workloads(1) {
		path := t.TempDir() + "/job.yaml"
		if err := w.writeJob(path, []string{"first", "second", "third"}); err != nil {
			t.Fatal(err)
		}
		if _, err := topology.Load(path, func(string) (string, bool) { return "", false }); err != nil {
			t.Errorf("%s: %v", w.name, err)
		}
	}
}
