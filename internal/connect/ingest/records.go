package ingest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/format/avro"
)

// records are values that each follow their length, so that a body of tiny ones takes no more room than itself.
type records struct {
	packed []byte
	count  int
}

func (r *records) add(value []byte) {
	r.packed = append(binary.AppendUvarint(r.packed, uint64(len(value))), value...)
	r.count++
}

func (r *records) all(yield func([]byte) bool) {
	for rest := r.packed; len(rest) > 0; {
		size, n := binary.Uvarint(rest)
		end := n + int(size)
		if !yield(rest[n:end:end]) {
			return
		}
		rest = rest[end:]
	}
}

func (r *records) dropFirst(count int) {
	for range count {
		size, n := binary.Uvarint(r.packed)
		r.packed, r.count = r.packed[n+int(size):], r.count-1
	}
}

const byteOrderMark = "\uFEFF"

func (in *inlet) isBinary() bool {
	return in.Format.Kind == format.Avro || in.Format.Kind == format.Protobuf
}

// soleRecord recognises the commonest body without the cost of opening it as a file.
func (in *inlet) soleRecord(body []byte) ([]byte, bool) {
	if in.isBinary() {
		return body, true
	}
	if in.Format.Encoding != "" || bytes.HasPrefix(body, []byte(byteOrderMark)) {
		return nil, false
	}
	if in.Format.Kind == format.JSON {
		body = bytes.TrimSpace(body)
		return body, len(body) > 0 && body[0] == '{' && json.Valid(body)
	}
	body = trimLineBreak(body)
	return body, len(body) > 0 && !bytes.ContainsAny(body, "\r\n")
}

func trimLineBreak(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}

// cut reads a body as a file of the source's records is read, and brings them into the topic's form.
func (in *inlet) cut(body []byte, room *share) (found records, _ *refusal) {
	if format.ColumnarKind(vec.AsString(body)) != "" && in.Format.Kind == format.JSON || bytes.HasPrefix(body, []byte(avro.Magic)) {
		return found, refuse(http.StatusUnsupportedMediaType, `the body is a Parquet, ORC or Avro file; send it with "weir feed"`)
	}
	const fileBuffers = 512 << 10
	if !room.grow(fileBuffers) {
		return found, errOverloaded
	}
	file, err := in.Format.OpenFile(bytes.NewReader(body))
	var batch record.Batch
	var value []byte
	for err == nil {
		var block *format.Block
		if block, err = file.Next(); err != nil {
			break
		}
		before := len(found.packed)
		for block.Split(&batch, windowRecords) {
			for i, raw := range batch.Values {
				if value = file.AppendWire(value[:0], raw); len(value) > in.maxValue {
					return found, refuse(http.StatusRequestEntityTooLarge,
						"the record on line %d has %d bytes, and the topic takes %d", batch.Offsets[i], len(value), in.maxValue)
				}
				if len(value) > 0 {
					found.add(value)
				}
				if len(found.packed) > 2*maxBodyBytes {
					return found, errBodyTooLarge
				}
			}
		}
		block.Release()
		if !room.grow(len(found.packed) - before) {
			return found, errOverloaded
		}
	}
	if !errors.Is(err, io.EOF) {
		return found, refuse(http.StatusBadRequest, "cannot read the body: %v", err)
	}
	return found, nil
}
