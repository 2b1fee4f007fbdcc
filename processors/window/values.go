package window

import (
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/operator"
)

// values is the base of the functions that pick one row's value.
type values struct {
	*framer
	value       *input
	ignoreNulls bool
}

func (f *values) appendValue(dst []byte, a *arrival) ([]byte, bool) {
	v := a.eval(f.value)
	return batch.AppendValue(dst, v, 0), !f.ignoreNulls || !isNull(v)
}

// shifted is lag and lead. It picks the element that is so far from the end of the frame.
type shifted struct {
	values
	fromEnd int64
}

func (f *shifted) wanted(t *track) int64 { return plan.Shift(t.end, f.fromEnd) }

func (f *shifted) follow(t *track) operator.Status {
	return f.dropBefore(t, min(f.wanted(t), t.keep))
}

func (f *shifted) result(_ *partition, t *track) ([]byte, error) {
	if i := f.wanted(t); i >= 0 && i < t.elements.End() {
		return f.element(t, i).value, nil
	}
	return nil, nil
}

// nth is first_value, nth_value and last_value.
type nth struct {
	values
	n    int64
	last bool
}

// wanted is the element that is picked, if the frame has it.
func (f *nth) wanted(t *track) (i int64, found bool) {
	start := t.start
	if f.unbounded() {
		start = 0
	}
	i = plan.Shift(start-1, f.n)
	if f.last {
		i = t.end - 1
	}
	return i, start <= i && i < t.end
}

func (f *nth) follow(t *track) operator.Status {
	picked := f.n - 1
	if f.last {
		picked = t.keep - 1
	}
	if f.unbounded() && t.elements.First() <= picked && picked < t.keep {
		t.dropped = f.element(t, picked).value
	}
	return f.dropBefore(t, t.keep)
}

func (f *nth) result(_ *partition, t *track) ([]byte, error) {
	switch i, found := f.wanted(t); {
	case !found:
		return nil, nil
	case i < t.elements.First():
		return t.dropped, nil
	default:
		return f.element(t, i).value, nil
	}
}

// cumeDist is the share of the rows that are in the frame.
type cumeDist struct {
	*framer
	scratch vec.Vector
}

func (*cumeDist) appendValue(dst []byte, _ *arrival) ([]byte, bool) { return dst, true }

func (f *cumeDist) follow(t *track) operator.Status { return f.dropBefore(t, t.keep) }

func (f *cumeDist) result(p *partition, t *track) ([]byte, error) {
	f.scratch.Reset(vec.Float, 1)
	f.scratch.Floats[0] = float64(t.end) / float64(p.rows())
	return batch.AppendValue(nil, &f.scratch, 0), nil
}

// needsCount reports whether a call depends on how many rows its partition has.
func (c *Call) needsCount() bool {
	return c.Func == "percent_rank" || c.Func == "cume_dist" || c.Func == "ntile"
}

// rank is the result of row_number, rank or dense_rank.
func (c *Call) rank(at position) int64 {
	switch c.Func {
	case "rank":
		return at.groupStart + 1
	case "dense_rank":
		return at.group + 1
	}
	return at.row + 1
}

// setCounted sets the result of a call that has no frame, in a partition of that many rows.
func (c *Call) setCounted(out *vec.Vector, row int32, at position, rows int64) {
	switch {
	case c.Func == "percent_rank":
		out.Floats[row] = float64(at.groupStart) / float64(max(rows-1, 1))
	case c.Func != "ntile":
		out.Ints[row] = c.rank(at)
	case c.Offset < 1:
		out.SetNull(row)
	default:
		out.Ints[row] = Tile(at.row, rows, c.Offset)
	}
}

// Tile is the ntile of a row, from 0, among that many. The first tiles have one row more than the others.
func Tile(row, rows, tiles int64) int64 {
	size, larger := rows/tiles, rows%tiles
	if row < larger*(size+1) {
		return 1 + row/(size+1)
	}
	return 1 + (row-larger)/size
}
