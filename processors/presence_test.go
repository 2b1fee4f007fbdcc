package processors_test

import "testing"

func TestASourceLacksElementsUntilARecordHasOne(t *testing.T) {
	r := openRig(t, setup{shards: 1}, parse(t, "name: t\nsources:\n  in: {each: items, fields: {n: int}}\nstreams:\n  out: {from: in}"))
	lacks := func() bool { return r.senders.LacksElements(r.job.Sources[0]) }
	before := lacks()
	r.read(0, `{"itmes":[{"n":1}]}`)
	without := lacks()
	r.read(0, `{"items":[{"n":1}]}`)
	if with := lacks(); before || !without || with {
		t.Errorf("it lacks elements: %v at first, %v after a record without, and %v after one with", before, without, with)
	}
}
