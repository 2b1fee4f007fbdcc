package record

import "fmt"

// A Cutter takes apart a message that holds several rows.
type Cutter interface {
	// Start reports whether a message has to be cut. If so, Next gives its rows, of which there is at least one.
	Start(message []byte) bool
	Next() (row []byte, more bool)
}

// maxSplitRows bounds the memory that a split batch and its columns take, however many rows a message has.
// A cutter that writes its rows can make them larger than their messages, which maxSplitBytes bounds.
const maxSplitRows, maxSplitBytes = 2048, 32 << 20

// A split is the messages of a batch whose rows are being handed out.
type split struct {
	messages Batch
	cutter   Cutter
	next     int   // the message to take a row from
	part     int32 // how many rows it has given
}

// Split replaces the batch's messages with their first rows. Each row keeps its message's offset, timestamp, key
// and headers. Whoever decodes a batch must go on with NextRows, since a decoder may have split it.
func (b *Batch) Split(cutter Cutter) {
	if b.split == nil {
		b.split = new(split)
	}
	s := b.split
	s.messages, *b = *b, s.messages
	s.cutter, s.next, s.part, s.messages.split = cutter, 0, 0, nil
	b.Topic, b.TopicName, b.Partition, b.Previous, b.split = s.messages.Topic, s.messages.TopicName, s.messages.Partition, s.messages.Previous, s
	b.NextRows()
}

// IsSplit reports whether the values are rows already, and not messages.
func (b *Batch) IsSplit() bool { return len(b.Parts) > 0 }

// IsCut reports whether Split has made the rows.
func (b *Batch) IsCut() bool { return b.split != nil && len(b.split.messages.Values) > 0 }

// HasMoreRows reports whether NextRows has any to give.
func (b *Batch) HasMoreRows() bool {
	return b.split != nil && b.split.next < len(b.split.messages.Values)
}

// NextRows replaces the rows of a split batch with those that follow. It is false if there are none.
func (b *Batch) NextRows() bool {
	if !b.HasMoreRows() {
		return false
	}
	b.clear()
	s, from := b.split, &b.split.messages
	for size := 0; len(b.Values) < maxSplitRows && size < maxSplitBytes && b.HasMoreRows(); {
		i := s.next
		value, more := from.Values[i], false
		if s.part > 0 || s.cutter.Start(value) {
			value, more = s.cutter.Next()
			s.part++
		}
		b.Values, size = append(b.Values, value), size+len(value)
		if from.IsSplit() { // a file's records that share lines
			b.Parts, b.Elements = append(b.Parts, from.Parts[i]), append(b.Elements, s.part)
		} else {
			b.Parts = append(b.Parts, s.part)
		}
		b.Offsets, b.Timestamps = append(b.Offsets, from.Offsets[i]), append(b.Timestamps, from.Timestamps[i])
		if len(from.Keys) > 0 {
			b.Keys, b.Headers = append(b.Keys, from.Keys[i]), append(b.Headers, from.Headers[i])
		}
		if !more {
			s.next, s.part = i+1, 0
		}
	}
	return true
}

// Part returns a row's number among those that share its offset, from 1, or 0 if it is a whole message.
func (b *Batch) Part(row int32) int32 {
	if !b.IsSplit() {
		return 0
	}
	return b.Parts[row]
}

// Place ends an error about a row with what its offset does not tell.
func (b *Batch) Place(row int32) string {
	switch part := b.Part(row); {
	case len(b.Elements) > 0 && b.Elements[row] > 0:
		return fmt.Sprintf(" (element %d of record %d of the line)", b.Elements[row], part)
	case part > 0 && len(b.Keys) > 0:
		return fmt.Sprintf(" (row %d of the message)", part)
	case part > 1:
		return fmt.Sprintf(" (row %d of the line)", part)
	}
	return ""
}
