package processors_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/state"
)

// nextCounts are the numbers of shards that a rig goes through: more, fewer, and one.
var nextCounts = map[int]int{1: 3, 2: 5, 3: 2, 5: 1}

// reshard brings the job to rest as the command does, and goes on with nothing but the keys that Reshard has put.
func (r *rig) reshard() {
	r.Helper()
	for level := false; !level; {
		r.rest(ample)
		var shards []*processors.Shard
		for _, s := range r.all {
			shards = append(shards, s.shard)
		}
		level = !processors.Level(shards)
	}
	var snapshots []*state.Snapshot
	for number := range int32(r.shards) {
		snapshot, err := r.store.Snapshot(number)
		r.check(err)
		snapshots = append(snapshots, snapshot)
	}
	r.shards, r.all, r.announced = nextCounts[r.shards], nil, nil
	for range r.shards {
		r.all = append(r.all, &rigShard{changelog: map[string][]byte{}})
	}
	r.rigShard = r.all[0]
	err := r.newProgram().Reshard(snapshots, func(shard int32, key, value []byte) error {
		if r.all[shard].changelog[string(key)] != nil {
			return fmt.Errorf("key %q was put twice", key)
		}
		r.all[shard].changelog[string(key)] = bytes.Clone(value)
		return nil
	})
	for number, snapshot := range snapshots {
		r.check(snapshot.Close())
		r.check(r.store.Drop(int32(number)))
	}
	r.check(err)
	for number, s := range r.all {
		restorer := r.store.Restore(int32(number))
		for key, value := range s.changelog {
			r.check(restorer.Add([]byte(key), value))
		}
		r.check(restorer.Commit(state.Mark{}))
	}
	r.reopen()
}

// A run that is resharded now and then, with messages in the shuffle and batches parked, ends as one that is not.
func TestReshardingChangesNoResult(t *testing.T) {
	const exploded = `  parts: {from: many, steps: [{explode: {part: "string_split('x,y,z', ',')"}}, {dedupe: {by: [n, part], within: 1m}}]}`
	for nodes, job := range map[string]*plan.Job{
		"small hops visits best pairs high parts": parse(t, source+"reports:"+everyOperator+exploded),
		"totals hops top visits pairs timers":     everyGoStep(t),
	} {
		want, got := runInSteps(t, job, false), runInSteps(t, job, true)
		for node := range strings.FieldsSeq(nodes) {
			if !strings.Contains("\n"+want, "\n"+node+" ") {
				t.Errorf("%s wrote nothing", node)
			}
		}
		if differences := diff.Diff("unresharded", []byte(want), "resharded", []byte(got)); differences != nil {
			t.Errorf("%s", differences)
		}
	}
}

func runInSteps(t *testing.T, job *plan.Job, resharded bool) (outcome string) {
	r := openRig(t, setup{shards: 2}, job)
	r.cache, r.batchBytes = 32<<10, 1<<10
	r.restartAs(job)
	for step := range 8 {
		var rows []string
		for n := range 150 {
			second := step*45 + n/5
			rows = append(rows, fmt.Sprint(second, ",many,", n+70*step), fmt.Sprint(second, ",", string(rune('a'+n%7)), ",", n%11+5*step))
		}
		r.read(0, rows[:160]...)
		r.read(1, rows[160:]...)
		r.commit(300)
		if resharded {
			r.reshard()
		}
	}
	r.drain(1)
	r.settle(ample)
	return strings.Join(r.outcome(), "\n")
}

func TestWhatTheFirstReleaseStoredCanBeResharded(t *testing.T) {
	for name, job := range map[string]*plan.Job{"format1-operators.json": parse(t, source+"reports:"+everyOperator), "format1-go.json": everyGoStep(t)} {
		var outcomes [2][]string
		for i := range outcomes {
			r := loadFixture(t, name, job)
			if i == 1 {
				r.reshard()
			}
			r.read(0, "125,a,7", "130,b,32", "131,many,7")
			r.drain(1)
			r.settle(ample)
			outcomes[i] = r.outcome()
		}
		if len(outcomes[0]) == 0 || !slices.Equal(outcomes[0], outcomes[1]) {
			t.Errorf("%s gives\n%q\nand resharded\n%q", name, outcomes[0], outcomes[1])
		}
	}
}

// One shard hears that both partitions are idle before it hears that one has woken, and the other the other way round.
func TestReshardingClosesOnAllShardsWhatOneHasClosed(t *testing.T) {
	r := openRig(t, setup{shards: 2}, parse(t, source+"reports:\n  hops: {from: in, by: [k], window: {size: 2m, every: 1m}, columns: {rows: count(*)}}"))
	r.read(0, "10,a,1", "10,b,1", "10,c,1", "10,d,1", "10,e,1", "10,f,1")
	r.read(1, "10,a,1")
	r.idle(0, 70*time.Second)
	r.settle(ample)
	r.idle(1, 70*time.Second)
	r.read(0)
	slices.Reverse(r.all[1].shuffle)
	r.settle(ample)
	if n := len(r.written); n == 0 || n == 6 {
		t.Fatalf("the shards have not drifted apart: %v", r.written)
	}
	r.reshard()
	r.drain(1)
	r.settle(ample)
	if outcome := r.outcome(); len(outcome) != 12 || slices.ContainsFunc(outcome, func(line string) bool { return !strings.HasSuffix(line, "(1)") }) {
		t.Errorf("want each of six groups once in two windows, got:\n%s", strings.Join(outcome, "\n"))
	}
}
