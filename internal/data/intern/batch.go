package intern

import "github.com/weir/weir/internal/data/vec"

// A Batch gathers keys that are made one by one, so that they can be numbered together.
type Batch struct {
	text    []byte
	ends    []int
	keys    []string
	rows    vec.Selection
	numbers []uint32
}

// Add copies a key.
func (b *Batch) Add(key []byte) {
	b.text = append(b.text, key...)
	b.ends = append(b.ends, len(b.text))
}

// Full reports whether more keys would save no more time.
func (b *Batch) Full() bool { return len(b.ends) >= 4*rowsAtOnce || len(b.text) >= 64<<10 }

// Number empties the batch, and returns its keys' numbers in a table. They are valid until the next call.
func (b *Batch) Number(t *Strings) []uint32 {
	b.keys, b.rows, b.numbers = b.keys[:0], b.rows[:0], vec.Resize(b.numbers, len(b.ends))
	start := 0
	for i, end := range b.ends {
		b.keys, b.rows, start = append(b.keys, vec.AsString(b.text[start:end])), append(b.rows, int32(i)), end
	}
	t.NumberRows(b.keys, b.rows, b.numbers)
	b.text, b.ends = b.text[:0], b.ends[:0]
	return b.numbers
}
