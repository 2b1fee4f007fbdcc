package expr

import (
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
)

func timeFunctions() []declaration {
	var all []declaration
	for _, p := range timeParts() {
		all = append(all, declare(p.name+"(time)", p.bind, p.result, p.aliases...))
	}
	return append(all,
		declare("date_part(part, time)", bindDatePart, "One of the above, or `'epoch'`, by its name. Also `extract(part from time)`.", "datepart"),
		declare("dayname(time)", naming(func(t time.Time) string { return t.Weekday().String() }), "Such as `Monday`"),
		declare("monthname(time)", naming(func(t time.Time) string { return t.Month().String() }), "Such as `March`"),
		declare("last_day(time)", bindLastDay, "The last date of its month"),
		declare("days_in_month(time)", timePart{of: func(t time.Time) int { return endOfMonth(t).Day() }}.bind, "From 28 to 31"),
		declare("date(x)", bindDate, "`cast(x as date)`"),
		declare("date_trunc(unit, time)", bindDateTrunc, "The time at which that unit, such as `'hour'`, starts. Weeks start on Monday.", "datetrunc"),
		declare("time_bucket(width, time[, origin])", bindTimeBucket,
			"The start of the bucket of that constant width. Buckets start at 2000-01-03 in UTC, and those of months at 2000-01-01. "+
				"`origin` is another such time, an interval to move them by, or a time zone's name."),
		declare("date_add(time, interval)", asOperator("+", bindArithmetic), "`time + interval`"),
		declare("date_diff(unit, start, end)", bindDateDiff, "How many starts of a unit lie between two times", "datediff"),
		declare("date_sub(unit, start, end)", bindDateSub, "How many whole units do", "datesub"),
		declare("age(end, start)", bindAge, "The interval in years, months, days and hours"),
		declare("timezone(zone[, time])", bindTimezone,
			"The [time without a zone](expressions.md#times-without-a-zone) that the zone's clocks show; for such a time, when they show it. "+
				"Also `time at time zone zone`. `timezone(time)` is the offset in seconds."),
		declare("epoch(time)", bindEpoch, "The seconds since 1970, or of an interval, as a float"),
		declare("julian(time)", bindJulian, "The Julian day, with its fraction"),
		declare("epoch_ms(x)", bindEpochMillis, "A time as the nearest millisecond since 1970, or such an int as a time"),
		declare("epoch_us(time)", epochCount(time.Microsecond), "The microseconds since 1970"),
		declare("epoch_ns(time)", epochCount(time.Nanosecond), "The nanoseconds"),
		declare("to_timestamp(seconds)", fixed(try1(vec.Time, fromSeconds), vec.Float), "The time that many seconds after 1970, to the microsecond"),
		declare("make_date(year[, month, day])", bindMakeDate, "That date. One argument is days since 1970."),
		declare("make_timestamp(year[, month, day, hour, minute, seconds])", bindMakeTimestamp, "That time, without a zone. One argument is microseconds since 1970."),
		declare("make_timestamptz(year[, month, day, hour, minute, seconds[, zone]])", bindMakeTimestampInZone, "The same in a zone, by default the job's"),
		declare("make_timestamp_ms(n)", fromCount(time.Millisecond), "Milliseconds since 1970 as a time without a zone"),
		declare("make_timestamp_ns(n)", fromCount(time.Nanosecond), "The same for nanoseconds"),
		declare("strftime(time, layout)", bindStrftime, "The time as text, in a [layout](expressions.md#layouts)"),
		declare("strptime(text, layout)", bindStrptime, "The text as a time"),
		declare("try_strptime(text, layout)", bindStrptime, "The same, or null"),
	)
}

func intervalFunctions() (all []declaration) {
	for _, plural := range strings.Fields("microseconds milliseconds seconds minutes hours days weeks months quarters years decades centuries millennia") {
		unit, _ := unitNamed(plural)
		result := "That many " + plural
		if takesFractions(unit) {
			result += ", which may have a fraction"
		}
		all = append(all, declare("to_"+plural+"(n)", intervalOf(unit), result))
	}
	return all
}
