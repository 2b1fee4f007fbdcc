package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// userRows computes the totals by user from the records' text, as an engine would.
func userRows(t *testing.T, d dataset) (rows []string) {
	calls, bytes := map[string]int{}, map[string]int{}
	for _, c := range d.calls() {
		var record struct {
			User  string
			Bytes int
		}
		if err := json.Unmarshal(d.appendRecord(nil, c), &record); err != nil {
			t.Fatal(err)
		}
		calls[record.User]++
		bytes[record.User] += record.Bytes
	}
	for user := range calls {
		rows = append(rows, fmt.Sprintf(`{"window_start":"2026-01-01T00:00:00Z","user":%q,"calls":%d,"bytes":%d}`, user, calls[user], bytes[user]))
	}
	return rows
}

func TestCheckerTakesOnlyTheRightRows(t *testing.T) {
	w := workload{data: dataset{format: "json", records: 1200, users: 1000}, outputs: userTotals(0)}
	rows := userRows(t, w.data)
	if len(rows) != w.data.users {
		t.Fatalf("%d users, want %d", len(rows), w.data.users)
	}
	changed := strings.Replace(rows[0], `"calls":`, `"calls":9`, 1)
	for _, c := range []struct {
		name         string
		rows         []string
		final, right bool
	}{
		{"all rows", rows, true, true},
		{"a lost row", rows[1:], false, false},
		{"a doubled final row", slices.Concat(rows, rows[:1]), true, false},
		{"an earlier update", slices.Concat([]string{changed}, rows), false, true},
		{"a wrong last update", slices.Concat(rows, []string{changed}), false, false},
	} {
		checker := newChecker(w.outputs[0], false)
		if c.final {
			checker.latest = nil
		}
		for _, row := range c.rows {
			checker.add([]byte(row))
		}
		if err := checker.compare(w.expect()[0]); (err == nil) != c.right {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}

func TestRowsDigestAlikeOnlyIfTheyMeanTheSame(t *testing.T) {
	const row = `{"ts":"2026-01-01T00:00:01Z","price":908,"part":"day"}`
	for other, same := range map[string]bool{
		`{"part":"day","price":908.000,"ts":"2026-01-01T00:00:01.000Z"}`: true,
		`{"ts":"2026-01-01T00:00:01.001Z","price":908,"part":"day"}`:     false,
		`{"ts":"2026-01-01T00:00:01Z","price":909,"part":"day"}`:         false,
		`{"ts":"2026-01-01T00:00:01Z","cost":908,"part":"day"}`:          false,
		`{"ts":"2026-01-01T00:00:01Z","price":908,"part":null}`:          false,
		`{"ts":"2026-01-01T00:00:01Z","price":908}`:                      false,
	} {
		if got := hashRow([]byte(other)) == hashRow([]byte(row)); got != same {
			t.Errorf("%s: the same is %v", other, got)
		}
	}
}

func TestTablesHaveAsManyRecordsAsTheySay(t *testing.T) {
	for _, name := range []string{"join", "shop", "q3", "q4"} {
		for _, table := range workloadNamed(name, 0.0002).tables() {
			records := 0
			for record := range table.records {
				if records++; !json.Valid(record.Value) {
					t.Fatalf("%s has %s", table.topic, record.Value)
				}
			}
			if records != table.size {
				t.Errorf("%s has %d records, and says %d", table.topic, records, table.size)
			}
		}
	}
}

func TestBidsHaveNoTies(t *testing.T) {
	seen := map[bid]bool{}
	for b := range (nexmark{epochs: 2000}).bids() {
		for _, tie := range []bid{{auction: b.auction, price: b.price}, {auction: b.auction, bidder: b.bidder, ts: b.ts}} {
			if seen[tie] {
				t.Fatalf("two bids have %+v", tie)
			}
			seen[tie] = true
		}
	}
}

func TestReportTakesMediansOfGoodRunsAtOneScale(t *testing.T) {
	run := func(engine string, input int, cpu float64) result {
		return result{Workload: "c", Engine: engine, Input: input, Failed: cpu == 0, usage: usage{Records: int64(input), CPU: cpu / 2, BrokerCPU: cpu / 2}}
	}
	rows := summarize([]result{
		run("weir", 10, 100), run("weir", 1000, 1), run("weir", 1000, 10), run("weir", 1000, 2),
		run("flink", 1000, 0), run("flink", 1000, 8),
	})
	table := comparisonTable(rows)
	for _, want := range []string{"| Weir | 500 | 100 to 1,000 |", "| Flink | 125 | – | 4.00× |", "1, and 1 failed"} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in\n%s", want, table)
		}
	}
	if err := xml.Unmarshal([]byte(chart(verdicts(rows))), new(struct{})); err != nil {
		t.Error(err)
	}
}
