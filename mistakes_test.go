package weir_test

import (
	"io"
	"iter"
	"regexp"
	"testing"
	"time"

	"github.com/weir/weir"
)

func TestMistakesAreRefusedBeforeAnythingRuns(t *testing.T) {
	type hidden struct{ Shown, hidden int }
	slice := func(d *weir.Dataflow) numbers { return weir.FromSlice(d, []int{1}) }
	topic := func(d *weir.Dataflow) numbers { return weir.FromTopic[int](d, "in") }
	inWindow := func(w weir.Window) func(*weir.Dataflow) {
		return func(d *weir.Dataflow) { collect(weir.Reduce(slice(d), "step", w, sum)) }
	}
	for want, build := range map[string]func(*weir.Dataflow){
		"^the dataflow has no source$":                         func(*weir.Dataflow) {},
		`^mistakes_test.go:\d+: Filter: nothing reads its str`: func(d *weir.Dataflow) { weir.Filter(slice(d), func(int) bool { return true }) },
		`Sort: the field hidden of .* is unexported`: func(d *weir.Dataflow) {
			collect(weir.Sort(weir.FromSlice(d, []hidden{{1, 2}}), "step", func(h hidden) int { return h.hidden }))
		},
		`cannot have a \*int`: func(d *weir.Dataflow) { collect(weir.Distinct(slice(d), "step", 1, func(n int) *int { return &n })) },
		`the name "step" is taken`: func(d *weir.Dataflow) {
			collect(weir.Reduce(keys(weir.ReduceByKey(byItself(slice(d)), "step", weir.Window{}, sum)), "step", weir.Window{}, sum))
		},
		`"a b" cannot name a step`: func(d *weir.Dataflow) { collect(weir.Reduce(slice(d), "a b", weir.Window{}, sum)) },
		`belongs to the dataflow "other"`: func(d *weir.Dataflow) {
			collect(weir.Union(slice(d), slice(weir.New("other"))))
		},
		"can read nothing but topics": func(d *weir.Dataflow) { collect(weir.Union(slice(d), topic(d))) },
		"Sort: it waits for the end":  func(d *weir.Dataflow) { collect(weir.Sort(topic(d), "step", panicAt13)) },
		"GroupByKey: it waits for the end": func(d *weir.Dataflow) {
			collect(weir.GroupByKey(byItself(topic(d)), "step", weir.Window{}, func(int, iter.Seq[int]) (int, error) { return 0, nil }))
		},
		"AntiJoin: it waits for the end": func(d *weir.Dataflow) {
			in := byItself(topic(d))
			collect(weir.AntiJoin(in, in, "step", weir.Match[int, int]{After: weir.Forever}))
		},
		"JoinOn: no two values can match": func(d *weir.Dataflow) {
			in := byItself(slice(d))
			collect(weir.JoinOn(in, in, "step", weir.Match[int, int]{Before: -time.Hour, After: time.Minute}))
		},
		`reads "totals".*never final`: func(d *weir.Dataflow) {
			collect(weir.Top(keys(weir.ReduceByKey(byItself(topic(d)), "totals", weir.Window{}, sum)), "top", weir.Window{}, 1, panicAt13))
		},
		`reads "sorted".*in no window`: func(d *weir.Dataflow) {
			collect(weir.Reduce(weir.Sort(slice(d), "sorted", panicAt13), "step", weir.Window{Days: 1}, sum))
		},
		`cannot use the topic "in": it is read by FromTopic at`: func(d *weir.Dataflow) { topic(d).ToTopic("in") },
		"Trailing: a frame has Within or Count": func(d *weir.Dataflow) {
			collect(weir.Trailing(byItself(slice(d)), "step", weir.Frame{Within: time.Hour, Count: 5}, panicAt13, sum))
		},
		"one of Weir's own":             func(d *weir.Dataflow) { topic(d).ToTopic("flow.state") },
		"JSON cannot hold a chan int":   func(d *weir.Dataflow) { weir.FromSlice(d, []chan int{}).ToWriter(io.Discard) },
		"has no exported field":         func(d *weir.Dataflow) { collect(weir.FromTopic[struct{ a int }](d, "in")) },
		"from 1 to 1000 values, not 0":  func(d *weir.Dataflow) { collect(weir.Top(slice(d), "step", weir.Window{}, 0, panicAt13)) },
		"one of Size, Session":          inWindow(weir.Window{Size: time.Hour, Days: 1}),
		"100 years long, not 60ns":      inWindow(weir.Window{Size: 60}),
		"Every is from 1ms to its Size": inWindow(weir.Window{Size: time.Second, Every: time.Minute}),
		"at most 10080 panes":           inWindow(weir.Window{Size: time.Hour, Every: time.Millisecond}),
		"time.Local may differ":         inWindow(weir.Window{Days: 1, Zone: time.Local}),
	} {
		flow := weir.New("flow")
		build(flow)
		if err := flow.Run(t.Context()); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
