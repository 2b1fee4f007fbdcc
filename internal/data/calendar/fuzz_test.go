package calendar_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/data/calendar"
)

// Any layout reads what it writes, or refuses it, and a time that is read is written as one that reads the same.
func FuzzLayouts(f *testing.F) {
	f.Add("%d/%b/%Y:%H:%M:%S %z", "10/Oct/2000:13:55:36 -0700", int64(0))
	f.Add("%G-W%V-%u %-I%p %Z %e %j %%", "2024-W09-5 1PM UTC  1 061 %", int64(-1e18))
	f.Fuzz(func(t *testing.T, pattern, text string, nanos int64) {
		layout, err := calendar.NewLayout(pattern)
		if err != nil {
			return
		}
		for _, text := range []string{text, string(layout.Append(nil, nanos, time.UTC))} {
			read, err := layout.Parse(text, time.UTC)
			if err != nil {
				continue
			}
			const whole = "%Y-%m-%d %H:%M:%S.%n"
			exact := must(calendar.NewLayout(whole))
			if written := string(exact.Append(nil, read, time.UTC)); must(exact.Parse(written, time.UTC)) != read {
				t.Fatalf("%q in %q is %d, which is written as %s", text, pattern, read, written)
			}
		}
	})
}

// What Go's time package writes and reads, the same layout writes and reads here.
func FuzzLayoutsAgreeWithGo(f *testing.F) {
	pairs := [][2]string{
		{"%d/%b/%Y:%H:%M:%S %z", "02/Jan/2006:15:04:05 -0700"}, {"%m/%d/%y %I:%M %p", "01/02/06 03:04 PM"}, {"%Y%m%d%H%M%S", "20060102150405"},
		{"%A, %B %-d %Y", "Monday, January 2 2006"}, {"%a %b %e %T.%f %Y", "Mon Jan _2 15:04:05.000000 2006"}, {"%Y %j %T,%g", "2006 002 15:04:05,000"},
	}
	for i, pair := range pairs {
		f.Add(uint8(i), time.Unix(1709251199, 5e8).UTC().Format(pair[1]))
	}
	f.Fuzz(func(t *testing.T, choice uint8, text string) {
		pair := pairs[int(choice)%len(pairs)]
		layout := must(calendar.NewLayout(pair[0]))
		got, err := layout.Parse(text, time.UTC)
		want, wantErr := time.Parse(pair[1], text)
		_, offset := want.Zone()
		if wantErr != nil || want.Year() < 1800 || want.Year() > 2200 || max(offset, -offset) >= 24*60*60 {
			return
		}
		if isUsual := want.Format(pair[1]) == text; err == nil && got != want.UnixNano() || err != nil && isUsual {
			t.Fatalf("%q in %q: got %s, want %s", text, pair[0], outcome(got, err), want)
		}
		if written := string(layout.Append(nil, want.UnixNano(), time.UTC)); !strings.Contains(pair[0], "%z") && written != want.Format(pair[1]) {
			t.Fatalf("%s in %q is written as %q", want, pair[0], written)
		}
	})
}
