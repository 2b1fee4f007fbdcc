package accumulate

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// A spillRig has one aggregate of the int i or the text s.
type spillRig struct {
	*testing.T
	Spiller
	call    expr.Aggregate
	buckets *countedBuckets
}

type countedBuckets struct {
	memoryBuckets
	bytes, largest int // read and written
}

func (c *countedBuckets) Get(set uint64, bucket uint32) []byte {
	c.bytes += len(c.memoryBuckets.Get(set, bucket))
	return c.memoryBuckets.Get(set, bucket)
}

func (c *countedBuckets) Put(set uint64, bucket uint32, values []byte) {
	c.bytes, c.largest = c.bytes+len(values), max(c.largest, len(values))
	c.memoryBuckets.Put(set, bucket, values)
}

func newSpillRig(t *testing.T, text string) *spillRig {
	r := &spillRig{T: t, buckets: &countedBuckets{memoryBuckets: memoryBuckets{values: map[bucketName][]byte{}}}}
	scope := expr.Scope{Input: []expr.Field{{Name: "i", Type: vec.Int}, {Name: "s", Type: vec.String}}, Aggregate: func(a expr.Aggregate) int {
		r.call, r.Spiller = a, For(a).(Spiller)
		return 0
	}}
	if _, errs := expr.Compile(text, scope); errs != nil {
		t.Fatal(errs)
	}
	return r
}

// A sample is a row. Its text is its number, behind some padding.
type sample struct{ number, padding, place int }

func (r *spillRig) fold(samples []sample) Accumulator {
	values, places := new(vec.Vector), new(vec.Vector)
	values.Reset(r.call.Arg.Type(), len(samples))
	places.Reset(vec.String, len(samples))
	for row, s := range samples {
		switch places.Strings[row] = string([]byte{byte(s.place >> 16), byte(s.place >> 8), byte(s.place)}); values.Type {
		case vec.String:
			values.Strings[row] = strings.Repeat("x", s.padding) + fmt.Sprint(s.number)
		case vec.Float:
			values.Floats[row] = float64(s.number)
		default:
			values.Ints[row] = int64(s.number)
		}
	}
	args := []*vec.Vector{values}
	if r.call.Ordered {
		args = append(args, places)
	}
	a := r.NewAccumulator()
	a.Grow(1)
	a.Update(make([]uint32, len(samples)), vec.Selection{}.All(len(samples)), args)
	return a
}

func (r *spillRig) add(state []byte, samples []sample) []byte {
	chunker := r.fold(samples).(Chunker)
	for more := true; more; more = chunker.More(0) {
		state = r.Add([]byte{9}, state, chunker.AppendChunk(nil, 0), r.buckets)[1:]
	}
	return state
}

func (r *spillRig) finish(state []byte) (*vec.Vector, error) {
	out := new(vec.Vector)
	out.Reset(r.call.Type, 1)
	return out, r.Finish(state, out, 0)
}

func TestSpilledStatesGiveWhatOneInMemoryDoes(t *testing.T) {
	for _, text := range []string{
		"median(i)", "median(distinct i)", "quantile_disc(s, [0, 0.01, 0.5, 0.9, 1])", "quantile_cont(i, [0.999, -0.3])", "mode(i)", "mode(s order by i)",
		"sum(distinct i)", "variance(distinct i)", "count(distinct s)", "list(i)", "list(distinct s)", "string_agg(s, '; ')", "string_agg(distinct i)",
	} {
		t.Run(text, func(t *testing.T) {
			for seed := range uint64(12) {
				random, r := rand.New(rand.NewPCG(seed, 1)), newSpillRig(t, text)
				samples, spread := make([]sample, []int{0, 30, 500, 4000}[seed%4]), []int{40, 3000, 1 << 30}[seed%3]
				for i := range samples {
					samples[i] = sample{number: random.IntN(spread) + i*int(seed/6), place: i}
					if random.IntN(len(samples)) < 40 {
						samples[i].padding = 2 * nodeBytes
					}
				}
				want, err := r.finish(r.fold(samples).AppendState(nil, 0))
				if err != nil {
					t.Fatal(err)
				}
				if seed < 6 {
					random.Shuffle(len(samples), func(i, j int) { samples[i], samples[j] = samples[j], samples[i] })
				}
				panes, merged := slices.Repeat([][]byte{AppendEmpty(nil, r)}, 1+random.IntN(2)*random.IntN(5)), AppendEmpty(nil, r)
				for len(samples) > 0 {
					some, pane := samples[:1+random.IntN(min(len(samples), 2500))], random.IntN(len(panes))
					panes[pane], samples = r.add(panes[pane], some), samples[len(some):]
					merged = r.Merge(nil, merged, r.fold(some).AppendState(nil, 0))
				}
				for how, state := range map[string][]byte{"spilled": r.Gather(nil, [][]byte{r.Gather(nil, panes, r.buckets)}, nil), "merged": merged} {
					if got, err := r.finish(state); err != nil || !reflect.DeepEqual(got, want) {
						t.Fatalf("seed %d, %s: got %.300v (%v), want %.300v", seed, how, fmt.Sprint(got), err, fmt.Sprint(want))
					}
				}
				for _, state := range panes {
					r.Free(state, r.buckets)
				}
				if len(r.buckets.values) > 0 || r.buckets.largest > 10*nodeBytes {
					t.Fatalf("seed %d: %d buckets are left, and one had %d bytes", seed, len(r.buckets.values), r.buckets.largest)
				}
			}
		})
	}
}

func TestARunningTotalOfALargeGroupTouchesFewBuckets(t *testing.T) {
	random, samples := rand.New(rand.NewPCG(1, 1)), make([]sample, 30_000)
	for i := range samples {
		samples[i].number = random.Int()
	}
	for _, text := range []string{"median(i)", "median(distinct i)", "mode(i)", "avg(distinct i)"} {
		r := newSpillRig(t, text)
		state := r.add(nil, samples[1:])
		r.buckets.bytes = 0
		if r.Gather(nil, [][]byte{r.add(state, samples[:1])}, r.buckets); r.buckets.bytes > 20*nodeBytes {
			t.Errorf("%s: one more row and its result took %d bytes", text, r.buckets.bytes)
		}
	}
}

func TestListsAreRefusedJustPastTheirLimits(t *testing.T) {
	for text, most := range map[string][]sample{
		"list(i)":             make([]sample, maxListValues),
		"string_agg(s, '++')": append(slices.Repeat([]sample{{padding: 1<<16 - 3}}, maxListBytes>>16-1), sample{padding: 1<<16 - 1}),
	} {
		for i := range most {
			most[i].place = i / 8 // rows that share a place count too
		}
		r := newSpillRig(t, text)
		full := r.add(nil, most)
		if _, err := r.finish(r.Gather(nil, [][]byte{full}, r.buckets)); err != nil {
			t.Errorf("%s at its limit: %v", text, err)
		}
		one := []sample{{place: len(most)}}
		for _, states := range [][][]byte{{full, r.add(nil, one)}, {r.add(bytes.Clone(full), one)}} {
			if _, err := r.finish(r.Gather(nil, states, r.buckets)); err == nil {
				t.Errorf("%s is not refused past its limit", text)
			}
		}
	}
}
