package flow

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/lang/plan"
)

// A reader takes a flow's rows on to another.
type reader struct {
	id  uint32 // the same in any version of the job in which it makes the same rows of a row
	to  *Flow
	run func(*marks) (done bool)
}

func (f *Flow) addReader(to *Flow, run func(*marks) bool, identity ...string) {
	f.readers = append(f.readers, reader{uint32(plan.Fingerprint(append(identity, to.Stage.Node)...)), to, run})
}

// encode returns the marks, and behind them the readers that they speak of. The first release stored no readers.
func (f *Flow) encode(m *marks) []byte { return f.appendReaders(m.append(nil), m) }

func (f *Flow) appendReaders(dst []byte, m *marks) []byte {
	for i, below := range m.below {
		dst = f.readers[i].to.appendReaders(binary.AppendUvarint(dst, uint64(f.readers[i].id)), below)
	}
	return dst
}

// Adopt turns the marks that another version of the job has left into the flow's own. That fails if a reader
// that was under way may have been edited, since it is then not known which of its rows are done.
func (f *Flow) Adopt(encoded []byte) (own []byte, ok bool) {
	old, r := new(marks), wire.NewReader(encoded)
	old.read(&r)
	if len(old.below) > 0 && (!r.More() || f.Job.InGo) { // nothing tells a program's functions apart
		return nil, false
	}
	old.readReaders(&r)
	if !f.adopt(old) {
		return nil, false
	}
	return f.encode(old), true
}

func (m *marks) readReaders(r *wire.Reader) {
	for _, below := range m.below {
		below.reader = uint32(r.Uvarint())
		below.readReaders(r)
	}
}

// adopt puts the marks of the readers in the flow's order.
func (f *Flow) adopt(m *marks) (ok bool) {
	left, hasNew := m.below, false
	m.below = nil
	for place, r := range f.readers {
		i := slices.IndexFunc(left, func(old *marks) bool { return old.reader == r.id })
		if i < 0 {
			hasNew = true
			continue
		}
		isTwice := slices.ContainsFunc(f.readers[place+1:], func(other reader) bool { return other.id == r.id }) ||
			slices.ContainsFunc(left[i+1:], func(old *marks) bool { return old.reader == r.id })
		if isTwice || !r.to.adopt(left[i]) {
			return false
		}
		*m.of(place) = *left[i]
		left = slices.Delete(left, i, i+1)
	}
	return !hasNew || !slices.ContainsFunc(left, func(gone *marks) bool { return len(gone.done) > 0 })
}
