package format

import (
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
)

// A repeatedTime is a local time that the clocks showed twice, because they went back. Its column holds
// the later instant until ResolveRepeated has chosen.
type repeatedTime struct {
	calendar.Instants
	vector      *vec.Vector
	at          int32 // in the vector, which may be a list's items
	row         int32
	isEventTime bool
}

// ResolveRepeated chooses between the two instants of each time in a repeated hour. An event time takes the one
// nearer to that of the partition's previous record, or without one to its Kafka timestamp. A record's other times
// take the one nearer to its event time. Records that counts refuses are no one's previous record.
//
// Only a batch that has such times waits for in.Previous.
func (d *Decoded) ResolveRepeated(in *record.Batch, counts func(row int32) bool) {
	if len(d.repeated) == 0 {
		return
	}
	previous, rest := int64(record.NoTime), d.repeated
	if in.Previous != nil {
		previous = in.Previous()
	}
	for _, row := range d.Rows {
		for len(rest) > 0 && rest[0].row < row {
			rest = rest[1:]
		}
		own := 0
		for ; own < len(rest) && rest[own].row == row; own++ {
			if r := rest[own]; r.isEventTime && previous != record.NoTime {
				r.choose(previous)
			} else if r.isEventTime {
				r.choose(in.WrittenBy(row, latestTimestamp) * int64(time.Millisecond))
			}
		}
		for _, r := range rest[:own] {
			if r.isEventTime {
				d.Times[row] = r.vector.Ints[r.at]
			}
		}
		for _, r := range rest[:own] {
			if !r.isEventTime {
				r.choose(d.Times[row])
			}
		}
		if d.Times[row] != record.NoTime && counts(row) {
			previous = d.Times[row]
		}
	}
	d.repeated = d.repeated[:0]
}

// HasRepeated reports whether ResolveRepeated has anything to choose.
func (d *Decoded) HasRepeated() bool { return len(d.repeated) > 0 }

// choose takes the later instant if both are as near, since time mostly moves on.
func (r repeatedTime) choose(near int64) {
	// A repeated JSON key may have replaced the value.
	if value := &r.vector.Ints[r.at]; *value == r.Later && near < r.Earlier+(r.Later-r.Earlier)/2 {
		*value = r.Earlier
	}
}
