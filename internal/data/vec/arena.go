package vec

import (
	"unsafe"

	"github.com/weir/weir/internal/invariants"
)

// An Arena holds the strings made during one batch, without an allocation for each.
type Arena struct {
	block []byte
}

const arenaBlock = 16 << 10

// Reset invalidates every string that the arena returned.
func (a *Arena) Reset() {
	invariants.Scramble(a.block)
	a.block = a.block[:0]
}

// Keep returns a copy of b that is valid until Reset.
func (a *Arena) Keep(b []byte) string {
	if len(b) > cap(a.block)-len(a.block) {
		// Earlier strings keep the old block alive.
		a.block = make([]byte, 0, max(2*cap(a.block), len(b), arenaBlock))
	}
	start := len(a.block)
	a.block = append(a.block, b...)
	return AsString(a.block[start:])
}

// AsString views b as a string, valid while b is unchanged.
func AsString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// AsBytes views s as bytes, which must not be changed.
func AsBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
