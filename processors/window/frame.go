package window

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/operator"
)

// A function is what a call computes from the elements of its frame.
type function interface {
	// appendValue appends the arrival's value for its element. It is false if the row gets none.
	appendValue(dst []byte, a *arrival) (_ []byte, counts bool)
	// follow catches up with the track's frame, and drops the elements that it no longer needs.
	follow(t *track) operator.Status
	// result returns an encoded value whose bytes never change, or nil if there is no such row.
	result(p *partition, t *track) ([]byte, error)
}

// A framer moves a call's frame along its tracks.
//
// An element is the number of its row, or else of its group of peers. If the frame is a range with an
// offset, its event time and its order key follow. The rest is the function's value. This is a stored format.
type framer struct {
	*pacer
	Frame
	instant bool
	ranged  bool // it is a range with an offset

	startEdge, endEdge sortInput // without an input if the bound has no Edge
}

type element struct {
	number, time int64
	key, value   []byte
}

func newFramer(p *pacer, spec *Spec, frame Frame) *framer {
	f := &framer{pacer: p, Frame: frame, instant: spec.Instant, ranged: frame.Unit == Range && (frame.Start.hasOffset() || frame.End.hasOffset())}
	edgeOf := func(b Bound) sortInput {
		if b.Edge == nil || !f.ranged {
			return sortInput{}
		}
		key := spec.Order[0]
		if b.Edge.Type() != key.Expr.Type() {
			p.Fail(fmt.Errorf("the frame's edge %s is of type %s, but its order key of type %s", b.Edge.Text(), b.Edge.Type(), key.Expr.Type()))
		}
		return sortInput{newInput(b.Edge), key.Descending, key.NullsFirst}
	}
	f.startEdge, f.endEdge = edgeOf(frame.Start), edgeOf(frame.End)
	return f
}

func (f *framer) hasEdge() bool { return f.startEdge.input != nil || f.endEdge.input != nil }

func (f *framer) unbounded() bool { return f.Start.Kind == UnboundedPreceding }

func (f *framer) number(at position) int64 {
	if f.Unit == Rows {
		return at.row
	}
	return at.group
}

// appendHead starts an element.
func (f *framer) appendHead(dst []byte, at position, orderKey []byte) []byte {
	dst = binary.AppendVarint(dst, f.number(at))
	if f.ranged {
		dst = wire.AppendBytes(binary.AppendVarint(dst, at.time), orderKey)
	}
	return dst
}

func (f *framer) element(t *track, i int64) (e element) {
	r := wire.NewReader(t.elements.At(i))
	e.number = r.Varint()
	if f.ranged {
		e.time, e.key = r.Varint(), r.Bytes()
	}
	e.value = r.Rest()
	return e
}

// complete reports whether all the rows of a row's frame have come. No more can come up to the time closed.
func (f *framer) complete(p *partition, row position, closed int64) bool {
	ahead := max(f.End.distance(), 0)
	switch {
	case f.End.Kind == UnboundedFollowing:
		return false
	case f.Unit == Rows:
		return p.newest.row-row.row >= ahead
	case f.Unit == Range && f.End.Kind == Following:
		return !f.instant && closed >= shiftTime(row.time, ahead)
	}
	later := p.newest.group - row.group
	return later > ahead || later == ahead && closed >= p.newest.time
}

// compare tells whether an element is before a row's bound, at it or after it.
func (f *framer) compare(e element, b Bound, row position, edge []byte) int {
	switch {
	case f.Unit != Range || !b.hasOffset():
		return cmp.Compare(e.number, plan.Shift(f.number(row), b.distance()))
	case b.Edge == nil:
		return cmp.Compare(e.time, plan.Shift(row.time, b.distance()))
	}
	return bytes.Compare(e.key, edge)
}

// move makes the track's frame that of a row.
func (f *framer) move(t *track, row position, n *note) operator.Status {
	if f.End.Kind == UnboundedFollowing {
		t.end = t.elements.End()
	} else if !f.seek(t, &t.end, t.elements.End(), f.endEdge.input != nil, func(e element) bool { return f.compare(e, f.End, row, n.endEdge) <= 0 }) {
		return operator.Again
	}
	t.start = min(t.start, t.end)
	if f.unbounded() {
		status := f.moveKeep(t, row, t.end)
		t.start = t.keep
		return status
	}
	if !f.seek(t, &t.start, t.end, f.startEdge.input != nil, func(e element) bool { return f.compare(e, f.Start, row, n.startEdge) < 0 }) {
		return operator.Again
	}
	return f.moveKeep(t, row, t.start)
}

// moveKeep moves the track's keep towards limit. An Edge may go back, as a month before 31 March at
// one o'clock is earlier than a month before 30 March at two, so all that it could reach is kept.
func (f *framer) moveKeep(t *track, row position, limit int64) operator.Status {
	if !f.hasEdge() {
		t.keep = limit
		return operator.Done
	}
	oldest := plan.Shift(row.time, min(f.Start.distance(), f.End.distance(), 0))
	return operator.Status(f.instant || f.seek(t, &t.keep, limit, false, func(e element) bool { return e.time < oldest }))
}

// seek moves at to the first element that is not before something, or to limit. It is false if it had to yield.
func (f *framer) seek(t *track, at *int64, limit int64, mayGoBack bool, before func(element) bool) bool {
	for ; mayGoBack && *at > t.keep && !before(f.element(t, *at-1)); *at-- {
		if !f.step() {
			return false
		}
	}
	for ; *at < limit && before(f.element(t, *at)); *at++ {
		if !f.step() {
			return false
		}
	}
	return true
}

// dropBefore drops a track's first elements.
func (f *framer) dropBefore(t *track, keep int64) operator.Status {
	for t.elements.First() < keep {
		if !f.step() {
			return operator.Again
		}
		t.elements.Drop()
	}
	return operator.Done
}
