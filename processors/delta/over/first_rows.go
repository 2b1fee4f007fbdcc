package over

import (
	"bytes"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/delta"
	"github.com/weir/weir/processors/flow"
)

// mostFirstRows is as many as are cheap to keep in a sorted list.
const mostFirstRows = 100

// dropsEarly reports whether a row that has First better ones in its own tick can be dropped by its sender.
func (o *Operator) dropsEarly() bool {
	return o.First > 0 && o.First <= mostFirstRows && o.Calls[0].Func == "row_number" && !o.From[0].Stage.Retracts()
}

// firstRows is a sender that passes on only the first few rows of each partition and tick.
type firstRows struct {
	*delta.Sender
	edge  *delta.Edge
	limit int32

	heads      *intern.Strings
	partitions []contest // by head
	rows       []contender
	bodies     []byte
}

// A contest lists its contenders from the worst to the best.
type contest struct{ shard, count, worst int32 }

type contender struct {
	start, size, room, better int32
	weight                    int64
}

const nobody = -1

func newFirstRows(s *delta.Sender, e *delta.Edge, limit int, graph *flow.Graph) *firstRows {
	f := &firstRows{Sender: s, edge: e, limit: int32(limit), heads: intern.NewStrings()}
	graph.Track((*contenders)(f))
	return f
}

func (f *firstRows) bodyOf(row int32) []byte {
	r := &f.rows[row]
	return f.bodies[r.start : r.start+r.size]
}

// offer takes the edge's row at hand.
func (f *firstRows) offer(body []byte) {
	number := f.heads.Number(vec.AsString(f.edge.Head))
	if int(number) == len(f.partitions) {
		f.partitions = append(f.partitions, contest{shard: int32(f.edge.Shard), worst: nobody})
	}
	c, row := &f.partitions[number], int32(len(f.rows))
	switch {
	case c.count < f.limit:
		c.count, f.rows = c.count+1, append(f.rows, contender{})
	case bytes.Compare(body, f.bodyOf(c.worst)) < 0:
		row, c.worst = c.worst, f.rows[c.worst].better
	default:
		return
	}
	r := &f.rows[row]
	if r.size, r.weight = int32(len(body)), f.edge.Weight; r.size <= r.room {
		copy(f.bodies[r.start:], body)
	} else {
		r.start, r.room = int32(len(f.bodies)), r.size
		f.bodies = append(wire.Reserve(f.bodies, len(body)), body...)
	}
	link := &c.worst
	for *link != nobody && bytes.Compare(body, f.bodyOf(*link)) < 0 {
		link = &f.rows[*link].better
	}
	r.better, *link = *link, row
}

func (f *firstRows) send() {
	for number, c := range f.partitions {
		to := delta.Address{Head: vec.AsBytes(f.heads.At(uint32(number))), Shard: int(c.shard)}
		for row := c.worst; row != nobody; row = f.rows[row].better {
			f.edge.SendTo(to, delta.Change{Body: f.bodyOf(row), Weight: f.rows[row].weight})
		}
	}
	f.edge.Release()
	(*contenders)(f).Reset()
}

// Flush implements operator.Sender.
func (f *firstRows) Flush() shuffle.FlushedNode {
	f.send()
	return f.Sender.Flush()
}

// TakeLocal implements operator.ChangeSender.
func (f *firstRows) TakeLocal() []byte {
	if f.edge.IsLocal() {
		f.send()
	}
	return f.Sender.TakeLocal()
}

// contenders is the flow.Buffer of what a firstRows has yet to send.
type contenders firstRows

func (c *contenders) Bytes() int { return 2*c.heads.Bytes() + 4*len(c.bodies) + 24*len(c.rows) }

func (c *contenders) Reset() {
	if len(c.rows) > 0 {
		c.heads.Reset()
		c.partitions, c.rows, c.bodies = intern.Emptied(c.partitions), intern.Emptied(c.rows), intern.Emptied(c.bodies)
	}
}
