package topology_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology"
)

// A duration that is taken means what it does to Go, and is printed as one that means the same.
func FuzzDurations(f *testing.F) {
	for _, seed := range []string{"1h30m", "1.5s", "0", "007d", "2w", "3mo", "-1s", "36600d", "99999999999999999999d"} {
		f.Add(seed)
	}
	lateness := func(text string) (time.Duration, error) {
		const job = "name: j\nsources: {s: {fields: {n: int}, lateness: %q}}\nreports: {r: {from: s, columns: {c: count(*)}}}"
		parsed, err := topology.Parse("job.yaml", fmt.Appendf(nil, job, text), func(string) (string, bool) { return "", false })
		if err != nil {
			return 0, err
		}
		return parsed.Sources[0].Lateness, nil
	}
	days := regexp.MustCompile(`^(\d+)([dw])$`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := lateness(text)
		want, wantErr := time.ParseDuration(text)
		if parts := days.FindStringSubmatch(text); parts != nil {
			count, _ := strconv.ParseFloat(parts[1], 64)
			want, wantErr = time.ParseDuration(fmt.Sprintf("%.0fh", count*map[string]float64{"d": 24, "w": 168}[parts[2]]))
		}
		switch isValid := wantErr == nil && want >= 0 && want <= 36600*24*time.Hour; {
		case regexp.MustCompile(`\$|^\s|\s$`).MatchString(text): // variables and spaces are the job file's business
		case isValid != (err == nil), isValid && got != want:
			t.Fatalf("%q: got %v, %v; want %v, %v", text, got, err, want, wantErr)
		case isValid:
			if again, err := lateness(plan.DurationText(got)); err != nil || again != got {
				t.Fatalf("%v is printed as %s, which is %v, %v", got, plan.DurationText(got), again, err)
			}
		}
	})
}
