package processors_test

import (
	"cmp"
	"flag"
	"fmt"
	"iter"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/internal/lang/plan"
)

var seeds = flag.Int("seeds", 8, "how many cases each property test tries")

// A tagged value is a row or a result. Each row has a bit of its own, and a result has those of its rows.
type tagged struct {
	second, key int
	bits        int64
}

// A step is a node that writes its results, and what those should be.
type step struct {
	node    string
	results func(rows []tagged) []tagged
	// over reports whether a row may be rejected for its age alone, once event time has come that far.
	over func(second, frontier int) bool
}

const reach = 40 // seconds: of the dedupes, joins and sessions

func beyondReach(second, frontier int) bool { return second <= frontier-reach }

func dedupeStep(node string) step {
	return step{node, func(rows []tagged) (kept []tagged) {
		last := map[int]int{}
		for _, row := range rows {
			if at, found := last[row.key]; !found || row.second >= at+reach {
				last[row.key], kept = row.second, append(kept, row)
			}
		}
		return kept
	}, beyondReach}
}

// joinStep joins the rows with even bits to those with odd ones.
func joinStep(kind string) step {
	return step{"pairs", func(rows []tagged) (given []tagged) {
		for _, row := range rows {
			left, alone := row.bits%3 == 1, true
			for _, other := range rows {
				if row.key == other.key && row.bits%3 != other.bits%3 && max(row.second-other.second, other.second-row.second) <= reach {
					if alone = false; left {
						given = append(given, tagged{bits: row.bits | other.bits})
					}
				}
			}
			if alone && (kind == "full" || kind == "left" && left) {
				given = append(given, row)
			}
		}
		return given
	}, func(second, frontier int) bool { return second < frontier-reach }}
}

// groupStep merges each row into its key's last group, if it belongs there.
func groupStep(node string, together func(last, next int) bool, over func(second, frontier int) bool) step {
	return step{node, func(rows []tagged) (groups []tagged) {
		latest := map[int]int{}
		for _, row := range rows {
			if i, found := latest[row.key]; found && together(groups[i].second, row.second) {
				groups[i].second, groups[i].bits = row.second, groups[i].bits|row.bits
			} else {
				latest[row.key], groups = len(groups), append(groups, row)
			}
		}
		return groups
	}, over}
}

func sessionStep(node string) step {
	return groupStep(node, func(last, next int) bool { return next < last+reach }, beyondReach)
}

type timed struct {
	Second int64
	Key    string
	N      int64 `json:"n"`
}

// goSource reads the rows of the constant source.
func goSource(flow *weir.Dataflow) weir.Stream[weir.Pair[string, timed]] {
	rows := weir.FromTopic(flow, "in", weir.Input[timed]{
		Lateness: 5 * time.Second, Time: func(row timed) time.Time { return time.Unix(row.Second, 0) },
		Decode: func(r weir.Record) (row timed, _ error) {
			_, err := fmt.Sscan(strings.ReplaceAll(string(r.Value), ",", " "), &row.Second, &row.Key, &row.N)
			return row, err
		},
	})
	return weir.KeyBy(rows, func(row timed) string { return row.Key })
}

func goJob(t testing.TB, flow *weir.Dataflow) *plan.Job {
	job, err := (*dataflow.Graph)(flow).Job()
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func goGroups(t testing.TB, window weir.Window) *plan.Job {
	flow := weir.New("t")
	weir.GroupByKey(goSource(flow), "groups", window, func(_ string, rows iter.Seq[timed]) (bits int64, _ error) {
		all := slices.Collect(rows)
		if !slices.IsSortedFunc(all, func(a, b timed) int { return cmp.Compare(a.Second, b.Second) }) {
			t.Errorf("a group's rows are out of order: %v", all)
		}
		for _, row := range all {
			bits |= row.N
		}
		return bits, nil
	}).ToTopic("groups")
	return goJob(t, flow)
}

// With idle partitions and drains, every row either is rejected as late or has exactly its effect. It is rejected only if
// it would have changed a result that was written, or if it is further behind than the operator reaches.
func TestRowsAreLateOnlyForWrittenResults(t *testing.T) {
	const (
		first  = "streams:\n  first: {from: in, steps: [{dedupe: {by: [k], within: 40s}}, {select: [k, n]}], to: first}\n"
		visits = "reports:\n  visits: {from: %s, by: [k], window: {session: 40s}, columns: {n: sum(n)}}\n"
		pairs  = `  asks: {from: %[1]s, steps: [{filter: n %% 3 = 1}]}
  bids: {from: %[1]s, steps: [{filter: n %% 3 = 2}]}
  pairs: {from: asks, steps: [{join: {with: bids, by: [k], within: 40s, kind: %s}}, {set: {bits: "coalesce(n, 0) + coalesce(bids_n, 0)"}}, {select: [bits]}]}`
	)
	file := func(format string, args ...any) *plan.Job { return parse(t, source+fmt.Sprintf(format, args...)) }
	minutes := groupStep("groups", func(last, next int) bool { return last/60 == next/60 }, func(second, frontier int) bool { return second/60 < frontier/60 })
	for _, c := range []struct {
		name  string
		job   *plan.Job
		steps []step
	}{
		{"dedupe", file(first), []step{dedupeStep("first")}},
		{"inner join", file("streams:\n"+pairs, "in", "inner"), []step{joinStep("inner")}},
		{"left join", file("streams:\n"+pairs, "in", "left"), []step{joinStep("left")}},
		{"full join", file("streams:\n"+pairs, "in", "full"), []step{joinStep("full")}},
		{"sessions", file(visits, "in"), []step{sessionStep("visits")}},
		{"dedupe and join", file(first+pairs, "first", "full"), []step{dedupeStep("first"), joinStep("full")}},
		{"dedupe and sessions", file(first+visits, "first"), []step{dedupeStep("first"), sessionStep("visits")}},
		{"Go sessions", goGroups(t, weir.Window{Session: reach * time.Second}), []step{sessionStep("groups")}},
		{"Go minutes", goGroups(t, weir.Window{Size: time.Minute}), []step{minutes}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for seed := range *seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					d := &disturbed{rig: openRig(t, setup{shards: 1 + seed%2, tiny: seed%8 == 7, resharded: seed%3 == 0}, c.job), random: rand.New(rand.NewPCG(uint64(seed), 8))}
					rows := d.run()
					for _, step := range c.steps {
						rows = d.judge(step, rows)
					}
				})
			}
		})
	}
}

// A disturbed run has partitions that go idle, drains, restarts and small commits.
type disturbed struct {
	*rig
	random    *rand.Rand
	frontier  int   // no operator has come further
	frontiers []int // beside written
}

// run returns the rows that it has sent, in the order of time.
func (d *disturbed) run() (rows []tagged) {
	var clocks [2]int
	note := func() {
		d.frontiers = append(d.frontiers, slices.Repeat([]int{d.frontier}, len(d.written)-len(d.frontiers))...)
	}
	for drains := uint64(1); len(rows) < 50; note() {
		p := d.random.IntN(2)
		switch d.random.IntN(16) {
		case 0, 1, 2:
			silence := 1 + d.random.IntN(reach)
			d.idle(int32(p), time.Duration(silence)*time.Second)
			d.frontier = max(d.frontier, clocks[p]-5+silence)
		case 3:
			until := max(clocks[0], clocks[1]) - 10 + d.random.IntN(reach)
			d.drainUntil(drains, int64(until)*int64(time.Second))
			d.frontier, drains = max(d.frontier, until), drains+1
		case 4:
			d.cache = 1 << d.random.IntN(21)
			d.restartAs(d.job)
		case 5, 6:
			d.commit(1 << d.random.IntN(12))
		case 7, 8, 9:
			d.settle(ample)
		default:
			row := tagged{clocks[p] - 4 + d.random.IntN(reach/2), d.random.IntN(3), 1 << len(rows)}
			if row.second < 0 || slices.ContainsFunc(rows, func(other tagged) bool { return other.second == row.second }) {
				continue
			}
			d.read(int32(p), fmt.Sprintf("%d,k%d,%d", row.second, row.key, row.bits))
			rows, clocks[p] = append(rows, row), max(clocks[p], row.second)
			d.frontier = max(d.frontier, clocks[p]-5)
		}
	}
	d.settle(ample)
	note()
	d.drain(1000)
	d.settle(ample)
	note()
	return sortedByTime(rows)
}

func sortedByTime(rows []tagged) []tagged {
	return slices.SortedFunc(slices.Values(rows), func(a, b tagged) int { return a.second - b.second })
}

func bitsOf(events []tagged) (bits []int64) {
	for _, e := range events {
		bits = append(bits, e.bits)
	}
	slices.Sort(bits)
	return bits
}

var bitsInLine = regexp.MustCompile(`\b(?:n|n\)|bits|value)"?:(\d+)`)

// judge checks a step that was given some rows, and returns its results.
func (d *disturbed) judge(s step, rows []tagged) []tagged {
	type reject struct {
		bits     int64
		frontier int
		after    []int64 // the results that had been written
	}
	var got []int64
	var rejects []reject
	accepted := slices.Clone(rows)
	for i, line := range d.written {
		if !strings.HasPrefix(line, s.node+" ") {
			continue
		}
		bits, err := strconv.ParseInt(bitsInLine.FindStringSubmatch(strings.ReplaceAll(line, "bids_n", "n"))[1], 10, 64)
		if d.check(err); !strings.HasPrefix(line, s.node+" late ") {
			got = append(got, bits)
			continue
		}
		rejects = append(rejects, reject{bits, d.frontiers[i], slices.Clone(got)})
		accepted = slices.DeleteFunc(accepted, func(row tagged) bool { return row.bits&bits != 0 })
	}
	want := s.results(accepted)
	if slices.Sort(got); !slices.Equal(got, bitsOf(want)) {
		d.Fatalf("of the rows %v, %s wrote\n%v, want\n%v", accepted, s.node, got, bitsOf(want))
	}
	for _, r := range rejects {
		// Rows that were folded together are rejected together, for the sake of the first.
		row := rows[slices.IndexFunc(rows, func(row tagged) bool { return row.bits&r.bits != 0 })]
		instead := bitsOf(s.results(sortedByTime(append(slices.Clone(accepted), row))))
		if !s.over(row.second, r.frontier) && !slices.ContainsFunc(r.after, func(bits int64) bool { return !slices.Contains(instead, bits) }) {
			d.Fatalf("%s rejected %v at %d, though it changes no result that was written. It took %v", s.node, row, r.frontier, accepted)
		}
	}
	return want
}

// A timer that repeats fires once in a drain. The windows of those that it leaves for later stay open.
func TestADrainLeavesRepeatedTimersAndTheirWindows(t *testing.T) {
	flow := weir.New("t")
	beats := weir.Process(goSource(flow), "beats", func(e *weir.Event[string, int, int], row timed) error {
		if row.N > 0 {
			e.SetTimer(e.Time.Add(10 * time.Second))
		}
		return nil
	}, func(e *weir.Event[string, int, int]) error {
		e.Emit(1)
		if e.State++; e.State < 3 {
			e.SetTimer(e.Time.Add(10 * time.Second))
		}
		return nil
	})
	beats.ToTopic("beats")
	weir.Reduce(beats, "minutes", weir.Window{Size: time.Minute}, func(a, b int) (int, error) { return a + b, nil }).ToTopic("minutes")
	for _, how := range append(otherSetups, setup{name: "one shard", shards: 1}) {
		t.Run(how.name, func(t *testing.T) {
			r := openRig(t, how, goJob(t, flow))
			r.read(0, "1,a,1")
			r.drainUntil(1, int64(5*time.Second))
			r.expect()
			r.drainUntil(2, int64(time.Hour))
			r.expect("beats 1")
			r.read(0, "200,a,0")
			r.read(1, "200,a,0")
			r.expect("beats 1", "beats 1", "minutes final 00:00 key: value:3")
			r.read(0, "201,b,1")
			r.drain(3)
			r.expect("beats 1", "minutes final 03:00 key: value:1")
		})
	}
}
