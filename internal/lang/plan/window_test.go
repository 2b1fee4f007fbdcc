package plan

import (
	"math"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"
)

func zone(t *testing.T, name string) *time.Location {
	z, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return z
}

func TestWindowsFollowTheCalendar(t *testing.T) {
	newYork, saoPaulo := zone(t, "America/New_York"), zone(t, "America/Sao_Paulo")
	for _, c := range []struct {
		window         Window
		at, start, end string
	}{
		{Window{Unit: Days, Length: 1, Zone: newYork}, "2026-03-08T12:00:00-04:00", "2026-03-08T00:00:00-05:00", "2026-03-09T00:00:00-04:00"},
		{Window{Unit: Days, Length: 1, Zone: saoPaulo}, "2018-11-04T12:00:00-02:00", "2018-11-04T01:00:00-02:00", "2018-11-05T00:00:00-02:00"},
		{Window{Unit: Weeks, Length: 1, Zone: newYork}, "2026-11-01T23:59:59-05:00", "2026-10-26T00:00:00-04:00", "2026-11-02T00:00:00-05:00"},
		{Window{Unit: Months, Length: 3, Zone: time.UTC}, "1969-12-31T00:00:00Z", "1969-10-01T00:00:00Z", "1970-01-01T00:00:00Z"},
		{Window{Unit: Nanoseconds, Length: int64(24 * time.Hour), Zone: newYork}, "2026-03-08T12:00:00-04:00", "2026-03-07T19:00:00-05:00", "2026-03-08T20:00:00-04:00"},
		{Window{Unit: Nanoseconds, Length: int64(time.Minute), Zone: time.UTC}, "1969-12-31T23:59:59Z", "1969-12-31T23:59:00Z", "1970-01-01T00:00:00Z"},
	} {
		at, err := time.Parse(time.RFC3339, c.at)
		if err != nil {
			t.Fatal(err)
		}
		start, end := c.window.Last(at.UnixNano())
		text := func(t int64) string { return time.Unix(0, t).In(c.window.Zone).Format(time.RFC3339) }
		if text(start) != c.start || text(end) != c.end {
			t.Errorf("%s around %s is [%s, %s), want [%s, %s)", c.window, c.at, text(start), text(end), c.start, c.end)
		}
	}
}

func TestWindowsTileAllOfTime(t *testing.T) {
	var zones []*time.Location
	for _, name := range []string{"UTC", "America/St_Johns", "America/Havana", "Pacific/Apia", "Australia/Lord_Howe"} {
		zones = append(zones, zone(t, name))
	}
	rapid.Check(t, func(t *rapid.T) {
		w := Window{Unit: WindowUnit(rapid.IntRange(1, 4).Draw(t, "unit")), Length: rapid.Int64Range(1, 40).Draw(t, "length"), Zone: rapid.SampledFrom(zones).Draw(t, "zone")}
		at := rapid.Int64Range(math.MinInt64, math.MaxInt64-1).Draw(t, "at")
		start, end := w.Last(at)
		if at < start || at >= end {
			t.Fatalf("[%d, %d) does not hold it", start, end)
		}
		for _, edge := range []int64{start, end - 1} {
			if s, e := w.Last(edge); s != start || e != end {
				t.Fatalf("%d is in [%d, %d), not in [%d, %d)", edge, s, e, start, end)
			}
		}
	})
}
