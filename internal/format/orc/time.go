package orc

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/internal/format/jsontext"
)

// javasFirstRule is the start of 1900. For earlier times, Java takes a zone's standard offset of today.
const javasFirstRule = -2208988800

// timeReader reads seconds since 2015 began, and nanoseconds. A timestamp is what the clocks of the writer's zone showed then.
func (c *column) timeReader() func(dst []byte) []byte {
	seconds, fractions := c.ints(dataStream, true), c.ints(secondaryStream, false)
	zone, clock := time.UTC, jsontext.Instant
	if c.kind == timestampKind {
		zone, clock = c.file.writerZone(), jsontext.WallClock
	}
	epoch := time.Date(2015, 1, 1, 0, 0, 0, 0, zone).Unix()
	_, winter := time.Date(2025, 1, 1, 0, 0, 0, 0, zone).Zone()
	_, summer := time.Date(2025, 7, 1, 0, 0, 0, 0, zone).Zone()
	standard := min(winter, summer)
	return func(dst []byte) []byte {
		const day, farOff = 24 * 60 * 60, 1 << 48
		second, fraction := min(max(seconds.next(), -farOff), farOff)+epoch, fractions.next()
		nanos := fraction >> 3
		for zeros := fraction & 7; fraction&7 != 0 && zeros >= 0; zeros-- { // one more than it says were dropped
			nanos *= 10
		}
		// Writers round milliseconds towards 1970.
		if second < 0 && nanos >= int64(time.Millisecond) {
			second--
		}
		if c.file.isOfJava && second < javasFirstRule {
			second += int64(standard)
		} else if zone != time.UTC {
			_, offset := time.Unix(second, 0).In(zone).Zone()
			second += int64(offset)
		}
		if second < reformDay*day {
			days := (second - day + 1) / day
			second += (c.file.gregorian(days) - days) * day
		}
		return jsontext.AppendTime(dst, time.Unix(second, nanos), clock)
	}
}

func (f *File) writerZone() *time.Location {
	name := f.stripe.zone
	if offset, ok := strings.CutPrefix(name, "GMT"); ok && offset != "" { // Java's name for a fixed offset
		if t, err := time.Parse("-07:00", offset); err == nil {
			_, seconds := t.Zone()
			return time.FixedZone(name, seconds)
		}
	}
	if name == "GMT" {
		return time.UTC
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		f.fail(unsupported{fmt.Errorf("the ORC file's times are in the zone %q, which is no IANA name", name)})
		return time.UTC
	}
	return zone
}

// reformDay is 15 October 1582, the first of the Gregorian calendar.
const reformDay = -141427

// gregorian returns the day since 1970 that has the same name in the Gregorian calendar as the given one in the file's.
func (f *File) gregorian(days int64) int64 {
	const julianMarch, fourYears = -719470, 4*365 + 1 // 1 March of the year 0
	if !f.isJulian || days >= reformDay || days < julianMarch {
		return days
	}
	year := (4*(days-julianMarch) + 3) / fourYears
	sinceMarch := days - julianMarch - year*fourYears/4
	return time.Date(int(year), time.March, 1+int(sinceMarch), 0, 0, 0, 0, time.UTC).Unix() / (24 * 60 * 60)
}
