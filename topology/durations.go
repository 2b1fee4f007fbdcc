package topology

import (
	"regexp"
	"strconv"
	"time"

	"github.com/weir/weir/internal/lang/plan"
)

const (
	day = 24 * time.Hour

	// maxYears keeps a time plus or minus a duration well inside what 64 bits of nanoseconds hold.
	maxYears    = 100
	maxDuration = maxYears * 366 * day
)

var calendarPattern = regexp.MustCompile(`^(\d+)(d|w|mo)$`)

// length reads a duration as the window of that size.
func (l *loader) length(v *value, what string) (plan.Window, bool) {
	text, ok := l.text(v, what)
	if !ok {
		return plan.Window{}, false
	}
	w := plan.Window{Unit: plan.Nanoseconds, Zone: l.Job.Zone}
	if match := calendarPattern.FindStringSubmatch(text); match != nil {
		w.Unit = map[string]plan.WindowUnit{"d": plan.Days, "w": plan.Weeks, "mo": plan.Months}[match[2]]
		w.Length, _ = strconv.ParseInt(match[1], 10, 64) // saturates, and is then too long
	} else if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		w.Length = int64(d)
	} else {
		l.Errorf(v, "%s must be a duration such as 1600ms, 30s, 5m, 1h, 1d or 1w, not %q", what, text)
		return w, false
	}
	if w.Length > int64(maxDuration/w.Unit.Usual()) {
		l.Errorf(v, "%s is longer than %d years", what, maxYears)
		return w, false
	}
	return w, true
}

// duration reads a fixed length of time, in which a day has 24 hours.
func (l *loader) duration(v *value, what string, byDefault time.Duration) time.Duration {
	w, ok := l.length(v, what)
	if !ok {
		return byDefault
	}
	if w.Unit == plan.Months {
		l.Errorf(v, "%s cannot be in months, which only windows take", what)
		return byDefault
	}
	return w.Usual()
}

func (l *loader) positiveDuration(v *value, what string, byDefault time.Duration) time.Duration {
	d := l.duration(v, what, byDefault)
	if d == 0 && v != nil && v.Text != "" {
		l.Errorf(v, "%s must be longer than 0", what)
		return byDefault
	}
	return d
}
