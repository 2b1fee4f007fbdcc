package weir_test

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/engine"
)

type (
	place struct {
		Town  string
		Floor int8
	}
	visit struct {
		ID    int
		At    time.Time
		Place place
		Note  string
	}
	placed = weir.Pair[place, visit]
)

const disorder = 3 * time.Second

func randomVisits(r *rand.Rand, firstID int) (visits []visit) {
	towns, at := []string{"", "a", "a\x00", "a\x00b", "\xff"}[:1+r.IntN(5)], noon
	for i := range r.IntN(400) {
		at = at.Add(time.Duration(r.IntN(3)+r.IntN(40)/39*20) * time.Second / 2)
		visits = append(visits, visit{
			firstID + i, at.Add(-time.Duration(r.IntN(4)) * time.Second),
			place{towns[r.IntN(len(towns))], int8(r.IntN(2) - 1)}, strings.Repeat("x", r.IntN(8)/7*r.IntN(3000)),
		})
	}
	return visits
}

func inTimeOrder(visits []visit) []visit {
	return slices.SortedStableFunc(slices.Values(visits), func(a, b visit) int { return a.At.Compare(b.At) })
}

// windowsOf is the plain meaning of a window.
func windowsOf(w weir.Window, visits []visit, key func(visit) place) (groups []weir.Result[place, []visit]) {
	add := func(start, end time.Time, v visit) {
		i := slices.IndexFunc(groups, func(g weir.Result[place, []visit]) bool {
			return g.Key == key(v) && (g.Start.Equal(start) || w.Session != 0 && start.Before(g.End))
		})
		if i < 0 {
			i, groups = len(groups), append(groups, weir.Result[place, []visit]{Start: start, Key: key(v)})
		}
		groups[i].End, groups[i].Value = end, append(groups[i].Value, v)
	}
	for _, v := range inTimeOrder(visits) {
		switch step := cmp.Or(w.Every, w.Size); {
		case w.Session != 0:
			add(v.At, v.At.Add(w.Session), v)
		case w.Size == 0:
			add(time.Time{}, time.Time{}, v)
		default:
			last := v.At.Add(-time.Duration((v.At.UnixNano() - int64(w.Offset)) % int64(step)))
			for start := last; start.Add(w.Size).After(v.At); start = start.Add(-step) {
				add(start, start.Add(w.Size), v)
			}
		}
	}
	return groups
}

func finished[K comparable, V any](groups []weir.Result[place, []visit], key func(place) K, f func([]visit) V) (results []weir.Result[K, V]) {
	for _, g := range groups {
		results = append(results, weir.Result[K, V]{Start: g.Start, End: g.End, Key: key(g.Key), Value: f(g.Value)})
	}
	return results
}

func ids(visits iter.Seq[visit]) (list []int) {
	for v := range visits {
		list = append(list, v.ID)
	}
	return list
}

func placeOf(v visit) place { return v.Place }
func itself(p place) place  { return p }
func score(v visit) float64 { return float64(v.ID*7919%1009) - 500 + float64(v.ID)/1e4 }

// A modelCase builds each operator into one dataflow, and checks them all once it has run.
type modelCase struct {
	*testing.T
	left, right   []visit
	lefts, rights weir.Stream[placed]
	both          weir.Stream[visit]
	checks        []func()
}

func expect[T any](c *modelCase, what string, s weir.Stream[T], want []T) {
	got := collect(s)
	c.checks = append(c.checks, func() { same(c.T, what, *got, want) })
}

func TestOperatorsAgreeWithModel(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, flow, bounded := rand.New(rand.NewPCG(seed, 5)), weir.New("model"), seed%2 == 0
			c := &modelCase{T: t, left: randomVisits(r, 0), right: randomVisits(r, 1000)}
			source := func(visits []visit) weir.Stream[visit] {
				input := weir.Input[visit]{Time: func(v visit) time.Time { return v.At }, Lateness: disorder, Idle: -1, MaxAhead: weir.Forever}
				if bounded {
					return weir.FromSlice(flow, visits, input)
				}
				channel := make(chan visit)
				go func() {
					defer close(channel)
					for _, v := range visits {
						if channel <- v; v.ID%25 == 0 {
							time.Sleep(time.Millisecond) // lets windows close on the way
						}
					}
				}()
				return weir.FromChannel(flow, channel, input)
			}
			left, right := source(c.left), source(c.right)
			c.lefts, c.rights, c.both = weir.KeyBy(left, placeOf), weir.KeyBy(right, placeOf), weir.Union(left, right)
			windows := []weir.Window{
				{Size: 20 * time.Second, Offset: time.Duration(r.IntN(20)) * time.Second},
				{Size: 25 * time.Second, Every: time.Duration(4+r.IntN(20)) * time.Second},
				{Session: time.Duration(1+r.IntN(8)) * time.Second},
			}
			if bounded {
				windows = append(windows, weir.Window{})
				c.wholeInput()
			}
			for i, w := range windows {
				c.windowed(fmt.Sprint("_", i), w)
			}
			c.stateless()
			c.ordered(time.Duration(1+r.IntN(6)) * time.Second)
			runTuned(t, flow, engine.Tuning{
				Workers: 1 + r.IntN(4), Shards: 1 + r.IntN(5), BatchRows: 1 << r.IntN(10), CommitBytes: 16 << 10 << r.IntN(10), Memory: 32 << 20,
			})
			for _, check := range c.checks {
				check()
			}
		})
	}
}

func (c *modelCase) stateless() {
	var want []string
	for _, v := range slices.Concat(c.left, c.right) {
		for i := 0; i < v.ID%4 && v.ID%3 != 0; i++ {
			want = append(want, fmt.Sprint(v.ID, "/", i))
		}
	}
	kept := weir.Filter(weir.Map(c.both, func(v visit) (int, error) { return v.ID, nil }), func(id int) bool { return id%3 != 0 })
	expect(c, "Map, Filter and FlatMap", weir.FlatMap(kept, func(id int, emit func(string)) error {
		for i := range id % 4 {
			emit(fmt.Sprint(id, "/", i))
		}
		return nil
	}), want)
}

func (c *modelCase) windowed(suffix string, w weir.Window) {
	all := slices.Concat(c.left, c.right)
	groups, unkeyed, noKey := windowsOf(w, c.left, placeOf), windowsOf(w, all, func(visit) place { return place{} }), func(place) struct{} { return struct{}{} }
	best := func(visits []visit) []visit {
		return slices.SortedFunc(slices.Values(visits), func(a, b visit) int { return cmp.Compare(score(b), score(a)) })[:min(3, len(visits))]
	}
	sets := weir.Map(c.lefts, func(p placed) (weir.Pair[place, map[int]bool], error) {
		return weir.Pair[place, map[int]bool]{Key: p.Key, Value: map[int]bool{p.Value.ID: true}}, nil
	})
	for _, name := range []string{"sets", "shared_sets"} { // both change their first argument
		expect(c, name+suffix, weir.ReduceByKey(sets, name+suffix, w, func(a, b map[int]bool) (map[int]bool, error) {
			for id := range b {
				if a[id] {
					return nil, fmt.Errorf("%d came twice", id)
				}
				a[id] = true
			}
			return a, nil
		}), finished(groups, itself, func(visits []visit) map[int]bool {
			set := map[int]bool{}
			for _, v := range visits {
				set[v.ID] = true
			}
			return set
		}))
	}
	ones := weir.Map(c.both, func(visit) (int, error) { return 1, nil })
	expect(c, "Reduce"+suffix, weir.Reduce(ones, "count"+suffix, w, sum), finished(unkeyed, noKey, func(visits []visit) int { return len(visits) }))
	expect(c, "TopByKey"+suffix, weir.TopByKey(c.lefts, "top_by"+suffix, w, 3, score), finished(groups, itself, best))
	expect(c, "Top"+suffix, weir.Top(c.both, "top"+suffix, w, 3, score), finished(unkeyed, noKey, best))
	expect(c, "GroupByKey"+suffix, weir.GroupByKey(c.lefts, "group"+suffix, w, func(_ place, visits iter.Seq[visit]) ([]int, error) { return ids(visits), nil }),
		finished(groups, itself, func(visits []visit) []int { return ids(slices.Values(visits)) }))

	cogroup := func(_ place, left, right iter.Seq[visit]) ([3][]int, error) {
		var firsts []int // by nested loops
		for l := range left {
			for r := range right {
				firsts = append(firsts, l.ID*r.ID)
				break
			}
		}
		return [3][]int{ids(left), ids(right), firsts}, nil
	}
	expect(c, "CoGroup"+suffix, weir.CoGroup(c.lefts, c.rights, "cogroup"+suffix, w, cogroup), finished(windowsOf(w, all, placeOf), itself, func(visits []visit) [3][]int {
		side := func(left bool) iter.Seq[visit] {
			return slices.Values(slices.DeleteFunc(slices.Clone(visits), func(v visit) bool { return v.ID < 1000 != left }))
		}
		lists, _ := cogroup(place{}, side(true), side(false))
		return lists
	}))
}

func (c *modelCase) ordered(within time.Duration) {
	var matches []weir.Joined[place, visit, visit]
	for _, l := range c.left {
		for _, r := range c.right {
			if l.Place == r.Place && l.At.Sub(r.At).Abs() <= within {
				matches = append(matches, weir.Joined[place, visit, visit]{Key: l.Place, Left: l, Right: r})
			}
		}
	}
	expect(c, "Join", weir.Join(c.lefts, c.rights, "join", within), matches)
	c.matching(within)

	var firsts []visit
	kept := map[place]time.Time{}
	for _, v := range inTimeOrder(slices.Concat(c.left, c.right)) {
		if v.At.Sub(kept[v.Place]) >= within {
			kept[v.Place], firsts = v.At, append(firsts, v)
		}
	}
	expect(c, "Distinct", weir.Distinct(c.both, "distinct", within, placeOf), firsts)

	// Sessions, by a processor's own state and timers, and then a window over those.
	type session struct {
		IDs []int
		End time.Time
	}
	sessions := weir.Process(c.lefts, "sessions", func(e *weir.Event[place, session, []int], v visit) error {
		e.State = session{append(e.State.IDs, v.ID), e.Time.Add(within - 1)}
		e.SetTimer(e.State.End)
		return nil
	}, func(e *weir.Event[place, session, []int]) error {
		if e.Time.Equal(e.State.End) {
			e.Emit(e.State.IDs)
			e.State = session{}
		}
		return nil
	})
	var lists [][]int
	var ends []visit
	for _, g := range windowsOf(weir.Window{Session: within}, c.left, placeOf) {
		lists, ends = append(lists, ids(slices.Values(g.Value))), append(ends, visit{At: g.End.Add(-1)})
	}
	expect(c, "Process", sessions, lists)
	minute := weir.Window{Size: time.Minute}
	expect(c, "Reduce after Process", weir.Reduce(weir.Map(sessions, func([]int) (int, error) { return 1, nil }), "ended", minute, sum),
		finished(windowsOf(minute, ends, placeOf), func(place) struct{} { return struct{}{} }, func(visits []visit) int { return len(visits) }))
}

func (c *modelCase) matching(within time.Duration) {
	on := weir.Match[visit, visit]{Before: within - 2*time.Second, After: within + 2*time.Second, Where: func(l, r visit) bool { return (l.ID+r.ID)%3 == 0 }}
	var pairs []weir.Joined[place, visit, visit]
	var latest []weir.Joined[place, visit, *visit]
	var matched, unmatched []placed
	rights := inTimeOrder(c.right)
	for _, l := range c.left {
		before, valid := len(pairs), (*visit)(nil)
		for _, r := range rights {
			later := r.At.Sub(l.At)
			if l.Place == r.Place && later >= -on.Before && later <= on.After && on.Where(l, r) {
				pairs = append(pairs, weir.Joined[place, visit, visit]{Key: l.Place, Left: l, Right: r})
			}
			if l.Place == r.Place && later <= 0 {
				valid = &r
			}
		}
		latest = append(latest, weir.Joined[place, visit, *visit]{Key: l.Place, Left: l, Right: valid})
		if len(pairs) > before {
			matched = append(matched, placed{Key: l.Place, Value: l})
		} else {
			unmatched = append(unmatched, placed{Key: l.Place, Value: l})
		}
	}
	expect(c, "JoinOn", weir.JoinOn(c.lefts, c.rights, "join_on", on), pairs)
	var left []weir.Joined[place, visit, *visit]
	var full []weir.Joined[place, *visit, *visit]
	for _, p := range pairs {
		left = append(left, weir.Joined[place, visit, *visit]{Key: p.Key, Left: p.Left, Right: &p.Right})
	}
	for _, p := range unmatched {
		left = append(left, weir.Joined[place, visit, *visit]{Key: p.Key, Left: p.Value})
	}
	for _, p := range left {
		full = append(full, weir.Joined[place, *visit, *visit]{Key: p.Key, Left: &p.Left, Right: p.Right})
	}
	for _, r := range rights {
		if !slices.ContainsFunc(pairs, func(p weir.Joined[place, visit, visit]) bool { return reflect.DeepEqual(p.Right, r) }) {
			full = append(full, weir.Joined[place, *visit, *visit]{Key: r.Place, Right: &r})
		}
	}
	expect(c, "LeftJoin", weir.LeftJoin(c.lefts, c.rights, "left_join", on), left)
	expect(c, "FullJoin", weir.FullJoin(c.lefts, c.rights, "full_join", on), full)
	expect(c, "SemiJoin", weir.SemiJoin(c.lefts, c.rights, "semi_join", on), matched)
	expect(c, "AntiJoin", weir.AntiJoin(c.lefts, c.rights, "anti_join", on), unmatched)
	expect(c, "AsOfJoin", weir.AsOfJoin(c.lefts, c.rights, "as_of_join"), latest)
}

func (c *modelCase) wholeInput() {
	byPlace := func(a, b place) int { return cmp.Or(cmp.Compare(a.Town, b.Town), cmp.Compare(a.Floor, b.Floor)) }
	sorted := collect(weir.Sort(c.both, "sort", placeOf))
	want := slices.SortedStableFunc(slices.Values(inTimeOrder(slices.Concat(c.left, c.right))), func(a, b visit) int { return byPlace(a.Place, b.Place) })
	c.checks = append(c.checks, func() {
		if got, want := ids(slices.Values(*sorted)), ids(slices.Values(want)); !slices.Equal(got, want) {
			c.Errorf("Sort: got %v, want %v", got, want)
		}
	})

	// Whole results are final, so every step can read them.
	type counted = weir.Pair[place, int]
	count := func(s weir.Stream[placed], name string) weir.Stream[counted] {
		ones := weir.Map(s, func(p placed) (counted, error) { return counted{Key: p.Key, Value: 1}, nil })
		return weir.Map(weir.ReduceByKey(ones, name, weir.Window{}, sum), func(r weir.Result[place, int]) (counted, error) { return counted{Key: r.Key, Value: r.Value}, nil })
	}
	lefts, rights := count(c.lefts, "lefts"), count(c.rights, "rights")
	var counts []counted
	var both []weir.Joined[place, int, int]
	var total []weir.Result[struct{}, int]
	var again []weir.Result[place, []int]
	for _, l := range windowsOf(weir.Window{}, c.left, placeOf) {
		counts, total = append(counts, counted{Key: l.Key, Value: len(l.Value)}), []weir.Result[struct{}, int]{{Value: len(c.left)}}
		again = append(again, weir.Result[place, []int]{Key: l.Key, Value: []int{len(l.Value)}})
		for _, r := range windowsOf(weir.Window{}, c.right, placeOf) {
			if l.Key == r.Key {
				both = append(both, weir.Joined[place, int, int]{Key: l.Key, Left: len(l.Value), Right: len(r.Value)})
			}
		}
	}
	key := func(p counted) place { return p.Key }
	expect(c, "Join of totals", weir.Join(lefts, rights, "join_totals", weir.Forever), both)
	never := weir.Match[int, int]{Before: weir.Forever, After: weir.Forever, Where: func(int, int) bool { return false }}
	expect(c, "AntiJoin of totals", weir.AntiJoin(lefts, rights, "anti_totals", never), counts)
	expect(c, "Sort of totals", weir.Sort(lefts, "sort_totals", key), counts)
	expect(c, "Distinct of totals", weir.Distinct(weir.Union(lefts, lefts), "distinct_totals", weir.Forever, key), counts)
	expect(c, "Reduce of totals", weir.Reduce(weir.Map(lefts, func(p counted) (int, error) { return p.Value, nil }), "total", weir.Window{}, sum), total)
	expect(c, "GroupByKey of totals", weir.GroupByKey(lefts, "group_totals", weir.Window{}, func(_ place, n iter.Seq[int]) ([]int, error) { return slices.Collect(n), nil }), again)
	expect(c, "Process of totals", weir.Process(lefts, "process_totals", func(e *weir.Event[place, int, counted], n int) error {
		e.State += n
		e.SetTimer(e.Time.Add(time.Hour))
		return nil
	}, func(e *weir.Event[place, int, counted]) error {
		e.Emit(counted{Key: e.Key, Value: e.State})
		return nil
	}), counts)
}
