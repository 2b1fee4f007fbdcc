package processors_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/processors/delta/first"
	"github.com/weir/weir/processors/operator"
)

const topThree = source + `
views:
  top: select k, n, row_number() over (partition by k order by n desc) as place from "in" qualify place <= 3
`

func TestOnlyAViewOfJustTheFirstRowsHoldsThemOnce(t *testing.T) {
	const ranked = `from (select *, row_number() over (partition by k order by n) as r from "in") where `
	for sql, want := range map[string]bool{
		"select k, n " + ranked + "r = 1":             true,
		"select k, n as m, r " + ranked + "3 > r":     true,
		"select k, n " + ranked + "r <= 2":            false,
		"select n " + ranked + "r = 1":                false,
		"select r, k " + ranked + "r <= 2":            false,
		"select k, r, r as s " + ranked + "r <= 2":    false,
		"select k, n, n as m " + ranked + "r = 1":     false,
		"select k, r, n + 1 " + ranked + "r <= 2":     false,
		"select k, r " + ranked + "r = 2":             false,
		"select k, r " + ranked + "r < 1":             false,
		"select k, r " + ranked + "r <= 0":            false,
		"select k, r " + ranked + "r between 2 and 3": false,
		"select k, r " + ranked + "r <= 2 and n > 0":  false,
		"select k, r " + ranked + "r <= 101":          false,
	} {
		stage, _ := operator.Holder(parse(t, source+"views:\n  v: "+sql), "v")
		if _, got := stage.Origin.(*first.Operator); got != want {
			t.Errorf("%s: %v, want %v", sql, got, want)
		}
	}
}

// However little a commit holds, it changes few ranks, and each to the row that it had after some prefix of the input.
func TestFirstRowsYieldAndAreAlwaysTrue(t *testing.T) {
	const limit = 8
	job := parse(t, strings.Replace(topThree, "<= 3", fmt.Sprint("<= ", limit), 1))
	for _, how := range []setup{{shards: 1, tiny: true}, {shards: 2, resharded: true}} {
		r, random := openRig(t, how, job), rand.New(rand.NewPCG(1, 1))
		latest, wasTrue := r.observeLatest(), map[string]bool{}
		var values []int
		for step := range 40 {
			var rows, top []string
			for range 1 + random.IntN(12) {
				values = append(values, 2*step+random.IntN(20))
				rows = append(rows, fmt.Sprint("1,a,", values[len(values)-1]))
			}
			slices.SortFunc(values, func(a, b int) int { return b - a })
			for i, n := range values[:min(len(values), limit)] {
				top = append(top, fmt.Sprintf(`{"k":"a","n":%d,"place":%d}`, n, i+1))
				wasTrue[top[i]] = true
			}
			for r.read(0, rows...); r.busy(); {
				before, changed := maps.Clone(latest), 0
				r.commit(1)
				for key, row := range latest {
					if row != before[key] {
						changed++
					}
					if !wasTrue[row] || changed > 2 {
						t.Fatalf("one commit leads from %q to %q", before, latest)
					}
				}
			}
			if r.settle(ample); !slices.Equal(slices.Sorted(maps.Values(latest)), slices.Sorted(slices.Values(top))) {
				t.Fatalf("it has %q, want %q", latest, top)
			}
		}
		r.checkQueries("top", slices.Collect(maps.Values(latest)))
	}
}

func TestARowThatIsTooLargeIsRejectedEvenIfItLoses(t *testing.T) {
	r := openRig(t, setup{shards: 1}, parse(t, source+`
views:
  best: select n, k from "in" qualify row_number() over (partition by n order by ts desc) = 1
`))
	r.read(0, "9,a,1", "1,"+strings.Repeat("x", 200<<10)+",1")
	if r.settle(ample); r.net["best too_large"] != 1 {
		t.Errorf("it has given %.100q", r.written)
	}
}

func TestFirstRowsAnswerQueriesAndNewReaders(t *testing.T) {
	r := openRig(t, setup{shards: 3}, parse(t, topThree))
	r.read(0, "1,a,1", "1,a,2", "1,a,3", "1,a,4", "1,b,9", "1,,5")
	r.settle(ample)
	r.expectAnswer("top", "k=a", 1, "k:a n:2 place:3", "k:a n:3 place:2", "k:a n:4 place:1")
	r.expectAnswer("top", "place=1", 3, "k:a n:4 place:1", "k:b n:9 place:1", "k:null n:5 place:1")

	r.restartAs(parse(t, topThree+"  score: select sum(n * place) as points from top"))
	r.commit(1)
	r.read(1, "2,a,10", "2,b,1")
	r.settle(1)
	r.expectAnswer("score", "", 1, "points:43")
}

func TestTheFirstRowIsWrittenOnlyWhenItsFieldsChange(t *testing.T) {
	r := openRig(t, setup{shards: 1}, parse(t, source+`
views:
  last: select k, n from "in" qualify row_number() over (partition by k order by ts desc) = 1
`))
	for _, step := range [][]string{{"5,a,1", "last k:a n:1"}, {"9,a,1"}, {"7,a,2"}, {"9,a,3"}, {"10,a,4", "last k:a n:4"}} {
		r.read(0, step[0])
		r.settle(ample)
		r.expect(step[1:]...)
	}
}
