package record

import (
	"iter"
	"slices"
)

// Results are the rows and rejects that some work gave, in order.
type Results struct {
	Rows    []*Rows
	Rejects []Reject
	Bytes   int // roughly the memory that they take until they are committed

	// Of the source's records that were read, some are skipped, and some are rejected by the source itself.
	Read, Skipped, Undecoded int64
}

// recordOverhead is roughly what a row costs besides its bytes, with its copy in a Kafka batch.
const recordOverhead = 128

// AddRows takes over rows.
func (r *Results) AddRows(rows *Rows) {
	if rows.Len() > 0 {
		r.Rows = append(r.Rows, rows)
		r.Bytes += len(rows.data) + 2*len(rows.headers) + rows.ObjectBytes + recordOverhead*rows.Len()
	}
}

// AddReject takes over a reject.
func (r *Results) AddReject(reject Reject) {
	r.Rejects = append(r.Rejects, reject)
	r.Bytes += len(reject.Key) + len(reject.Value) + len(reject.Headers) + len(reject.Error) + 3*recordOverhead
}

// Rows are encoded rows of one output, packed into one buffer.
type Rows struct {
	Output    int   // its index in the plan
	Partition int32 // that a stream's rows were read from
	Final     bool
	Backfill  bool // they are made from history

	Objects     Objects // in place of encoded rows
	ObjectBytes int     // roughly the memory that they keep alive

	data []byte
	ends []rowEnds

	headers []byte
	extras  []rowExtras // beside ends, up to the last row that AddWith added
}

type rowExtras struct {
	headersEnd int
	timestamp  int64
}

// Now is the timestamp of a record that takes the time of its writing.
const Now = -1

// A row without a key or without a value has an end of -1 for it.
type rowEnds struct{ key, value int }

// Grow makes room for that many rows and bytes.
func (r *Rows) Grow(rows, bytes int) {
	r.ends, r.data = slices.Grow(r.ends, rows), slices.Grow(r.data, bytes)
}

// Add copies a row. A nil value is a tombstone.
func (r *Rows) Add(key, value []byte) {
	ends := rowEnds{-1, -1}
	if key != nil {
		r.data = append(r.data, key...)
		ends.key = len(r.data)
	}
	if value != nil {
		r.data = append(r.data, value...)
		ends.value = len(r.data)
	}
	r.ends = append(r.ends, ends)
}

// AddWith is Add for a row with headers, which may be nil, and a timestamp in Unix milliseconds.
func (r *Rows) AddWith(key, value []byte, headers Headers, timestamp int64) {
	for len(r.extras) < len(r.ends) {
		r.extras = append(r.extras, rowExtras{len(r.headers), Now})
	}
	r.Add(key, value)
	r.headers = append(r.headers, headers...)
	r.extras = append(r.extras, rowExtras{len(r.headers), timestamp})
}

// HasExtras reports whether AddWith has been used.
func (r *Rows) HasExtras() bool { return len(r.extras) > 0 }

// Extras returns the headers and the timestamp of the ith row.
func (r *Rows) Extras(i int) (Headers, int64) {
	switch {
	case i >= len(r.extras):
		return nil, Now
	case i == 0:
		return r.headers[:r.extras[0].headersEnd], r.extras[0].timestamp
	}
	return r.headers[r.extras[i-1].headersEnd:r.extras[i].headersEnd], r.extras[i].timestamp
}

// Len is the number of rows.
func (r *Rows) Len() int {
	if r.Objects != nil {
		return r.Objects.Len()
	}
	return len(r.ends)
}

// All yields each row's key and value.
func (r *Rows) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		at := 0
		cut := func(end int) (b []byte) {
			if end >= 0 {
				b, at = r.data[at:end:end], end
			}
			return b
		}
		for _, ends := range r.ends {
			if !yield(cut(ends.key), cut(ends.value)) {
				return
			}
		}
	}
}
