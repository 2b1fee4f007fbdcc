package calendar_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weir/weir/internal/data/calendar"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func zone(name string) *time.Location { return must(time.LoadLocation(name)) }

// outcome shows an instant in UTC, or else its error.
func outcome(t int64, err error) string {
	if err != nil {
		return err.Error()
	}
	return calendar.Time(t).Format(time.RFC3339Nano)
}

// These zones skip midnight, repeat it, or skip a whole day.
func TestStartOfDayIsTheFirstInstant(t *testing.T) {
	for _, name := range []string{"UTC", "America/Sao_Paulo", "America/Havana", "Pacific/Apia", "Asia/Beirut", "Australia/Lord_Howe"} {
		in := zone(name)
		for day := 1; day < 12*365; day++ {
			date := time.Date(2010, time.January, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
			start := time.Unix(0, calendar.StartOfDay(2010, time.January, day, in)).In(in)
			if start.Format(time.DateOnly) < date || start.Add(-1).Format(time.DateOnly) >= date {
				t.Fatalf("%s in %s starts at %s", date, name, start)
			}
		}
	}
}

func TestStartOfDaySaturates(t *testing.T) {
	first, last := calendar.StartOfDay(1677, 9, 21, time.UTC), calendar.StartOfDay(1970, 1, 1<<30, time.UTC)
	if first != math.MinInt64 || last != math.MaxInt64 {
		t.Errorf("got %d and %d", first, last)
	}
}

func TestParseISO(t *testing.T) {
	const malformed = "expected an ISO 8601 time"
	newYork := zone("America/New_York")
	for text, want := range map[string]string{
		"2024-03-01":                      "2024-03-01T05:00:00Z",
		" 2024-03-01 12:30 ":              "2024-03-01T17:30:00Z",
		"2024-03-01t12:30:15,5z":          "2024-03-01T12:30:15.5Z",
		"2024-03-01T12:30:15.1234567899Z": "2024-03-01T12:30:15.123456789Z",
		"2024-03-01T12:30:15+02":          "2024-03-01T10:30:15Z",
		"2024-03-01 12:30:15 -0230":       "2024-03-01T15:00:15Z",
		"2024-03-01 12:30:15 UTC":         "2024-03-01T12:30:15Z",
		"2024-03-10 02:30:00":             "2024-03-10T07:30:00Z",
		"2024-11-03 01:30:00":             "2024-11-03T06:30:00Z",
		"2000-02-29T24:00:00Z":            "2000-03-01T00:00:00Z",
		"2024/03/01":                      "2024-03-01T05:00:00Z",
		"2024/3/1 9:05":                   "2024-03-01T14:05:00Z",
		"2024.03.01 12:30:15":             "2024-03-01T17:30:15Z",
		"2024/03-01":                      malformed,
		"01/03/2024":                      malformed,
		"1900-02-29":                      "no such date",
		"2024-04-31":                      "no such date",
		"2024-13-01":                      "no such date",
		"2024-03-01 24:00:01":             "no such time",
		"2024-03-01 12:60":                "no such time",
		"":                                malformed,
		"1709296215":                      malformed,
		"2024-03-01T":                     malformed,
		"2024-03-01T12:30:15.Z":           malformed,
		"2024-03-01T12:30:15+25:00":       malformed,
		"2024-03-01T12:30:15Zulu":         malformed,
	} {
		if got := outcome(calendar.ParseISO(text, newYork)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParseISO(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		in := time.FixedZone("", (random.IntN(105)-48)*15*60)
		f.Add(time.Unix(0, int64(random.Uint64())).In(in).Format(time.RFC3339Nano))
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := calendar.ParseISO(text, time.UTC)
		want, wantErr := time.Parse(time.RFC3339Nano, text)
		if wantErr != nil || want.Year() <= 1677 || want.Year() >= 2262 {
			return
		}
		// The standard library lets some impossible offsets pass.
		if err == nil && got != want.UnixNano() || err != nil && want.Format(time.RFC3339Nano) == text && !strings.Contains(text[19:], "24:") {
			t.Errorf("got %s, want %s", outcome(got, err), want)
		}
	})
}

func TestLayoutParse(t *testing.T) {
	const mismatch = "expected a time in the layout"
	newYork := zone("America/New_York")
	for _, c := range []struct{ layout, text, want string }{
		{"%d/%b/%Y:%H:%M:%S %z", "10/Oct/2000:13:55:36 -0700", "2000-10-10T20:55:36Z"},
		{"%b %e %T %Y", "jun  9 06:06:20 2005", "2005-06-09T10:06:20Z"},
		{"%y%m%d %I%p", "690102 12AM", "1969-01-02T05:00:00Z"},
		{"%F %T.%f%z", "2024-03-01 12:00:00.25Z", "2024-03-01T12:00:00.25Z"},
		{"%c %Z", "2024-11-03 01:30:00 EDT", "2024-11-03T05:30:00Z"},
		{"%c %Z", "2024-11-03 01:30:00 EST", "2024-11-03T06:30:00Z"},
		{"%c %Z", "2024-11-03 01:30:00 GMT", "2024-11-03T01:30:00Z"},
		{"%F %Z", "2024-07-01 Asia/Tokyo", "2024-06-30T15:00:00Z"},
		{"%F %Z", "2024-07-01 Mars/Olympus", "is unknown"},
		{"%F %Z", "2024-07-01 Local", "is unknown"},
		{"%Y年%m月 100%%", "2024年3月 100%", "2024-03-01T05:00:00Z"},
		{"%Y %j", "2023 366", "no such date"},
		{"%H %p", "13 PM", "no such time"},
		{"%F", "9999-01-01", "9999-01-01T05:00:00Z"},
		{"%d/%m/%Y", "01/03/24", mismatch},
		{"%F", "2024-03-01 12:00", mismatch},
		{"%F %H", "2024-03-01", mismatch},
		{"%d %b", "1Mar", mismatch},
		{"%b", "Mär", mismatch},
	} {
		if got := outcome(must(calendar.NewLayout(c.layout)).Parse(c.text, newYork)); !strings.Contains(got, c.want) {
			t.Errorf("%q as %q: got %s, want %s", c.text, c.layout, got, c.want)
		}
	}
}

func TestLayoutsReadWhatTheyWrite(t *testing.T) {
	random, in := rand.New(rand.NewPCG(3, 4)), zone("Australia/Lord_Howe")
	for _, date := range []string{"%F", "%A %-d %B %Y", "%Y%j", "%G-W%V-%u", "%Y %U %w", "%Y %W %a"} {
		layout := must(calendar.NewLayout(date + " %-I:%M:%S.%n %p %z"))
		for range 2000 {
			want := random.Int64N(4e18)
			text := string(layout.Append(nil, want, in))
			if got, err := layout.Parse(text, time.UTC); got != want {
				t.Fatalf("%q: got %s, want %s", text, outcome(got, err), outcome(want, nil))
			}
		}
	}
}

func TestBadLayouts(t *testing.T) {
	for pattern, want := range map[string]string{
		"%Y-%Q": "unknown specifier %Q", "%-Y": "unknown specifier %-Y", "%é": "unknown specifier %é", "100%": "lone %",
		strings.Repeat("%c", 1000): "at most 1024 bytes",
	} {
		if _, err := calendar.NewLayout(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %s", pattern, err, want)
		}
	}
}

func TestParsingDoesNotAllocate(t *testing.T) {
	layout, in := must(calendar.NewLayout("%d/%b/%Y:%T %z")), zone("Europe/Paris")
	allocations := testing.AllocsPerRun(10, func() {
		must(calendar.ParseISO("2024-03-01 12:30:15.123", in))
		must(layout.Parse("10/Oct/2000:13:55:36 -0700", in))
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
