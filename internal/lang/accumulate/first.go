package accumulate

import "github.com/weir/weir/internal/data/vec"

// first is first, last and any_value. It is a pick by the rows' sort keys, of a nullable value.
type first struct{ pick }

func (f first) NewAccumulator() Accumulator { return &firsts{pick: f.pick} }

func (first) Finish(state []byte, out *vec.Vector, row int32) error {
	var value []byte
	if hasValue(state) {
		_, value = readPick(state)
	}
	setNullable(out, row, value)
	return nil
}

type firsts struct {
	encodedStates
	pick  pick
	value []byte
}

func (a *firsts) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	sortKeys := args[len(args)-1].Strings
	for _, row := range rows {
		group, by := groups[row], vec.AsBytes(sortKeys[row])
		if a.value = appendNullable(a.value[:0], args[0], row); a.pick.beats(by, a.value, a.of[group]) {
			a.set(group, appendPick(a.of[group][:0], by, a.value))
		}
	}
}
