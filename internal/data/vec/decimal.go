package vec

import "strconv"

var powersOfTen = [MaxScale + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// Pow10 is the count that makes 1 in a decimal of that scale.
func Pow10(scale int) int64 { return powersOfTen[scale] }

// AppendDecimal writes a decimal with all of its fraction digits: 1250 at scale 2 is 12.50.
func AppendDecimal(dst []byte, count int64, scale int) []byte {
	size := uint64(count)
	if count < 0 {
		dst, size = append(dst, '-'), -size
	}
	if scale == 0 {
		return strconv.AppendUint(dst, size, 10)
	}
	one := uint64(Pow10(scale))
	dst = strconv.AppendUint(dst, size/one, 10)
	point := len(dst)
	dst = strconv.AppendUint(dst, one+size%one, 10) // the leading 1 keeps the zeros, and makes room for the point
	dst[point] = '.'
	return dst
}

// DecimalFloat returns the float nearest to a decimal.
func DecimalFloat(count int64, scale int) float64 {
	const exact = 1 << 53
	if scale == 0 || -exact <= count && count <= exact {
		return float64(count) / float64(Pow10(scale))
	}
	var text [24]byte
	x, _ := strconv.ParseFloat(string(AppendDecimal(text[:0], count, scale)), 64)
	return x
}
