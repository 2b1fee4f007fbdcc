// Package invariants switches on checks that are too slow for a release. Build or test with
// "-tags invariants" to get them. Code guards a check with "if invariants.Enabled", which the
// compiler removes from an ordinary build.
package invariants

// Scramble overwrites bytes that are no longer valid, so that code which still reads them gets
// garbage at once, and not only when the memory happens to be reused. It does nothing unless Enabled.
func Scramble(b []byte) {
	if Enabled {
		for i := range b {
			b[i] = 0xCC
		}
	}
}

// Fill is Scramble for values of any type.
func Fill[T any](values []T, garbage T) {
	if Enabled {
		for i := range values {
			values[i] = garbage
		}
	}
}
