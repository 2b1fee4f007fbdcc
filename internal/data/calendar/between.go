package calendar

import "time"

// This file measures the time between two instants as DuckDB does.

// Between returns end minus start, in whole days on zone's clocks and the time that is left.
func Between(start, end int64, zone *time.Location) (Interval, error) {
	if start > end {
		iv, err := Between(end, start, zone)
		return iv.Negated(), err
	}
	if elapsed := end - start; zone == time.UTC && IsNear(start) && IsNear(end) && elapsed >= 0 {
		return Interval{Days: elapsed / NanosPerDay, Nanos: elapsed % NanosPerDay}, nil
	}
	days := wholeSteps(start, end, Interval{Days: 1}, zone)
	reached, err := Interval{Days: days}.After(start, zone)
	return Interval{Days: days, Nanos: int64(Time(end).Sub(Time(reached)))}, err
}

// WholeUnits counts how often a unit fits between two instants. It is negative if end comes first.
func WholeUnits(start, end int64, unit Interval, zone *time.Location) int64 {
	switch {
	case unit.Months != 0:
		return wholeSteps(start, end, Interval{Months: 1}, zone) / unit.Months
	case unit.Days != 0:
		return wholeSteps(start, end, Interval{Days: 1}, zone) / unit.Days
	}
	return (Time(end).UnixMicro() - Time(start).UnixMicro()) / (unit.Nanos / 1000)
}

// wholeSteps counts the days or months by which start can move towards end without passing it.
func wholeSteps(start, end int64, step Interval, zone *time.Location) int64 {
	from, to := Time(start).In(zone), Time(end).In(zone)
	direction := int64(1)
	if end < start {
		direction = -1
	}
	// The count starts beyond the answer, and comes back.
	n := (to.Unix()-from.Unix())/secondsPerDay + direction
	if step.Months != 0 {
		n = monthNumber(to) - monthNumber(from)
	}
	for ; n != 0; n -= direction {
		reached, err := Interval{Months: n * step.Months, Days: n * step.Days}.After(start, zone)
		if err == nil && (reached == end || reached < end == (direction > 0)) {
			break
		}
	}
	return n
}

func monthNumber(t time.Time) int64 { return int64(t.Year())*12 + int64(t.Month()) - 1 }

func dayNumber(t time.Time) int64 {
	year, month, day := t.Date()
	return epochDay(year, int(month), day)
}

// Boundaries counts the starts of a unit that lie between two instants. Weeks are any seven midnights.
func Boundaries(start, end int64, unit Interval, zone *time.Location) (int64, error) {
	from, to := Time(start).In(zone), Time(end).In(zone)
	switch {
	case unit.Months != 0:
		return monthNumber(to)/unit.Months - monthNumber(from)/unit.Months, nil
	case unit.Days != 0:
		return (dayNumber(to) - dayNumber(from)) / unit.Days, nil
	}
	start, err := Truncate(start, unit, zone)
	if err != nil {
		return 0, err
	}
	end, err = Truncate(end, unit, zone)
	return WholeUnits(start, end, unit, zone), err
}

// Age subtracts the readings of zone's clocks part by part. Days are borrowed from the earlier time's month.
func Age(start, end int64, zone *time.Location) Interval {
	if start > end {
		return Age(end, start, zone).Negated()
	}
	from, to := Time(start).In(zone), Time(end).In(zone)
	age := Interval{monthNumber(to) - monthNumber(from), int64(to.Day() - from.Day()), timeOfDay(to) - timeOfDay(from)}
	if age.Nanos < 0 {
		age.Days, age.Nanos = age.Days-1, age.Nanos+NanosPerDay
	}
	if age.Days < 0 {
		age.Months, age.Days = age.Months-1, age.Days+int64(daysInMonth(from.Year(), int(from.Month())))
	}
	return age
}

func timeOfDay(t time.Time) int64 {
	hour, minute, second := t.Clock()
	return int64(hour*3600+minute*60+second)*nanosPerSecond + int64(t.Nanosecond())
}
