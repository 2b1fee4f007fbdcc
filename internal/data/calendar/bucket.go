package calendar

import "time"

// Truncate returns the start of the unit that holds t. Weeks start on Monday.
func Truncate(t int64, unit Interval, zone *time.Location) (int64, error) {
	local := Time(t).In(zone)
	if unit.Nanos != 0 {
		return Add(t, -time.Duration(timeOfDay(local)%unit.Nanos))
	}
	year, month, day := local.Date()
	switch {
	case unit.Months != 0:
		first := monthNumber(local) / unit.Months * unit.Months
		year, month, day = int(first/12), time.Month(first%12+1), 1
	case unit.Days == 7:
		day -= int(local.Weekday()+6) % 7
	}
	return Instant(Midnight(year, month, day, zone))
}

// BucketOrigin is where DuckDB starts buckets of a width: the first month of 2000, or its first Monday.
func BucketOrigin(width Interval, zone *time.Location) int64 {
	if width.Months != 0 {
		return StartOfDay(2000, time.January, 1, zone)
	}
	return StartOfDay(2000, time.January, 3, zone)
}

// Bucket returns the start of the bucket that holds t. The width is positive, and has months or else has none.
// Buckets of months start with the origin's month. Only in UTC may a width have both days and hours.
func Bucket(t int64, width Interval, origin int64, zone *time.Location) (int64, error) {
	switch {
	case width.Months != 0:
		month := monthNumber(Time(t).In(zone))
		month -= floorMod(month-monthNumber(Time(origin).In(zone)), width.Months)
		return Instant(Midnight(0, time.Month(month+1), 1, zone))
	case width.Days != 0 && zone != time.UTC:
		day := dayNumber(Time(t).In(zone))
		day -= floorMod(day-dayNumber(Time(origin).In(zone)), width.Days)
		return Instant(Midnight(1970, time.January, int(day+1), zone))
	}
	micros := Time(t).UnixMicro()
	micros -= floorMod(micros-Time(origin).UnixMicro(), width.Days*(NanosPerDay/1000)+width.Nanos/1000)
	return Instant(time.UnixMicro(micros))
}

func floorMod(n, by int64) int64 { return (n%by + by) % by }

// Rezone returns the instant at which the clocks of to show what those of from show at t.
func Rezone(t int64, from, to *time.Location) (int64, error) {
	at := Time(t)
	_, later := fromWall(at.Unix()+offsetAt(at.Unix(), from), to)
	return instant(later, int64(at.Nanosecond()))
}
