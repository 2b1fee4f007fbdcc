package operator

import (
	"fmt"

	"github.com/weir/weir/internal/data/vec"
)

// checked is what a build with invariants remembers of an instance, to hold it to its promises.
type checked struct {
	begun           bool
	frontier, floor int64
	promised        int64 // no row that it gives may be earlier
}

// CheckProgress panics if the instance has gone back in time. It notes the promise that the instance announces:
// its watermark, or its floor if it takes stragglers.
func (c *Context) CheckProgress(promised int64) {
	old := c.checked
	if !old.begun {
		old = checked{frontier: c.Frontier, floor: c.Floor, promised: promised}
	}
	if c.Frontier < old.frontier || c.Floor < old.floor {
		panic(fmt.Sprintf("%s went back from frontier %d and floor %d to %d and %d", c.Stage.Node, old.frontier, old.floor, c.Frontier, c.Floor))
	}
	c.checked = checked{true, c.Frontier, c.Floor, max(old.promised, promised)}
}

func (c *Context) checkTimes(times []int64, rows vec.Selection) {
	for _, row := range rows {
		if c.checked.begun && times[row] < c.checked.promised {
			panic(fmt.Sprintf("%s gave a row of time %d after it had announced %d", c.Stage.Node, times[row], c.checked.promised))
		}
	}
}
