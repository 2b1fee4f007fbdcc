package vec

import (
	"cmp"
	"slices"
)

// A Failure is why one row cannot go on.
type Failure struct {
	Row int32
	Err error
}

// Failures collects the rows that a step could not take.
type Failures []Failure

// Add records a failure.
func (f *Failures) Add(row int32, err error) { *f = append(*f, Failure{row, err}) }

// Settle sorts the failures by row, and keeps each row's first.
func (f *Failures) Settle() {
	slices.SortStableFunc(*f, func(a, b Failure) int { return cmp.Compare(a.Row, b.Row) })
	*f = slices.CompactFunc(*f, func(a, b Failure) bool { return a.Row == b.Row })
}
