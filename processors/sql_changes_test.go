package processors_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/testkit/sqltest"
)

const (
	recordedChangingAnswers = "testdata/sql_changing_answers.txt"
	recordedChangingQueries = 300
)

// TestRecordedChangingSQL compares the final rows of random views over changing tables with digests of DuckDB's,
// and the rows on the way with those of fresh runs over prefixes of the input. With -update it asks DuckDB again.
func TestRecordedChangingSQL(t *testing.T) {
	recordAnswers(t, recordedChangingAnswers, recordedChangingQueries, func(seed uint64) (*sqltest.Case, bool) {
		c := sqltest.NewChanging(seed)
		_, refusal := planCase(c)
		return c.After(c.Records), refusal == nil
	})
	eachRecorded(t, recordedChangingAnswers, func(t *testing.T, seed uint64, want string) {
		c := sqltest.NewChanging(seed)
		job, err := planCase(c)
		if err != nil {
			t.Fatalf("%s\nis refused: %v", c.SQL, err)
		}
		run := runChanging(t, c, job, true)
		if run.answer.Digest() != want {
			t.Errorf("%s\ndiffers from DuckDB, and -run TestFreshChangingSQL -duckdb 1 -seed %d shows how; got:\n%s", c.SQL, seed, run.answer)
		}
		run.checkRowsOnTheWay(t, func(prefix *sqltest.Case) sqltest.Answer { return runChanging(t, prefix, job, false).answer })
	})
}

func TestFreshChangingSQL(t *testing.T) {
	onTheWay := 0
	eachFresh(t, sqltest.NewChanging, func(t *testing.T, c *sqltest.Case, duckDB func(*sqltest.Case) sqltest.Answer) (outcome string) {
		want := duckDB(c.After(c.Records))
		job, err := planCase(c)
		switch {
		case want.Error != "":
			return fmt.Sprintf("DuckDB fails: %.60s", want.Error)
		case err != nil:
			return fmt.Sprintf("refused: %.70s", strings.SplitN(err.Error(), ": ", 2)[1])
		}
		run := runChanging(t, c, job, true)
		if differences := diff.Diff("DuckDB", []byte(want.String()), "Weir", []byte(run.answer.String())); differences != nil {
			t.Fatalf("%s", differences)
		}
		if onTheWay += run.checkRowsOnTheWay(t, duckDB); len(want.Rows) == 0 {
			return "equal, without rows"
		}
		return "equal"
	})
	fmt.Printf("%6d rows on the way, not among the final ones, were true for a prefix\n", onTheWay)
}

// A changingRun is what a view has written, and in which order it got its input.
type changingRun struct {
	*sqltest.Case
	answer  sqltest.Answer
	read    []sqltest.Record
	ticks   []int64 // beside read
	written []writtenRow
}

type writtenRow struct {
	row      string
	promised int64 // the greatest tick that any partition had then
}

// runChanging feeds a case's input. If disturbed, that is in random batches with commits and restarts between them.
func runChanging(t *testing.T, c *sqltest.Case, job *plan.Job, disturbed bool) *changingRun {
	random, run := rand.New(rand.NewPCG(c.Seed, 3)), &changingRun{Case: c}
	how := setup{shards: 1 + random.IntN(3), tiny: random.IntN(20) == 0, resharded: c.Seed%3 == 0}
	if !disturbed {
		how = setup{shards: 1}
	}
	r := openRig(t, how, job)
	defer r.close()
	output, latest, greatest := job.Outputs[0], map[string]string{}, int64(0)
	r.observe = func(results *record.Results) {
		for _, reject := range results.Rejects {
			run.answer.Error += fmt.Sprintf("%s rejects %s: %s\n", reject.Node, reject.Value, reject.Error)
		}
		for _, rows := range results.Rows {
			for key, value := range rows.All() {
				id := string(key)
				if !output.Updates {
					id = fmt.Sprint(len(run.written))
				}
				if old, known := latest[id]; old == string(value) && (known || value == nil) {
					t.Errorf("key %s gets %q, which changes nothing", key, value)
				}
				if latest[id] = string(value); value == nil {
					delete(latest, id)
				} else {
					run.written = append(run.written, writtenRow{string(value), greatest})
				}
			}
		}
	}
	r.loadTables(c.Table)
	for rest, longest := slices.Clone(c.Records), 4<<random.IntN(4); len(rest) > 0; {
		arrived := rest[:1+random.IntN(min(longest, len(rest)))]
		if !disturbed {
			arrived = rest
		}
		rest = rest[len(arrived):]
		slices.SortStableFunc(arrived, func(a, b sqltest.Record) int { return cmp.Or(a.Source-b.Source, int(a.Partition-b.Partition)) })
		for _, record := range arrived {
			tick := r.ticksOf(job.Sources[record.Source], record.Partition).open
			run.read, run.ticks, greatest = append(run.read, record), append(run.ticks, tick), max(greatest, tick)
		}
		r.readRecords(arrived)
		switch action := random.IntN(16); {
		case !disturbed:
		case action == 0:
			r.restartAs(job)
		case action <= 8:
			for range action {
				r.commit(1 + random.IntN(2000))
			}
		case action <= 12:
			r.settle(ample)
		}
	}
	r.drain(1)
	r.rest(ample)
	for number, s := range r.all {
		if s.shard.Drained() != 1 {
			t.Errorf("shard %d has not drained", number)
		}
	}
	run.answer.Columns, run.answer.Rows = output.Fields, slices.Collect(maps.Values(latest))
	if output.Updates && disturbed {
		r.checkQueries(output.Node, run.answer.Rows)
	}
	return run
}

// checkRowsOnTheWay looks for each written row among the answers for prefixes of the input.
// It returns how many were not among the final rows.
func (run *changingRun) checkRowsOnTheWay(t *testing.T, answer func(*sqltest.Case) sqltest.Answer) (checked int) {
	isTrue, asked := map[string]bool{}, map[string]bool{}
	for _, row := range run.answer.Rows {
		isTrue[run.answer.Line(row)] = true
	}
	final := maps.Clone(isTrue)
	ask := func(has func(i int) bool) {
		var prefix []sqltest.Record
		var places string
		for i, record := range run.read {
			if has(i) {
				prefix, places = append(prefix, record), places+string(rune(i))
			}
		}
		if !asked[places] {
			asked[places] = true
			for _, row := range answer(run.After(prefix)).Rows {
				isTrue[run.answer.Line(row)] = true
			}
		}
	}
	for _, w := range run.written {
		line := run.answer.Line(w.row)
		for tick := w.promised; tick >= 0 && !isTrue[line]; tick-- {
			ask(func(i int) bool { return run.ticks[i] <= tick })
		}
		for end := len(run.read); end > 0 && !isTrue[line]; end-- { // running totals have no ticks
			ask(func(i int) bool { return i < end })
		}
		if !isTrue[line] {
			t.Fatalf("%s\nwrote %s, which was never true", run.SQL, w.row)
		}
		if !final[line] {
			checked++
		}
	}
	return checked
}
