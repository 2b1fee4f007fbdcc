package demo

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestTrafficIsOrderedAndHasAnOutageEachCycle(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	traffic := NewTraffic(rand.New(rand.NewPCG(1, 2)), now)
	var last int64
	failures := map[string]int{}
	for end := now.Add(cycle - window); !now.After(end); now = now.Add(tick) {
		for line := range traffic.Until(now) {
			var call struct {
				TS      int64
				Service string
				Status  int
			}
			if err := json.Unmarshal(line, &call); err != nil || call.TS < last || call.TS > now.UnixMilli() {
				t.Fatalf("%s follows %d at %d: %v", line, last, now.UnixMilli(), err)
			}
			last = call.TS
			if call.Status >= 500 {
				failures[call.Service]++
			}
		}
	}
	if failures["login"] < 4*(failures["search"]+1) {
		t.Errorf("no service stands out: %v", failures)
	}
	if backlog := slices.Collect(traffic.Until(now.Add(24 * time.Hour))); len(backlog) > 0 {
		t.Errorf("a night's sleep is made up for with %d calls", len(backlog))
	}
}
