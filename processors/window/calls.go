package window

import "github.com/weir/weir/processors/batch"

// A framedCall is a call that has a track in each partition.
type framedCall struct {
	*Call
	framer   *framer
	function function
	fallback *input // the default of a lag or a lead, if any

	// What prepare has made of the arrival.
	element []byte
	counts  bool
}

func newFramedCall(call *Call, f *framer) *framedCall {
	c := &framedCall{Call: call, framer: f}
	var picks values
	if len(call.Args) > 0 {
		picks = values{f, newInput(call.Args[0]), call.IgnoreNulls}
	}
	switch call.Func {
	case "":
		c.function = newAggregate(f, call.Aggregate)
	case "cume_dist":
		c.function = &cumeDist{framer: f}
	case "first_value":
		c.function = &nth{values: picks, n: 1}
	case "nth_value":
		c.function = &nth{values: picks, n: max(call.Offset, 0)}
	case "last_value":
		c.function = &nth{values: picks, last: true}
	case "lag", "lead":
		fromEnd := call.shift()
		if fromEnd >= 0 { // the frame ends with the current row
			fromEnd--
		}
		picks.ignoreNulls = picks.ignoreNulls && call.Offset != 0
		c.function = &shifted{picks, fromEnd}
		if len(call.Args) > 1 {
			c.fallback = newInput(call.Args[1])
		}
	default:
		panic("window: the planner let through " + call.Func)
	}
	return c
}

// prepare evaluates all that the call needs of a row, and changes no partition: the row may yet be rejected.
func (c *framedCall) prepare(a *arrival, orderKey []byte, n *note) {
	f := c.framer
	c.element, c.counts = c.function.appendValue(f.appendHead(c.element[:0], a.position, orderKey), a)
	if f.startEdge.input != nil {
		n.startEdge = a.appendSortKey(n.startEdge[:0], f.startEdge)
	}
	if f.endEdge.input != nil {
		n.endEdge = a.appendSortKey(n.endEdge[:0], f.endEdge)
	}
	if c.fallback != nil {
		n.fallback = batch.AppendValue(n.fallback[:0], a.eval(c.fallback), 0)
	}
}

// awaitsValue reports whether the call is a lead whose row has not come. The track's frame is the current row's.
func (c *framedCall) awaitsValue(t *track) bool {
	lead, ok := c.function.(*shifted)
	return ok && lead.wanted(t) >= t.elements.End()
}

var encodedNull = []byte{0}

// result returns the call's encoded value for the row whose frame the track has.
func (c *framedCall) result(p *partition, t *track, n *note) ([]byte, error) {
	value, err := c.function.result(p, t)
	if value == nil {
		value = n.fallback
	}
	if len(value) == 0 {
		value = encodedNull
	}
	return value, err
}
