package accumulate

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
)

// count's state is the number of rows, as a uvarint.
type count struct{}

func (count) NewAccumulator() Accumulator { return new(Counter) }

func (count) Merge(dst, a, b []byte) []byte {
	return binary.AppendUvarint(dst, readCount(a)+readCount(b))
}

func (count) Finish(state []byte, out *vec.Vector, row int32) error {
	out.Ints[row] = int64(readCount(state))
	return nil
}

func readCount(state []byte) uint64 {
	r := wire.NewReader(state)
	return r.Uvarint()
}

// A Counter is count's Accumulator.
type Counter struct{ states[uint64] }

// Counts returns the number of rows by group.
func (c *Counter) Counts() []uint64 { return c.of }

// Update implements Accumulator.
func (c *Counter) Update(groups []uint32, rows vec.Selection, _ []*vec.Vector) {
	counts := c.of
	for _, row := range rows {
		counts[groups[row]]++
	}
}

// AppendState implements Accumulator.
func (c *Counter) AppendState(dst []byte, group uint32) []byte {
	return binary.AppendUvarint(dst, c.of[group])
}

// Bytes implements Accumulator.
func (c *Counter) Bytes() int { return 8 * len(c.of) }
