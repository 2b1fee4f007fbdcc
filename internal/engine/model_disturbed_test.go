package engine_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/engine/shuffle"
)

// Drains and idleness in the middle of the input change the results, so no model gives them. Yet no
// final row is written twice, every record is counted or rejected, the work ends, and no state is left.
func TestDisturbedGraphsLoseNothing(t *testing.T) {
	checkSeeded(t, 40, func(t *rapid.T) {
		g := drawGraph(t, timePasses, 30, 100, 3, 0, 30)
		c := newCluster(t, g, g.drawTuning())
		c.disturbed = true
		c.run()
		for _, f := range g.flows {
			var got outcome
			c.check(got.addRecords(f.modelNode, c.topics[f.topic]))
			if f.result != nil && f.result.records > 0 && f.topic != "" {
				c.checkCounted(f)
			}
		}
		if !g.eternal {
			c.checkFreed()
		}
	})
}

// disturb may start a drain, which is not always waited for, or let a partition be idle until its next turn.
func (c *cluster) disturb() {
	switch c.rng.IntN(12) {
	case 0:
		c.drains++
		until := pick(c.rng, shuffle.Forever, pick(c.rng, c.readers...).progress.Newest)
		c.announce(func(r *reader) { r.progress.Drain, r.progress.Until, r.progress.Silence = c.drains, until, 0 })
		if c.rng.IntN(2) == 0 {
			c.awaitDrain()
		}
		c.announce(func(r *reader) { r.progress.Drain = 0 })
	case 1, 2, 3:
		c.announce(func(r *reader) {
			if c.rng.IntN(4) > 0 {
				r.progress.Silence += c.graph.tick * time.Duration(1+c.rng.IntN(8))
			}
		})
	}
}

func (c *cluster) checkCounted(report *flow) {
	last := map[string][]byte{}
	for _, record := range c.topics[report.topic] {
		last[string(record.Key)] = record.Value
	}
	counted := int64(0)
	for _, value := range last {
		var row struct{ C0 int64 }
		if value != nil {
			c.check(json.Unmarshal(value, &row))
		}
		counted += row.C0
	}
	if rejected := c.rejected[report.name]; counted+rejected != int64(report.result.records) {
		c.check(fmt.Errorf("of %d records, %s counted %d and rejected %d", report.result.records, report.name, counted, rejected))
	}
}
