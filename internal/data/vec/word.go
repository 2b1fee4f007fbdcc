package vec

import "math"

// A word is any value but a string as 64 bits that sort as the values do. Stored formats hold words.

const signBit = 1 << 63

// IntWord returns the word of an int, time or bool.
func IntWord(v int64) uint64 { return uint64(v) ^ signBit }

// WordInt undoes IntWord.
func WordInt(w uint64) int64 { return int64(w ^ signBit) }

// FloatWord returns the word of a float. Both zeros have the same one.
func FloatWord(v float64) uint64 {
	if v == 0 {
		return signBit
	}
	b := math.Float64bits(v)
	return b ^ (uint64(int64(b)>>63) | signBit)
}

// WordFloat undoes FloatWord.
func WordFloat(w uint64) float64 { return math.Float64frombits(w ^ (uint64(int64(^w)>>63) | signBit)) }

// Word returns a row's word.
func (v *Vector) Word(row int32) uint64 {
	if v.Type == Float {
		return FloatWord(v.Floats[row])
	}
	return IntWord(v.Ints[row])
}

// SetWord sets a row from its word.
func (v *Vector) SetWord(row int32, w uint64) {
	if v.Type == Float {
		v.Floats[row] = WordFloat(w)
		return
	}
	v.Ints[row] = WordInt(w)
}
