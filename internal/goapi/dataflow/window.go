package dataflow

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/codec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
)

// A Window is weir.Window.
type Window struct {
	Size, Every, Offset time.Duration
	Session             time.Duration
	Days, Weeks, Months int
	Zone                *time.Location
}

const (
	maxLength   = 100 * 365 * 24 * time.Hour
	maxCalendar = 1000
)

func (w Window) plan() (plan.Window, error) {
	var kinds []plan.Window
	for _, kind := range []plan.Window{
		{Unit: plan.Nanoseconds, Length: int64(w.Size)}, {Unit: plan.Nanoseconds, Length: int64(w.Session), Session: true},
		{Unit: plan.Days, Length: int64(w.Days)}, {Unit: plan.Weeks, Length: int64(w.Weeks)}, {Unit: plan.Months, Length: int64(w.Months)},
	} {
		if kind.Length != 0 {
			kinds = append(kinds, kind)
		}
	}
	switch {
	case len(kinds) > 1:
		return plan.Window{}, errors.New("a window has one of Size, Session, Days, Weeks and Months")
	case w.Size == 0 && (w.Every != 0 || w.Offset != 0):
		return plan.Window{}, errors.New("a window's Every and Offset need a Size")
	case w.Zone == time.Local:
		return plan.Window{}, errors.New("time.Local may differ between instances; name the window's zone with time.LoadLocation")
	case len(kinds) == 0:
		return plan.Window{}, nil
	}
	p := kinds[0]
	p.Zone = cmp.Or(w.Zone, time.UTC)
	switch length := time.Duration(p.Length); {
	case p.Unit != plan.Nanoseconds && (p.Length < 0 || p.Length > maxCalendar):
		return p, fmt.Errorf("a window has from 1 to %d days, weeks or months", maxCalendar)
	case p.Unit != plan.Nanoseconds:
		return p, nil
	case length < time.Millisecond || length > maxLength:
		return p, fmt.Errorf("a window is from 1ms to 100 years long, not %v", length)
	case w.Every != 0 && (w.Every < time.Millisecond || w.Every > w.Size):
		return p, fmt.Errorf("a window's Every is from 1ms to its Size, not %v", w.Every)
	}
	step := int64(cmp.Or(w.Every, time.Duration(p.Length)))
	if p.Offset = (int64(w.Offset)%step + step) % step; step == p.Length {
		return p, nil
	}
	p.Every = step
	if p.Length/p.PaneLength() > plan.MaxPanes {
		return p, fmt.Errorf("a window is made of at most %d panes; choose an Every that is longer and divides Size", plan.MaxPanes)
	}
	return p, nil
}

// window checks the window of a step that reads those streams.
func (s *step) window(w Window, inputs ...*Node) plan.Window {
	p, err := w.plan()
	s.check(err)
	for _, in := range inputs {
		if in.whole != "" && p.Unit != plan.NoWindow {
			s.failf("it reads %q, whose results stand for the whole input, so they are in no window", in.whole)
		}
	}
	return p
}

// identity is the part of a window that decides what its state means.
func identity(w plan.Window) string {
	text := fmt.Sprint(uint8(w.Unit), w.Length, w.Every, w.Offset, w.Session)
	if w.Unit > plan.Nanoseconds {
		text += " " + w.Zone.String()
	}
	return text
}

// A Result makes what users see of a key's value in a window.
type Result[K, V, R any] func(start, end time.Time, key K, value V) R

// The slots of a stage of results.
const (
	keySlot = plan.FirstResultSlot + iota
	valueSlot
)

func resultFields() []expr.Field {
	return []expr.Field{
		{Name: plan.WindowStart, Type: vec.Time, Slot: plan.WindowStartSlot, Canonical: plan.WindowStart},
		{Name: plan.WindowEnd, Type: vec.Time, Slot: plan.WindowEndSlot, Canonical: plan.WindowEnd},
		{Name: "key", Type: vec.String, Slot: keySlot, Canonical: "key"},
		{Name: "value", Type: vec.String, Slot: valueSlot, Canonical: "value"},
	}
}

// results returns the stream of a stage that has resultFields.
func results[K, V, R any](s *step, from *plan.Stage, w plan.Window, keys codec.Codec[K], values codec.Codec[V], result Result[K, V, R]) *Node {
	if from.Shown == nil {
		from.Shown = map[int]func(string) []byte{}
	}
	from.Shown[keySlot], from.Shown[valueSlot] = shown(keys), shown(values)
	from.ShownAs = map[int]vec.Type{keySlot: shownAs[K](), valueSlot: shownAs[V]()}
	n := s.addNode(decoded(s, from, func(columns []*vec.Vector, row int32) (R, error) {
		var start, end time.Time
		if w.Unit != plan.NoWindow {
			start, end = time.Unix(0, columns[plan.WindowStartSlot].Ints[row]).In(w.Zone), time.Unix(0, columns[plan.WindowEndSlot].Ints[row]).In(w.Zone)
		}
		key, keyErr := keys.Decode(columns[keySlot].Strings[row])
		value, valueErr := values.Decode(columns[valueSlot].Strings[row])
		return result(start, end, key, value), cmp.Or(keyErr, valueErr)
	}))
	if n.results = true; w.Unit == plan.NoWindow {
		n.whole = s.name
	}
	return n
}

// Nanos returns an event time, or the nearest that there is and false.
func Nanos(t time.Time) (_ int64, ok bool) {
	const limit = math.MaxInt64 / int64(time.Second)
	switch seconds := t.Unix(); {
	case seconds <= -limit:
		return math.MinInt64 + 1, false
	case seconds >= limit:
		return math.MaxInt64, false
	}
	return t.UnixNano(), true
}
