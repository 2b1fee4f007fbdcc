package over

import (
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/accumulate"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/delta/multiset"
	"github.com/weir/weir/processors/window"
)

// A call is a window.Call as a partition works it out.
type call struct {
	window.Call
	inputs
	sight    sight
	function accumulate.Function
	summary  int           // its state's place in the rows' summaries, or -1
	present  *multiset.Set // the rows whose value is not null, if it ignores the others
	out      vec.Vector
}

// A sight says which other rows a call's result depends on.
type sight uint8

const (
	// seesSpan is for the rows of a span that evaluate gives.
	seesSpan sight = iota
	// seesPrefix is for a span from the first row on, where a result that has not changed shows that no later one has.
	seesPrefix
	// seesTotal is for a result that all rows share.
	seesTotal
	// seesAll is for a result that any change may alter.
	seesAll
)

// A span is the ranks [from, to).
type span struct{ from, to int64 }

func isOneOf(name, names string) bool { return slices.Contains(strings.Fields(names), name) }

func (c *call) ranks() bool {
	return c.Func == "row_number" || c.Func == "rank" || c.Func == "dense_rank"
}
func (c *call) shifts() bool { return c.Func == "lag" || c.Func == "lead" }

func sightOf(c *call) sight {
	name := c.Func
	if a := c.Aggregate; a != nil && a.User == nil && !a.Distinct && (a.Func != "sum" || a.Type != vec.Float) {
		name = a.Func
	}
	switch {
	case c.ranks():
		return seesPrefix
	case isOneOf(c.Func, "ntile percent_rank cume_dist"):
		return seesAll
	case c.shifts() || c.Frame.Start.Kind != window.UnboundedPreceding:
		return seesSpan
	case c.Frame.End.Kind == window.UnboundedFollowing:
		return seesTotal
	case isOneOf(name, "first_value last_value min max count sum"):
		return seesPrefix
	}
	return seesSpan
}

func (p *partition) addCalls() {
	var summarized summarizer
	var own []*multiset.Set
	for i, numbers := range p.op.inputs() {
		c := &call{Call: p.op.Calls[i], inputs: numbers, summary: -1}
		if c.sight = sightOf(c); c.Aggregate != nil {
			if c.function = accumulate.For(*c.Aggregate); !c.Aggregate.Collects() {
				c.summary, summarized = len(summarized), append(summarized, c)
			}
		}
		if c.IgnoreNulls && len(c.Args) > 0 && (!c.shifts() || c.Offset != 0) {
			c.present = multiset.New(p.State, nil)
			own = append(own, c.present)
		}
		if (c.Func == "dense_rank" || c.Frame.Unit == window.Groups) && p.peers == nil {
			p.peers = multiset.New(p.State, nil)
			own = append(own, p.peers)
		}
		p.calls = append(p.calls, c)
	}
	if p.rows = multiset.New(p.State, nil); summarized != nil {
		p.rows = multiset.New(p.State, summarized)
	}
	p.sets = append([]*multiset.Set{p.rows, p.touched}, own...)
}

// reaches reports whether a change at a rank may reach the row after one that has seen a span.
func (c *call) reaches(seen span, at int64, unchanged bool) bool {
	switch c.sight {
	case seesPrefix:
		return !unchanged || seen.to <= at
	case seesSpan:
		return seen.from <= at+1
	}
	return false
}

// appendTotals appends something that differs if every row has to be worked out again.
func (p *partition) appendTotals(dst []byte) []byte {
	for _, c := range p.calls {
		switch {
		case c.sight == seesAll:
			dst = binary.AppendVarint(dst, p.Tick)
		case c.sight == seesTotal && p.rows.Len() > 0:
			value, _, _ := p.evaluate(c, p.rows.At(0).Key, 0)
			sum := xxh3.Hash128(value).Bytes()
			dst = append(dst, sum[:]...)
		}
	}
	return dst
}

// firstSeeing returns the rank of the first row that a change at a rank may reach.
func (p *partition) firstSeeing(at int64) int64 {
	sees := func(rank int64) bool {
		e := entry(p.rows.At(rank).Key)
		return slices.ContainsFunc(p.calls, func(c *call) bool {
			return c.sight <= seesPrefix && !c.ranks() && p.spanOf(c, e, rank).to >= at
		})
	}
	first, step := at, int64(1)
	for first-step >= 0 && sees(first-step) {
		first, step = first-step, 2*step
	}
	from := max(first-step+1, 0)
	return from + int64(sort.Search(int(first-from), func(i int) bool { return sees(from + int64(i)) }))
}

// spanOf returns the rows that a call looks at, with the row itself and those in between.
func (p *partition) spanOf(c *call, e entry, rank int64) span {
	if !c.shifts() {
		return hull(p.frameOf(c, e, rank), rank)
	}
	picked := p.shifted(c, e, rank)
	return hull(span{picked, picked + 1}, rank)
}

func hull(s span, rank int64) span { return span{min(s.from, rank), max(s.to, rank+1)} }

func (p *partition) isHidden(e entry, rank int64) bool {
	number, _ := p.rankOf(p.calls[0], e, rank)
	return number > int64(p.op.First)
}

// rankOf returns the result of a call that ranks, and how many rows that has counted.
func (p *partition) rankOf(c *call, e entry, rank int64) (number, counted int64) {
	if c.Func == "row_number" {
		return rank + 1, rank + 1
	}
	before := p.rows.Rank(e.sortKey())
	if c.Func == "dense_rank" {
		return p.peers.Rank(e.sortKey()) + 1, before
	}
	return before + 1, before
}

// evaluate returns a call's encoded result for a row, and the rows that it has seen.
func (p *partition) evaluate(c *call, e entry, rank int64) (value []byte, seen span, err error) {
	c.out.Reset(c.Type, 1)
	rows := p.rows.Len()
	switch c.Func {
	case "row_number", "rank", "dense_rank":
		c.out.Ints[0], seen.to = p.rankOf(c, e, rank)
	case "percent_rank":
		c.out.Floats[0] = float64(p.rows.Rank(e.sortKey())) / float64(max(rows-1, 1))
	case "cume_dist":
		_, to := p.peersOf(e)
		c.out.Floats[0] = float64(to) / float64(rows)
	case "ntile":
		c.out.Ints[0] = window.Tile(rank, rows, c.Offset)
	case "lag", "lead":
		picked := p.shifted(c, e, rank)
		if value = null; picked >= 0 && picked < rows {
			value = entry(p.rows.At(picked).Key).input(c.element)
		} else if c.fallback != rowInput {
			value = e.input(c.fallback)
		}
		return value, hull(span{picked, picked + 1}, rank), nil
	case "":
		seen = p.frameOf(c, e, rank)
		if err := c.function.Finish(p.stateOf(c, seen), &c.out, 0); err != nil {
			return null, span{to: rows}, err
		}
	default:
		seen = p.frameOf(c, e, rank)
		value = p.pick(c, seen)
	}
	if c.sight == seesSpan {
		seen = hull(seen, rank)
	}
	if value == nil {
		p.scratch = batch.AppendValue(p.scratch[:0], &c.out, 0)
		value = p.scratch
	}
	return value, seen, nil
}

var null = []byte{0}

// shifted returns the rank of the row that a lag or a lead takes. If there is none it is outside the partition, on that side.
func (p *partition) shifted(c *call, e entry, rank int64) int64 {
	by := min(c.Offset, p.rows.Len()+1)
	if c.Func == "lag" {
		by = -by
	}
	if c.present == nil {
		return rank + by
	}
	place := c.present.Rank(e) + by
	if by > 0 && isNull(e.input(c.element)) {
		place--
	}
	switch {
	case place < 0:
		return -1
	case place >= c.present.Len():
		return p.rows.Len()
	}
	return p.rows.Rank(c.present.At(place).Key)
}

// pick is first_value, last_value and nth_value.
func (p *partition) pick(c *call, frame span) []byte {
	from := p.rows
	if c.present != nil {
		from, frame = c.present, span{p.presentBefore(c, frame.from), p.presentBefore(c, frame.to)}
	}
	skipped := max(c.Offset-1, 0)
	if c.Func == "last_value" {
		skipped = frame.to - frame.from - 1
	}
	if skipped < 0 || skipped >= frame.to-frame.from {
		return null
	}
	return entry(from.At(frame.from + skipped).Key).input(c.element)
}

func (p *partition) presentBefore(c *call, rank int64) int64 {
	if rank >= p.rows.Len() {
		return c.present.Len()
	}
	return c.present.Rank(p.rows.At(rank).Key)
}

// A summarizer's summary has a state for each of its calls, behind its length. An empty one stands for no rows.
type summarizer []*call

func (s summarizer) Summarize(dst, key []byte, _ int64) []byte {
	for _, c := range s {
		dst = wire.AppendBytes(dst, entry(key).input(c.element))
	}
	return dst
}

func (s summarizer) Merge(dst, a, b []byte) []byte {
	first, second := wire.NewReader(a), wire.NewReader(b)
	for _, c := range s {
		var start int
		dst, start = wire.BeginBytes(dst)
		dst = wire.EndBytes(merge(c.function, dst, first.Bytes(), second.Bytes()), start)
	}
	return dst
}

func merge(f accumulate.Function, dst, a, b []byte) []byte {
	if len(a) == 0 || len(b) == 0 {
		return append(append(dst, a...), b...)
	}
	return f.Merge(dst, a, b)
}
