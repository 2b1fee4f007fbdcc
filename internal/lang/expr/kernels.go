package expr

import "github.com/weir/weir/internal/data/vec"

// A scalar is how a vector holds its values.
type scalar interface{ int64 | float64 | string }

func values[T scalar](v *vec.Vector) (all []T) {
	switch typed := any(&all).(type) {
	case *[]int64:
		*typed = v.Ints
	case *[]float64:
		*typed = v.Floats
	case *[]string:
		*typed = v.Strings
	}
	return all
}

// byStorage picks the variant that suits how typ is held.
func byStorage[T any](typ vec.Type, ints, floats, strings T) T {
	switch typ {
	case vec.Float:
		return floats
	case vec.String, vec.JSON, vec.Interval:
		return strings
	}
	return ints
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func map1[A, R scalar](result vec.Type, fn func(A) R) operation {
	return operation{result: result, kernel: func(f *frame, rows vec.Selection) {
		a, out := values[A](f.args[0]), values[R](f.out)
		for _, row := range rows {
			out[row] = fn(a[row])
		}
	}}
}

func map2[A, B, R scalar](result vec.Type, fn func(A, B) R) operation {
	return operation{result: result, kernel: func(f *frame, rows vec.Selection) {
		a, b, out := values[A](f.args[0]), values[B](f.args[1]), values[R](f.out)
		for _, row := range rows {
			out[row] = fn(a[row], b[row])
		}
	}}
}

func try1[A, R scalar](result vec.Type, fn func(A) (R, error)) operation {
	return operation{result: result, fallible: true, kernel: func(f *frame, rows vec.Selection) {
		a, out := values[A](f.args[0]), values[R](f.out)
		for _, row := range rows {
			var err error
			if out[row], err = fn(a[row]); err != nil {
				f.fail(row, err)
			}
		}
	}}
}

func try2[A, B, R scalar](result vec.Type, fn func(A, B) (R, error)) operation {
	return operation{result: result, fallible: true, kernel: func(f *frame, rows vec.Selection) {
		a, b, out := values[A](f.args[0]), values[B](f.args[1]), values[R](f.out)
		for _, row := range rows {
			var err error
			if out[row], err = fn(a[row], b[row]); err != nil {
				f.fail(row, err)
			}
		}
	}}
}

// copyRows copies values and nulls between vectors of one type.
func copyRows(dst, src *vec.Vector, rows vec.Selection) {
	switch {
	case dst.Type == vec.Float:
		copyValues(dst.Floats, src.Floats, rows)
	case dst.Type.InStrings():
		copyValues(dst.Strings, src.Strings, rows)
	case dst.Type.IsList():
		for _, row := range rows {
			dst.Set(row, src, row)
		}
	default:
		copyValues(dst.Ints, src.Ints, rows)
	}
	if src.HasNulls() {
		for _, row := range rows {
			if src.Nulls[row] {
				dst.SetNull(row)
			}
		}
	}
}

func copyValues[T scalar](dst, src []T, rows vec.Selection) {
	for _, row := range rows {
		dst[row] = src[row]
	}
}
