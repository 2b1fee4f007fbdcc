package shuffle

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/wire"
)

// A Partial is what one commit's records add to one group in one window.
//
// A row for a keyed stage travels in the same shape: Key is its place in the order, Records the
// exchange that it came through, and States its key and fields.
type Partial struct {
	Key     []byte // the window's start, if there is a window, then the group
	Records uint64
	States  []byte // each aggregate's state, behind its length
}

// Append encodes the partial.
func (p Partial) Append(dst []byte) []byte {
	return wire.AppendBytes(binary.AppendUvarint(wire.AppendBytes(dst, p.Key), p.Records), p.States)
}

// ReadPartial reads what Partial.Append wrote.
func ReadPartial(r *wire.Reader) Partial { return Partial{r.Bytes(), r.Uvarint(), r.Bytes()} }

// Partials writes encoded partials for the nodes at some places in the layout. Those get each message whole.
func (w *Writer) Partials(partials []byte, places ...int) {
	kind, head := KindPartials, []byte(nil)
	if len(places) > 1 {
		kind, head = KindShared, binary.AppendUvarint(nil, uint64(len(places)))
	}
	for _, place := range places {
		head = binary.AppendUvarint(head, uint64(place))
	}
	for len(partials) > 0 {
		if len(w.open) >= messageBytes {
			w.messages, w.open, w.hasSpans = append(w.messages, w.open), nil, false
		}
		if !w.hasSpans {
			w.section(KindSpans, w.spans)
			w.hasSpans = true
		}
		size := len(partials)
		if room := messageBytes - len(w.open); size > room {
			r := wire.NewReader(partials)
			for ReadPartial(&r); size-len(r.Rest()) < room; {
				ReadPartial(&r)
			}
			size -= len(r.Rest())
		}
		w.section(kind, head, partials[:size])
		partials = partials[size:]
	}
}

// ReadPartials splits a KindPartials or KindShared section.
func ReadPartials(kind Kind, body []byte) (places []uint64, partials []byte, err error) {
	r := wire.NewReader(body)
	if kind == KindShared {
		places = readList(&r, (*wire.Reader).Uvarint)
	} else {
		places = []uint64{r.Uvarint()}
	}
	return places, r.Rest(), r.Err()
}

// A Span is the offsets that a commit read from one partition. A reject of partials quotes them.
type Span struct {
	Source      uint64
	Partition   int32
	First, Last int64
	Topic       string // only if the source has several
}

// hasTopic is set in the partition of a span that ends with its topic.
const hasTopic = 1 << 32

func appendSpans(dst []byte, spans []Span) []byte {
	for _, s := range spans {
		partition := uint64(uint32(s.Partition))
		if s.Topic != "" {
			partition |= hasTopic
		}
		dst = binary.AppendUvarint(binary.BigEndian.AppendUint64(dst, s.Source), partition)
		dst = binary.AppendVarint(binary.AppendVarint(dst, s.First), s.Last-s.First)
		if s.Topic != "" {
			dst = wire.AppendBytes(dst, []byte(s.Topic))
		}
	}
	return dst
}

// ReadSpans reads a KindSpans section, which speaks for the partials in its own message.
func ReadSpans(body []byte) ([]Span, error) {
	return readAll(body, func(r *wire.Reader) Span {
		source, partition := r.Uint64(), r.Uvarint()
		s := Span{Source: source, Partition: int32(partition), First: r.Varint()}
		s.Last = s.First + r.Varint()
		if partition&hasTopic != 0 {
			s.Topic = string(r.Bytes())
		}
		return s
	})
}

// Latest tells every shard how far a node's rows reach on any of them, so that they all close
// equally far when the input ends or falls silent.
type Latest struct {
	Node int   // its place in the layout
	End  int64 // of its last window, or just after its last row
}

// Latest writes how far the commit's rows reach.
func (w *Writer) Latest(latest []Latest) {
	var body []byte
	for _, l := range latest {
		body = binary.AppendVarint(binary.AppendUvarint(body, uint64(l.Node)), l.End)
	}
	if body != nil {
		w.section(KindLatest, body)
	}
}

// ReadLatest reads a KindLatest section.
func ReadLatest(body []byte) ([]Latest, error) {
	return readAll(body, func(r *wire.Reader) Latest { return Latest{int(uint32(r.Uvarint())), r.Varint()} })
}
