// Package prefetch asks the CPU for memory that is about to be read. A miss of its caches takes as long as some
// hundred instructions, but many can be under way at once.
package prefetch

import "unsafe"

// Distance is how many items ahead of its work a loop should ask.
const Distance = 12

// At starts to load what p points to, and does not wait for it.
func At[T any](p *T) { line(unsafe.Pointer(p)) }

// Zeros is make for a table that is read before it is written. A new page that is read first takes two faults.
func Zeros[T any](n int) []T {
	table := make([]T, n)
	clear(table)
	return table
}
