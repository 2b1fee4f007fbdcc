package watch

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/internal/service/sift"
)

// maxCellBytes of a value are shown. A download has all of it.
const maxCellBytes = 1000

// A row has a value for each of its node's fields, as the job wrote it. So numbers keep all their digits.
type row []json.RawMessage

// cellsOf has nulls for the fields that a row from an earlier version of the job lacks.
func cellsOf(text []byte, fields []string) []gjson.Result {
	cells := make([]gjson.Result, len(fields))
	gjson.Parse(vec.AsString(text)).ForEach(func(name, cell gjson.Result) bool {
		if i := slices.Index(fields, name.Str); i >= 0 {
			cells[i] = cell
		}
		return true
	})
	return cells
}

// shown returns cells that are small, and hold on to no record.
func shown(cells []gjson.Result) row {
	r := make(row, len(cells))
	for i, cell := range cells {
		if len(cell.Raw) > maxCellBytes || cell.IsObject() || !gjson.Valid(cell.Raw) && cell.Raw != "" {
			r[i], _ = json.Marshal(clip(cell.String())) // a string cannot fail
		} else if cell.Raw != "" {
			r[i] = json.RawMessage(cell.Raw)
		}
	}
	return r
}

func clip(text string) string {
	if len(text) > maxCellBytes {
		return strings.ToValidUTF8(text[:maxCellBytes], "") + "…"
	}
	return text
}

func printable(text []byte) string {
	return clip(display.Escape(string(text[:min(len(text), 2*maxCellBytes)])))
}

// A decoder turns the records of a node's topic into rows of JSON.
type decoder struct {
	node   *Node
	fields []string
	avro   *format.AvroRowReader
	text   []byte

	bound string // the last window's start, as it was written
	start int64
}

func (n *Node) newDecoder() (d *decoder, err error) {
	d = &decoder{node: n, fields: n.output.Fields}
	if n.output.AvroSchema != "" {
		d.avro, err = n.output.NewAvroReader()
	}
	return d, err
}

// decode passes over the updates of open windows, and what another node or program wrote. The row is valid until the next.
func (d *decoder) decode(b *record.Batch, i int) (_ sift.Row, at int64, ok bool) {
	n, r := d.node, sift.Row{JSON: b.Values[i], Written: b.Timestamps[i]}
	isWindow := n.Like == plan.ReportNode && n.Window != ""
	switch {
	case isWindow && (r.JSON == nil || string(header(b.Headers[i], "weir-final")) != "true"):
		return r, 0, false
	case n.isOpaque():
		cells := map[string]string{}
		for name, text := range map[string][]byte{"key": b.Keys[i], "value": b.Values[i]} {
			if text != nil {
				cells[name] = printable(text)
			}
		}
		r.Deleted = r.JSON == nil
		r.JSON, _ = json.Marshal(cells) // strings cannot fail
		return r, r.Written, true
	case r.JSON == nil:
		r.JSON, r.Deleted = b.Keys[i], true
	case d.avro != nil:
		if d.text, ok = d.avro.AppendJSON(d.text[:0], r.JSON); !ok {
			return r, 0, false
		}
		r.JSON = d.text
	}
	if len(r.JSON) == 0 || r.JSON[0] != '{' || n.Shares && !r.Deleted && !d.hasOwnFields(r.JSON) {
		return r, 0, false
	} else if n.Step == 0 {
		return r, r.Written, true
	}
	at, ok = d.windowOf(r.JSON)
	return r, at, ok
}

func (d *decoder) hasOwnFields(text []byte) bool {
	var names []string
	gjson.Parse(vec.AsString(text)).ForEach(func(name, _ gjson.Result) bool {
		names = append(names, name.Str)
		return true
	})
	return slices.Equal(names, d.fields)
}

// windowOf returns the start of a row's window.
func (d *decoder) windowOf(text []byte) (start int64, found bool) {
	gjson.Parse(vec.AsString(text)).ForEach(func(name, cell gjson.Result) bool {
		if name.Str != d.node.Bounds[0] {
			return true
		}
		if found = cell.Str == d.bound && d.bound != ""; !found {
			t, err := time.Parse(time.RFC3339Nano, cell.Str)
			if found = err == nil; found {
				d.bound, d.start = strings.Clone(cell.Str), t.UnixMilli()
			}
		}
		return false
	})
	return d.start, found
}
