package expr

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

var errListTooLong = fmt.Errorf("the list has more than %d elements", maxListItems)

// bindList binds a list in brackets.
func bindList(c *call) *term {
	item, ok := c.unifyScalars(c.args)
	if !ok {
		return nil
	}
	return c.apply(operation{result: vec.List(item), seesNulls: true, kernel: func(f *frame, rows vec.Selection) {
		items := f.out.Items
		for _, row := range rows {
			start := int32(items.Len())
			for _, arg := range f.args {
				items.Set(items.AddRow(), arg, row)
			}
			f.out.Spans[row] = vec.Span{Start: start, End: int32(items.Len())}
		}
	}}, c.args...)
}

// constantList gives every row the same span of the same elements. list has one row, and is kept.
func constantList(list *vec.Vector) *term {
	return &term{typ: list.Type, constant: list, build: func(v *Evaluator) step {
		var out, unused vec.Vector
		return func(rows vec.Selection) *vec.Vector {
			out.Items = &unused // or Reset would empty the elements that all workers share
			out.Reset(list.Type, v.batch.Rows)
			out.Items = list.Items
			for _, row := range rows {
				out.Spans[row] = list.Spans[0]
			}
			return &out
		}
	}}
}

// wantList checks the first argument.
func (c *call) wantList() bool {
	c.args[0] = c.needList(c.args[0])
	return c.args[0] != nil
}

// needList makes a bare null a list, and reports anything else that is none.
func (c *call) needList(list *term) *term {
	switch {
	case list.typ == vec.Null:
		return c.convert(list, vec.List(vec.Null))
	case list.typ.IsList():
		return list
	}
	hint := map[vec.Type]string{vec.String: "; string_split makes one", vec.JSON: "; cast it to json[] or another list"}[list.typ]
	return c.fail(list.offset, "%s needs a list, but %s is %s%s", c.title(), shorten(list.text), article(list.typ), hint)
}

func bindElement(c *call) *term {
	switch c.args[0].typ {
	case vec.JSON:
		return extracting(vec.JSON, jsonItself)(c)
	case vec.String:
		return fixed(map2(vec.String, func(text string, n int64) string { return splitPart(text, "", n) }), vec.String, vec.Int)(c)
	}
	if !c.wantList() || !c.want(c.args[0].typ, vec.Int) {
		return nil
	}
	return c.apply(operation{result: c.args[0].typ.Item(), kernel: func(f *frame, rows vec.Selection) {
		list := f.args[0]
		for _, row := range rows {
			span, n := list.Spans[row], f.args[1].Ints[row]
			length := int64(span.End - span.Start)
			if n < 0 {
				n += length + 1
			}
			if n < 1 || n > length {
				f.out.SetNull(row)
			} else {
				f.out.Set(row, list.Items, span.Start+int32(n-1))
			}
		}
	}}, c.args...)
}

func bindLength(c *call) *term {
	if !c.args[0].typ.IsList() {
		return fixed(map1(vec.Int, runeCount), vec.String)(c)
	}
	return c.apply(operation{result: vec.Int, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			span := f.args[0].Spans[row]
			f.out.Ints[row] = int64(span.End - span.Start)
		}
	}}, c.args...)
}

func bindContains(c *call) *term {
	if c.args[0].typ.IsList() {
		return bindListContains(c)
	}
	return textTest(strings.Contains)(c)
}

// wantListAndElement converts a list's elements and the second argument to one type.
func (c *call) wantListAndElement() bool {
	if !c.wantList() {
		return false
	}
	pair := []*term{elementOf(c.args[0]), c.args[1]}
	item, ok := c.unifyScalars(pair)
	if ok {
		c.args[0], c.args[1] = c.convert(c.args[0], vec.List(item)), pair[1]
	}
	return ok
}

func bindListContains(c *call) *term {
	if !c.wantListAndElement() {
		return nil
	}
	list, wanted := c.args[0], c.args[1]
	if wanted.typ == vec.Interval {
		list, wanted = c.mapList(list, c.comparand(elementOf(list))), c.comparand(wanted)
	}
	run := byStorage[kernel](wanted.typ, listContains[int64], listContains[float64], listContains[string])
	return c.apply(operation{result: vec.Bool, kernel: run}, list, wanted)
}

func listContains[T scalar](f *frame, rows vec.Selection) {
	list := f.args[0]
	items, wanted := values[T](list.Items), values[T](f.args[1])
	for _, row := range rows {
		at, end := list.Spans[row].Start, list.Spans[row].End
		for at < end && (items[at] != wanted[row] || list.Items.IsNull(at)) {
			at++
		}
		f.out.Ints[row] = bit(at < end)
	}
}

// elementOf stands for each element of a list, as the only column of a batch.
func elementOf(list *term) *term {
	element := fieldTerm(Field{Name: "an element of " + list.text, Type: list.typ.Item()})
	element.offset = list.offset
	return element
}

// mapList applies a term over elementOf(list) to every element. A row fails with its first element that does.
func (c *call) mapList(list, mapped *term) *term {
	return c.apply(operation{result: vec.List(mapped.typ), fallible: mapped.fallible, newKernel: func() kernel {
		evaluator := newEvaluator(mapped)
		var selected vec.Vector // without the elements of other rows, which may be anything
		var all vec.Selection
		var failures vec.Failures
		batch := vec.Batch{Columns: make([]*vec.Vector, 1)}
		return func(f *frame, rows vec.Selection) {
			selected.Reset(list.typ, f.batch.Rows)
			copyRows(&selected, f.args[0], rows)
			batch.Rows, batch.Columns[0] = selected.Items.Len(), selected.Items
			all, failures = all.All(batch.Rows), failures[:0]
			f.out.Items.Reset(mapped.typ, batch.Rows)
			copyRows(f.out.Items, evaluator.Eval(&batch, all, &failures), all)
			left := failures
			for _, row := range rows {
				f.out.Spans[row] = selected.Spans[row]
				for ; len(left) > 0 && left[0].Row < selected.Spans[row].End; left = left[1:] {
					f.out.SetNull(row)
					f.failures.Add(row, left[0].Err)
				}
			}
		}
	}}, list)
}
