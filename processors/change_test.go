package processors_test

import (
	"fmt"
	"testing"
)

const (
	before = `
  r: {from: in, by: [k], window: 1m, columns: {rows: count(*)}}
  total: {from: in, by: [k], columns: {rows: count(*)}}
`
	after = `
  added: {from: in, window: 1m, columns: {rows: count(*)}}
  total: {from: in, by: [k], columns: {sum: sum(n), rows: count(*)}}
  r: {from: in, by: [k], window: 1m, columns: {sum: sum(n), rows: count(*)}}
`
)

func TestNoPartialFigurePassesAsWhole(t *testing.T) {
	for _, consumed := range []bool{true, false} {
		t.Run(fmt.Sprint("old messages consumed before the change: ", consumed), func(t *testing.T) {
			r := newRig(t, before)
			r.read(0, "1,a,1")
			if consumed {
				r.expect("total k:a rows:1")
			}
			r.restart(after)
			r.read(1, "2,a,2", "3,b,3", "60,a,4")
			r.drain(1)
			r.expect("r final 00:00 k:a sum:null rows:2", "r final 00:00 k:b sum:null rows:1", "r final 01:00 k:a sum:4 rows:1",
				"added final 01:00 rows:1", "total k:a sum:null rows:3", "total k:b sum:3 rows:1")
		})
	}
}

func TestWhatWasDroppedComesBackAsNew(t *testing.T) {
	r := newRig(t, after)
	r.read(0, "1,a,1")
	r.expect("total k:a sum:1 rows:1")
	r.read(0, "2,a,1")
	r.restart(before) // consumes that message, and never sends one of its own
	r.expect("total k:a rows:2")
	if r.groups() != 2 {
		t.Errorf("%d groups are stored, want those of the 2 reports that are left", r.groups())
	}
	r.restart(after)
	r.read(0, "3,a,1")
	r.drain(1)
	r.expect("r final 00:00 k:a sum:null rows:3", "total k:a sum:null rows:3")
}

func TestARevisionResetsOneReport(t *testing.T) {
	r := newRig(t, before)
	r.read(0, "1,a,1")
	r.expect("total k:a rows:1")
	r.restart(`
  r: {from: in, by: [k], window: 1m, columns: {rows: count(*)}}
  total: {from: in, by: [k], columns: {rows: count(*)}, revision: 1}
`)
	r.read(0, "2,a,1")
	r.drain(1)
	r.expect("r final 00:00 k:a rows:2", "total k:a rows:1")
}
