package processors_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/weir/weir/processors/window"
)

// An event is a row of the window tests. Its o and n may be null.
type event struct {
	id, second int
	k          string
	o, n       *int
	partition  int32
}

func (e event) csv() string {
	return strings.ReplaceAll(fmt.Sprintf("%d,%s,%s,%s,%d", e.second, e.k, textOf(e.o), textOf(e.n), e.id), "null", "")
}

func textOf(n *int) string {
	if n == nil {
		return "null"
	}
	return strconv.Itoa(*n)
}

// randomEvents are in the order of reading, and less than the source's lateness out of order.
func randomEvents(rng *rand.Rand, count, keys, perSecond int) (events []event) {
	maybe := func(below int) *int {
		if rng.IntN(5) == 0 {
			return nil
		}
		return new(rng.IntN(below))
	}
	second := 10
	for id := range count {
		if rng.IntN(perSecond) == 0 {
			second += 1 + rng.IntN(2)*rng.IntN(2)*rng.IntN(9)
		}
		events = append(events, event{id, second - rng.IntN(2)*rng.IntN(4), []string{"a", "b", "", "c"}[rng.IntN(keys)], maybe(12), maybe(9), rng.Int32N(2)})
	}
	return events
}

// A windowModel is some calls over one window. It is partitioned by k, and ordered by ts and perhaps o. If it
// is instant, it is partitioned by ts too.
type windowModel struct {
	instant, byO, descending, nullsFirst bool
	calls                                []callModel
	first                                int
}

type callModel struct {
	name                            string
	offset                          int
	ignoreNulls, fallback, filtered bool
	unit                            window.Unit
	start, end                      boundModel
}

// A boundModel that is uneven has a third of its offset for some rows, so that a frame can move back.
type boundModel struct {
	kind   window.BoundKind
	offset int
	uneven bool
}

var (
	countingCalls = []string{"row_number", "rank", "dense_rank", "percent_rank", "cume_dist", "ntile"}
	pickingCalls  = []string{"lag", "lead", "first_value", "last_value", "nth_value"}
	aggregateOf   = map[string]string{
		"sum": "sum(n)", "min": "min(n)", "count": "count(*)", "distinct": "count(distinct n)", "arg_max": "arg_max(n, id)",
		"median": "median(n)", "last": "last(n)", "joined": "string_agg(n::text, 'x')", "sorted": "string_agg(n::text, 'x' order by n desc)",
	}
)

func randomWindow(rng *rand.Rand, longest int) windowModel {
	flip := func() bool { return rng.IntN(2) == 0 }
	m := windowModel{instant: flip(), byO: flip(), descending: flip(), nullsFirst: flip()}
	if rng.IntN(10) == 0 {
		m.calls, m.first = []callModel{{name: countingCalls[rng.IntN(3)]}}, 1+rng.IntN(4)
		return m
	}
	names, kinds := slices.Concat(countingCalls[:3], pickingCalls, slices.Sorted(maps.Keys(aggregateOf)), []string{"sum", "min"}), 4
	if m.instant {
		names, kinds = append(names, countingCalls[3:]...), 5
	}
	for range 1 + rng.IntN(3) {
		c := callModel{name: names[rng.IntN(len(names))], offset: 1 + rng.IntN(4), ignoreNulls: flip(), fallback: flip(), filtered: flip(), unit: window.Unit(rng.IntN(3))}
		if c.name == "lag" || c.name == "lead" {
			c.offset = rng.IntN(longest) - 1
		}
		a, b := rng.IntN(4), 1+rng.IntN(kinds-1)
		hasOneKey := m.instant == m.byO
		for i, bound := range []*boundModel{&c.start, &c.end} {
			*bound = boundModel{window.BoundKind([]int{min(a, b), max(a, b)}[i]), rng.IntN(longest), c.unit == window.Range && rng.IntN(3) == 0}
			if c.unit == window.Range && !hasOneKey && bound.hasOffset() {
				c.unit = window.Groups
			}
		}
		c.start.uneven, c.end.uneven = c.start.uneven && c.unit == window.Range, c.end.uneven && c.unit == window.Range
		m.calls = append(m.calls, c)
	}
	return m
}

func (b boundModel) hasOffset() bool { return b.kind == window.Preceding || b.kind == window.Following }

func (b boundModel) distance(from event) int {
	offset := b.offset
	if b.uneven && from.id%3 == 0 {
		offset /= 3
	}
	return map[window.BoundKind]int{window.Preceding: -offset, window.Following: offset}[b.kind]
}

// place is where a row's o sorts. Nulls are further away than any offset reaches.
func (m windowModel) place(e event) int {
	switch {
	case !m.byO:
		return 0
	case e.o == nil && m.nullsFirst:
		return -1e6
	case e.o == nil:
		return 1e6
	case m.descending:
		return -*e.o
	}
	return *e.o
}

func (m windowModel) compare(a, b event) int {
	return cmp.Or(cmp.Compare(a.second, b.second), cmp.Compare(m.place(a), m.place(b)))
}

// A partitionModel is sorted rows, each with the number of its group of peers.
type partitionModel struct {
	windowModel
	rows   []event
	groups []int
}

func (m windowModel) partitions(events []event) map[string]*partitionModel {
	all := map[string]*partitionModel{}
	for _, e := range slices.SortedFunc(slices.Values(events), func(a, b event) int {
		return cmp.Or(m.compare(a, b), cmp.Compare(a.partition, b.partition), cmp.Compare(a.id, b.id))
	}) {
		key := e.k
		if m.instant {
			key += strconv.Itoa(e.second)
		}
		p, group := cmp.Or(all[key], &partitionModel{windowModel: m}), 0
		if last := len(p.rows) - 1; last >= 0 {
			group = p.groups[last] + m.compare(e, p.rows[last])
		}
		all[key], p.rows, p.groups = p, append(p.rows, e), append(p.groups, group)
	}
	return all
}

// beyond is how far the row j is after a bound of the row i.
func (p *partitionModel) beyond(c callModel, b boundModel, i, j int) int {
	distance := b.distance(p.rows[i])
	switch {
	case b.kind == window.UnboundedPreceding || b.kind == window.UnboundedFollowing:
		return 0
	case c.unit == window.Rows:
		return j - i - distance
	case c.unit == window.Groups || !b.hasOffset():
		return p.groups[j] - p.groups[i] - distance
	case !p.instant:
		return p.rows[j].second - p.rows[i].second - distance
	case p.rows[i].o == nil:
		distance = 0
	}
	return p.place(p.rows[j]) - p.place(p.rows[i]) - distance
}

// shifted returns the row that a lag or a lead picks, which may lie outside the partition.
func (p *partitionModel) shifted(c callModel, i int) int {
	left, step := max(c.offset, -c.offset), 1
	if c.name == "lag" == (c.offset > 0) {
		step = -1
	}
	for left > 0 {
		if i += step; i < 0 || i >= len(p.rows) || !c.ignoreNulls || p.rows[i].n != nil {
			left--
		}
	}
	return i
}

func (p *partitionModel) value(c callModel, i int) string {
	rank, count := slices.Index(p.groups, p.groups[i]), len(p.rows)
	switch c.name {
	case "row_number":
		return strconv.Itoa(i + 1)
	case "rank":
		return strconv.Itoa(rank + 1)
	case "dense_rank":
		return strconv.Itoa(p.groups[i] + 1)
	case "percent_rank":
		return fmt.Sprintf("%.6g", float64(rank)/float64(max(count-1, 1)))
	case "cume_dist":
		return fmt.Sprintf("%.6g", float64(sort.SearchInts(p.groups, p.groups[i]+1))/float64(count))
	case "ntile":
		var tiles []int
		for j := range count {
			tiles = append(tiles, 1+j%c.offset)
		}
		slices.Sort(tiles)
		return strconv.Itoa(tiles[i])
	case "lag", "lead":
		if j := p.shifted(c, i); j >= 0 && j < count {
			return textOf(p.rows[j].n)
		} else if c.fallback {
			return strconv.Itoa(p.rows[i].id)
		}
		return "null"
	}
	var frame []event
	for j, e := range p.rows {
		if p.beyond(c, c.start, i, j) >= 0 && p.beyond(c, c.end, i, j) <= 0 {
			frame = append(frame, e)
		}
	}
	return c.over(frame)
}

func (c callModel) over(frame []event) string {
	_, aggregates := aggregateOf[c.name]
	frame = slices.DeleteFunc(frame, func(e event) bool {
		return aggregates && c.filtered && e.id%2 != 0 || e.n == nil && c.name != "count" && c.name != "last" && (aggregates || c.ignoreNulls)
	})
	var numbers []int
	sum, seen := 0, map[int]bool{}
	for _, e := range frame {
		if e.n != nil {
			sum, seen[*e.n], numbers = sum+*e.n, true, append(numbers, *e.n)
		}
	}
	if c.name != "joined" {
		slices.SortFunc(numbers, func(a, b int) int { return b - a })
	}
	switch {
	case c.name == "count":
		return strconv.Itoa(len(frame))
	case c.name == "distinct":
		return strconv.Itoa(len(seen))
	case len(frame) == 0 || c.name == "nth_value" && c.offset > len(frame):
		return "null"
	case c.name == "sum":
		return strconv.Itoa(sum)
	case c.name == "min":
		return strconv.Itoa(slices.Min(numbers))
	case c.name == "median":
		return fmt.Sprint(float64(numbers[len(numbers)/2]+numbers[(len(numbers)-1)/2]) / 2)
	case c.name == "joined" || c.name == "sorted":
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", "x")
	case c.name == "arg_max":
		return textOf(slices.MaxFunc(frame, func(a, b event) int { return a.id - b.id }).n)
	}
	return textOf(frame[map[string]int{"nth_value": c.offset - 1, "last_value": len(frame) - 1, "last": len(frame) - 1}[c.name]].n)
}

// atEnd is the second of the rows that only the end of the input makes certain.
const atEnd = math.MaxInt

// certainAt returns the second at which a call's value for a row is certain.
func (p *partitionModel) certainAt(c callModel, i int) int {
	awaited := i
	switch {
	case p.instant || slices.Contains(countingCalls, c.name):
	case c.name == "lag" || c.name == "lead":
		awaited = max(i, p.shifted(c, i))
	case c.end.kind != window.Following:
	case c.unit == window.Range:
		return p.rows[i].second + c.end.offset
	case c.unit == window.Rows:
		awaited += c.end.offset
	default:
		awaited = max(i, sort.SearchInts(p.groups, p.groups[i]+c.end.offset))
	}
	if awaited >= len(p.rows) {
		return atEnd
	}
	return p.rows[awaited].second
}

// results returns, by id, the second at which a row is given and then its values.
func (m windowModel) results(events []event) map[int][]string {
	results := map[int][]string{}
	for _, p := range m.partitions(events) {
		for i, e := range p.rows {
			second, values := 0, []string{"end"}
			for _, c := range m.calls {
				second, values = max(second, p.certainAt(c, i)), append(values, p.value(c, i))
			}
			if second != atEnd {
				values[0] = strconv.Itoa(second)
			}
			if rank, _ := strconv.Atoi(values[1]); m.first == 0 || rank <= m.first {
				results[e.id] = values
			}
		}
	}
	return results
}
