package watch

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxCellBytes of a value are shown.
const maxCellBytes = 300

// A cell is a value as the job wrote it, so numbers keep all their digits.
type cell struct{ gjson.Result }

func (c cell) MarshalJSON() ([]byte, error) {
	if c.Raw == "" {
		return []byte("null"), nil
	}
	return []byte(c.Raw), nil
}

// kept returns a cell that is small, and holds on to no row.
func (c cell) kept() cell {
	if len(c.Raw) > maxCellBytes || c.IsObject() {
		return textCell(clip(c.String()))
	}
	return cell{gjson.Parse(strings.Clone(c.Raw))}
}

func textCell(text string) cell {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return cell{gjson.ParseBytes(quoted)}
}

func clip(text string) string {
	if len(text) > maxCellBytes {
		return strings.ToValidUTF8(text[:maxCellBytes], "") + "…"
	}
	return text
}

// compareCells puts nulls last.
func compareCells(a, b cell) int {
	switch {
	case a.Type == gjson.Null || b.Type == gjson.Null:
		return cmp.Compare(b.Type, a.Type)
	case a.Type == gjson.Number && b.Type == gjson.Number:
		return cmp.Or(cmp.Compare(a.Num, b.Num), cmp.Compare(a.Int(), b.Int()))
	}
	return cmp.Compare(a.String(), b.String())
}

// A row has a cell for each of its node's fields.
type row []cell

// decoding gives sum the rows of an Avro output as JSON.
func decoding[T any](n *Node, sum func(tail) T) func(tail) T {
	if n.output.AvroSchema == "" {
		return sum
	}
	return func(t tail) T {
		reader, err := n.output.NewAvroReader()
		if err != nil {
			return sum(tail{Reach: Reach{Error: err.Error()}})
		}
		for i, e := range t.entries {
			var ok bool
			if t.entries[i].value, ok = reader.AppendJSON(nil, e.value); !ok {
				t.entries[i].value = nil
			}
		}
		return sum(t)
	}
}

// parse returns nil for a tombstone, and for what another node or program wrote.
// A row from an earlier version of the job has nulls for the fields that it lacks.
func (n *Node) parse(e entry) row {
	if len(e.value) == 0 || e.value[0] != '{' || !json.Valid(e.value) {
		return nil
	}
	fields := n.output.Fields
	r, seen, known := make(row, len(fields)), 0, 0
	gjson.ParseBytes(e.value).ForEach(func(key, value gjson.Result) bool {
		i := seen
		if i >= len(fields) || fields[i] != key.Str {
			i = slices.Index(fields, key.Str)
		}
		if seen++; i >= 0 {
			r[i], known = cell{value}, known+1
		}
		return true
	})
	if known == 0 || n.Shares && (known != seen || known != len(fields)) {
		return nil
	}
	return r
}

// columns finds fields by name.
func (n *Node) columns(names ...string) (indexes []int) {
	for _, name := range names {
		if i := slices.Index(n.output.Fields, name); i >= 0 {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (r row) pick(indexes []int) row {
	picked := make(row, len(indexes))
	for i, index := range indexes {
		picked[i] = r[index]
	}
	return picked
}

func (r row) key(indexes []int) string {
	var key strings.Builder
	for _, i := range indexes {
		key.WriteString(r[i].Raw)
		key.WriteByte(',')
	}
	return key.String()
}

func (r row) kept() row {
	kept := make(row, len(r))
	for i, c := range r {
		kept[i] = c.kept()
	}
	return kept
}

func keepRows(rows []row, most int) []row {
	kept := make([]row, min(len(rows), most))
	for i := range kept {
		kept[i] = rows[i].kept()
	}
	return kept
}

func sortRows(rows []row, by []int) {
	slices.SortFunc(rows, func(a, b row) int {
		for _, i := range by {
			if order := compareCells(a[i], b[i]); order != 0 {
				return order
			}
		}
		return 0
	})
}

// newestFirst leaves each partition's records in reverse order, even if the instances' clocks differ.
func newestFirst(entries []entry) []entry {
	latest := map[int32]int64{}
	sorted := slices.Clone(entries)
	order := make([]int, len(entries))
	times := make([]int64, len(entries))
	for i, e := range entries {
		latest[e.partition] = max(latest[e.partition], e.time)
		order[i], times[i] = i, latest[e.partition]
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(times[b], times[a]), cmp.Compare(b, a)) })
	for i, from := range order {
		sorted[i] = entries[from]
	}
	return sorted
}
