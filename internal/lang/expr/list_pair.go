package expr

import (
	"errors"
	"math"
	"slices"

	"github.com/weir/weir/internal/data/vec"
)

// This file has the functions that go through two lists side by side.

var errUnequalLists = errors.New("the lists differ in length, or hold a null")

// ofVectors binds a function of two lists of floats.
func ofVectors(compute func(a, b []float64) float64) binder {
	return fixed(operation{result: vec.Float, fallible: true, kernel: func(f *frame, rows vec.Selection) {
		for _, row := range rows {
			a, aWhole := floatsOf(f.args[0], row)
			b, bWhole := floatsOf(f.args[1], row)
			if !aWhole || !bWhole || len(a) != len(b) {
				f.fail(row, errUnequalLists)
			} else if f.out.Floats[row] = compute(a, b); !isFinite(f.out.Floats[row]) {
				f.fail(row, errNotFinite)
			}
		}
	}}, vec.List(vec.Float), vec.List(vec.Float))
}

func floatsOf(list *vec.Vector, row int32) (_ []float64, withoutNulls bool) {
	span, items := list.Spans[row], list.Items
	return items.Floats[span.Start:span.End], !items.HasNulls() || !slices.Contains(items.Nulls[span.Start:span.End], true)
}

func dotProduct(a, b []float64) (total float64) {
	for i := range a {
		total += float64(a[i] * b[i])
	}
	return total
}

func euclideanDistance(a, b []float64) (total float64) {
	for i := range a {
		total += float64((a[i] - b[i]) * (a[i] - b[i]))
	}
	return math.Sqrt(total)
}

func cosineSimilarity(a, b []float64) float64 {
	return max(-1, min(dotProduct(a, b)/math.Sqrt(dotProduct(a, a)*dotProduct(b, b)), 1))
}

func cosineDistance(a, b []float64) float64 { return 1 - cosineSimilarity(a, b) }
