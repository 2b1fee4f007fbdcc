// Package demo holds the job that "weir dev" runs by default, and makes up its traffic.
package demo

import (
	_ "embed" // for the job file
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"
)

// Job is the job file's text.
//
//go:embed job.yaml
var Job string

// Topic is the one that the job reads.
const Topic = "calls"

const (
	// window is the shortest of the job's reports.
	window = 2 * time.Second

	defaultGap = time.Millisecond

	// One service fails for a part of every cycle.
	cycle  = 30 * time.Second
	outage = 14 * time.Second
	onset  = 8 * time.Second
)

// Traffic is an endless log of API calls, in the order of their times.
type Traffic struct {
	random *rand.Rand
	start  time.Time
	next   time.Time
	gap    time.Duration // between calls, on average
}

// NewTraffic starts a whole window before the present one, so that there is a result to show at once.
func NewTraffic(random *rand.Rand, now time.Time) *Traffic {
	start := now.Truncate(window).Add(-window)
	return &Traffic{random: random, start: start, next: start, gap: defaultGap}
}

// SetRate sets the mean number of calls a second.
func (t *Traffic) SetRate(calls int) { t.gap = time.Second / time.Duration(calls) }

// Until yields the calls from the last one yielded up to now, as JSON.
func (t *Traffic) Until(now time.Time) iter.Seq[[]byte] {
	if now.Sub(t.next) > cycle { // the machine slept
		t.next = now
	}
	return func(yield func([]byte) bool) {
		for t.next.Before(now) {
			call := t.call(t.next)
			t.next = t.next.Add(time.Duration(t.random.ExpFloat64() * float64(t.gap)))
			if !yield(call) {
				return
			}
		}
	}
}

func (t *Traffic) call(at time.Time) []byte {
	service, typicalMs := "search", 42.0
	switch share := t.random.IntN(100); {
	case share < 8:
		service, typicalMs = "checkout", 180
	case share < 22:
		service, typicalMs = "login", 65
	case share < 55:
		service, typicalMs = "catalog", 18
	}
	regions := [...]string{"eu-west", "us-east", "ap-south"}
	region := regions[t.random.IntN(len(regions))]

	failing := [...]string{"login", "search", "checkout", "catalog"}
	errorRate, running := 0.004, at.Sub(t.start)
	if service == failing[int(running/cycle)%len(failing)] && running%cycle >= onset && running%cycle < onset+outage {
		errorRate, typicalMs = 0.2, 3*typicalMs
	}
	status := 200
	if t.random.Float64() < errorRate {
		status = 503
	}
	ms := typicalMs * math.Exp(0.4*t.random.NormFloat64())
	return fmt.Appendf(nil, `{"ts":%d,"service":%q,"region":%q,"status":%d,"ms":%.1f}`, at.UnixMilli(), service, region, status, ms)
}
