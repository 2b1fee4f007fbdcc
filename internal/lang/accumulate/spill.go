package accumulate

// A Spiller is a Function whose state grows with a group's values. Merge keeps such a state whole, in memory.
// An operator that stores groups uses these methods instead, which keep all but a small state in Buckets.
type Spiller interface {
	Function
	// Add appends the state of the rows of both. have may be empty, and sent comes from an Accumulator.
	Add(dst, have, sent []byte, b Buckets) []byte
	// Gather appends a state of the rows of all the states, which is good only for Finish and Gather.
	// A state that Add has made must pass through it before Finish.
	Gather(dst []byte, states [][]byte, b Buckets) []byte
	// Free drops the buckets of a state, which may be empty.
	Free(state []byte, b Buckets)
	// Copy appends a state that is equal to another, and has a copy of its buckets in to.
	Copy(dst, state []byte, from, to Buckets) []byte
}

// A Chunker is a Spiller's Accumulator. It can give a group's state in pieces that fit a Kafka record.
type Chunker interface {
	// AppendChunk appends a state of some of a group's values, and forgets them. Only Reset may follow the chunks.
	AppendChunk(dst []byte, group uint32) []byte
	// More reports whether AppendChunk has left any of a group's values.
	More(group uint32) bool
}

// Buckets is where large states are stored, each as a set of numbered buckets.
type Buckets interface {
	NewSet() uint64
	// Get's result is valid until the next call.
	Get(set uint64, bucket uint32) []byte
	// Prefetch says that a bucket will soon be wanted.
	Prefetch(set uint64, bucket uint32)
	// Put copies the values. With none, it deletes the bucket.
	Put(set uint64, bucket uint32, values []byte)
	// Drop deletes a set whose buckets have numbers below that many.
	Drop(set uint64, buckets uint32)
}

// copySet returns the number of the copy.
func copySet(set uint64, buckets uint32, from, to Buckets) uint64 {
	copied := to.NewSet()
	for bucket := range buckets {
		if values := from.Get(set, bucket); len(values) > 0 {
			to.Put(copied, bucket, values)
		}
	}
	return copied
}

// The first byte of a Spiller's state.
const (
	listed   = iota // the values follow
	spilled         // they are in buckets
	gathered        // a bag's result follows
	overfull        // a bag had more than its result may hold
)

const (
	// listedBytes of values are kept in the group itself.
	listedBytes = 512
	// chunkBytes of a group's values go in one partial.
	chunkBytes = 16 << 10
)
