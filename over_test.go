package weir_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
)

type payment struct {
	Card   string
	Second int
	Shop   string
}

// payments are not in the order of their times, and two of them have the same one.
func payments(flow *weir.Dataflow) weir.Stream[weir.Pair[string, payment]] {
	all := []payment{{"x", 20, "c"}, {"x", 0, "a"}, {"y", 5, "z"}, {"x", 10, "b"}, {"x", 20, "d"}, {"x", 45, "e"}}
	at := weir.Input[payment]{Time: func(p payment) time.Time { return noon.Add(time.Duration(p.Second) * time.Second) }}
	return weir.KeyBy(weir.FromSlice(flow, all, at), func(p payment) string { return p.Card })
}

func shopOf(p payment) string { return p.Shop }

func TestTrailing(t *testing.T) {
	for frame, want := range map[weir.Frame][]string{
		{}:                         {"x a:a", "x b:ab", "x c:abc", "x d:abcd", "x e:abcde", "y z:z"},
		{Count: 2}:                 {"x a:a", "x b:ab", "x c:bc", "x d:cd", "x e:de", "y z:z"},
		{Within: 10 * time.Second}: {"x a:a", "x b:ab", "x c:bcd", "x d:bcd", "x e:e", "y z:z"},
	} {
		flow := weir.New("flow")
		shops := weir.Trailing(payments(flow), "shops", frame, shopOf, func(a, b string) (string, error) { return a + b, nil })
		got := collect(weir.Map(shops, func(a weir.Annotated[string, payment, string]) (string, error) {
			return a.Key + " " + a.Value.Shop + ":" + a.With, nil
		}))
		same(t, "rejects", run(t, flow), nil)
		same(t, fmt.Sprint(frame), *got, want)
	}
}

// Joined texts show any value that is missing or out of place, and make states too large to be stored for every value.
func TestTrailingWithLongFrames(t *testing.T) {
	const count = 300
	var values []weir.Pair[int, string]
	var all []string
	var want []weir.Annotated[int, string, string]
	for i := range 1000 {
		text := fmt.Sprint(i, ",")
		values, all = append(values, weir.Pair[int, string]{Value: text}), append(all, text)
		want = append(want, weir.Annotated[int, string, string]{Value: text, With: strings.Join(all[max(len(all)-count, 0):], "")})
	}
	flow := weir.New("flow")
	got := collect(weir.Trailing(weir.FromSlice(flow, values), "texts", weir.Frame{Count: count}, strings.Clone, func(a, b string) (string, error) { return a + b, nil }))
	same(t, "rejects", run(t, flow), nil)
	same(t, "texts", *got, want)
}

func TestTrailingRejectsTheFramesThatFail(t *testing.T) {
	flow := weir.New("flow")
	got := collect(weir.Trailing(payments(flow), "shops", weir.Frame{Count: 2}, shopOf, func(a, b string) (string, error) {
		if a == "b" {
			panic("no b")
		}
		return a + b, nil
	}))
	rejects := run(t, flow)
	if len(*got) != 5 || len(rejects) != 1 || !strings.Contains(rejects[0].Cause, "no b") || !strings.Contains(string(rejects[0].Value), `"Shop":"c"`) {
		t.Fatalf("got %v, and the rejects %v", *got, texts(rejects))
	}
}

func TestPreviousAndNext(t *testing.T) {
	flow := weir.New("flow")
	terse := func(a weir.Annotated[string, payment, *payment]) (string, error) {
		return a.Value.Shop + ":" + cmp.Or(a.With, &payment{Shop: "nil"}).Shop, nil
	}
	in := payments(flow)
	following := weir.Map(weir.Next(in, "next"), terse)
	previous, next := collect(weir.Map(weir.Previous(in, "previous"), terse)), collect(following)
	count := collect(weir.Reduce(weir.Map(following, func(string) (int, error) { return 1, nil }), "count", weir.Window{Size: time.Minute}, sum))
	same(t, "rejects", run(t, flow), nil)
	same(t, "previous", *previous, []string{"a:nil", "b:a", "c:b", "d:c", "e:d", "z:nil"})
	same(t, "next", *next, []string{"a:b", "b:c", "c:d", "d:e", "e:nil", "z:nil"})
	same(t, "count", *count, []weir.Result[struct{}, int]{{Start: noon, End: noon.Add(time.Minute), Value: 6}})
}
