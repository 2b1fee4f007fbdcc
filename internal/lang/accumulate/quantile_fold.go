package accumulate

import "github.com/weir/weir/internal/data/vec"

// bucketTables is quantile's Accumulator.
type bucketTables struct {
	heapStates[bucketTable]
	sorted []uint64
}

// A bucketTable is a hash table, in which a slot is a key followed by its count.
type bucketTable struct {
	slots                 []uint64 // a power of two of them, 0 where free
	used                  int
	rows, least, greatest uint64
}

const (
	countBits      = 46 // a key takes the other 18
	maxBucketSlots = 2 * maxBuckets
)

func (a *bucketTables) Update(groups []uint32, rows vec.Selection, args []*vec.Vector) {
	arg := args[0]
	for _, row := range rows {
		var word, key uint64
		if arg.Type == vec.Float {
			word, key = vec.FloatWord(arg.Floats[row]), keyOf(arg.Floats[row])
		} else {
			word, key = vec.IntWord(arg.Ints[row]), keyOf(float64(arg.Ints[row]))
		}
		t := &a.of[groups[row]]
		if t.rows++; t.rows == 1 {
			t.least = word
			a.rebuild(t)
		}
		if t.least, t.greatest = min(t.least, word), max(t.greatest, word); key <= 1 {
			continue
		}
		if slot := t.slot(key); *slot != 0 {
			*slot++
		} else if *slot, t.used = key<<countBits|1, t.used+1; 4*t.used > 3*len(t.slots) {
			a.rebuild(t)
		}
	}
}

// slot returns where a key is, or belongs.
func (t *bucketTable) slot(key uint64) *uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15 // scatters keys that follow each other evenly
	for at := (key * goldenRatio >> 32) * uint64(len(t.slots)) >> 32; ; at++ {
		if slot := &t.slots[int(at)&(len(t.slots)-1)]; *slot>>countBits == key || *slot == 0 {
			return slot
		}
	}
}

// rebuild makes room in a table: by growing it, or at its greatest size by dropping what no state would keep.
func (a *bucketTables) rebuild(t *bucketTable) {
	kept := t.slots
	if len(kept) == maxBucketSlots {
		kept = a.kept(t)
		t.used = len(kept)
		clear(t.slots)
	} else {
		t.slots = make([]uint64, max(4, 2*len(kept)))
		a.heap += 8 * (len(t.slots) - len(kept))
	}
	for _, bucket := range kept {
		if bucket != 0 {
			*t.slot(bucket >> countBits) = bucket
		}
	}
}

// kept returns the buckets of a table's state, valid until the next call.
func (a *bucketTables) kept(t *bucketTable) []uint64 {
	a.sorted = sortedUsed(a.sorted, t.slots)
	return a.sorted[max(0, len(a.sorted)-maxBuckets):]
}

func (a *bucketTables) AppendState(dst []byte, group uint32) []byte {
	t := &a.of[group]
	if t.rows == 0 {
		return append(dst, 0)
	}
	dst = appendHistogramHead(dst, t.rows, t.least, t.greatest)
	var last uint64
	for _, bucket := range a.kept(t) {
		key := bucket >> countBits
		dst, last = appendBucket(dst, key-last, bucket%(1<<countBits)), key
	}
	return dst
}

func (a *bucketTables) Bytes() int { return a.heap + 56*len(a.of) }
