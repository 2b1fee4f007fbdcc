package engine_test

import (
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/goapi/dataflow"
	"github.com/weir/weir/table"
)

func TestGoStepsAreBackfilled(t *testing.T) {
	s := newSite(t)
	// run counts the numbers up to most by their value, in a step of that name, and writes the counts to some topics.
	run := func(step string, most int, skips bool, topics ...string) {
		flow := weir.New("shop")
		if skips {
			flow.SkipHistory()
		}
		kept := weir.Filter(weir.FromTopic[int](flow, "sales"), func(n int) bool { return n <= most })
		ones := weir.Map(kept, func(n int) (weir.Pair[int, int], error) { return weir.Pair[int, int]{Key: n, Value: 1}, nil })
		counts := weir.ReduceByKey(ones, step, weir.Window{}, func(a, b int) (int, error) { return a + b, nil })
		for _, topic := range topics {
			counts.ToTopic(topic)
		}
		job, err := (*dataflow.Graph)(flow).Job()
		s.must(err)
		s.must(s.tryDrain(job))
	}
	s.send("sales", 0, "1", "1", "2")
	run("all", 9, false, "counts", "copy")
	run("all", 9, false, "counts")
	s.send("sales", 0, "1")
	run("all", 9, false, "counts", "copy")
	s.expectTable("copy", "1 3", "2 1")
	run("small", 1, false, "counts")
	s.expectTable("counts", "1 3")
	s.send("sales", 0, "2")
	run("recent", 9, true, "counts")
	s.expectTable("counts", "2 1")
}

func TestARebuiltGoSinkRemovesItsOldKeys(t *testing.T) {
	s := newSite(t)
	run := func(step string, most int) {
		flow := weir.New("shop")
		kept := weir.Filter(weir.FromTopic[int](flow, "sales"), func(n int) bool { return n <= most })
		pairs := weir.Map(kept, func(n int) (weir.Pair[int, int], error) { return weir.Pair[int, int]{Key: n, Value: n}, nil })
		table.ToTopic(table.Totals(pairs, step, func(a, b int) (int, error) { return a + b, nil }), "sums")
		job, err := (*dataflow.Graph)(flow).Job()
		s.must(err)
		s.must(s.tryDrain(job))
	}
	s.send("sales", 0, "1", "1", "7")
	run("all", 9)
	s.expectTable("sums", "2", "7")
	run("small", 1)
	s.expectTable("sums", "2")
}
