package shuffle

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// A Layout lists the sender's reports and keyed stages, and says how to read all that follows it. Two versions of
// a job never work at once, so a change of layout marks the exact place where the job changed.
type Layout []NodeLayout

// A NodeLayout has the fingerprint of a report or keyed stage, and says what it is sent.
type NodeLayout struct {
	ID         uint64   `json:"id"`
	Aggregates []uint64 `json:"aggregates"` // fingerprints, in the order of their states
	Schemas    []Schema `json:"schemas,omitempty"`
}

// A Schema lists the fields of encoded rows, which start with its ID.
type Schema struct {
	ID     uint32  `json:"id"`
	Fields []Field `json:"fields"`
}

// A Field is named by the fingerprint of what it is made from.
type Field struct {
	ID   uint64   `json:"id"`
	Type vec.Type `json:"type"`
}

// Edition says which edition of the job the layout that follows belongs to.
func (w *Writer) Edition(number int) {
	w.section(KindEdition, binary.AppendUvarint(nil, uint64(number)))
}

// Layout writes the sender's layout.
func (w *Writer) Layout(layout Layout) {
	var body []byte
	for _, node := range layout {
		body = binary.AppendUvarint(binary.BigEndian.AppendUint64(body, node.ID), uint64(len(node.Aggregates)))
		for _, id := range node.Aggregates {
			body = binary.BigEndian.AppendUint64(body, id)
		}
		body = binary.AppendUvarint(body, uint64(len(node.Schemas)))
		for _, schema := range node.Schemas {
			body = binary.AppendUvarint(binary.AppendUvarint(body, uint64(schema.ID)), uint64(len(schema.Fields)))
			for _, field := range schema.Fields {
				body = append(binary.BigEndian.AppendUint64(body, field.ID), byte(field.Type))
			}
		}
	}
	w.section(KindLayout, body)
}

// ReadLayout reads a KindLayout section.
func ReadLayout(body []byte) (Layout, error) {
	field := func(r *wire.Reader) Field { return Field{r.Uint64(), vec.Type(r.Byte())} }
	schema := func(r *wire.Reader) Schema { return Schema{uint32(r.Uvarint()), readList(r, field)} }
	return readAll(body, func(r *wire.Reader) NodeLayout {
		return NodeLayout{r.Uint64(), readList(r, (*wire.Reader).Uint64), readList(r, schema)}
	})
}

func readList[T any](r *wire.Reader, read func(*wire.Reader) T) (list []T) {
	for n := r.Uvarint(); n > 0 && r.Err() == nil; n-- {
		list = append(list, read(r))
	}
	return list
}
