// Package keys sorts and searches byte keys that are stored elsewhere and named by number.
package keys

import (
	"bytes"
	"sort"
)

// Range is the keys in [From, To). A nil To means no end.
type Range struct{ From, To []byte }

// EndsAfter reports whether key comes before the range's end.
func (r Range) EndsAfter(key []byte) bool { return r.To == nil || bytes.Compare(key, r.To) < 0 }

// Contains reports whether key is in the range.
func (r Range) Contains(key []byte) bool { return bytes.Compare(r.From, key) <= 0 && r.EndsAfter(key) }

// Seek returns the part of sorted that starts at the first key not before from.
func Seek(sorted []uint32, from []byte, key func(uint32) []byte) []uint32 {
	return sorted[sort.Search(len(sorted), func(i int) bool { return bytes.Compare(key(sorted[i]), from) >= 0 }):]
}
