// A dataflow with each kind of state. EDIT chooses a later version of it.
package main

import (
	"fmt"
	"iter"
	"os"
	"time"

	"github.com/weir/weir"
)

type sale struct {
	Second int64
	Shop   string
	Amount int
}

type amount = weir.Pair[string, int]

func sum(a, b int) (int, error) { return a + b, nil }

func main() {
	flow, window := weir.New("tills"), weir.Window{Size: time.Minute}
	sales := weir.FromTopic(flow, "sales", weir.Input[sale]{Time: func(s sale) time.Time { return time.Unix(s.Second, 0) }, Idle: -1})
	switch os.Getenv("EDIT") {
	case "filter":
		sales = weir.Filter(sales, func(s sale) bool { return s.Shop != "closed" })
	case "window":
		window.Size = time.Hour
	}
	amounts := weir.Map(sales, func(s sale) (amount, error) { return amount{Key: s.Shop, Value: s.Amount + 0/s.Amount}, nil })

	weir.ReduceByKey(amounts, "totals", weir.Window{}, sum).ToTopic("totals")
	minutes := weir.ReduceByKey(amounts, "minutes", window, sum)
	minutes.ToTopic("minutes")
	minutes.ToWriter(os.Stdout)
	weir.GroupByKey(amounts, "groups", weir.Window{Size: time.Minute}, func(_ string, amounts iter.Seq[int]) (total int, _ error) {
		for a := range amounts {
			total += a
		}
		return total, nil
	}).ToTopic("groups")
	weir.Process(amounts, "numbering", func(e *weir.Event[string, int, string], a int) error {
		e.State++
		e.Emit(fmt.Sprintf("%s #%d %d", e.Key, e.State, a))
		return nil
	}, nil).ToTopic("numbered")
	flow.Main()
}
