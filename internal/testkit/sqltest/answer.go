package sqltest

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// An Answer is a query's result.
type Answer struct {
	Columns []string
	Rows    []string // JSON objects
	Error   string
}

// String writes an answer in a form that is the same for equal ones: the names, and then the rows in order.
func (a Answer) String() string {
	var lines []string
	for _, row := range a.Rows {
		lines = append(lines, a.Line(row))
	}
	slices.Sort(lines)
	return strings.Join(slices.Insert(lines, 0, a.Error+strings.Join(a.Columns, " | ")), "\n") + "\n"
}

// Line writes one row as String does.
func (a Answer) Line(row string) string {
	var values map[string]any
	if err := json.Unmarshal([]byte(row), &values); err != nil {
		return fmt.Sprint(row, ": ", err)
	}
	var cells []string
	for _, name := range a.Columns {
		cells = append(cells, cell(values[name]))
	}
	return strings.Join(cells, " | ")
}

func cell(value any) string {
	switch value := value.(type) {
	case float64:
		return strconv.FormatFloat(value+0, 'g', 10, 64) // -0 becomes 0
	case string:
		for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05Z07:00"} {
			if t, err := time.Parse(layout, value); err == nil {
				return t.UTC().Format("2006-01-02T15:04:05.999999999")
			}
		}
		return strconv.Quote(value)
	}
	return fmt.Sprint(value)
}

// Digest is a short text that stands for the answer.
func (a Answer) Digest() string {
	return fmt.Sprintf("%d:%08x", len(a.Rows), crc32.ChecksumIEEE([]byte(a.String())))
}

//go:embed answer.py
var script string

// StartDuckDB returns a function that answers cases, one at a time. It needs Python's package duckdb.
func StartDuckDB(t testing.TB) func(*Case) Answer {
	check := func(err error) {
		if err != nil {
			t.Fatal("asking DuckDB: ", err)
		}
	}
	python := exec.CommandContext(t.Context(), "python3", "-c", script)
	python.Stderr = os.Stderr
	questions, err := python.StdinPipe()
	check(err)
	answers, err := python.StdoutPipe()
	check(err)
	check(python.Start())
	t.Cleanup(func() { _ = python.Wait() })
	encoder, decoder := json.NewEncoder(questions), json.NewDecoder(answers)
	return func(c *Case) (answer Answer) {
		check(encoder.Encode(c))
		check(decoder.Decode(&answer))
		return answer
	}
}
