package table_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/table"
	"github.com/weir/weir/weirtest"
)

type (
	ints   = weir.Pair[int, int]
	record = weirtest.Record
	rows   = map[string]string
)

func add(a, b int) (int, error) { return a + b, nil }

func swapped(p ints) (ints, error) { return ints{Key: p.Value, Value: p.Key}, nil }

func orMinus(n *int) int {
	if n == nil {
		return -1
	}
	return *n
}

func oneReject(t *testing.T, test *weirtest.Tester, want string) {
	t.Helper()
	r := test.Rejects()
	if len(r) != 1 || !regexp.MustCompile(want).MatchString(r[0].Cause+" "+string(r[0].Value)) {
		t.Errorf("the rejects are %q, want one like %s", fmt.Sprintf("%+v", r), want)
	}
}

// Two topics map IDs to groups. After each few changes, every step has what plain loops give.
func TestEveryStepFollowsRandomChanges(t *testing.T) {
	flow := weir.New("model")
	lefts, rights := table.Map(table.FromTopic[int, int](flow, "l"), swapped), table.Map(table.FromTopic[int, int](flow, "r"), swapped)
	type triple = weir.Pair[[3]int, bool]
	table.ToTopic(table.Map(table.Join(lefts, rights, "inner"), func(j weir.Joined[int, int, int]) (triple, error) {
		return triple{Key: [3]int{j.Key, j.Left, j.Right}}, nil
	}), "inner")
	table.ToTopic(table.Map(table.LeftJoin(lefts, rights, "left"), func(j weir.Joined[int, int, *int]) (triple, error) {
		return triple{Key: [3]int{j.Key, j.Left, orMinus(j.Right)}}, nil
	}), "left")
	table.ToTopic(table.Map(table.FullJoin(lefts, rights, "full"), func(j weir.Joined[int, *int, *int]) (triple, error) {
		return triple{Key: [3]int{j.Key, orMinus(j.Left), orMinus(j.Right)}}, nil
	}), "full")
	table.ToTopic(table.Count(lefts, "count"), "count")
	table.ToTopic(table.Sum(lefts, "sum"), "sum")
	table.ToTopic(table.Min(lefts, "min"), "min")
	table.ToTopic(table.Max(lefts, "max"), "max")
	copies := table.FlatMap(table.Filter(lefts, func(p ints) bool { return p.Key != 0 }), func(p ints, emit func(ints)) error {
		for range p.Key {
			emit(p)
		}
		return nil
	})
	table.ToTopic(table.Reduce(copies, "reduce", add), "reduce")

	test, random := weirtest.Dataflow(t, flow), rand.New(rand.NewPCG(1, 2))
	groupOf := [2]map[int]int{{}, {}}
	for round := 0; round < 100 && !t.Failed(); round++ {
		side := random.IntN(2)
		var changes []any
		for range 1 + random.IntN(4) {
			change := record{Key: random.IntN(8)}
			if delete(groupOf[side], change.Key.(int)); random.IntN(3) > 0 {
				change.Value = random.IntN(5)
				groupOf[side][change.Key.(int)] = change.Value.(int)
			}
			changes = append(changes, change)
		}
		test.Push([]string{"l", "r"}[side], changes...)
		for topic, want := range expected(groupOf) {
			test.ExpectCurrent(topic, want)
		}
	}
}

func expected(groupOf [2]map[int]int) map[string]rows {
	want := map[string]rows{"inner": {}, "left": {}, "full": {}, "count": {}, "sum": {}, "min": {}, "max": {}, "reduce": {}}
	for group := range 5 {
		var ids [2][]int
		for side := range ids {
			for id, g := range groupOf[side] {
				if g == group {
					ids[side] = append(ids[side], id)
				}
			}
		}
		joined := func(l, r int, topics ...string) {
			for _, topic := range topics {
				want[topic][fmt.Sprintf("[%d,%d,%d]", group, l, r)] = "false"
			}
		}
		sum := 0
		for _, l := range ids[0] {
			if sum += l; ids[1] == nil {
				joined(l, -1, "left", "full")
			}
			for _, r := range ids[1] {
				joined(l, r, "inner", "left", "full")
			}
		}
		if ids[0] == nil {
			for _, r := range ids[1] {
				joined(-1, r, "full")
			}
			continue
		}
		for topic, n := range map[string]int{"count": len(ids[0]), "sum": sum, "min": slices.Min(ids[0]), "max": slices.Max(ids[0]), "reduce": sum * group} {
			want[topic][fmt.Sprint(group)] = fmt.Sprint(n)
		}
	}
	delete(want["reduce"], "0")
	return want
}

func TestARowIsTakenBackAsItWasGivenThoughItsFunctionHasChanged(t *testing.T) {
	flow, group := weir.New("edited"), "old"
	grouped := table.KeyBy(table.FromTopic[int, int](flow, "in"), func(ints) string { return group })
	table.ToTopic(table.Count(grouped, "count"), "out")
	test := weirtest.Dataflow(t, flow)
	test.Push("in", record{Key: 1, Value: 1}, record{Key: 2, Value: 1})
	group = "new"
	test.Push("in", record{Key: 1, Value: 2})
	test.ExpectCurrent("out", rows{"old": "1", "new": "1"})
	test.Push("in", record{Key: 2})
	test.Expect("out", "2", "1", "1", "null")
}

func TestFailuresLastOnlyAsLongAsTheirCause(t *testing.T) {
	flow := weir.New("failing")
	checked := table.Map(table.FromTopic[string, float64](flow, "in"), func(p weir.Pair[string, float64]) (weir.Pair[string, float64], error) {
		switch p.Value {
		case 13:
			return p, errors.New("unlucky")
		case 14:
			panic("worse")
		case 15:
			p.Value = math.Inf(1)
		}
		return weir.Pair[string, float64]{Key: "all", Value: p.Value}, nil
	})
	table.ToTopic(table.Sum(checked, "sum"), "sum")
	test := weirtest.Dataflow(t, flow)
	test.Push("in", record{Key: "a", Value: 0.1}, record{Key: "b", Value: 1e20})
	for value, cause := range map[int]string{13: `table.Map at table_test.go:\d+: unlucky {"key":"b","value":13}`, 14: `panic at table_test.go:\d+: worse`, 15: "cannot be summed"} {
		test.Push("in", record{Key: "b", Value: value})
		oneReject(t, test, cause)
		test.ExpectCurrent("sum", rows{"all": "0.1"})
	}
	test.Push("in", record{Key: "b", Value: 2})
	test.Push("in", record{Key: "b", Value: "{"})
	oneReject(t, test, "table.FromTopic at .*JSON")
	test.Push("in", "3")
	oneReject(t, test, "no Kafka key")
	test.ExpectCurrent("sum", rows{"all": "2.1"})
}

func TestAKeyWithSeveralValuesHasNoRecord(t *testing.T) {
	flow, large := weir.New("shared"), strings.Repeat("x", 200<<10)
	type texts = weir.Pair[string, string]
	table.ToTopic(table.Map(table.FromTopic[string, string](flow, "in"), func(p texts) (texts, error) { return texts{Value: p.Value}, nil }), "out")
	test := weirtest.Dataflow(t, flow)
	test.Push("in", record{Key: "a", Value: ""}, record{Key: "b", Value: ""})
	test.ExpectCurrent("out", rows{"": ""})
	test.Push("in", record{Key: "b", Value: large})
	oneReject(t, test, "different values have this key")
	test.ExpectCurrent("out", nil)
	test.Push("in", record{Key: "a"})
	if got := test.Current("out")[""]; got != large {
		t.Errorf("the value has %d bytes", len(got))
	}
}

func TestLatestOnBoundedInputGivesFinalRows(t *testing.T) {
	flow := weir.New("latest")
	byTime := weir.Input[ints]{Time: func(p ints) time.Time { return time.Unix(int64(p.Value/10), 0) }}
	in := weir.FromSlice(flow, []ints{{Key: 1, Value: 29}, {Key: 1, Value: 21}, {Key: 1, Value: 15}, {Key: 2, Value: 5}}, byTime)
	var got []string
	table.ToFunc(table.Latest(in, "latest"), func(key int, value *int) error {
		got = append(got, fmt.Sprint(key, orMinus(value)))
		return nil
	})
	err := flow.Run(t.Context())
	if slices.Sort(got); err != nil || !slices.Equal(got, []string{"1 21", "2 5"}) {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestDebeziumWithSchemas(t *testing.T) {
	type item struct {
		Price float64   `json:"price"`
		Day   time.Time `json:"day"`
		Text  string    `json:"text"`
	}
	flow := weir.New("items")
	table.ToTopic(table.FromDebezium[int, item](flow, "items"), "out")
	key := func(id int) string {
		return fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"type":"int32","field":"id"}]},"payload":{"id":%d}}`, id)
	}
	event := func(op, price, text string) string {
		return `{"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":[` +
			`{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"price"},` +
			`{"type":"int32","name":"io.debezium.time.Date","field":"day"}]}]},` +
			fmt.Sprintf(`"payload":{"op":%q,"after":{"price":%q,"day":1,"text":%q}}}`, op, price, text)
	}
	test := weirtest.Dataflow(t, flow)
	test.Push("items", record{Key: key(1), Value: event("r", "ZA==", "long")}, record{Key: key(2), Value: event("c", "ZA==", "")}, `{"ts_ms":1}`)
	test.Push("items", record{Key: key(1), Value: event("u", "fQ==", "__debezium_unavailable_value")}, record{Key: key(2)})
	test.ExpectCurrent("out", rows{"1": `{"price":1.25,"day":"1970-01-02T00:00:00Z","text":"long"}`})
	for want, bad := range map[string]record{
		"needs a primary key":     {Value: event("c", "ZA==", "")},
		"has 2 columns":           {Key: `{"a":1,"b":2}`},
		"not Debezium's envelope": {Key: key(1), Value: `{"price":1}`},
		"not JSON":                {Key: key(1), Value: `{"op":"d"`},
	} {
		test.Push("items", bad)
		oneReject(t, test, want)
	}
	test.Push("items", `{"op":"t"}`)
	test.ExpectCurrent("out", nil)
}

func TestAnUnreadTableIsRefused(t *testing.T) {
	flow := weir.New("flow")
	table.Count(table.FromTopic[int, int](flow, "in"), "count")
	if err := flow.Run(t.Context()); err == nil || !regexp.MustCompile(`^table_test.go:\d+: table.Count: nothing reads its table`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}
