package orc

import (
	"errors"
	"math/big"

	"github.com/weir/weir/internal/format/jsontext"
)

const maxDigits = 38

// decimalReader writes each value with the digits of the column's scale, though a writer may have dropped zeros from its end.
func (c *column) decimalReader() func(dst []byte) []byte {
	data, scales, wanted := c.stream(dataStream), c.ints(secondaryStream, true), int64(min(c.file.types[c.id].scale, maxDigits))
	return func(dst []byte) []byte {
		small, large := data.unbounded()
		scale := scales.next()
		if scale < -maxDigits || scale > maxDigits {
			c.file.fail(errors.New("a decimal has more than 38 digits"))
			return append(dst, "null"...)
		}
		for ; scale < wanted && large == nil && max(small, -small) < 1e17; scale++ {
			small *= 10
		}
		if large == nil && scale >= wanted {
			return jsontext.AppendScaled(dst, small, int(scale))
		} else if large == nil {
			large = big.NewInt(small)
		}
		for ; scale < wanted; scale++ {
			large.Mul(large, big.NewInt(10))
		}
		return jsontext.AppendBigScaled(dst, large, int(scale))
	}
}

// unbounded reads a signed varint of up to 128 bits. large is nil if it fits small.
func (s *stream) unbounded() (small int64, large *big.Int) {
	var n uint64
	for shift := 0; shift < 63; shift += 7 {
		b := s.byte()
		if n |= uint64(b&0x7F) << shift; b < 0x80 {
			return unzigzag(n), nil
		}
	}
	large = new(big.Int).SetUint64(n)
	for shift := uint(63); shift < 133; shift += 7 {
		b := s.byte()
		if large.Or(large, new(big.Int).Lsh(big.NewInt(int64(b&0x7F)), shift)); b >= 0x80 {
			continue
		}
		if large.Rsh(large, 1); n&1 != 0 {
			large.Not(large)
		}
		return 0, large
	}
	s.fail(errors.New("a decimal has more than 38 digits"))
	return 0, nil
}
