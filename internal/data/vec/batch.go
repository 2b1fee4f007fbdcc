package vec

// A Batch is a run of rows. The planner gives every field a fixed place, its slot, in Columns.
type Batch struct {
	Rows    int
	Columns []*Vector
}

// A Selection lists the rows still in play, in ascending order.
type Selection []int32

// All selects the first rows, reusing s.
func (s Selection) All(rows int) Selection {
	s = Resize(s, rows)
	for i := range s {
		s[i] = int32(i)
	}
	return s
}

// Where writes to dst the rows of s at which condition is true. dst may be s.
func (s Selection) Where(condition *Vector, dst Selection) Selection {
	dst = Resize(dst, len(s))
	kept := 0
	for _, row := range s {
		dst[kept] = row
		if !condition.IsNull(row) {
			kept += int(condition.Ints[row] & 1)
		}
	}
	return dst[:kept]
}

// Without writes to dst the rows of s that did not fail. dst may be s.
// It takes failures as Failures.Settle leaves them.
func (s Selection) Without(failures Failures, dst Selection) Selection {
	dst = dst[:0]
	for _, row := range s {
		for len(failures) > 0 && failures[0].Row < row {
			failures = failures[1:]
		}
		if len(failures) == 0 || failures[0].Row != row {
			dst = append(dst, row)
		}
	}
	return dst
}

// NotNull writes to dst the rows of s at which v is not null. dst may be s.
func (s Selection) NotNull(v *Vector, dst Selection) Selection {
	dst = dst[:0]
	for _, row := range s {
		if !v.IsNull(row) {
			dst = append(dst, row)
		}
	}
	return dst
}
