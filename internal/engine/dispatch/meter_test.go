package dispatch

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestMeterFollowsTheLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var meter Meter
		pool := New(make([]int, 2), &meter)
		defer pool.Close()
		for range 3 {
			pool.Submit(func(int) { time.Sleep(time.Second) })
		}
		synctest.Wait()
		if meter.Workers() != 2 || meter.Busy() != 2 || meter.Queued() != 1 {
			t.Errorf("%d of %d workers are busy and %d tasks wait, want 2, 2 and 1", meter.Busy(), meter.Workers(), meter.Queued())
		}
		pool.Wait()
		if meter.Busy() != 0 || meter.Queued() != 0 || meter.Worked() != 3*time.Second {
			t.Errorf("at rest, %d workers are busy and %d tasks wait, after %v of work", meter.Busy(), meter.Queued(), meter.Worked())
		}
	})
}
