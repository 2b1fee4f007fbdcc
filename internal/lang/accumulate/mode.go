package accumulate

import (
	"bytes"

	"github.com/weir/weir/internal/data/vec"
)

// mode collects for mode. A key is a value, and its note the sort key of its first row.
// The summary and the result are the best entry. Counts only grow, so only a raised entry can beat it.
type mode struct{}

func (mode) appendKey(dst []byte, args []*vec.Vector, row int32) (key []byte, note string) {
	var word [8]byte
	return append(dst, sortable(&word, args[0], row)...), args[1].Strings[row]
}

func (mode) summarize(summary, raised []byte) ([]byte, bool) {
	best, _ := cutEntry(summary)
	for e := range entriesIn(raised) {
		order := bytes.Compare(e.note, best.note)
		if e.count > best.count || e.count == best.count && (order < 0 || order == 0 && bytes.Compare(e.key, best.key) < 0) {
			best = e
		}
	}
	return best.append(nil), true
}

func (m mode) gather(dst []byte, f forest) ([]byte, bool) {
	return append(dst, summaryOf(m, f)...), true
}

func (mode) finish(result []byte, out *vec.Vector, row int32) error {
	if best, _ := cutEntry(result); best.count > 0 {
		setSortable(out, row, best.key)
	} else {
		out.SetNull(row)
	}
	return nil
}
