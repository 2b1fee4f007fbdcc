package format

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/registry"
)

// A wireWriter rewrites a file's records for the source's topic, where no header or byte order mark explains them.
type wireWriter struct {
	asIs             bool
	header           []byte // the registry's
	decoder, encoder transcoder

	order   []int // for each column on the topic, the file's, or -1; nil if the rows stay as they are
	dialect dialect
	reader  cellReader
	cells   []string
	row     []byte
}

func newWireWriter(f *File) wireWriter {
	file, topic := &f.spec, f.source
	w := wireWriter{
		decoder: file.charset.decoder(), encoder: topic.charset.encoder(),
		dialect: topic.dialect, reader: cellReader{dialect: file.dialect, arena: new(vec.Arena)},
	}
	if f.hasHeader {
		moved := file.dialect != topic.dialect
		order := slices.Repeat([]int{-1}, topic.width)
		for i := range topic.fields {
			if topic.fields[i].inValue() {
				from, to := file.fields[i].position, topic.fields[i].position
				order[to], moved = from, moved || from != to
			}
		}
		if moved {
			w.order = order
		}
	}
	w.asIs = w.order == nil && (file.charset.encoding == nil) == (topic.charset.encoding == nil)
	return w
}

// PrepareWire comes before Next for a file that is fed. If the topic's records name their schema and the file's
// do not, it registers the schema for the topic.
func (f *File) PrepareWire(topic string, client *registry.Client) error {
	if err := f.CheckRegistry(client); err != nil {
		return err
	}
	f.isFed = true
	own, wanted := &f.spec.schema, &f.source.schema
	if own.avro != nil && wanted.avro != nil && !own.avro.Equal(wanted.avro) {
		return fmt.Errorf("its schema is not the one in %s, which the topic's records must have", f.source.Schema)
	}
	if !wanted.framed || own.framed && !own.asJSON {
		return nil
	}
	var id uint32
	if client.IsSet() || f.source.lacksSchema() {
		kind, err := registry.Avro, error(nil)
		if f.source.Kind == Protobuf {
			kind = registry.Protobuf
		}
		if id, err = client.Register(topic, kind, own.text); err != nil {
			return err
		}
	}
	if f.wire.header = registry.AppendHeader(nil, id); own.message != nil {
		f.wire.header = own.message.AppendIndexes(f.wire.header)
	}
	return nil
}

// AppendWire appends one of the file's records as the source's topic expects it: in the source's
// encoding and, for CSV, with its separator and order of columns.
func (f *File) AppendWire(dst, record []byte) []byte {
	w := &f.wire
	if f.spec.schema.asJSON {
		// JSON that does not fit the schema goes as it is, for the source to reject.
		if encoded, err := f.spec.schema.appendFromJSON(append(dst, w.header...), record); err == nil {
			return encoded
		}
		return append(dst, record...)
	}
	if dst = append(dst, w.header...); w.asIs || len(record) > MaxRecordBytes {
		return append(dst, record...)
	}
	text := w.decoder.convert(record)
	if w.order != nil {
		text = w.reorder(text, f.spec.width)
	}
	return append(dst, w.encoder.convert(vec.AsBytes(text))...)
}

func (w *wireWriter) reorder(text string, width int) string {
	if isBlank(text, w.reader.padding()) {
		return ""
	}
	w.reader.arena.Reset()
	w.row = w.row[:0]
	var ok bool
	if w.cells, ok = w.reader.split(w.cells[:0], text); !ok || len(w.cells) == 1 && width > 1 {
		// Sent as it is, a bad row might be read in the wrong order. As one cell, it is rejected.
		w.row = w.dialect.appendCell(w.row, text)
		return vec.AsString(w.row)
	}
	for to, from := range w.order {
		if to > 0 {
			w.row = append(w.row, w.dialect.separator...)
		}
		if from >= 0 && from < len(w.cells) {
			w.row = w.dialect.appendCell(w.row, w.cells[from])
		}
	}
	if isBlank(vec.AsString(w.row), w.dialect.padding()) { // only undeclared columns were filled: still a row
		w.row = append(append(w.row, w.dialect.separator...), `""`...)
	}
	return vec.AsString(w.row)
}
