package lower

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/bind"
	"github.com/weir/weir/internal/lang/syntax"
)

// A distance is an expression that says how much later one time is than another.
type distance struct {
	later, earlier *syntax.Node
	unit           time.Duration // 0 for an interval
	isAbsolute     bool
}

// implied returns comparisons of two times that follow from a condition on their distance. They may allow more than it does.
func (p *planner) implied(c *syntax.Node) (bounds []*syntax.Node) {
	if c.Is("between") {
		return slices.Concat(p.implied(syntax.Template(c, "_0 >= _1", c.Args...)), p.implied(syntax.Template(c, "_0 <= _2", c.Args...)))
	}
	if c.Kind != syntax.Operator || bind.Mirrored[c.Value] == "" {
		return nil
	}
	value, operator, limit := c.Args[0], c.Value, c.Args[1]
	if bind.IsConstant(value) {
		value, operator, limit = limit, bind.Mirrored[operator], value
	}
	d, isDistance := p.distanceOf(value)
	if !isDistance {
		return nil
	}
	least, most, ok := p.lengthOf(limit, d.unit)
	if ok && operator[0] != '>' {
		bounds = append(bounds, syntax.Template(c, "_0 <= _1", d.later, shifted(d.earlier, most)))
	}
	if ok && operator[0] != '>' && d.isAbsolute {
		bounds = append(bounds, syntax.Template(c, "_0 <= _1", d.earlier, shifted(d.later, most)))
	}
	if ok && operator[0] != '<' && !d.isAbsolute {
		bounds = append(bounds, syntax.Template(c, "_0 >= _1", d.later, shifted(d.earlier, least)))
	}
	return bounds
}

func (p *planner) distanceOf(n *syntax.Node) (d distance, ok bool) {
	isCall := func(n *syntax.Node, args int, names ...string) bool {
		return n.Kind == syntax.Call && len(n.Args) == args && slices.Contains(names, n.Value)
	}
	switch isMinus := n.Is("-") && len(n.Args) == 2; {
	case isCall(n, 1, "abs"):
		d, ok = p.distanceOf(n.Args[0])
		d.isAbsolute = true
		return d, ok
	case isCall(n, 1, "epoch") && n.Args[0].Is("-"):
		d, ok = p.distanceOf(n.Args[0])
		d.unit = time.Second
		return d, ok
	case isCall(n, 3, "date_diff", "datediff", "date_sub", "datesub") && n.Args[0].Kind == syntax.String:
		w, _ := p.bucketWindow(n.Value, n.Args[0])
		d = distance{later: n.Args[2], earlier: n.Args[1], unit: w.Usual()}
		if !w.Fixed() || d.unit > 7*day {
			return d, false
		}
	case isMinus && isCall(n.Args[0], 1, "epoch") && isCall(n.Args[1], 1, "epoch"):
		d = distance{later: n.Args[0].Args[0], earlier: n.Args[1].Args[0], unit: time.Second}
	case isMinus && isCall(n.Args[0], 1, "epoch_ms") && isCall(n.Args[1], 1, "epoch_ms"):
		d = distance{later: n.Args[0].Args[0], earlier: n.Args[1].Args[0], unit: time.Millisecond}
	case isMinus:
		d = distance{later: n.Args[0], earlier: n.Args[1]}
	default:
		return d, false
	}
	return d, p.Check(d.later).Type() == vec.Time && p.Check(d.earlier).Type() == vec.Time
}

// lengthOf returns the least and the most time that a constant distance can stand for.
func (p *planner) lengthOf(n *syntax.Node, unit time.Duration) (least, most time.Duration, ok bool) {
	const longest = 100 * 365 * day
	if unit == 0 {
		least, most, ok = p.span(n)
	} else if count := p.Check(n).Constant(); count != nil && count.Type == vec.Int && !count.IsNull(0) {
		units := time.Duration(count.Ints[0])
		least, most, ok = (units-1)*unit, (units+1)*unit, units.Abs() < longest/unit
	}
	// A distance counts whole days on the job's clocks.
	if max(-least, most) >= day-widestClockChange && p.builder.Job.Zone.String() != "UTC" {
		least, most = least-widestClockChange, most+widestClockChange
	}
	return least, most, ok
}
