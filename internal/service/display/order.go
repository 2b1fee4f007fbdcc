package display

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
)

// An Order sorts a view's rows by their values, as SQL does.
type Order struct {
	keys  []plan.PrintOrder
	types []vec.Type // of the rows' fields
}

// OrderOf returns a view's "order by". With byKey, the fields of its key break ties.
func OrderOf(view *plan.View, out *plan.Output, byKey bool) Order {
	o := Order{keys: slices.Clone(view.Order), types: out.Types}
	for _, name := range view.Key {
		if i := slices.Index(out.Fields, name); byKey && i >= 0 {
			o.keys = append(o.keys, plan.PrintOrder{Field: i})
		}
	}
	return o
}

// A SortKey is the values that an Order compares a row by.
type SortKey []sortValue

// A sortValue has the parts that its type uses. They are compared in their order.
type sortValue struct {
	isNull   bool
	whole    int64
	fraction float64
	text     string
	items    []sortValue
}

// Key returns a row's key, which does not keep the row's bytes.
func (o Order) Key(row []byte) SortKey {
	key, field := make(SortKey, len(o.keys)), 0
	gjson.ParseBytes(row).ForEach(func(_, value gjson.Result) bool {
		for i, by := range o.keys {
			if by.Field == field {
				key[i] = newSortValue(value, o.types[field])
			}
		}
		field++
		return true
	})
	return key
}

func newSortValue(value gjson.Result, t vec.Type) (v sortValue) {
	switch {
	case value.Type == gjson.Null:
		v.isNull = true
	case t.IsList():
		for _, item := range value.Array() {
			v.items = append(v.items, newSortValue(item, t.Item()))
		}
	case t == vec.Int, t.IsDecimal(): // all of a decimal's values have the same fraction digits
		v.whole, _ = strconv.ParseInt(strings.Replace(value.Raw, ".", "", 1), 10, 64)
	case t == vec.Float:
		v.fraction = value.Num
	case t == vec.Time: // which does not sort as text across a change of the clocks, or with fractions of a second
		at, _ := time.Parse(time.RFC3339Nano, value.Str)
		v.whole, v.fraction = at.Unix(), float64(at.Nanosecond())
	default:
		v.text = strings.Clone(value.String())
	}
	return v
}

func compareValues(a, b sortValue) int {
	switch {
	case a.isNull && !b.isNull:
		return 1
	case b.isNull && !a.isNull:
		return -1
	}
	return cmp.Or(cmp.Compare(a.whole, b.whole), cmp.Compare(a.fraction, b.fraction), strings.Compare(a.text, b.text),
		slices.CompareFunc(a.items, b.items, compareValues))
}

// Compare orders two rows by their keys.
func (o Order) Compare(a, b SortKey) int {
	for i, by := range o.keys {
		order, isReversed := compareValues(a[i], b[i]), by.Descending
		if a[i].isNull || b[i].isNull {
			isReversed = by.NullsFirst
		}
		if order != 0 && isReversed {
			return -order
		} else if order != 0 {
			return order
		}
	}
	return 0
}

// A sorter holds the rows of the views that have an "order by" until it is flushed.
type sorter struct {
	Printer
	views []*sortedView
}

type sortedView struct {
	out   *plan.Output
	order Order
	rows  []sortedRow
}

type sortedRow struct {
	key   SortKey
	value []byte
}

// withOrders returns the printer itself if none of the outputs has to be sorted.
func withOrders(p Printer, job *plan.Job, outputs []*plan.Output) Printer {
	s := &sorter{Printer: p}
	for _, out := range outputs {
		if view := job.View(out.Node); view != nil && view.Order != nil && !view.InOrder {
			s.views = append(s.views, &sortedView{out: out, order: OrderOf(view, out, false)})
		}
	}
	if s.views == nil {
		return p
	}
	return s
}

func (s *sorter) Row(out *plan.Output, value []byte) error {
	for _, v := range s.views {
		if v.out.Index == out.Index {
			v.rows = append(v.rows, sortedRow{v.order.Key(value), bytes.Clone(value)})
			return nil
		}
	}
	return s.Printer.Row(out, value)
}

func (s *sorter) release() error {
	for _, v := range s.views {
		slices.SortStableFunc(v.rows, func(a, b sortedRow) int { return v.order.Compare(a.key, b.key) })
		for _, row := range v.rows {
			if err := s.Printer.Row(v.out, row.value); err != nil {
				return err
			}
		}
		v.rows = nil
	}
	return nil
}

func (s *sorter) Flush() error { return cmp.Or(s.release(), s.Printer.Flush()) }
func (s *sorter) Close() error { return cmp.Or(s.release(), s.Printer.Close()) }
