package accumulate

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// A Reducer is an aggregate that can take rows back because its group keeps an element for each of them, in a sorted multiset.
// It belongs to one goroutine. Its elements and summaries are a stored format.
type Reducer interface {
	// AppendElement takes the arguments that Accumulator.Update does.
	AppendElement(dst []byte, args []*vec.Vector, row int32) []byte
	// Summarize and Merge make the summaries that the multiset keeps, so that Reduce need not read it all.
	Summarize(dst, element []byte, count int64) []byte
	Merge(dst, a, b []byte) []byte
	// Reduce writes the result to a row.
	Reduce(set Multiset, out *vec.Vector, row int32) error
}

// A Multiset is a group's elements in their order, with their repeats.
type Multiset interface {
	Len() int64
	// At returns the element of a rank, and how often it is there.
	At(rank int64) (element []byte, count int64)
	// Summary is empty if there are no elements.
	Summary() []byte
}

// ReducerFor returns the reducer of a checked call. That of an estimate is exact.
func ReducerFor(call expr.Aggregate) Reducer {
	switch {
	case call.User != nil:
	case call.Func == "approx_count_distinct" || call.Func == "count" && call.Distinct:
		return distinctReducer{}
	case call.Func == "approx_quantile" || call.Func == "quantile_cont" || call.Func == "quantile_disc":
		return percentileReducer{percentile: newPercentile(call), distinct: call.Distinct}
	case call.Func == "mode":
		return modeReducer{}
	case call.Func == "list" || call.Func == "string_agg":
		return listReducer{list: list{ofText: call.Arg.Type().InStrings(), joined: call.Func == "string_agg", separator: call.Separator}, distinct: call.Distinct}
	}
	distinct := call.Distinct
	call.Distinct = false
	return &stateReducer{RowStates: NewRowStates(For(call)), distinct: distinct}
}

// RowStates gives the states of single rows.
type RowStates struct {
	Function
	accumulator Accumulator
	groups      []uint32 // all 0
}

// NewRowStates returns those of a function, for one goroutine.
func NewRowStates(f Function) *RowStates {
	return &RowStates{Function: f, accumulator: f.NewAccumulator()}
}

// AppendElement appends the state of a group that has only that row.
func (s *RowStates) AppendElement(dst []byte, args []*vec.Vector, row int32) []byte {
	for len(s.groups) <= int(row) {
		s.groups = append(s.groups, 0)
	}
	s.accumulator.Reset()
	s.accumulator.Grow(1)
	s.accumulator.Update(s.groups, vec.Selection{row}, args)
	return s.accumulator.AppendState(dst, 0)
}

// A stateReducer serves any aggregate whose state is small. An element is the state of one row.
type stateReducer struct {
	*RowStates
	distinct bool
}

func (r *stateReducer) Summarize(dst, element []byte, count int64) []byte {
	if _, isExtreme := r.Function.(extreme); isExtreme || r.distinct {
		count = 1
	}
	return Repeat(r.Function, dst, element, count)
}

func (r *stateReducer) Reduce(set Multiset, out *vec.Vector, row int32) error {
	state := set.Summary()
	if len(state) == 0 {
		state = AppendEmpty(nil, r.Function)
	}
	return r.Finish(state, out, row)
}

// valueElements are the values themselves. Their summary is how many distinct ones there are.
type valueElements struct{}

func (valueElements) AppendElement(dst []byte, args []*vec.Vector, row int32) []byte {
	var word [8]byte
	return append(dst, sortable(&word, args[0], row)...)
}

func (valueElements) Summarize(dst, _ []byte, _ int64) []byte { return append(dst, 1) }
func (valueElements) Merge(dst, a, b []byte) []byte           { return count{}.Merge(dst, a, b) }

type distinctReducer struct{ valueElements }

func (distinctReducer) Reduce(set Multiset, out *vec.Vector, row int32) error {
	return count{}.Finish(set.Summary(), out, row)
}

type percentileReducer struct {
	valueElements
	percentile
	distinct bool
}

func (r percentileReducer) Reduce(set Multiset, out *vec.Vector, row int32) error {
	total, at := set.Len(), func(rank uint64) []byte {
		element, _ := set.At(int64(rank))
		return element
	}
	if r.distinct { // whose ranks the multiset does not have
		var elements [][]byte
		each(set, func(element []byte, _ int64) { elements = append(elements, element) })
		total, at = int64(len(elements)), func(rank uint64) []byte { return elements[rank] }
	}
	return r.finish(r.appendValues(nil, uint64(total), at), out, row)
}

func each(set Multiset, visit func(element []byte, count int64)) {
	for rank := int64(0); rank < set.Len(); {
		element, count := set.At(rank)
		if count == 0 { // the store has failed, so nothing will be committed
			return
		}
		visit(element, count)
		rank += count
	}
}

// A modeReducer's summary is the most frequent element behind its count. Of several it takes the least.
type modeReducer struct{ valueElements }

func (modeReducer) Summarize(dst, element []byte, count int64) []byte {
	return append(binary.BigEndian.AppendUint64(dst, ^uint64(count)), element...)
}

func (modeReducer) Merge(dst, a, b []byte) []byte {
	if bytes.Compare(b, a) < 0 {
		a = b
	}
	return append(dst, a...)
}

func (modeReducer) Reduce(set Multiset, out *vec.Vector, row int32) error {
	if best := set.Summary(); len(best) == 0 {
		out.SetNull(row)
	} else {
		setSortable(out, row, best[8:])
	}
	return nil
}

type listReducer struct {
	valueElements
	list     list // without distinct, so that its keys are in the rows' order
	distinct bool
}

func (r listReducer) AppendElement(dst []byte, args []*vec.Vector, row int32) []byte {
	dst, _ = r.list.appendKey(dst, args, row)
	return dst
}

func (r listReducer) Reduce(set Multiset, out *vec.Vector, row int32) error {
	if !r.distinct && set.Len() > maxListValues {
		return errOverfull
	}
	var run []byte
	seen := map[string]bool{}
	each(set, func(element []byte, count int64) {
		e := entry{key: element, count: uint64(count)}
		if r.distinct {
			value := vec.AsString(r.list.valueOf(e))
			if seen[value] {
				return
			}
			seen[value], e.count = true, 1
		}
		run = e.append(run)
	})
	result, fits := r.list.gather(nil, forest{trees: []tree{{leaf: run}}})
	if !fits {
		return errOverfull
	}
	return r.list.finish(result, out, row)
}
