// Package calendar converts between instants, wall clocks and text.
//
// An instant is an int64 that stands for a time in the years 1 to 9999. From 1678 to 2261 it is nanoseconds since the Unix epoch.
package calendar

import (
	"errors"
	"time"
)

const (
	nanosPerSecond = int64(time.Second)
	secondsPerDay  = 24 * 60 * 60
)

// StartOfDay is Midnight in plain nanoseconds, which saturate, as the bounds of windows do.
func StartOfDay(year int, month time.Month, day int, zone *time.Location) int64 {
	return int64(Midnight(year, month, day, zone).Sub(time.Unix(0, 0)))
}

// Midnight returns when a day starts, even where the clocks skip or repeat its midnight.
// It normalises the date as time.Date does.
func Midnight(year int, month time.Month, day int, zone *time.Location) time.Time {
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix()
	before, after := offsetsAround(midnight, zone)
	start := midnight - before
	switch {
	case before == after || offsetAt(start, zone) == before:
	case offsetAt(midnight-after, zone) == after:
		start = midnight - after
	default:
		change, _ := time.Unix(start, 0).In(zone).ZoneBounds()
		start = change.Unix()
	}
	return time.Unix(start, 0)
}

// AddMonths keeps t's time on zone's clocks. A day that the new month lacks becomes that month's last.
func AddMonths(t int64, months int, zone *time.Location) (int64, error) {
	local := Time(t).In(zone)
	year, month, day := local.Date()
	hour, minute, second := local.Clock()
	month += time.Month(months)
	day = min(day, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day())
	wall := time.Date(year, month, day, hour, minute, second, 0, time.UTC).Unix()
	_, later := fromWall(wall, zone)
	return instant(later, int64(local.Nanosecond()))
}

// AddDays keeps t's time on zone's clocks. Where the new day has that time twice, it keeps t's offset too.
func AddDays(t int64, days int, zone *time.Location) (int64, error) {
	from := Time(t)
	offset := offsetAt(from.Unix(), zone)
	to := from.Unix() + int64(days)*secondsPerDay
	if offsetAt(to, zone) != offset {
		_, to = fromWall(to+offset, zone)
	}
	return instant(to, int64(from.Nanosecond()))
}

// fromWall returns the Unix second at which zone's clocks show wall, itself in seconds since 1970.
// A repeated time has two. As in DuckDB, a skipped one moves forward by the gap, which time.Date does not promise.
func fromWall(wall int64, zone *time.Location) (earlier, later int64) {
	switch before, after := offsetsAround(wall, zone); {
	case before == after:
		return wall - after, wall - after
	case offsetAt(wall-after, zone) != after:
		return wall - before, wall - before
	case offsetAt(wall-before, zone) != before:
		return wall - after, wall - after
	default:
		return wall - before, wall - after
	}
}

// offsetsAround returns the offsets on both sides of any clock change that could affect wall.
func offsetsAround(wall int64, zone *time.Location) (before, after int64) {
	if zone == time.UTC {
		return 0, 0
	}
	return offsetAt(wall-secondsPerDay, zone), offsetAt(wall+secondsPerDay, zone)
}

func offsetAt(unix int64, zone *time.Location) int64 {
	_, offset := time.Unix(unix, 0).In(zone).Zone()
	return int64(offset)
}

// A reading is a date and time as some text gave it.
type reading struct {
	year, month, day     int
	hour, minute, second int
	nanos                int
	offset               int // seconds east of UTC
	hasOffset            bool
}

var (
	errNoSuchDate = errors.New("there is no such date")
	errNoSuchTime = errors.New("there is no such time of day")
)

// wall returns the reading's date and time as seconds since 1970.
func (r *reading) wall() (int64, error) {
	if r.month < 1 || r.month > 12 || r.day < 1 || r.day > daysInMonth(r.year, r.month) {
		return 0, errNoSuchDate
	}
	endOfDay := r.hour == 24 && r.minute == 0 && r.second == 0 && r.nanos == 0
	if r.hour > 23 && !endOfDay || r.minute > 59 || r.second > 59 {
		return 0, errNoSuchTime
	}
	return epochDay(r.year, r.month, r.day)*secondsPerDay + int64(r.hour*3600+r.minute*60+r.second), nil
}

// Instants are what a text may mean. They differ only for a local time that the clocks showed twice.
type Instants struct{ Earlier, Later int64 }

// resolve takes a reading without an offset to be in zone.
func (r *reading) resolve(zone *time.Location) (Instants, error) {
	wall, err := r.wall()
	if err != nil {
		return Instants{}, err
	}
	earlier, later := wall-int64(r.offset), wall-int64(r.offset)
	if !r.hasOffset {
		earlier, later = fromWall(wall, zone)
	}
	t, err := instant(later, int64(r.nanos))
	if earlier == later || err != nil {
		return Instants{t, t}, err
	}
	first, err := instant(earlier, int64(r.nanos))
	return Instants{first, t}, err
}

func daysInMonth(year, month int) int {
	if month != 2 {
		return 30 + (month+month/8)%2
	}
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return 28
}

// epochDay counts days since 1970. Its years begin in March, which puts the leap day last, and are
// moved one 400-year cycle on so that year 0 divides like the others.
func epochDay(year, month, day int) int64 {
	const daysPerCycle, daysTo1970 = 146097, 719468
	year += 400
	if month <= 2 {
		year, month = year-1, month+12
	}
	return int64(year*365 + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + day - 1 - daysPerCycle - daysTo1970)
}
