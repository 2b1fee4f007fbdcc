package display

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
)

// testJob has a stream, and a report that is grouped by its first field.
func testJob() (job *plan.Job, stream, report *plan.Output) {
	stream = &plan.Output{Index: 0, Node: "lines", Fields: []string{"node", "n"}}
	report = &plan.Output{Index: 1, Node: "totals", Fields: []string{"key", "n"}}
	return &plan.Job{
		Outputs: []*plan.Output{stream, report},
		Reports: []*plan.Report{{Name: "totals", By: make([]plan.Column, 1)}},
	}, stream, report
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// render prints the rows of one output. An empty row stands for a flush.
func render(t *testing.T, format Format, job *plan.Job, out *plan.Output, rows ...string) string {
	t.Helper()
	var text strings.Builder
	p := NewPrinter(&text, job, Options{Format: format, Outputs: []*plan.Output{out}})
	for _, row := range rows {
		if row == "" {
			check(t, p.Flush())
			continue
		}
		borrowed := []byte(row)
		check(t, p.Row(out, borrowed))
		clear(borrowed)
	}
	check(t, p.Close())
	return text.String()
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if want = strings.TrimPrefix(want, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTableAlignsEscapesAndSorts(t *testing.T) {
	job, _, report := testJob()
	expect(t, render(t, Table, job, report,
		`{"key":null,"n":9007199254740993}`,
		`{"key":"検索","n":10.666666666666666}`,
		`{"key":"b\u001b[2J\n","n":0.000123456}`,
		`{"key":"c\u202e\u009b","n":null}`,
		`{"key":"e\u0301","n":-2.5}`,
	), `
key                                   n
─────────────  ────────────────────────
b\x1b[2J\n                    0.0001235
c\u202e\u009b                      null
`+"e\u0301"+`                            -2.5
検索                         10.6667
null           9007199254740993
`)
}

func TestTableSortsNumbersAndTimesByValue(t *testing.T) {
	job, _, report := testJob()
	for _, pair := range [][2]string{{`9`, `10`}, {`"2026-10-25T02:30:00+02:00"`, `"2026-10-25T02:00:00+01:00"`}} {
		got := render(t, Table, job, report, `{"key":`+pair[1]+`,"n":"second"}`, `{"key":`+pair[0]+`,"n":"first"}`)
		if !strings.HasSuffix(got, "second\n") {
			t.Errorf("out of order:\n%s", got)
		}
	}
}

func TestLiveTableRepeatsItsHeaderOnlyWhenItWidens(t *testing.T) {
	job, stream, _ := testJob()
	expect(t, render(t, Table, job, stream, `{"node":"b","n":1}`, `{"node":"a","n":2}`, "", `{"node":"c"}`, "", `{"node":"wider","n":3}`), `
node  n
────  ─
b     1
a     2

node     n
────  ────
c     null

node      n
─────  ────
wider     3
`)
	expect(t, render(t, Table, job, stream, `{"node":"a","n":1}`, "", `{"node":"b","n":2}`), "node  n\n────  ─\na     1\nb     2\n")
}

func TestClip(t *testing.T) {
	for text, want := range map[string]string{
		"abcde": "abcde", "abcdef": "abcd…", "検索検索": "検索…", "a検索検": "a検…", "\xff": `\xff`,
		strings.Repeat("x", 1<<20): "xxxx…",
	} {
		if got := clip(text, 5); got != want {
			t.Errorf("clip(%.10q) = %q, want %q", text, got, want)
		}
	}
}

func TestCSVIsSafeAndReadsBack(t *testing.T) {
	job, stream, _ := testJob()
	for text, want := range map[string]string{
		"plain": "plain", "a,b \"c\"\nd": "a,b \"c\"\nd", "a-b": "a-b", "": "",
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@x": "'@x", "\t=1": "'\t=1", " =1": "' =1",
	} {
		quoted, err := json.Marshal(text)
		check(t, err)
		rows, err := csv.NewReader(strings.NewReader(render(t, CSV, job, stream, fmt.Sprintf(`{"node":%s,"n":-5}`, quoted)))).ReadAll()
		if err != nil || rows[1][0] != want || rows[1][1] != "-5" {
			t.Errorf("%q reads back as %q, %v", text, rows, err)
		}
	}
	expect(t, render(t, CSV, job, stream, `{"node":"","n":null}`, `{"node":"a;=1","n":true}`), "node,n\n\"\",\n\"a;=1\",true\n")
}

func TestCSVKeepsALoneNull(t *testing.T) {
	out := &plan.Output{Fields: []string{"n"}}
	expect(t, render(t, CSV, &plan.Job{Outputs: []*plan.Output{out}}, out, `{"n":null}`), "n\n\"\"\n")
}

func TestSeveralNodesAreToldApart(t *testing.T) {
	job, stream, report := testJob()
	for format, want := range map[Format]string{
		CSV:   "_node,node,n,key\nlines,a,1,\ntotals,,2,b\n",
		JSONL: `{"node":"lines","row":{"node":"a","n":1}}` + "\n" + `{"node":"totals","row":{"key":"b","n":2}}` + "\n",
		Table: "lines\nnode  n\n────  ─\na     1\n\ntotals\nkey  n\n───  ─\nb    2\n",
	} {
		var text strings.Builder
		p := NewPrinter(&text, job, Options{Format: format, Outputs: job.Outputs})
		check(t, p.Row(stream, []byte(`{"node":"a","n":1}`)))
		check(t, p.Row(report, []byte(`{"key":"b","n":2}`)))
		check(t, p.Close())
		expect(t, text.String(), want)
	}
}

func TestPipedRowsDoNotAllocate(t *testing.T) {
	job, stream, _ := testJob()
	row := []byte(`{"node":"a,b","n":1.5}`)
	for _, format := range []Format{JSONL, CSV} {
		p := NewPrinter(io.Discard, job, Options{Format: format, Outputs: job.Outputs})
		if n := testing.AllocsPerRun(100, func() { check(t, p.Row(stream, row)) }); n > 0 {
			t.Errorf("%s allocates %v times a row", format, n)
		}
	}
}

func TestRejects(t *testing.T) {
	var summary RejectSummary
	var lines strings.Builder
	writer := NewRejectWriter(&lines)
	for _, r := range []record.Reject{
		{Reason: record.Decode, Node: "calls", Error: "not <JSON>", Origin: "a.log", Offset: 3, Value: []byte("\x1b\xff")},
		{Reason: record.Eval, Node: "totals", Error: "overflow", Offset: -1},
		{Reason: record.Decode, Node: "calls", Error: "again", Origin: "a.log", Offset: 9, Value: []byte("x")},
	} {
		summary.Add(r)
		check(t, writer.Write(r))
	}
	check(t, writer.Flush())
	expect(t, summary.Take(), `
calls rejected 2 records (decode), the first:
  a.log:3: not <JSON>
  \x1b\xff
totals rejected 1 record (eval):
  overflow
`)
	expect(t, summary.Take(), "")
	expect(t, lines.String(), `
{"reason":"decode","error":"not <JSON>","node":"calls","file":"a.log","line":3,"record":"\u001b\ufffd","record_base64":"G/8="}
{"reason":"eval","error":"overflow","node":"totals","file":null,"line":null,"record":""}
{"reason":"decode","error":"again","node":"calls","file":"a.log","line":9,"record":"x"}
`)
}

func TestTablesShowDecimalsInFull(t *testing.T) {
	out := &plan.Output{Fields: []string{"d", "f"}, Types: []vec.Type{vec.Decimal(6), vec.Float}}
	if got := render(t, Table, &plan.Job{Outputs: []*plan.Output{out}}, out, `{"d":1.234567,"f":1.234567}`); !strings.Contains(got, "1.234567  1.2346\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestProgressLine(t *testing.T) {
	expect(t, progressLine(1<<20, 4<<20, 2*time.Second, Bytes), "██████░░░░░░░░░░░░░░░░░░  25% of 4.0 MiB, 512 KiB/s, 7s left")
	expect(t, progressLine(1<<20, 0, time.Second, Bytes), "1.0 MiB read, 1.0 MiB/s")
}
