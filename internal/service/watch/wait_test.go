package watch

import (
	"cmp"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
)

// Times here are seconds. It is now 1000, windows last 60, and lateness is 5.
func TestWaits(t *testing.T) {
	source := &plan.Source{Name: "in", Lateness: 5 * time.Second, Idle: 30 * time.Second}
	part := func(c Condition, newest, heard int64) Partition {
		p := Partition{Condition: c, Heard: heard * 1000, source: source, checkpoint: engine.Checkpoint{Newest: shuffle.Never}}
		if newest != 0 {
			p.checkpoint.Newest, p.EventTime = newest*1e9, new(newest*1000)
		}
		return p
	}
	drained := func(p Partition, at int64) Partition { p.checkpoint.Ended = at * 1e9; return p }
	patient := func(p Partition) Partition {
		p.source = &plan.Source{Name: "patient", Lateness: source.Lateness}
		return p
	}
	from := func(start int64) *[2]int64 { return &[2]int64{start * 1000, start*1000 + 60_000} }
	for _, c := range []struct {
		name       string
		partitions []Partition
		want       Wait
	}{
		{"no topic", nil, Wait{State: NoInput}},
		{"no records", []Partition{part(Empty, 0, 900)}, Wait{State: NoInput}},
		{"flowing", []Partition{part(Live, 630, 1000), part(Live, 631, 1000)}, Wait{State: Open, Window: from(600)}},
		{"crossing the end one after another", []Partition{part(Live, 666, 1000), part(Live, 664, 1000)}, Wait{State: Open, Window: from(600)}},
		{"silent, but nobody is past the end", []Partition{part(Live, 664, 1000), part(Silent, 630, 990)}, Wait{State: Open, Window: from(600)}},
		{"silent", []Partition{part(Live, 665, 1000), part(Silent, 630, 990), part(Silent, 640, 990)},
			Wait{State: Held, Window: from(600), Source: "in", Partition: 1, Others: 1, Trails: 35_000, Until: 1020_000}},
		{"an idle one holds nothing", []Partition{part(Live, 700, 1000), part(Idle, 630, 900)}, Wait{State: Open, Window: from(660)}},
		{"empty", []Partition{part(Live, 700, 1000), part(Empty, 0, 990)}, Wait{State: Held, Source: "in", Partition: 1, Until: 1020_000}},
		{"a producer with a slow clock", []Partition{part(Live, 630, 1000), part(Live, 700, 1000)},
			Wait{State: Held, Window: from(600), Source: "in", Trails: 70_000}},
		{"nobody reads it", []Partition{part(Unassigned, 630, 900)}, Wait{State: Held, Window: from(600), Source: "in"}},
		{"quiet until idle", []Partition{part(Silent, 660, 990)}, Wait{State: Quiet, Window: from(600), Source: "in", Until: 1020_000}},
		{"quiet until the clock gets there", []Partition{part(Idle, 606, 960)}, Wait{State: Quiet, Window: from(600), Source: "in", Until: 1019_000}},
		{"records without newer times put no end to it", []Partition{part(Silent, 640, 990), part(Stale, 630, 1000)}, Wait{State: Quiet, Window: from(600), Source: "in", Partition: 1}},
		{"long past idle, and not said to be", []Partition{part(Silent, 630, 900)}, Wait{State: Quiet, Window: from(600), Source: "in", Until: 930_000, Overdue: true}},
		{"quiet for ever", []Partition{patient(part(Silent, 630, 900))}, Wait{State: Quiet, Window: from(600), Source: "patient"}},
		{"closed by the clock", []Partition{part(Idle, 630, 900), part(Idle, 0, 900)}, Wait{State: Closed}},
		{"closed by a drain", []Partition{drained(part(Silent, 500, 990), 500), drained(part(Silent, 630, 990), 630)}, Wait{State: Closed}},
		{"going on after a drain", []Partition{drained(part(Live, 661, 1000), 630)}, Wait{State: Open, Window: from(660)}},
	} {
		for i := range c.partitions {
			c.partitions[i].Index = int32(i)
		}
		got := waitOf(plan.Window{Unit: plan.Nanoseconds, Length: int64(time.Minute)}, c.partitions, time.Unix(1000, 0), leastStallAfter)
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v in %v, want %+v in %v", c.name, got, got.Window, c.want, c.want.Window)
		}
	}
}

func TestAPartitionWithASlowRhythmDoesNotFlip(t *testing.T) {
	id := kafka.Partition{Topic: "in"}
	var before *snapshot
	for second := int64(100); second < 200; second++ {
		heard := min(second, 160) / 8 * 8000 // a record every 8 s, and then none
		s := &snapshot{offsets: &offsets{at: time.Unix(second, 0)}, checkpoints: map[kafka.Partition]engine.Checkpoint{id: {Activity: engine.Activity{Heard: heard, Moved: heard}}}}
		s.noteChanges(cmp.Or(before, s))
		before = s
		p := Partition{source: new(plan.Source), Owner: "a", EventTime: &heard, Heard: heard, Moved: heard}
		want := Live
		if second > 173 {
			want = Silent
		}
		if got := p.condition(offsetRange{known: true}, false, (second-5)*1000, s.rhythms[id]); got != want && second >= 104 {
			t.Fatalf("at %d s it is %s, want %s", second, got, want)
		}
	}
}
