package format

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/weir/weir/internal/data/calendar"
)

// parseDate reads ISO 8601 or a count of days. With a layout, it takes the day of that time in the job's zone.
func (c *column) parseDate(text string) (date int64, err error) {
	if c.Layout != "" {
		t, err := c.time.parse(text, c.zone)
		if err == nil {
			date, err = calendar.DateOf(calendar.Time(t).In(c.zone))
		}
		if err != nil {
			return 0, fmt.Errorf("is not a date in the layout %q%s", c.Layout, layoutAdvice(text))
		}
		return date, nil
	}
	if date, err = calendar.ParseDate(text); err == nil {
		return date, nil
	}
	days, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errors.New("is not a date such as 2025-03-10" + cmp.Or(layoutAdvice(text), "; set the field's layout if it is written another way"))
	}
	if date, err = calendar.CheckDate(days); err != nil {
		return 0, errors.New(`is outside the years 1 to 9999 as a count of days since 1970; set the field's layout, such as "%Y%m%d" or unix`)
	}
	return date, nil
}
