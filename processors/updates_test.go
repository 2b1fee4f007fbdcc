package processors_test

import (
	"fmt"
	"testing"
)

func TestSmallCommitsDoNotMultiplyTheUpdatesOfOverlappingWindows(t *testing.T) {
	const groups, seconds, size = 40, 50, 100
	r := newRig(t, fmt.Sprintf("  r: {from: in, by: [k], window: {size: %ds, every: 1s}, emit: updates, columns: {rows: count(*)}}", size))
	r.room = 200 << 10 // a few groups' windows
	var rows []string
	for i := range groups * seconds {
		rows = append(rows, fmt.Sprintf("%d,k%d,1", 1000+i/groups, i%groups))
	}
	r.read(0, rows...)
	r.settle(ample)
	if keys := groups * (size + seconds - 1); len(r.latest) != keys || len(r.written) > 2*keys {
		t.Errorf("%d updates of %d keys; want about one each of %d", len(r.written), len(r.latest), keys)
	}
}
