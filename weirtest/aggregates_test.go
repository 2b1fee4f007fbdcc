package weirtest_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/weirtest"
)

const aggregatesSource = `
name: aggregates
sources:
  t:
    format: csv
    fields: {g: int, ts: time, id: int, i: int, x: float, d: decimal(2), s: string, p: bool}
    time: ts
reports:
`

func linesOf(t *testing.T, name string) []string {
	text, err := os.ReadFile(filepath.Join("testdata", "aggregates", name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

// sameJSON lets floats differ in their last digits, since DuckDB's depend on the order of the rows.
func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case float64:
		b, ok := b.(float64)
		return ok && math.Abs(a-b) <= 1e-12*max(math.Abs(a), 1)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameJSON)
	}
	return a == b
}

func TestAggregatesGiveDuckDBsAnswers(t *testing.T) {
	cases, job := linesOf(t, "duckdb.tsv"), aggregatesSource
	for i, line := range cases {
		expression, _, _ := strings.Cut(line, "\t")
		job += fmt.Sprintf("  r%d: {from: t, by: [g], window: 1d, columns: {result: %q}}\n", i, expression)
	}
	path := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(path, []byte(job), 0o600); err != nil {
		t.Fatal(err)
	}
	tester := weirtest.Job(t, path)
	for rows := range slices.Chunk(linesOf(t, "rows.csv"), 20) {
		var records []any
		for _, row := range rows {
			records = append(records, row)
		}
		tester.Push("t", records...)
	}
	tester.End()
	for i, line := range cases {
		cells, rows := strings.Split(line, "\t"), tester.Rows(fmt.Sprint("r", i))
		if len(rows) != len(cells)-1 {
			t.Errorf("%s: %d rows, want %d: %v", cells[0], len(rows), len(cells)-1, tester.Rejects())
		}
		for _, row := range rows {
			var got struct {
				G      int
				Result any
			}
			var want any
			if json.Unmarshal([]byte(row), &got) != nil || json.Unmarshal([]byte(cells[1+got.G]), &want) != nil || !sameJSON(got.Result, want) {
				t.Errorf("%s of group %d: got %v, want %s", cells[0], got.G, got.Result, cells[1+got.G])
			}
		}
	}
}
