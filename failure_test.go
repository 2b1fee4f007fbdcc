package weir_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir"
)

// brittle fails in its own encodings.
type brittle int

func (b brittle) MarshalJSON() ([]byte, error) { return []byte(strconv.Itoa(panicAt13(int(b)))), nil }

type unstorable struct{ N int }

func (u unstorable) MarshalBinary() ([]byte, error) { return []byte{byte(panicAt13(u.N))}, nil }

func (u *unstorable) UnmarshalBinary(b []byte) error {
	u.N = int(b[0])
	return nil
}

func panicAt13(n int) int {
	if n == 13 {
		panic("unlucky")
	}
	return n
}

type (
	numbers = weir.Stream[int]
	event   = weir.Event[int, int, int]
)

func byItself(s numbers) weir.Stream[weir.Pair[int, int]] {
	return weir.KeyBy(s, func(n int) int { return n })
}

func keys[V any](s weir.Stream[weir.Result[int, V]]) numbers {
	return weir.Map(s, func(r weir.Result[int, V]) (int, error) { return r.Key, nil })
}

// Each step is given 12, 13 and 14, and has to let all but 13 through.
func TestAFailureRejectsOnlyItsRecord(t *testing.T) {
	type check = func(int) (int, error)
	must := func(f check) func(int) int {
		return func(n int) int {
			n, err := f(n)
			if err != nil {
				panic(err)
			}
			return n
		}
	}
	steps := map[string]func(numbers, check) numbers{
		"Map":    func(s numbers, f check) numbers { return weir.Map(s, f) },
		"Filter": func(s numbers, f check) numbers { return weir.Filter(s, func(n int) bool { return must(f)(n) > 0 }) },
		"FlatMap": func(s numbers, f check) numbers {
			return weir.FlatMap(s, func(n int, emit func(int)) error {
				emit(n)
				_, err := f(n)
				return err
			})
		},
		"KeyBy": func(s numbers, f check) numbers {
			return keys(weir.ReduceByKey(weir.KeyBy(s, must(f)), "step", weir.Window{}, sum))
		},
		"ReduceByKey": func(s numbers, f check) numbers {
			return keys(weir.ReduceByKey(byItself(weir.Union(s, s)), "step", weir.Window{}, func(a, _ int) (int, error) { return f(a) }))
		},
		"TopByKey": func(s numbers, f check) numbers {
			return keys(weir.TopByKey(byItself(s), "step", weir.Window{}, 1, must(f)))
		},
		"Distinct": func(s numbers, f check) numbers { return weir.Distinct(s, "step", weir.Forever, must(f)) },
		"Sort":     func(s numbers, f check) numbers { return weir.Sort(s, "step", must(f)) },
		"GroupByKey": func(s numbers, f check) numbers {
			return keys(weir.GroupByKey(byItself(s), "step", weir.Window{}, func(_ int, values iter.Seq[int]) (int, error) {
				for n := range values {
					return f(n)
				}
				return 0, nil
			}))
		},
		"CoGroup": func(s numbers, f check) numbers {
			return keys(weir.CoGroup(byItself(s), byItself(s), "step", weir.Window{}, func(n int, _, _ iter.Seq[int]) (int, error) { return f(n) }))
		},
		"Process": func(s numbers, f check) numbers {
			return weir.Process(weir.KeyBy(s, func(int) int { return 0 }), "step", func(e *event, n int) error {
				e.Emit(n + e.State%2)
				e.State += n
				_, err := f(n)
				return err
			}, nil)
		},
		"timer": func(s numbers, f check) numbers {
			return weir.Process(byItself(s), "step", func(e *event, _ int) error {
				e.SetTimer(e.Time.Add(time.Second))
				return nil
			}, func(e *event) error {
				e.Emit(e.Key)
				_, err := f(e.Key)
				return err
			})
		},
		"Map after a shuffle": func(s numbers, f check) numbers {
			return weir.Map(weir.Sort(s, "step", func(n int) int { return n }), f)
		},
	}
	for name, step := range steps {
		for cause, f := range map[string]check{
			`panic at failure_test.go:\d+: unlucky`: func(n int) (int, error) { return panicAt13(n), nil },
			"no luck": func(n int) (int, error) {
				if n == 13 {
					return 0, errors.New("no luck")
				}
				return n, nil
			},
		} {
			t.Run(name, func(t *testing.T) {
				flow := weir.New("failing")
				got := collect(step(weir.FromSlice(flow, []int{12, 13, 14}), f))
				rejects := run(t, flow)
				same(t, "values", *got, []int{12, 14})
				oneReject(t, rejects, "eval", cause, "13")
			})
		}
	}
}

func oneReject(t *testing.T, rejects []weir.Reject, reason, cause, value string) {
	t.Helper()
	if len(rejects) != 1 {
		t.Fatalf("got %d rejects, want 1: %+v", len(rejects), rejects)
	}
	r := rejects[0]
	if r.Reason != reason || !regexp.MustCompile(cause).MatchString(r.Cause) || !regexp.MustCompile(value).MatchString(r.Cause+" "+string(r.Value)) {
		t.Errorf("got the reject %s, %q, of %.100s; want %s, %q, of %s", r.Reason, r.Cause, r.Value, reason, cause, value)
	}
}

func TestFailuresAtTheEdges(t *testing.T) {
	file := filepath.Join(t.TempDir(), "numbers")
	if err := os.WriteFile(file, []byte("12\n\n13\n14\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	slice := func(d *weir.Dataflow) numbers { return weir.FromSlice(d, []int{12, 13, 14}) }
	for name, c := range map[string]struct {
		build         func(*weir.Dataflow)
		reason, cause string
	}{
		"Decode": {func(d *weir.Dataflow) {
			collect(weir.FromFiles(d, file, weir.Input[int]{Decode: func(r weir.Record) (int, error) {
				n, err := strconv.Atoi(string(r.Value))
				return panicAt13(n), err
			}}))
		}, "decode", "unlucky"},
		"Time": {func(d *weir.Dataflow) {
			collect(weir.FromFiles(d, file, weir.Input[int]{Time: func(n int) time.Time { return time.Unix(int64(panicAt13(n)), 0) }}))
		}, "decode", "unlucky"},
		"no time": {func(d *weir.Dataflow) {
			collect(weir.FromSlice(d, []int{12, 13}, weir.Input[int]{Time: func(n int) time.Time { return map[int]time.Time{12: noon}[n] }}))
		}, "decode", "event time.*missing"},
		"ToFunc": {func(d *weir.Dataflow) {
			slice(d).ToFunc(func(n int) error { panicAt13(n); return nil })
		}, "eval", "unlucky"},
		"MarshalJSON": {func(d *weir.Dataflow) {
			weir.Map(slice(d), func(n int) (brittle, error) { return brittle(n), nil }).ToWriter(io.Discard)
		}, "eval", "unlucky"},
		"MarshalBinary": {func(d *weir.Dataflow) {
			values := weir.Map(slice(d), func(n int) (unstorable, error) { return unstorable{n}, nil })
			collect(weir.Sort(values, "step", func(u unstorable) int { return u.N }))
		}, "eval", "unlucky"},
		"NaN": {func(d *weir.Dataflow) {
			collect(weir.Distinct(slice(d), "step", time.Hour, func(n int) float64 { return math.Sqrt(math.Abs(float64(n-13)) - 1) }))
		}, "eval", "NaN"},
		"endless FlatMap": {func(d *weir.Dataflow) {
			collect(weir.FlatMap(slice(d), func(n int, emit func(int)) error {
				for n == 13 {
					emit(n)
				}
				return nil
			}))
		}, "too_large", "at most 1000000"},
		"large result": {func(d *weir.Dataflow) {
			values := weir.Map(slice(d), func(n int) (weir.Pair[int, []byte], error) {
				return weir.Pair[int, []byte]{Key: n, Value: make([]byte, n%2<<20)}, nil
			})
			collect(weir.ReduceByKey(values, "step", weir.Window{}, func(a, _ []byte) ([]byte, error) { return a, nil }))
		}, "too_large", "256 KiB"},
		"large state": {func(d *weir.Dataflow) {
			collect(weir.Process(byItself(slice(d)), "step", func(e *weir.Event[int, []byte, int], n int) error {
				e.State = make([]byte, n%2<<20)
				return nil
			}, nil))
		}, "too_large", "900 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			flow := weir.New("failing")
			c.build(flow)
			oneReject(t, run(t, flow), c.reason, c.cause, "13")
		})
	}
}

type sourceFunc func(context.Context, func(int) error) error

func (f sourceFunc) Read(ctx context.Context, emit func(int) error) error { return f(ctx, emit) }

func TestFailuresThatEndTheRun(t *testing.T) {
	endless := sourceFunc(func(_ context.Context, emit func(int) error) (err error) {
		for err == nil {
			err = emit(1)
		}
		return err
	})
	for cause, build := range map[string]func(*weir.Dataflow){
		`From at failure_test.go:\d+: panic .*unlucky`: func(d *weir.Dataflow) {
			collect(weir.From(d, sourceFunc(func(_ context.Context, emit func(int) error) error { return emit(panicAt13(13)) })))
		},
		"ToWriter at .*closed pipe": func(d *weir.Dataflow) {
			r, w := io.Pipe()
			_ = r.Close()
			weir.From(d, endless).ToWriter(w)
		},
		"ToChannel at .*closed channel": func(d *weir.Dataflow) {
			closed := make(chan int)
			close(closed)
			weir.From(d, endless).ToChannel(closed)
		},
		"FromFiles: no-such-file": func(d *weir.Dataflow) { collect(weir.FromFiles[int](d, "no-such-file")) },
		"rejected all its input": func(d *weir.Dataflow) {
			d.OnReject(func(weir.Reject) {})
			collect(weir.FromSlice(d, []int{1}, weir.Input[int]{Time: func(int) time.Time { return time.Time{} }}))
		},
	} {
		flow := weir.New("failing")
		build(flow)
		if err := flow.Run(t.Context()); err == nil || !regexp.MustCompile(cause).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
}
