package sqltest

import (
	"fmt"
	"time"
)

// A window is of a fixed length, or else of some units of the calendar.
type window struct {
	size, every time.Duration
	unit        string
	units       int
}

func (w *writer) window() window {
	if w.Step >= time.Hour && w.IntN(2) == 0 {
		return window{unit: pick(w.Rand, "day", "day", "week", "month"), units: pick(w.Rand, 1, 1, 2)}
	}
	every := w.length()
	return window{size: every + pick(w.Rand, 0, 0, 0, every, w.Step), every: every}
}

// bucket writes a call that cuts time into windows, but for its last argument.
func (w *writer) bucket() string {
	switch {
	case w.IntN(2) == 0:
		return "time_bucket(" + interval(w.length()) + ","
	case w.Step < time.Minute:
		return "date_trunc('" + pick(w.Rand, "second", "minute") + "',"
	case w.Step < time.Hour && w.Zone != dstZone: // DuckDB joins the two hours that repeat
		return "date_trunc('hour',"
	case w.IntN(2) == 0:
		return "time_bucket(interval '" + pick(w.Rand, "1 day", "2 days", "1 week", "1 month") + "',"
	}
	return "date_trunc('" + pick(w.Rand, "day", "day", "week", "month", "quarter") + "',"
}

func (w *writer) windows(of window) string {
	in, size, every := w.relation(), interval(of.size), interval(of.every)
	if of.unit != "" {
		size, every = fmt.Sprintf("interval '%d %s'", of.units, of.unit), fmt.Sprintf("interval '1 %s'", of.unit)
	}
	switch {
	case !w.forDuckDB && size == every:
		return fmt.Sprintf("tumble(%s, ts, %s)", in, size)
	case !w.forDuckDB:
		return fmt.Sprintf("hop(%s, ts, %s, %s)", in, every, size)
	}
	start := fmt.Sprintf("make_timestamptz((epoch_us(ts) // %d - back) * %[1]d)", of.every.Microseconds())
	if of.unit != "" {
		start = fmt.Sprintf("date_trunc('%s', ts) - back * %s", of.unit, every)
	}
	holds := "ts < window_end"
	if size == every {
		holds = "back = 0" // a row without a time stays
	}
	return fmt.Sprintf("(select ts, k, n, id, %s as window_start, window_start + %s as window_end from %s, range(2) r(back) where %s)", start, size, in, holds)
}

func (w *writer) sessions() string {
	in, gap := w.relation(), interval(w.length())
	if !w.forDuckDB {
		return fmt.Sprintf("session(%s, ts, %s, k)", in, gap)
	}
	return fmt.Sprintf(`(select ts, k, n, id, min(ts) over s as window_start, max(ts) over s + %[2]s as window_end from (
		select *, count(*) filter (where starts) over (partition by k order by ts) as number from (
			select ts, k, n, id, ts >= lag(ts) over (partition by k order by ts) + %[2]s as starts from %[1]s where ts is not null))
		window s as (partition by k, number))`, in, gap)
}
