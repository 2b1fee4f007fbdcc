package accumulate

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/weir/weir/internal/data/vec"
)

// hyperLogLog is approx_count_distinct. Its state depends on the set of values alone.
//
// A value is hashed by XXH3, a string as it is and anything else as its word, the most significant
// byte first. Up to maxMarks different marks, the state is sparseForm and the marks in ascending order,
// four bytes each. Beyond, it is denseForm and a byte for each register.
type hyperLogLog struct{}

const (
	sparseForm, denseForm = 0, 1

	registerBits = 14
	maxRank      = 64 - registerBits + 1
	maxMarks     = 2048

	markBits, markRankBits = 26, 6
)

// markOf keeps a hash's leading bits, and the place of the first 1 after them. That is enough to set
// its register, and to tell a few thousand values apart. A mark is never 0.
func markOf(hash uint64) uint32 {
	rank := bits.LeadingZeros64(hash<<markBits|1<<(markBits-1)) + 1
	return uint32(hash>>(64-markBits))<<markRankBits | uint32(rank)
}

// registers hold, for the hashes that begin with their number, the latest place of the next 1.
type registers [1 << registerBits]uint8

func (r *registers) add(mark uint32) {
	rank := uint8(bits.LeadingZeros32(mark<<registerBits) + 1)
	if between := uint8(markBits - registerBits); rank > between {
		rank = between + uint8(mark%(1<<markRankBits))
	}
	register := &r[mark>>(32-registerBits)]
	*register = max(*register, rank)
}

func (r *registers) addState(state []byte) {
	if state[0] == sparseForm {
		for marks := state[1:]; len(marks) > 0; marks = marks[4:] {
			r.add(binary.BigEndian.Uint32(marks))
		}
		return
	}
	// Eight registers at a time: their top bits are free to take the borrows of a comparison.
	const tops = 0x8080808080808080
	other := (*registers)(state[1:])
	for i := 0; i < len(r); i += 8 {
		a, b := binary.LittleEndian.Uint64(r[i:]), binary.LittleEndian.Uint64(other[i:])
		keepA := ((a | tops) - b) & tops >> 7 * 0xff
		binary.LittleEndian.PutUint64(r[i:], a&keepA|b&^keepA)
	}
}

// estimate is Otmar Ertl's improved estimator, which needs no table of biases and no switch of method.
// It leaves out the correction for full registers, which matters only near 2^64 values.
func (r *registers) estimate() float64 {
	const size = float64(len(r))
	var histogram [256]int
	for _, rank := range r {
		histogram[rank]++
	}
	sum := 0.0
	for rank := maxRank; rank > 0; rank-- {
		sum = (sum + float64(histogram[rank])) / 2
	}
	// The empty registers weigh x + x² + 2x⁴ + 4x⁸ + …, where x is their share. FMA rounds alike on every processor.
	x := float64(histogram[0]) / size
	empty := x
	for weight := 1.0; x > 0 && x < 1; weight *= 2 {
		x *= x
		empty = math.FMA(x, weight, empty)
	}
	return size * size / (2 * math.Ln2) / math.FMA(size, empty, sum)
}

func (hyperLogLog) NewAccumulator() Accumulator { return new(markSets) }

func (hyperLogLog) Merge(dst, a, b []byte) []byte {
	start := len(dst)
	if a[0] == sparseForm && b[0] == sparseForm {
		if dst = appendUnion(append(dst, sparseForm), a[1:], b[1:]); len(dst)-start <= 1+4*maxMarks {
			return dst
		}
	}
	if b[0] == denseForm {
		a, b = b, a
	}
	if a[0] == denseForm {
		dst = append(dst[:start], a...)
	} else {
		dst = append(append(dst[:start], denseForm), make([]byte, len(registers{}))...)
		(*registers)(dst[start+1:]).addState(a)
	}
	(*registers)(dst[start+1:]).addState(b)
	return dst
}

func appendUnion(dst, a, b []byte) []byte {
	for len(a) > 0 && len(b) > 0 {
		x, y := binary.BigEndian.Uint32(a), binary.BigEndian.Uint32(b)
		dst = binary.BigEndian.AppendUint32(dst, min(x, y))
		if x <= y {
			a = a[4:]
		}
		if y <= x {
			b = b[4:]
		}
	}
	return append(append(dst, a...), b...)
}

func (hyperLogLog) Finish(state []byte, out *vec.Vector, row int32) error {
	if state[0] == sparseForm {
		out.Ints[row] = int64(len(state) / 4)
	} else {
		out.Ints[row] = int64(math.Round(min(max((*registers)(state[1:]).estimate(), maxMarks+1), 1<<62)))
	}
	return nil
}
