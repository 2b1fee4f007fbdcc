package format

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/lang/suggest"
)

// A timeLayout is how a time is written: as a count since the epoch, by a pattern, or else in ISO 8601.
type timeLayout struct {
	isCount  bool
	scale    int // the count's unit is 10^scale nanoseconds
	pattern  *calendar.Layout
	isSerial bool // in days, as a spreadsheet stores it
}

func newTimeLayout(layout string) (timeLayout, error) {
	if i := slices.Index(unixLayouts, layout); i >= 0 {
		return timeLayout{isCount: true, scale: 9 - 3*i}, nil
	}
	if layout == "" || layout == serialLayout {
		return timeLayout{isSerial: layout == serialLayout}, nil
	}
	if strings.Contains(layout, "%") {
		pattern, err := calendar.NewLayout(layout)
		return timeLayout{pattern: pattern}, err
	}
	if meant, ok := suggest.Closest(layout, append([]string{serialLayout}, unixLayouts...)); ok {
		return timeLayout{}, fmt.Errorf("unknown layout %q; did you mean %q?", layout, meant)
	}
	return timeLayout{}, fmt.Errorf(`unknown layout %q; use unix, unix_ms, unix_us, unix_ns, excel or a pattern such as "%%d/%%m/%%Y %%H:%%M", or leave it out for ISO 8601`, layout)
}

func (l timeLayout) parse(text string, zone *time.Location) (int64, error) {
	t, err := l.read(text, zone)
	return t.Later, err
}

func (l timeLayout) read(text string, zone *time.Location) (calendar.Instants, error) {
	switch {
	case l.pattern != nil:
		return l.pattern.Read(text, zone)
	case l.isSerial:
		return parseSerial(text, zone)
	case !l.isCount:
		return calendar.ReadISO(text, zone)
	}
	t, err := l.parseCount(text)
	return calendar.Instants{Earlier: t, Later: t}, err
}

func (l timeLayout) parseCount(text string) (int64, error) {
	nanos, err := parseScaled(text, l.scale)
	if err == nil && calendar.IsNear(nanos) {
		return nanos, nil
	}
	if errors.Is(err, errNotNumber) {
		text = plainCount(text)
		nanos, err = parseScaled(text, l.scale)
	}
	switch {
	case errors.Is(err, errNotNumber):
		return 0, err
	case !errors.Is(err, errIntRange) && calendar.IsNear(nanos): // less than a nanosecond is dropped
		return nanos, nil
	}
	return parseFarCount(text, l.scale)
}

func (c *column) setTime(row int32, text string) error {
	t, err := c.time.read(text, c.zone)
	if err == nil && c.isEventTime && !calendar.IsNear(t.Later) {
		if err = calendar.ErrAfterRange; t.Later < 0 {
			err = calendar.ErrBeforeRange
		}
	}
	if err != nil {
		return c.explainTime(text, err)
	}
	if c.vector.Ints[row] = t.Later; c.time.isCount {
		return c.checkUnit(t.Later)
	}
	if t.Earlier != t.Later && c.repeated != nil {
		*c.repeated = append(*c.repeated, repeatedTime{t, c.vector, row, row, c.feedsTime})
	}
	return nil
}

// explainTime words why a text is not one of the column's times.
func (c *column) explainTime(text string, err error) error {
	hint := ""
	if c.time.isCount {
		hint = "; is its layout really " + c.Layout + "?"
	}
	_, notNumber := parseFloat(text)
	switch {
	case errors.Is(err, calendar.ErrAfterRange) && c.isEventTime:
		return fmt.Errorf("is %w%s", ErrFuture, hint)
	case errors.Is(err, calendar.ErrBeforeRange) && c.isEventTime:
		return fmt.Errorf("is before the year 1678, which an event time cannot be%s", hint)
	case errors.Is(err, calendar.ErrAfterRange), errors.Is(err, calendar.ErrBeforeRange):
		return fmt.Errorf("is outside the years 1 to 9999%s", hint)
	case errors.Is(err, calendar.ErrTooFine):
		return fmt.Errorf("has digits finer than milliseconds, which a time before 1678 or after 2261 cannot keep%s", hint)
	case c.Layout != "":
		return fmt.Errorf("is not a time in the layout %q%s", c.Layout, layoutAdvice(text))
	case notNumber == nil:
		return errors.New("is not an ISO 8601 time; for a number, set the field's layout to unix, unix_ms, unix_us or unix_ns, or to excel for a spreadsheet's days")
	}
	return errors.New("is not an ISO 8601 time" + cmp.Or(layoutAdvice(text), "; set the field's layout if it is written another way"))
}
