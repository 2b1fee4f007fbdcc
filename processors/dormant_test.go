package processors_test

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/edition"
)

func TestDormantStateExpiresAfterItsDay(t *testing.T) {
	r := newRig(t, "  totals: {from: in, by: [k], columns: {rows: count(*)}}")
	r.read(0, "1,a,1", "2,b,1")
	r.settle(ample)
	old, without, dropped := r.job, parse(t, source+"streams: {all: {from: in}}"), time.Unix(1e9, 0)
	r.edition, _ = edition.Next(old.Manifest(), edition.First(old), without, &edition.Facts{Now: dropped})
	r.restartAs(without)

	for _, c := range []struct {
		after  time.Duration
		groups int
	}{{23 * time.Hour, 2}, {26 * time.Hour, 0}} {
		now, kept := dropped.Add(c.after), c.groups > 0
		back, _ := edition.Next(without.Manifest(), r.edition, old, &edition.Facts{Now: now})
		if revived := back.Operator(old.Reports[0].Stage.ID).Born == 0; revived != kept {
			t.Errorf("a rollback after %s goes on from the old state: %t", c.after, revived)
		}
		r.shard.Forget(now)
		if r.settle(ample); r.groups() != c.groups {
			t.Errorf("after %s the shard has %d groups, want %d", c.after, r.groups(), c.groups)
		}
	}
}
