package dispatch

import (
	"runtime"
	"slices"
	"testing"
)

func TestARelayOrdersTasksThatRunInParallel(t *testing.T) {
	type worker struct{ tasks int }
	pool := New([]*worker{{}, {}, {}, {}}, new(Meter))
	defer pool.Close()
	relay := NewRelay([]int{})
	var want []int
	for i := range 1000 {
		leg := relay.Next()
		want = append(want, i)
		pool.Submit(func(w *worker) {
			for range i % 7 {
				runtime.Gosched()
			}
			w.tasks++
			leg.Pass(append(leg.Receive(), i))
		})
	}
	pool.Wait()
	total := 0
	for _, w := range pool.Workers() {
		total += w.tasks
	}
	if got := relay.Value(); !slices.Equal(got, want) || total != len(want) {
		t.Errorf("%d tasks passed on %v", total, got)
	}
}

func TestEachRunsEveryNumberOnce(t *testing.T) {
	pool := New(make([]struct{}, 3), new(Meter))
	defer pool.Close()
	for _, n := range []int{0, 1, 100} {
		runs := make([]int, n)
		pool.Each(n, func(_ struct{}, i int) { runs[i]++ })
		if !slices.Equal(runs, slices.Repeat([]int{1}, n)) {
			t.Errorf("the runs are %v", runs)
		}
	}
}
