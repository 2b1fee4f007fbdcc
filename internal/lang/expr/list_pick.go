package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/vec"
)

// This file has the functions whose result is some of a list's elements.

// A picker is given the places of one row's elements in f.args[0].Items. It returns those of the result, and may reuse them.
type picker func(f *frame, row int32, places []int32) []int32

func placesOf(list *vec.Vector, row int32, dst []int32) []int32 {
	dst = dst[:0]
	for at := list.Spans[row].Start; at < list.Spans[row].End; at++ {
		dst = append(dst, at)
	}
	return dst
}

func (c *call) pick(pick picker, args ...*term) *term {
	return c.apply(operation{result: args[0].typ, newKernel: func() kernel {
		var places []int32
		return func(f *frame, rows vec.Selection) {
			for _, row := range rows {
				list := f.beginList()
				places = placesOf(f.args[0], row, places)
				for _, at := range pick(f, row, places) {
					list.addFrom(f.args[0].Items, at)
				}
				f.endList(row, list)
			}
		}
	}}, args...)
}

func ofList(bind binder) binder {
	return func(c *call) *term {
		if !c.wantList() {
			return nil
		}
		return bind(c)
	}
}

func picking(pick picker) binder {
	return ofList(func(c *call) *term { return c.pick(pick, c.args...) })
}

// An itemKey compares as the element that it is made from.
type itemKey struct {
	isNull bool
	word   uint64
	text   string
}

func keyOf(v *vec.Vector, at int32) itemKey {
	switch {
	case v.Type == vec.Null || v.IsNull(at):
		return itemKey{isNull: true}
	case v.Type == vec.Interval:
		return itemKey{text: v.Strings[at][:calendar.IntervalLengthBytes]}
	case v.Type.InStrings():
		return itemKey{text: v.Strings[at]}
	}
	return itemKey{word: v.Word(at)}
}

func (k itemKey) compare(other itemKey) int {
	return cmp.Or(cmp.Compare(k.word, other.word), strings.Compare(k.text, other.text))
}

// keysOf returns the set of a list's elements that are not null.
func keysOf(list *vec.Vector, row int32) map[itemKey]bool {
	keys := map[itemKey]bool{}
	for at := list.Spans[row].Start; at < list.Spans[row].End; at++ {
		keys[keyOf(list.Items, at)] = true
	}
	delete(keys, itemKey{isNull: true})
	return keys
}

// firstOfEach keeps the first place of each wanted element, and uses wanted up.
func firstOfEach(items *vec.Vector, places []int32, wanted map[itemKey]bool) []int32 {
	kept := places[:0]
	for _, at := range places {
		if key := keyOf(items, at); wanted[key] {
			kept, wanted[key] = append(kept, at), false
		}
	}
	return kept
}

func distinctItems(f *frame, row int32, places []int32) []int32 {
	return firstOfEach(f.args[0].Items, places, keysOf(f.args[0], row))
}

func reversedItems(_ *frame, _ int32, places []int32) []int32 {
	slices.Reverse(places)
	return places
}

func bindListUnique(c *call) *term {
	return ofList(func(c *call) *term {
		return c.apply(perRow(vec.Int, func(args []*vec.Vector, row int32) int64 { return int64(len(keysOf(args[0], row))) }), c.args...)
	})(c)
}

func perRow[R scalar](result vec.Type, compute func(args []*vec.Vector, row int32) R) operation {
	return operation{result: result, kernel: func(f *frame, rows vec.Selection) {
		out := values[R](f.out)
		for _, row := range rows {
			out[row] = compute(f.args, row)
		}
	}}
}

// wantLists converts all the arguments to lists of one type.
func (c *call) wantLists() bool {
	for i := range c.args {
		if c.args[i] = c.needList(c.args[i]); c.args[i] == nil {
			return false
		}
	}
	_, ok := c.unify(c.args)
	return ok
}

func bindListIntersect(c *call) *term {
	if !c.wantLists() {
		return nil
	}
	return c.pick(func(f *frame, row int32, places []int32) []int32 {
		return firstOfEach(f.args[0].Items, places, keysOf(f.args[1], row))
	}, c.args...)
}

// overlapping binds list_has_all or list_has_any.
func overlapping(all bool) binder {
	return func(c *call) *term {
		if !c.wantLists() {
			return nil
		}
		return c.apply(perRow(vec.Bool, func(args []*vec.Vector, row int32) int64 {
			has := keysOf(args[0], row)
			for key := range keysOf(args[1], row) {
				if has[key] != all {
					return bit(!all)
				}
			}
			return bit(all)
		}), c.args...)
	}
}

// sliceOf returns the offsets of the elements first to last, which count from 1, or from the end if negative.
func sliceOf(length, first, last int64) (from, to int64) {
	if first < 0 {
		first += length + 1
	}
	if last < 0 {
		last += length + 1
	}
	from = min(max(first, 1)-1, length)
	return from, max(from, min(last, length))
}

func bindSlice(c *call) *term {
	if c.args[0].typ == vec.String {
		return fixed(perRow(vec.String, func(args []*vec.Vector, row int32) string {
			text := args[0].Strings[row]
			from, to := sliceOf(runeCount(text), args[1].Ints[row], args[2].Ints[row])
			return text[runeOffset(text, from):runeOffset(text, to)]
		}), vec.String, vec.Int, vec.Int)(c)
	}
	if !c.wantList() || !c.want(c.args[0].typ, vec.Int, vec.Int) {
		return nil
	}
	return c.pick(func(f *frame, row int32, places []int32) []int32 {
		from, to := sliceOf(int64(len(places)), f.args[1].Ints[row], f.args[2].Ints[row])
		return places[from:to]
	}, c.args...)
}

func slicing(first, last int64) binder {
	return func(c *call) *term {
		c.args = append(c.args, constantTerm(vec.Int, first), constantTerm(vec.Int, last))
		return bindSlice(c)
	}
}

func bindListReverseSort(c *call) *term {
	c.args = slices.Insert(c.args, 1, constantTerm(vec.String, "desc"))
	return bindListSort(c)
}

func bindListSort(c *call) *term {
	if !c.wantList() || !c.want(c.args[0].typ, vec.String, vec.String) {
		return nil
	}
	descending, orderOK := c.choice(1, "order", "asc", "desc")
	nullsFirst, nullsOK := c.choice(2, "place for nulls", "nulls last", "nulls first")
	if !orderOK || !nullsOK {
		return nil
	}
	return c.pick(func(f *frame, _ int32, places []int32) []int32 {
		slices.SortStableFunc(places, func(i, j int32) int {
			a, b := keyOf(f.args[0].Items, i), keyOf(f.args[0].Items, j)
			switch {
			case a.isNull != b.isNull:
				return int(2*bit(a.isNull != nullsFirst) - 1)
			case descending:
				return b.compare(a)
			}
			return a.compare(b)
		})
		return places
	}, c.args[0])
}

// choice reports whether the optional constant at index is the other word, rather than the usual one.
func (c *call) choice(index int, what, usual, other string) (isOther, ok bool) {
	word, ok := setting(c, index, what, usual)
	if ok && !strings.EqualFold(word, usual) && !strings.EqualFold(word, other) {
		c.fail(c.args[index].offset, "the %s of %s must be '%s' or '%s'", what, c.name, usual, other)
		return false, false
	}
	return strings.EqualFold(word, other), ok
}
