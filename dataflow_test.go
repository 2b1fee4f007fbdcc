package weir_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/testkit/kafkatest"
	"github.com/weir/weir/weirtest"
)

type count = weir.Pair[string, int]

func countWords(lines weir.Stream[string], w weir.Window) weir.Stream[weir.Result[string, int]] {
	words := weir.FlatMap(lines, func(line string, emit func(count)) error {
		for word := range strings.FieldsSeq(line) {
			emit(count{Key: word, Value: 1})
		}
		return nil
	})
	return weir.ReduceByKey(words, "counts", w, sum)
}

func TestAChannelGivesResultsWhileItIsOpen(t *testing.T) {
	t.Setenv("WEIR_COMMIT_INTERVAL", "10ms")
	for name, c := range map[string]struct {
		window weir.Window
		input  weir.Input[string]
	}{
		"running totals":     {},
		"by time of arrival": {window: weir.Window{Session: 5 * time.Millisecond}},
		"once it is idle":    {weir.Window{Size: 5 * time.Millisecond}, weir.Input[string]{Time: func(string) time.Time { return time.Unix(1, 0) }, Lateness: -1, Idle: time.Millisecond}},
	} {
		t.Run(name, func(t *testing.T) {
			flow, lines, results := weir.New("live"), make(chan string, 1), make(chan weir.Result[string, int])
			lines <- "a a"
			countWords(weir.Union(weir.FromChannel(flow, lines, c.input), weir.FromSlice(flow, []string{})), c.window).ToChannel(results)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			done := make(chan error)
			go func() { done <- flow.Run(ctx) }()
			select {
			case r := <-results:
				if r.Key != "a" || r.Value != 2 {
					t.Errorf("got %v", r)
				}
			case <-ctx.Done():
				t.Error("no result came")
			}
			cancel()
			if err := <-done; !errors.Is(err, context.Canceled) {
				t.Errorf("the run ended with %v", err)
			}
		})
	}
}

func TestTopicsFromAndToAProgram(t *testing.T) {
	t.Setenv("WEIR_BROKERS", strings.Join(kafkatest.Brokers(t), ","))
	t.Setenv("WEIR_PREFIX", kafkatest.Prefix(t))
	t.Setenv("WEIR_STATE_DIR", t.TempDir())
	t.Setenv("WEIR_HTTP_ADDR", "127.0.0.1:0")
	t.Setenv("WEIR_LOG_LEVEL", "error")
	t.Setenv("WEIR_SHARDS", "2")
	writer := weir.New("writer")
	weir.FromSlice(writer, []count{{Key: "a", Value: 1}, {Key: "b", Value: 2}, {Key: "a", Value: 3}}).ToTopic("pairs")
	run(t, writer)

	reader := weir.New("reader")
	pairs := weir.FromTopic(reader, "pairs", weir.Input[count]{Decode: func(r weir.Record) (count, error) {
		n, err := strconv.Atoi(string(r.Value))
		return count{Key: string(r.Key), Value: n}, err
	}})
	sums := collect(weir.Map(weir.ReduceByKey(pairs, "sums", weir.Window{Session: time.Hour}, sum), func(r weir.Result[string, int]) (count, error) {
		return count{Key: r.Key, Value: r.Value}, nil
	}))
	if err := reader.Drain(t.Context()); err != nil || len(*sums) > 0 {
		t.Fatalf("a drain within the sessions' hour gave %v, and the error %v", *sums, err)
	}
	if err := reader.DrainFinal(t.Context()); err != nil {
		t.Fatal(err)
	}
	same(t, "sums", *sums, []count{{Key: "a", Value: 4}, {Key: "b", Value: 2}})
}

func TestAGroupMayOutgrowAnyOneValue(t *testing.T) {
	const values = 50_000
	flow, filler := weir.New("large"), strings.Repeat("x", 100)
	source := weir.From(flow, sourceFunc(func(_ context.Context, emit func(int) error) (err error) {
		for i := 0; i < values && err == nil; i++ {
			err = emit(i)
		}
		return err
	}), weir.Input[int]{Bounded: true})
	pairs := weir.Map(source, func(n int) (weir.Pair[int, string], error) {
		return weir.Pair[int, string]{Value: filler + strconv.Itoa(n)}, nil
	})
	got := collect(weir.GroupByKey(pairs, "all", weir.Window{}, func(_ int, texts iter.Seq[string]) (inOrder int, _ error) {
		for text := range texts {
			if text == filler+strconv.Itoa(inOrder) {
				inOrder++
			}
		}
		return inOrder, nil
	}))
	runTuned(t, flow, engine.Tuning{Memory: 8 << 20})
	same(t, "the group", *got, []weir.Result[int, int]{{Value: values}})
}

func TestStepByStep(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	type beat struct {
		Host string
		At   time.Time
	}
	flow := weir.New("hosts")
	beats := weir.KeyBy(weir.FromTopic(flow, "beats", weir.Input[beat]{Time: func(b beat) time.Time { return b.At }}), func(b beat) string { return b.Host })
	ones := weir.Map(beats, func(p weir.Pair[string, beat]) (count, error) { return count{Key: p.Key, Value: 1}, nil })
	weir.ReduceByKey(ones, "total", weir.Window{}, sum).ToTopic("total")
	weir.ReduceByKey(ones, "daily", weir.Window{Days: 1, Zone: paris}, sum).ToTopic("daily")
	weir.Process(beats, "watch", func(e *weir.Event[string, time.Time, string], _ beat) error {
		e.State = e.Time.Add(time.Minute)
		e.SetTimer(e.State)
		return nil
	}, func(e *weir.Event[string, time.Time, string]) error {
		if e.Time.Equal(e.State) {
			e.Emit(e.Key + " is silent")
		}
		return nil
	}).ToTopic("alerts")

	test := weirtest.Dataflow(t, flow)
	test.Push("beats", beat{"a", noon}, `{"Host":"b","At":"2026-03-02T12:00:00Z"}`, beat{"b", noon.Add(30 * time.Second)})
	test.Expect("total", `{"key":"a","value":1}`, `{"key":"b","value":2}`)
	test.Advance(noon.Add(time.Minute))
	test.Expect("alerts")
	test.Advance(noon.Add(61 * time.Second))
	test.Expect("alerts", "a is silent")

	test.Push("beats", beat{"a", noon})
	oneReject(t, test.Rejects(), "late", "older than the partition's watermark", `"Host":"a"`)
	test.Expect("total", `{"key":"a","value":2}`)
	test.End()
	test.Expect("alerts", "b is silent")
	const day = `{"window_start":"2026-03-02T00:00:00+01:00","window_end":"2026-03-03T00:00:00+01:00",`
	test.Expect("daily", day+`"key":"a","value":2}`, day+`"key":"b","value":2}`)
}

// BenchmarkWordCount reads lines of ten words, which have Zipf's distribution over 50,000.
func BenchmarkWordCount(b *testing.B) {
	const lines = 1_000_000
	var text []byte
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 1, 50_000)
	for i := range 10 * lines {
		text = append(strconv.AppendUint(append(text, "word"...), zipf.Uint64(), 36), "         \n"[i%10])
	}
	file := filepath.Join(b.TempDir(), "lines")
	if err := os.WriteFile(file, text, 0o666); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		flow := weir.New("word-count")
		collect(countWords(weir.FromFiles[string](flow, file), weir.Window{}))
		run(b, flow)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines), "ns/line")
}

func TestEachJSONValueOfAMessageIsAValue(t *testing.T) {
	type item struct{ N int }
	flow := weir.New("parts")
	items, lists := collect(weir.FromTopic[item](flow, "items")), collect(weir.FromTopic[[]int](flow, "lists"))
	test := weirtest.Dataflow(t, flow)
	test.Push("items", `[{"N":1},{"N":"x"},{"N":2}]`, "{\"N\":3}\n{\"N\":4}\n", "{\"N\":5,\"F\":NaN}\x00")
	test.Push("lists", "[1,2]", "[3]\n[4,5]")
	same(t, "items", *items, []item{{1}, {2}, {3}, {4}, {5}})
	same(t, "lists", *lists, [][]int{{1, 2}, {3}, {4, 5}})
	if rejects := test.Rejects(); len(rejects) != 1 || string(rejects[0].Value) != `{"N":"x"}` {
		t.Errorf("rejects: %v", rejects)
	}
}

func TestWindowsThatDifferOnlyInZoneStayApart(t *testing.T) {
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	if err != nil {
		t.Fatal(err)
	}
	flow := weir.New("zones")
	hours := weir.FromSlice(flow, []int{-9, 0, 4}, weir.Input[int]{Time: func(hour int) time.Time { return noon.Add(time.Duration(hour) * time.Hour) }})
	want := map[*time.Location][]int{time.UTC: {-5}, tokyo: {-9, 4}, time.FixedZone("", -4*3600): {-9, 4}, time.FixedZone("", 3600): {-5}}
	got := map[*time.Location]*[]int{}
	for zone := range want {
		days := weir.Reduce(hours, fmt.Sprint("days", len(got)), weir.Window{Days: 1, Zone: zone}, sum)
		got[zone] = collect(weir.Map(days, func(day weir.Result[struct{}, int]) (int, error) {
			if day.Start.In(zone).Hour() != 0 {
				t.Errorf("a day starts at %v", day.Start.In(zone))
			}
			return day.Value, nil
		}))
	}
	run(t, flow)
	for zone := range want {
		same(t, noon.In(zone).String(), *got[zone], want[zone])
	}
}

func TestLargeValuesDoNotPileUpBeforeASink(t *testing.T) {
	const partners, size, memory = 20_000, 10_000, 32 << 20
	type row = weir.Pair[int, string]
	flow := weir.New("wide")
	wide := weir.FromSlice(flow, []row{{Value: strings.Repeat("x", size)}}, weir.Input[row]{Name: "wide"})
	var made atomic.Int64
	pairs := weir.Join(wide, weir.FromSlice(flow, make([]row, partners)), "pairs", time.Second)
	var taken, mostHeld int64
	weir.Map(pairs, func(pair weir.Joined[int, string, string]) (string, error) {
		made.Add(1)
		return pair.Left, nil
	}).ToFunc(func(string) error {
		mostHeld = max(mostHeld, made.Load()-taken)
		taken++
		return nil
	})
	runTuned(t, flow, engine.Tuning{Memory: memory})
	if taken != partners || mostHeld*size > memory/2 {
		t.Errorf("got %d of %d values, and %d bytes of them were held at once", taken, partners, mostHeld*size)
	}
}
