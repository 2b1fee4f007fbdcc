package display

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
	"github.com/weir/weir/internal/lang/plan"
)

// originals turns the records of streams with value: original into rows, whose one field has the value as text.
// In JSON lines, a value that is JSON is the row.
type originals struct {
	Printer
	keepsJSON bool
	row       []byte
}

func (p *originals) Row(out *plan.Output, value []byte) error {
	switch {
	case !out.IsOriginal():
		return p.Printer.Row(out, value)
	case value == nil:
		return nil
	case p.keepsJSON && json.Valid(value) && bytes.ContainsAny(value, "\r\n"):
		p.row = jsontext.AppendCompact(p.row[:0], vec.AsString(value))
	case p.keepsJSON && json.Valid(value):
		return p.Printer.Row(out, value)
	default:
		p.row = append(jsontext.AppendString(append(p.row[:0], `{"value":`...), strings.ToValidUTF8(vec.AsString(value), "\uFFFD")), '}')
	}
	return p.Printer.Row(out, p.row)
}
