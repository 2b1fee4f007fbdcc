package delta

import (
	"bytes"

	"github.com/weir/weir/internal/data/intern"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// MostBest is as many changes as are cheap to keep in a sorted list.
const MostBest = 100

// A Best is a sender that passes on only the few changes of each key and tick whose bodies sort first. None may be a retraction.
type Best struct {
	*Sender
	edge        *Edge
	limit       int32
	start, rest Encoder

	heads    *intern.Strings
	contests []contest // by head
	rows     []contender
	bodies   []byte

	waiting    []entrant
	unnumbered intern.Batch // their heads, but for those that repeat the one before
	lastHead   []byte
}

// A contest lists its contenders from the worst to the best.
type contest struct{ shard, count, worst int32 }

// An entrant is a row whose contest has yet to be found.
type entrant struct {
	row, shard int32
	weight     int64
	newHead    bool
}

type contender struct {
	start, size, room, better int32
	weight                    int64
}

const nobody = -1

// NewBest takes over the sender of an edge. A body is what start appends, which mostly decides, and then what rest does.
func NewBest(e *Edge, limit int, start, rest Encoder) *Best {
	b := &Best{Sender: e.sender, edge: e, limit: int32(limit), start: start, rest: rest, heads: intern.NewStrings()}
	b.graph.Track((*contenders)(b))
	e.Withhold(b.send)
	e.each(b.enter, b.decide)
	return b
}

func (b *Best) bodyOf(row int32) []byte {
	r := &b.rows[row]
	return b.bodies[r.start : r.start+r.size]
}

func (b *Best) enter(row int32) {
	e := b.edge
	newHead := len(b.waiting) == 0 || !bytes.Equal(e.Head, b.lastHead)
	if b.waiting = append(b.waiting, entrant{row, int32(e.Shard), e.Weight, newHead}); newHead {
		b.lastHead = append(b.lastHead[:0], e.Head...)
		if b.unnumbered.Add(e.Head); b.unnumbered.Full() {
			b.decide()
		}
	}
}

// decide lets the waiting rows compete.
func (b *Best) decide() {
	e, numbers := b.edge, b.unnumbered.Number(b.heads)
	var number uint32
	for _, w := range b.waiting {
		if w.newHead {
			number, numbers = numbers[0], numbers[1:]
		}
		if int(number) == len(b.contests) {
			b.contests = append(b.contests, contest{shard: w.shard, worst: nobody})
		}
		c := &b.contests[number]
		e.body = b.start(e.Body(), w.row)
		head := len(b.heads.At(number))
		// One that is too large is rejected even if it loses, since which others it meets here is chance.
		if c.count == b.limit && bytes.Compare(e.body, b.bodyOf(c.worst)) > 0 && e.fitsEasily(w.row, head+len(e.body)) {
			continue
		}
		if e.body = b.rest(e.body, w.row); e.fits(w.row, head+len(e.body)) {
			b.offer(c, e.body, w.weight)
		}
	}
	b.waiting = b.waiting[:0]
}

func (b *Best) offer(c *contest, body []byte, weight int64) {
	row := int32(len(b.rows))
	switch {
	case c.count < b.limit:
		c.count, b.rows = c.count+1, append(b.rows, contender{})
	case bytes.Compare(body, b.bodyOf(c.worst)) < 0:
		row, c.worst = c.worst, b.rows[c.worst].better
	default:
		return
	}
	r := &b.rows[row]
	if r.size, r.weight = int32(len(body)), weight; r.size <= r.room {
		copy(b.bodies[r.start:], body)
	} else {
		r.start, r.room = int32(len(b.bodies)), r.size
		b.bodies = append(wire.Reserve(b.bodies, len(body)), body...)
	}
	link := &c.worst
	for *link != nobody && bytes.Compare(body, b.bodyOf(*link)) < 0 {
		link = &b.rows[*link].better
	}
	r.better, *link = *link, row
}

func (b *Best) send() {
	for number, c := range b.contests {
		to := Address{Head: vec.AsBytes(b.heads.At(uint32(number))), Shard: int(c.shard)}
		for row := c.worst; row != nobody; row = b.rows[row].better {
			b.edge.SendTo(to, Change{Body: b.bodyOf(row), Weight: b.rows[row].weight})
		}
	}
	b.edge.Release()
	(*contenders)(b).Reset()
}

// ChangeBytes implements operator.ChangeSender.
func (b *Best) ChangeBytes() int { return b.Bytes() + (*contenders)(b).Bytes() }

// contenders is the flow.Buffer of what a Best has yet to send.
type contenders Best

func (c *contenders) Bytes() int { return 2*c.heads.Bytes() + 4*len(c.bodies) + 24*len(c.rows) }

func (c *contenders) Reset() {
	if len(c.contests) > 0 {
		c.heads.Reset()
		c.contests, c.rows, c.bodies = intern.Emptied(c.contests), intern.Emptied(c.rows), intern.Emptied(c.bodies)
	}
}
