package processors_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/asof"
	"github.com/weir/weir/processors/join"
	"github.com/weir/weir/topology/build"
)

// A sidedRow is a left row if its number is positive. Times are in seconds.
type sidedRow struct {
	second, number, value int
	partition             int
	key                   string // empty for null
	until                 int    // 0 for null
	behind                int    // the watermark that any partition had reached when it was read
}

func (r sidedRow) side() int {
	if r.number > 0 {
		return 0
	}
	return 1
}

func (r sidedRow) String() string {
	return fmt.Sprintf("%d,%s,%d,%d,%s,%s", r.second, r.key, r.number, r.value, strings.TrimPrefix(fmt.Sprint(r.until), "0"), strings.Repeat("x", r.value*30))
}

// eventTimes gives each row its event time in seconds.
type eventTimes struct{}

func (eventTimes) Apply(_ []*vec.Vector, times []int64, rows vec.Selection, out *plan.Expansion) int {
	out.Columns[0].Reset(vec.Int, len(rows))
	for i, row := range rows {
		out.Columns[0].Ints[i], out.Parents = times[row]/1e9, append(out.Parents, row)
	}
	return len(rows)
}

// twoSided builds a job that writes an operator's rows as "j l_n:1 r_n:-2 at:100", or with a mark for r_n. Expressions see the
// fields of the sides as l_NAME and r_NAME.
func twoSided(t *testing.T, keyed, marks bool, newOperator func(k plan.Keyed, compile func(string) *expr.Expr, mark int) plan.Operator) *plan.Job {
	b := &build.Builder{Job: parse(t, `
name: t
sources:
  in:
    format: csv
    fields: {ts: {type: time, layout: unix}, k: string, n: int, v: int, until: {type: time, layout: unix}, pad: string}
    time: ts
    lateness: 5s
streams:
  decoded: {from: in, steps: [{filter: n = 0}]}`)}
	compile := func(text string, fields []expr.Field) *expr.Expr {
		e, faults := expr.Compile(text, expr.Scope{Fields: fields})
		if len(faults) > 0 {
			t.Fatal(text, faults)
		}
		return e
	}
	source, k := b.Job.Sources[0].Stage, plan.Keyed{Text: "join"}
	var inputs [2]build.Rows
	for side, condition := range []string{"n > 0", "n < 0"} {
		inputs[side] = build.Rows{Stage: source, Fields: b.Job.Streams[0].Fields}
		b.Begin("j", &inputs[side])
		inputs[side].Filter(compile(condition, inputs[side].Fields))
	}
	rows := build.Rows{Stage: b.Stage("j", nil)}
	for side, in := range inputs {
		from := &plan.Exchange{Edge: plan.Edge{Input: in.Input()}}
		if keyed {
			from.Key = []*expr.Expr{compile("k", in.Fields)}
		}
		for _, field := range in.Fields {
			name := "lr"[side:side+1] + "_" + field.Name
			own := build.Give(rows.Stage, expr.Field{Name: name, Type: field.Type, Canonical: name})
			from.Fields, rows.Fields = append(from.Fields, plan.Carried{Field: field, To: own.Slot}), append(rows.Fields, own)
		}
		k.From = append(k.From, from)
	}
	written, mark := []expr.Field{rows.Fields[rows.Index("l_n")], rows.Fields[rows.Index("r_n")]}, -1
	if marks {
		written[1] = build.Give(rows.Stage, expr.Field{Name: "mark", Type: vec.Bool, Canonical: "mark"})
		mark = written[1].Slot
	}
	rows.Stage.Origin = newOperator(k, func(text string) *expr.Expr { return compile(text, rows.Fields) }, mark)
	carried := build.Refs([]expr.Field{rows.Fields[rows.Index("r_n")], rows.Fields[rows.Index("l_pad")], rows.Fields[rows.Index("r_pad")]})
	rows.Fields = written
	timed := b.Expand("j", &plan.Expand{Args: carried, New: func() plan.Transform { return eventTimes{} }}, rows, []expr.Field{{Name: "at", Type: vec.Int}})
	stream := b.Begin("j", &timed)
	stream.Fields, stream.Output = timed.Fields, b.Output(&plan.Output{Node: "j", Fields: timed.Names()})
	b.Prune()
	return b.Finish()
}

// feed reads random rows from two partitions, with commits and restarts in between. If there are to be
// stragglers, one partition is idle now and then, and goes on where it was.
func feed(r *rig, random *rand.Rand, stragglers bool) (rows []sidedRow) {
	clocks, newest, sleeper, asleep := [2]int{100, 100}, 0, random.IntN(2), 0
	perStep, keys := 1+random.IntN(12), []string{"hot", "hot", "hot", "a", "b", "c", "d", ""}
	for range 14 {
		for partition := range clocks {
			if partition == sleeper && asleep > 0 {
				asleep--
				continue
			}
			var lines []string
			for range 1 + random.IntN(perStep) {
				row := sidedRow{second: clocks[partition] - random.IntN(4), number: len(rows) + 1, value: random.IntN(6), key: keys[random.IntN(len(keys))], partition: partition, behind: newest - 5}
				if random.IntN(2) == 0 {
					row.number = -row.number
				}
				if random.IntN(10) > 0 {
					row.until = row.second - 3 + random.IntN(20)
				}
				rows, lines = append(rows, row), append(lines, row.String())
			}
			for _, row := range rows {
				newest = max(newest, row.second)
			}
			r.read(int32(partition), lines...)
			clocks[partition] += random.IntN(5)
			if stragglers && partition == sleeper && random.IntN(3) == 0 {
				r.idle(int32(sleeper), time.Nanosecond)
				asleep = 1 + random.IntN(3)
			}
			for range random.IntN(4) {
				r.commit(1 << random.IntN(20))
			}
			if random.IntN(6) == 0 {
				r.cache = 1 << random.IntN(21)
				r.restartAs(r.job)
			}
		}
	}
	return rows
}

// finish ends the input by a drain, or else by rows that are much later, after which all that can be is forgotten.
func finish(r *rig, random *rand.Rand, drain bool) {
	if drain {
		r.drain(1)
	} else {
		r.read(0, "100000,,,,,")
		r.read(1, "100000,,,,,")
	}
	r.settle(1 << (8 + random.IntN(12)))
}

var numbers = regexp.MustCompile(`n":(-?\d+)`)

// sortOut splits what was written into rows, the numbers of late rows, and those of rejected pairs.
func sortOut(written []string) (rows []string, late map[int]bool, failed []string) {
	late = map[int]bool{}
	for _, line := range written {
		found := numbers.FindAllStringSubmatch(line, -1)
		switch {
		case strings.HasPrefix(line, "j late "):
			number, _ := strconv.Atoi(found[0][1])
			late[number] = true
		case strings.HasPrefix(line, "j eval "):
			failed = append(failed, found[0][1]+" "+found[1][1])
		default:
			rows = append(rows, line)
		}
	}
	return rows, late, failed
}

func sameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		only := func(a, b []string) []string {
			return slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) })
		}
		t.Fatalf("%d %s, and %d wanted\nnot wanted: %q\nmissing: %q", len(got), what, len(want), only(got, want), only(want, got))
	}
}

// A joinModel is a join.Spec in seconds, by brute force.
type joinModel struct {
	Reach            [2]int
	Until, Outer     [2]bool
	Keyed, Condition bool
	Wanted           join.Wanted
}

const (
	forever       = plan.EndOfInput / int(time.Second)
	joinCondition = "cast(case when l_v = 0 and r_v = 0 then 'x' else '0' end as int) + l_v >= nullif(r_v, 1) + 1"
)

func randomJoin(random *rand.Rand) (m joinModel) {
	flip := func(oneIn int) bool { return random.IntN(oneIn) == 0 }
	reaches := []int{-4, -1, 0, 0, 1, 3, 8, 15, forever, forever}
	m.Keyed, m.Outer = !flip(5), [2]bool{flip(2), flip(2)}
	if flip(4) {
		within := reaches[2+random.IntN(7)]
		m.Reach = [2]int{within, within}
		return m
	}
	if flip(4) {
		return joinModel{Keyed: m.Keyed, Reach: [2]int{reaches[2+random.IntN(6)], reaches[2+random.IntN(6)]}}
	}
	for side := range m.Reach {
		m.Reach[side], m.Until[side] = reaches[random.IntN(len(reaches))], flip(3)
	}
	if m.Condition = flip(2); flip(2) {
		m.Wanted, m.Outer = join.Wanted(1+random.IntN(3)), [2]bool{}
	}
	return m
}

func (m joinModel) operator(k plan.Keyed, compile func(string) *expr.Expr, mark int) plan.Operator {
	spec := join.Spec{Outer: m.Outer, Wanted: m.Wanted, Mark: mark}
	for side, until := range []string{"l_until", "r_until"} {
		if spec.Reach[side] = time.Duration(m.Reach[side]) * time.Second; m.Reach[side] == forever {
			spec.Reach[side] = join.Forever
		}
		if m.Until[side] {
			spec.Until[side] = compile(until)
		}
	}
	if m.Condition {
		spec.Condition = compile(joinCondition)
	}
	return build.Join(k, spec)
}

func (m joinModel) end(row sidedRow) int {
	end := min(row.second+m.Reach[row.side()], forever)
	if m.Until[row.side()] {
		return min(end, row.until)
	}
	return end
}

func (m joinModel) pairs(a, b sidedRow) (pair, fails bool) {
	if a.side() == b.side() || m.Keyed && (a.key != b.key || a.key == "") || a.second > m.end(b) || b.second > m.end(a) {
		return false, false
	}
	if a.side() == 1 {
		a, b = b, a
	}
	return !m.Condition || b.value != 1 && a.value > b.value, m.Condition && a.value == 0 && b.value == 0
}

func (m joinModel) run(rows []sidedRow) (want, failed []string, alone []sidedRow) {
	for _, row := range rows {
		first := -1
		for _, other := range rows {
			pair, fails := m.pairs(row, other)
			if fails && row.side() == 0 {
				failed = append(failed, fmt.Sprint(row.number, other.number))
			}
			at := max(row.second, other.second)
			if pair && (first < 0 || at < first) {
				first = at
			}
			if pair && row.side() == 0 && m.Wanted == join.Pairs {
				want = append(want, fmt.Sprintf("j l_n:%d r_n:%d at:%d", row.number, other.number, at))
			}
		}
		format := ""
		switch marks := row.side() == 0 && m.Wanted != join.Pairs; {
		case first >= 0 && marks && m.Wanted != join.OnlyUnmatched:
			want = append(want, fmt.Sprintf("j l_n:%d mark:true at:%d", row.number, first))
		case first >= 0:
		case marks && m.Wanted != join.OnlyMatched:
			format = "j l_n:%d mark:false at:%d"
		case m.Outer[row.side()]:
			format = []string{"j l_n:%d r_n:null at:%d", "j l_n:null r_n:%d at:%d"}[row.side()]
		}
		if format != "" {
			want, alone = append(want, fmt.Sprintf(format, row.number, max(row.second, m.end(row)))), append(alone, row)
		}
	}
	return want, failed, alone
}

var joinSeeds = flag.Int("join-seeds", 120, "how many random joins are compared with their models")

func TestRandomJoinsGiveTheRowsOfTheirModel(t *testing.T) {
	markedTrue := regexp.MustCompile(`true at:\d+`)
	for seed := range *joinSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			m, stragglers := randomJoin(random), random.IntN(3) > 0
			t.Logf("%+v, stragglers: %t", m, stragglers)
			job := twoSided(t, m.Keyed, m.Wanted != join.Pairs, m.operator)
			op := job.Stages[1].Operator().(*join.Operator)
			r := openRig(t, setup{shards: 1 + random.IntN(2), resharded: seed%3 == 0}, job)
			rows, drain := feed(r, random, stragglers), op.Bound() == "" || random.IntN(3) == 0
			finish(r, random, drain)

			got, late, failed := sortOut(r.written)
			want, wantFailed, alone := m.run(slices.DeleteFunc(slices.Clone(rows), func(row sidedRow) bool { return late[row.number] }))
			for _, lines := range [][]string{got, want} {
				for i := 0; stragglers && i < len(lines); i++ { // which pair is the first then depends on the order of arrival
					lines[i] = markedTrue.ReplaceAllString(lines[i], "true")
				}
			}
			sameLines(t, "rows", got, want)
			if m.Wanted != join.Pairs { // a row that is marked meets no more pairs
				wantFailed = slices.DeleteFunc(wantFailed, func(pair string) bool { return !slices.Contains(failed, pair) })
			}
			sameLines(t, "rejected pairs", failed, wantFailed)
			for _, row := range rows {
				missed := slices.ContainsFunc(alone, func(other sidedRow) bool { pair, _ := m.pairs(row, other); return pair })
				if late[row.number] && (!stragglers || !missed && row.second >= row.behind-int(op.Timing().Grace/time.Second)) {
					t.Errorf("%v is late, though no result of it was written", row)
				}
			}
			if notes := r.shards; !drain && r.groups() > 0 && (!op.Timing().Timers || r.groups() > notes) {
				t.Errorf("%d keys are left after their time", r.groups())
			}
		})
	}
}

func TestRandomAsOfJoinsGiveTheRowsOfTheirModel(t *testing.T) {
	for seed := range *joinSeeds / 3 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 2))
			spec, keyed, stragglers := asof.Spec{Outer: seed&1 != 0, Strict: seed&2 != 0}, random.IntN(5) > 0, random.IntN(3) > 0
			r := openRig(t, setup{shards: 1 + random.IntN(2), resharded: seed%3 == 0}, twoSided(t, keyed, false, func(k plan.Keyed, _ func(string) *expr.Expr, _ int) plan.Operator { return build.AsOf(k, spec) }))
			rows, drain := feed(r, random, stragglers), random.IntN(3) == 0
			finish(r, random, drain)
			got, late, _ := sortOut(r.written)

			// versionFor takes the rows in the order of reading, which is by partition first.
			slices.SortStableFunc(rows, func(a, b sidedRow) int { return a.partition - b.partition })
			versionFor := func(row sidedRow, alsoLate int) (valid sidedRow) {
				for _, v := range rows {
					if v.side() == 1 && (!late[v.number] || v.number == alsoLate) && (!keyed || v.key == row.key && v.key != "") &&
						(v.second < row.second || v.second == row.second && !spec.Strict) && v.second >= valid.second {
						valid = v
					}
				}
				return valid
			}
			var want []string
			keys := map[string]bool{}
			for _, row := range rows {
				valid := versionFor(row, 0)
				switch {
				case late[row.number]:
					missed := slices.ContainsFunc(rows, func(l sidedRow) bool { return l.side() == 0 && versionFor(l, row.number) == row })
					if !stragglers || !missed {
						t.Errorf("%v is late, though no result of it was written", row)
					}
				case row.side() == 1 && !keyed:
					keys[""] = true
				case row.side() == 1 && row.key != "":
					keys[row.key] = true
				case row.side() == 1:
				case valid.number != 0:
					want = append(want, fmt.Sprintf("j l_n:%d r_n:%d at:%d", row.number, valid.number, row.second))
				case spec.Outer:
					want = append(want, fmt.Sprintf("j l_n:%d r_n:null at:%d", row.number, row.second))
				}
			}
			sameLines(t, "rows", got, want)
			if !drain && r.groups() != len(keys) {
				t.Errorf("%d keys are stored for the versions of %d", r.groups(), len(keys))
			}
		})
	}
}

func TestARowThatWaitsForItsOwnTimeIsGivenInASilence(t *testing.T) {
	m := joinModel{Reach: [2]int{forever, 0}, Until: [2]bool{true}, Keyed: true, Wanted: join.OnlyUnmatched}
	r := openRig(t, setup{shards: 2}, twoSided(t, true, true, m.operator))
	r.read(0, "100,a,1,0,160,", "100,b,2,0,500,")
	r.idle(1, time.Second)
	r.idle(0, time.Minute)
	r.expect()
	r.idle(0, 2*time.Minute)
	r.expect("j l_n:1 mark:false at:160")
	r.drainUntil(1, int64(time.Hour))
	r.expect("j l_n:2 mark:false at:500")
	r.read(0, "501,b,3,0,502,") // the drain has closed no more than it had to
	r.drain(2)
	r.expect("j l_n:3 mark:false at:502")
}

// The count of commits of one size stands for the work that is done.
func TestTheWorkOfAJoinFollowsTheRowsWithinReach(t *testing.T) {
	for name, model := range map[string]func(seconds int) joinModel{
		"rows that end by themselves": func(int) joinModel {
			return joinModel{Reach: [2]int{forever, 0}, Until: [2]bool{true}, Condition: true}
		},
		"a side that reaches less far":    func(int) joinModel { return joinModel{Reach: [2]int{0, 4}} },
		"partners that are much earlier":  func(seconds int) joinModel { return joinModel{Reach: [2]int{seconds/2 + 1, -seconds / 2}} },
		"a semi join that keeps all rows": func(int) joinModel { return joinModel{Reach: [2]int{forever, forever}, Wanted: join.OnlyMatched} },
	} {
		commits := func(seconds int) (n int) {
			m := model(seconds)
			r := openRig(t, setup{shards: 1}, twoSided(t, false, m.Wanted != join.Pairs, m.operator))
			lines := []string{"1,,1,5,99999,"}
			for second := 1; second <= seconds; second++ {
				lines = append(lines, sidedRow{second: second, number: 1, value: 3, until: second + 1}.String(), sidedRow{second: second, number: -1, value: 2}.String())
			}
			r.read(0, lines...)
			for r.drain(1); r.busy(); n++ {
				r.commit(4 << 10)
			}
			return n
		}
		if short, long := commits(1000), commits(4000); long > 5*short {
			t.Errorf("%s: four times the rows take %d commits instead of %d", name, long, short)
		}
	}
}

func TestARowWithManyPartnersTakesManyCommitsAndSurvivesRestarts(t *testing.T) {
	m := joinModel{Reach: [2]int{0, 10}, Condition: true, Outer: [2]bool{true, true}}
	r := openRig(t, setup{shards: 1}, twoSided(t, false, false, m.operator))
	var lines, want []string
	for n := 1; n <= 3000; n++ {
		lines, want = append(lines, fmt.Sprintf("100,,%d,2,,", -n)), append(want, fmt.Sprintf("j l_n:1 r_n:%d at:101", -n))
	}
	r.read(0, append(lines, "101,,1,5,,"+strings.Repeat("x", 10_000))...)
	for r.drain(1); r.busy(); r.restartAs(r.job) {
		before := len(r.written)
		if r.commit(64 << 10); len(r.written) > before+200 {
			t.Fatalf("one commit gave %d pairs", len(r.written)-before)
		}
	}
	sameLines(t, "rows", r.written, want)
}

func TestAJoinSaysWhatBoundsItsState(t *testing.T) {
	for want, m := range map[string]joinModel{
		"each left row for 1m, and each right row until the watermark has passed it":     {Reach: [2]int{60, -5}},
		"each left row until l_until, and each right row for 5s, but only until r_until": {Reach: [2]int{forever, 5}, Until: [2]bool{true, true}},
		"": {Reach: [2]int{5, forever}},
	} {
		if got := twoSided(t, true, false, m.operator).Stages[1].Operator().(*join.Operator).Bound(); got != want {
			t.Errorf("%+v: got %q, want %q", m, got, want)
		}
	}
}
