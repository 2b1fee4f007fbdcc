package processors_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/testkit/sqltest"
	"github.com/weir/weir/topology"
)

var (
	duckDBQueries = flag.Uint64("duckdb", 0, "compare that many random queries with DuckDB, which Python must have")
	firstSeed     = flag.Uint64("seed", 0, "of the first of those queries; 0 for a fresh one")
)

const (
	recordedAnswers = "testdata/sql_answers.txt"
	recordedQueries = 400
)

// TestRecordedSQL compares random queries' rows with digests of DuckDB's. With -update it asks DuckDB again.
func TestRecordedSQL(t *testing.T) {
	recordAnswers(t, recordedAnswers, recordedQueries, func(seed uint64) (*sqltest.Case, bool) {
		c := sqltest.New(seed)
		_, refusal := planCase(c)
		return c, refusal == nil || !c.Finite
	})
	eachRecorded(t, recordedAnswers, func(t *testing.T, seed uint64, want string) {
		c := sqltest.New(seed)
		if job, err := planCase(c); err != nil {
			t.Errorf("%s\nis refused: %v", c.SQL, err)
		} else if got := runCase(t, c, job); got.Digest() != want {
			t.Errorf("%s\ndiffers from DuckDB, and -run TestFreshSQL -duckdb 1 -seed %d shows how; got:\n%s", c.SQL, seed, got)
		}
	})
}

// recordAnswers asks DuckDB again, with -update. It leaves out the cases that are not wanted, and those that DuckDB fails on.
func recordAnswers(t *testing.T, path string, seeds uint64, caseOf func(seed uint64) (_ *sqltest.Case, wanted bool)) {
	if !*update {
		return
	}
	duckDB, text := sqltest.StartDuckDB(t), ""
	for seed := uint64(1); seed <= seeds; seed++ {
		c, wanted := caseOf(seed)
		if answer := duckDB(c); wanted && answer.Error == "" {
			text += fmt.Sprintln(seed, answer.Digest())
		}
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func eachRecorded(t *testing.T, path string, check func(t *testing.T, seed uint64, digest string)) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		var seed uint64
		var want string
		if _, err := fmt.Sscan(line, &seed, &want); err != nil {
			t.Fatal(err)
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { check(t, seed, want) })
	}
}

func TestFreshSQL(t *testing.T) {
	eachFresh(t, sqltest.New, func(t *testing.T, c *sqltest.Case, duckDB func(*sqltest.Case) sqltest.Answer) (outcome string) {
		want := duckDB(c)
		job, err := planCase(c)
		switch {
		case want.Error != "":
			return fmt.Sprintf("DuckDB fails: %.60s", want.Error)
		case err != nil && c.Finite: // which may be any SQL
			return fmt.Sprintf("refused: %.70s", strings.SplitN(err.Error(), ": ", 2)[1])
		case err != nil:
			t.Fatal("refused: ", err)
		}
		if differences := diff.Diff("DuckDB", []byte(want.String()), "Weir", []byte(runCase(t, c, job).String())); differences != nil {
			t.Fatalf("%s", differences)
		}
		if len(want.Rows) == 0 {
			return "equal, without rows"
		}
		return "equal"
	})
}

// eachFresh compares as many cases as -duckdb says, and prints how often each outcome came up.
func eachFresh(t *testing.T, newCase func(seed uint64) *sqltest.Case, compare func(*testing.T, *sqltest.Case, func(*sqltest.Case) sqltest.Answer) string) {
	if *duckDBQueries == 0 {
		t.Skip("needs -duckdb N")
	}
	duckDB, first, counts := sqltest.StartDuckDB(t), *firstSeed, map[string]int{}
	if first == 0 {
		first = rand.Uint64N(1 << 40)
	}
	deadline, hasDeadline := t.Deadline()
	for seed := first; seed < first+*duckDBQueries && (!hasDeadline || time.Until(deadline) > 10*time.Second); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c, outcome := newCase(seed), "wrong"
			defer func() {
				if cause := recover(); cause != nil {
					t.Errorf("%v\n%s", cause, debug.Stack())
				}
				if counts[outcome]++; t.Failed() {
					t.Logf("in %s:\n%s", c.Zone, strings.Join(append(c.Views, c.SQL), "\n"))
				}
			}()
			outcome = compare(t, c, duckDB)
		})
	}
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf("%6d %s\n", counts[outcome], outcome)
	}
}

func planCase(c *sqltest.Case) (*plan.Job, error) {
	noVariables := func(string) (string, bool) { return "", false }
	if c.Finite {
		return topology.Extensions{}.ParseQuery("job.yaml", []byte(c.Job()), noVariables, topology.Query{Node: "result", SQL: c.SQL, Finite: true})
	}
	return topology.Parse("job.yaml", []byte(c.Job()), noVariables)
}

// runCase feeds a case's input in random batches, with commits and restarts between them.
func runCase(t *testing.T, c *sqltest.Case, job *plan.Job) (answer sqltest.Answer) {
	random := rand.New(rand.NewPCG(c.Seed, 3))
	r := openRig(t, setup{shards: 1 + random.IntN(3), tiny: random.IntN(40) == 0, bounded: c.Finite, resharded: c.Seed%4 == 0}, job)
	output, latest := job.Outputs[0], map[string]string{}
	if c.Timed && output.Updates {
		t.Error("the view changes, though it could append")
	}
	r.observe = func(results *record.Results) {
		for _, reject := range results.Rejects {
			answer.Error += fmt.Sprintf("%s rejects %s: %s\n", reject.Node, reject.Value, reject.Reason)
		}
		for _, rows := range results.Rows {
			for key, value := range rows.All() {
				switch {
				case !output.Updates:
					answer.Rows = append(answer.Rows, string(value))
				case value == nil:
					delete(latest, string(key))
				default:
					latest[string(key)] = string(value)
				}
			}
		}
	}
	r.loadTables(c.Table)
	for rest, longest := c.Records, 1<<random.IntN(5); len(rest) > 0; {
		arrived := rest[:1+random.IntN(min(longest, len(rest)))]
		rest = rest[len(arrived):]
		r.readRecords(arrived)
		switch random.IntN(16) {
		case 0:
			r.restartAs(job)
		case 1, 2, 3, 4:
			r.commit(1 + random.IntN(500))
		case 5, 6, 7, 8, 9, 10:
			r.settle(ample)
		}
	}
	if c.Timed {
		r.advanceTo(time.Date(2010, time.January, 1, 0, 0, 0, 0, time.UTC))
	} else {
		r.drain(1)
	}
	r.settle(ample)
	answer.Columns, answer.Rows = output.Fields, slices.AppendSeq(answer.Rows, maps.Values(latest))
	return answer
}

// loadTables gives the job's table its rows, and the source of its changes too.
func (r *rig) loadTables(rows []string) {
	for i, table := range r.job.Tables {
		r.tables[i].Add(plan.Feed{Source: table.Source, Format: table.Format}, r.batch(0, rows), new(record.Results))
	}
	for number, source := range r.job.Sources {
		if r.reading = number; source.OfTable {
			r.read(0, rows...)
		}
	}
}

// readRecords reads a batch for each partition that has some of the records.
func (r *rig) readRecords(records []sqltest.Record) {
	for number, source := range r.job.Sources {
		var batches [2][]string
		for _, record := range records {
			if record.Key != "" {
				record.Value = record.Key + "=>" + record.Value
			}
			if source.Name == []string{"a", "b"}[record.Source] {
				batches[record.Partition] = append(batches[record.Partition], record.Value)
			}
		}
		for partition, rows := range batches {
			if r.reading = number; rows != nil {
				r.read(int32(partition), rows...)
			}
		}
	}
}

// advanceTo moves every partition on to a time, without a row.
func (r *rig) advanceTo(t time.Time) {
	for number, source := range r.job.Sources {
		for partition := range int32(2) {
			r.reading, r.newest[[2]uint64{source.ID(), uint64(partition)}] = number, t.UnixNano()
			r.read(partition)
		}
	}
}
