package calendar

import (
	"errors"
	"strings"
	"time"
)

// A date is a count of days since 1970, in the years 1 to 9999. State holds dates: this is a stored format.
const firstDate, lastDate = -719_162, 2_932_896

// ErrDateRange is the error for a date that Weir cannot hold.
var ErrDateRange = errors.New("the date is outside the years 1 to 9999")

var errNotDate = errors.New("expected a date, such as 2024-03-01")

// CheckDate returns days if that is a date.
func CheckDate(days int64) (int64, error) {
	if days < firstDate || days > lastDate {
		return 0, ErrDateRange
	}
	return days, nil
}

// DateOf returns the date that t's clock shows.
func DateOf(t time.Time) (int64, error) {
	year, month, day := t.Date()
	return CheckDate(epochDay(year, int(month), day))
}

// Day returns the midnight in UTC at which a date starts.
func Day(date int64) time.Time { return time.Unix(date*secondsPerDay, 0).UTC() }

// AppendDate writes a date as in 2025-03-10.
func AppendDate(dst []byte, date int64) []byte { return Day(date).AppendFormat(dst, time.DateOnly) }

// ParseDate reads an ISO 8601 date. Of a time it takes the date as it is written, whatever its offset.
func ParseDate(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if end := strings.IndexAny(text, "Tt "); end >= 0 {
		if _, err := ReadISO(text, time.UTC); err != nil && !errors.Is(err, ErrTooFine) {
			return 0, errNotDate
		}
		text = text[:end]
	}
	t, err := ParseISO(text, time.UTC)
	switch {
	case errors.Is(err, errNotISO):
		return 0, errNotDate
	case err != nil:
		return 0, err
	}
	return CheckDate(Time(t).Unix() / secondsPerDay)
}
