package engine_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
)

// textSink keeps rows as they are, and rejects as "!LINE VALUE: ERROR".
type textSink []string

func (s *textSink) Row(_ *plan.Output, value []byte) error {
	*s = append(*s, string(value))
	return nil
}

func (s *textSink) Reject(r record.Reject) error {
	*s = append(*s, fmt.Sprintf("!%d %s", r.Offset, r.Value))
	if r.Reason != record.Future { // whose error tells the time
		(*s)[len(*s)-1] += ": " + r.Error
	}
	return nil
}

// expectFromFiles runs a job over files of its first source, with batches of several sizes.
func expectFromFiles(t *testing.T, yaml string, texts []string, want ...string) {
	t.Helper()
	for _, batchRows := range []int{1, 3, 0} {
		job, err := (&modelJob{yaml: yaml}).parse()
		if err != nil {
			t.Fatal(err)
		}
		var files []engine.File
		for i, text := range texts {
			open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }
			files = append(files, engine.File{Source: job.Sources[0], Name: fmt.Sprint("in/", i), Open: open})
		}
		var got textSink
		if _, err := engine.RunLocal(t.Context(), job, files, &got, engine.Tuning{Workers: 4, BatchRows: batchRows}); err != nil {
			t.Fatal(err)
		}
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			t.Errorf("in batches of %d:\n got %q\nwant %q", batchRows, got, want)
		}
	}
}

func TestARepeatedHourFollowsThePreviousRecord(t *testing.T) {
	const job = `
name: job
timezone: America/New_York
sources:
  in: {format: csv, fields: {ts: time}, time: ts}
reports:
  hours: {from: in, window: 1h, columns: {n: count(*)}}
`
	night := func(clocks ...string) string { return "2024-11-03 " + strings.Join(clocks, "\n2024-11-03 ") + "\n" }
	hours := func(counts ...int) (rows []string) {
		starts := []string{"00:00:00-04:00", "01:00:00-04:00", "01:00:00-05:00", "02:00:00-05:00", "03:00:00-05:00"}
		for i, n := range counts {
			if n > 0 {
				rows = append(rows, fmt.Sprintf(`{"window_start":"2024-11-03T%s","window_end":"2024-11-03T%s","n":%d}`, starts[i], starts[i+1], n))
			}
		}
		return rows
	}
	expectFromFiles(t, job, []string{night("00:40", "01:00", "01:20", "01:40", "01:00", "01:20", "01:40", "02:00")}, hours(1, 3, 3, 1)...)
	expectFromFiles(t, job, []string{night("00:30", "01:00", "01:30", "01:00", "01:30", "02:00")}, hours(1, 2, 2, 1)...)
	expectFromFiles(t, job, []string{night("02:00", "01:40", "01:20", "01:00", "01:40", "01:20", "01:00", "00:40")}, hours(1, 3, 3, 1)...)
	// Out of order across the change, and with an offset that leaves no doubt.
	expectFromFiles(t, job, []string{night("00:59", "01:25", "01:58", "01:01", "01:59", "01:02", "01:10-04:00", "01:15")}, hours(1, 5, 2)...)
	// A rejected record is no one's previous one.
	expectFromFiles(t, job, []string{night("00:50") + "2200-01-01\n" + night("01:10")}, append(hours(1, 1), "!2 2200-01-01")...)
	// A file does not go on from the one before.
	expectFromFiles(t, job, []string{night("00:50"), night("01:10", "01:20")}, hours(1, 0, 2)...)

	// Each file has several blocks, which workers decode at the same time.
	var long []string
	for second := range 4 * 3600 {
		hour := []int{0, 1, 1, 2}[second/3600]
		long = append(long, slices.Repeat([]string{fmt.Sprintf("%02d:%02d:%02d", hour, second/60%60, second%60)}, 3)...)
	}
	expectFromFiles(t, job, []string{night(long...)}, hours(10800, 10800, 10800, 10800)...)
}

func TestOtherTimesOfARecordFollowItsEventTime(t *testing.T) {
	expectFromFiles(t, `
name: job
timezone: Australia/Lord_Howe
sources:
  in: {fields: {began: {type: time, layout: "%d.%m.%Y %H:%M"}, stops: list(time), ts: time}, time: ts}
streams:
  out: {from: in, steps: [select: [began, stops]]}
`, []string{`{"ts":"2024-04-07 01:25","began":"07.04.2024 01:35","stops":["2024-04-07 01:00","2024-04-07 01:40"]}
{"ts":"2024-04-07 02:05","began":"07.04.2024 01:55","stops":["2024-04-07 01:50"]}`},
		`{"began":"2024-04-07T01:35:00+11:00","stops":["2024-04-07T01:00:00+11:00","2024-04-07T01:40:00+11:00"]}`,
		`{"began":"2024-04-07T01:55:00+10:30","stops":["2024-04-07T01:50:00+10:30"]}`)
}

func TestRowsOfOneLineKeepTheirOrder(t *testing.T) {
	const job = `
name: job
sources:
  in: {fields: {ts: {type: time, layout: unix}, k: int, n: int}, time: ts}
streams:
  first: {from: in, steps: [dedupe: {by: [k], within: 1h}, select: [k, n]]}
`
	var rows []string
	for n := range 30_000 {
		rows = append(rows, fmt.Sprintf(`{"ts":1,"k":%d,"n":%d}`, n/10_000, n))
	}
	list, want := "["+strings.Join(rows, ",")+`,{"ts":1,"k":"x"}]`, []string{`{"k":0,"n":0}`, `{"k":1,"n":10000}`, `{"k":2,"n":20000}`}
	const reject = ` {"ts":1,"k":"x"}: field k: "x" is not a number (row 30001 of the line)`
	expectFromFiles(t, job, []string{list}, append(want[:3:3], "!1"+reject)...)
	expectFromFiles(t, job, []string{rows[0] + "\n" + list}, append(want[:3:3], "!2"+reject)...)
}
