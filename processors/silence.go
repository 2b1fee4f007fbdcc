package processors

import (
	"math"
	"slices"
	"time"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
)

// silenceTick is the pace of time in a silence, for what may end at any moment and not at a window's end.
const silenceTick = time.Second

// NextClose returns the silence, longer than the given one, at which event time running on from a
// partition's watermark may next close something that holds its rows. It returns false after the last.
func (p *Program) NextClose(source *plan.Source, newest int64, silence time.Duration) (next time.Duration, ok bool) {
	watermark := p.Watermark(source, newest)
	if watermark == shuffle.Never {
		return 0, false
	}
	// Time runs on from the highest watermark, and another source's rows are at most its lateness ahead of that.
	reach := p.job.Reach(func(other *plan.Source) int64 { return plan.Shift(watermark, other.Lateness) })
	now, at := plan.Shift(watermark, silence), int64(math.MaxInt64)
	for _, n := range p.nodes {
		if slices.Contains(n.sources, source) {
			at = min(at, n.nextClose(now, reach))
		}
	}
	return time.Duration(at - watermark), at != math.MaxInt64
}

func (n *node) nextClose(now int64, reach []int64) int64 {
	window, pending := plan.Window{}, now <= reach[n.stage.Index]
	if n.report != nil {
		window, pending = n.report.Window, pending && (n.report.Window.Fixed() || n.report.Gap() != 0)
	} else if n.keyed.Report != nil {
		window = n.keyed.Report.Window
		pending = pending && window.Fixed()
	} else if _, hasTimers := n.keyed.Operator.(*plan.Process); hasTimers {
		pending = true
	}
	switch {
	case !pending:
		return math.MaxInt64
	case window.Fixed():
		_, end := window.First(now)
		return end
	}
	return plan.Shift(now, silenceTick)
}
