// Package intern numbers distinct values from 0, in the order they first appear.
//
// The tables use open addressing and hold no pointers, so the garbage collector does not scan them.
// Their hashes are seeded anew in each process, and never stored.
package intern

const (
	minSlots = 64
	// A table of more than cachedSlots leaves the CPU's caches, so it is read for rowsAtOnce lookups side by side.
	cachedSlots, rowsAtOnce = 512, 64
	golden                  = 0x9E3779B97F4A7C15 // 2^64 over the golden ratio, a multiplier that spreads bits well
)

// emptied returns slots cleared. It gives memory back once a burst of keys has passed.
func emptied[T any](slots []T, used int) []T {
	if len(slots) > minSlots && used < len(slots)/16 {
		return make([]T, max(len(slots)/4, minSlots))
	}
	clear(slots)
	return slots
}

// Emptied returns s with length 0. It gives memory back once a burst of keys has passed.
func Emptied[T any](s []T) []T {
	if cap(s) > 1024 && len(s) < cap(s)/8 {
		return nil
	}
	return s[:0]
}
