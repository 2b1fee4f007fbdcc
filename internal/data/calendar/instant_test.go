package calendar_test

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/calendar"
)

func TestInstantsKeepTheirTimesAndOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	first, last := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	seconds := []int64{first.Unix(), last.Unix()}
	for range 5000 {
		seconds = append(seconds, first.Unix()+random.Int64N(last.Unix()-first.Unix()))
	}
	for _, year := range []int{1, 2, 1677, 1678, 2261, 2262, 9998, 9999} { // every day on which the ticks could change
		for day := 2; day <= 366; day++ {
			midnight := time.Date(year, 1, day, 0, 0, 0, 0, time.UTC).Unix()
			seconds = append(seconds, midnight-1, midnight)
		}
	}
	times := []time.Time{time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64), first.Add(123456 * time.Microsecond), last.Add(123456 * time.Microsecond)}
	for _, second := range seconds {
		for _, nanos := range []int64{0, random.Int64N(1000) * 1e6, 999e6, 9999e5, 999999e3, 9999999e2, 999999999} {
			times = append(times, time.Unix(second, nanos))
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	for i, at := range times {
		got, err := calendar.Instant(at)
		if err != nil || !calendar.Time(got).Equal(at) {
			t.Fatalf("%s came back as %s, %v", at.UTC(), calendar.Time(got), err)
		}
		if before := times[max(i-1, 0)]; cmp.Compare(must(calendar.Instant(before)), got) != before.Compare(at) {
			t.Fatalf("%s and %s are out of order", before.UTC(), at.UTC())
		}
		if year := at.UTC().Year(); year >= 1678 && year <= 2261 && got != at.UnixNano() {
			t.Fatalf("%s is not its nanoseconds", at.UTC())
		}
	}
}

// State holds these numbers.
func TestFarInstantsNeverChange(t *testing.T) {
	for text, want := range map[string]int64{
		"0001-01-01": -9222767197895491200, "1000-01-01": -9222703892687721600,
		"2999-12-31": 9222619483817798400, "9999-12-31 23:59:59.999999": 9222873298599974396,
	} {
		if got := must(calendar.ParseISO(text, time.UTC)); got != want {
			t.Errorf("%s is %d", text, got)
		}
	}
}

func TestTimesThatNoInstantHolds(t *testing.T) {
	for text, want := range map[string]error{
		"0000-01-01": calendar.ErrBeforeRange, "10000-01-02": calendar.ErrAfterRange, "2999-01-01 00:00:00.000001": calendar.ErrTooFine,
	} {
		if _, err := calendar.ParseISO(text, time.UTC); !errors.Is(err, want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestWrittenTimesNameTheirInstants(t *testing.T) {
	for _, c := range []struct{ zone, text, want string }{
		{"America/New_York", "9999-12-31 23:59:59.9999999", "9999-12-31T23:59:59.9999999-05:00"},
		{"UTC", "9999-12-31T23:59:59-05:00", "9999-12-31T23:59:59-05:00"},
		{"Asia/Tokyo", "9999-12-31T23:59:59Z", "9999-12-31T23:59:59Z"},
		{"America/New_York", "0001-01-01T00:00:00Z", "0001-01-01T00:00:00Z"},
		{"UTC", "0001-01-01T00:00:00+08:00", "0001-01-01T00:00:00+08:00"},
		{"America/New_York", "1753-01-01", "1753-01-01T00:00:02-04:56"},
		{"Asia/Shanghai", "0001-01-01", "0001-01-01T00:00:17+08:06"},
	} {
		instant := must(calendar.ParseISO(c.text, zone(c.zone)))
		got := string(calendar.AppendRFC3339(nil, instant, zone(c.zone)))
		if got != c.want || !must(time.Parse(time.RFC3339, got)).Equal(calendar.Time(instant)) {
			t.Errorf("%s in %s is written as %s, want %s", c.text, c.zone, got, c.want)
		}
	}
}

func TestAnotherFractionOfASecondIsWrittenAsIfAnew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	fraction := func() int64 {
		unit := int64(math.Pow10(random.IntN(10)))
		return random.Int64N(1e9) / unit * unit
	}
	for _, name := range []string{"UTC", "Asia/Kolkata", "Africa/Monrovia"} {
		for range 1000 {
			second := random.Int64N(1<<random.IntN(33)) * 1e9
			a, b := second+fraction(), second+fraction()
			got, want := calendar.WithFraction(calendar.AppendRFC3339(nil, a, zone(name)), b), calendar.AppendRFC3339(nil, b, zone(name))
			if !calendar.SameSecond(a, b) || calendar.SameSecond(a, second+1e9) || string(got) != string(want) {
				t.Fatalf("%d after %d in %s is %s, want %s", b, a, name, got, want)
			}
		}
	}
}
