package weir_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
)

func Example() {
	flow := weir.New("word-count")
	lines := weir.FromSlice(flow, []string{"to be or", "not to be"})
	words := weir.FlatMap(lines, func(line string, emit func(weir.Pair[string, int])) error {
		for word := range strings.FieldsSeq(line) {
			emit(weir.Pair[string, int]{Key: word, Value: 1})
		}
		return nil
	})
	weir.ReduceByKey(words, "counts", weir.Window{}, func(a, b int) (int, error) { return a + b, nil }).ToWriter(os.Stdout)
	if err := flow.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// {"key":"be","value":2}
	// {"key":"not","value":1}
	// {"key":"or","value":1}
	// {"key":"to","value":2}
}

func ExampleTop() {
	flow := weir.New("longest")
	words := weir.FromSlice(flow, []string{"dam", "spillway", "weir", "sluice"})
	weir.Top(words, "longest", weir.Window{}, 2, func(word string) int { return len(word) }).ToFunc(func(r weir.Result[struct{}, []string]) error {
		fmt.Println(r.Value)
		return nil
	})
	if err := flow.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: [spillway sluice]
}

func ExampleGroupByKey() {
	type click struct {
		User, Page string
		Minute     int64
	}
	flow := weir.New("paths")
	clicks := weir.FromSlice(flow, []click{{"ann", "cart", 5}, {"ann", "home", 0}, {"ann", "help", 90}},
		weir.Input[click]{Time: func(c click) time.Time { return time.Unix(60*c.Minute, 0) }})
	pages := weir.Map(clicks, func(c click) (weir.Pair[string, string], error) {
		return weir.Pair[string, string]{Key: c.User, Value: c.Page}, nil
	})
	weir.GroupByKey(pages, "paths", weir.Window{Session: 30 * time.Minute}, func(_ string, pages iter.Seq[string]) (string, error) {
		return strings.Join(slices.Collect(pages), " > "), nil
	}).ToWriter(os.Stdout)
	if err := flow.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"window_start":"1970-01-01T00:00:00Z","window_end":"1970-01-01T00:35:00Z","key":"ann","value":"home > cart"}
	// {"window_start":"1970-01-01T01:30:00Z","window_end":"1970-01-01T02:00:00Z","key":"ann","value":"help"}
}

func ExampleJoin() {
	flow := weir.New("orders")
	items := weir.FromSlice(flow, []weir.Pair[int, string]{{Key: 1, Value: "kettle"}, {Key: 2, Value: "lamp"}})
	payments := weir.FromSlice(flow, []weir.Pair[int, float64]{{Key: 2, Value: 19.5}})
	weir.Join(items, payments, "paid", time.Hour).ToWriter(os.Stdout)
	if err := flow.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: {"key":2,"left":"lamp","right":19.5}
}

func ExampleProcess() {
	type beat struct {
		Host   string
		Second int64
	}
	type event = weir.Event[string, time.Time, string] // by host, the state is a deadline, and it emits text

	flow := weir.New("watchdog")
	beats := weir.FromSlice(flow, []beat{{"db", 0}, {"db", 40}, {"db", 200}},
		weir.Input[beat]{Time: func(b beat) time.Time { return time.Unix(b.Second, 0) }})
	weir.Process(weir.KeyBy(beats, func(b beat) string { return b.Host }), "deadlines", func(e *event, _ beat) error {
		e.State = e.Time.Add(time.Minute)
		e.SetTimer(e.State)
		return nil
	}, func(e *event) error {
		if e.Time.Equal(e.State) {
			e.Emit(fmt.Sprintf("%s is silent at %s", e.Key, e.Time.Format(time.TimeOnly)))
			e.State = time.Time{}
		}
		return nil
	}).ToWriter(os.Stdout)
	if err := flow.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// db is silent at 00:01:40
	// db is silent at 00:04:20
}

// This is a whole main function. Its job files can say: reverse(name).
func ExampleMain() {
	weir.Main(weir.Function("reverse", func(s string) (string, error) {
		runes := []rune(s)
		slices.Reverse(runes)
		return string(runes), nil
	}))
}

func ExampleAntiJoin() {
	type event = weir.Pair[string, int64] // an order, and a minute
	minutes := weir.Input[event]{Time: func(e event) time.Time { return time.Unix(60*e.Value, 0) }}
	flow := weir.New("orders")
	orders := weir.FromSlice(flow, []event{{Key: "kettle", Value: 0}, {Key: "lamp", Value: 5}}, minutes)
	payments := weir.FromSlice(flow, []event{{Key: "lamp", Value: 20}, {Key: "kettle", Value: 90}}, minutes)
	weir.AntiJoin(orders, payments, "unpaid", weir.Match[int64, int64]{After: time.Hour}).ToWriter(os.Stdout)
	if err := flow.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: {"key":"kettle","value":0}
}

func ExampleFullJoin() {
	flow := weir.New("reconcile")
	orders := weir.FromSlice(flow, []weir.Pair[string, int]{{Key: "a", Value: 10}, {Key: "b", Value: 20}})
	payments := weir.FromSlice(flow, []weir.Pair[string, int]{{Key: "b", Value: 20}, {Key: "c", Value: 30}})
	weir.FullJoin(orders, payments, "both", weir.Match[int, int]{Before: time.Hour, After: time.Hour}).ToWriter(os.Stdout)
	if err := flow.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// {"key":"a","left":10,"right":null}
	// {"key":"b","left":20,"right":20}
	// {"key":"c","left":null,"right":30}
}
