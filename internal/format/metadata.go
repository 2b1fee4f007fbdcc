package format

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
)

// metadata is a part of a Kafka record other than what is inside its value.
type metadata uint8

const (
	noMetadata metadata = iota
	recordKey
	recordHeader
	recordTimestamp
	recordPartition
	recordOffset
	recordTopic
	recordKeyPart // by a path
	recordValue   // as its text or bytes
)

// latestTimestamp is the last Kafka timestamp that can be an event time.
const latestTimestamp = calendar.NearLimit / int64(time.Millisecond)

var errNoTimestamp = errors.New("the record has no timestamp; name the field with the event time in the source's time")

func (s *Spec) compileMetadata(f *field) error {
	if f.From == "" && len(f.Path) == 0 {
		return nil
	}
	if is, err := s.compileKeyPart(f); is {
		f.metadata = recordKeyPart
		return err
	}
	isParent := f.From == parentKey || strings.HasPrefix(f.From, parentKey+".")
	isTree := s.Each != nil || s.Changes == Debezium || s.isBinary() || s.Kind.IsColumnar()
	switch {
	case !strings.HasPrefix(f.From, "$"), isParent && (s.Each != nil || s.Changes == Debezium):
		return nil
	case f.From == "$value" && isTree && (f.Layout != binaryLayout || s.Each != nil):
		return nil // the parser writes it as JSON
	}
	f.metadata = recordKey
	if isParent {
		return errors.New("$parent is the record around an element, so the source needs each")
	}
	if name, ok := strings.CutPrefix(f.From, "$header."); ok && name != "" {
		f.metadata, f.label = recordHeader, name
		return nil
	}
	switch f.From {
	case "$key":
		return nil
	case "$value":
		f.metadata = recordValue
		return nil
	case "$topic":
		f.metadata = recordTopic
		return nil
	case "$timestamp":
		f.metadata = recordTimestamp
	case "$partition":
		f.metadata = recordPartition
	case "$offset":
		f.metadata = recordOffset
	default:
		known := []string{"$key", "$timestamp", "$partition", "$offset", "$topic", "$value", "$header.NAME"}
		return fmt.Errorf("%q is no part of a Kafka record (write [%q] for a key of that name)%s", f.From, f.From, choices(f.From, known))
	}
	isTimestamp := f.metadata == recordTimestamp && (f.Type == vec.Time || f.Type == vec.Date)
	if !f.Type.IsNumber() && f.Type != vec.String && !isTimestamp || f.Type.IsDecimal() {
		return fmt.Errorf("%s cannot be read as a %s", f.From, f.Type)
	}
	return nil
}

// LackedByFiles names the part of a Kafka record that a field reads, if the records of a file have none. Else it is empty.
func (s *Spec) LackedByFiles(field int) string {
	switch s.fields[field].metadata {
	case recordKey, recordKeyPart:
		return "key"
	case recordHeader:
		return "headers"
	}
	return ""
}

// setMetadata fills those of the columns that are not in the value.
func (d *Decoder) setMetadata(columns []*column, in *record.Batch, row int32) error {
	hasKey := false
	for _, c := range columns {
		var err error
		switch c.metadata {
		case noMetadata:
		case recordKeyPart:
			if !hasKey {
				hasKey, err = true, d.keys.read(in, row)
			}
		case recordValue:
			err = d.setValue(c, in.Values[row], row)
		default:
			err = c.setMetadata(in, row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *column) setMetadata(in *record.Batch, row int32) error {
	switch c.metadata {
	case recordKey:
		return c.setBytes(row, keyOf(in, row))
	case recordHeader:
		var last []byte
		if len(in.Headers) > 0 {
			for name, value := range in.Headers[row].All() {
				if string(name) == c.label {
					last = value
				}
			}
		}
		return c.setBytes(row, last)
	case recordTopic:
		return c.setBytes(row, vec.AsBytes(in.TopicName))
	case recordPartition:
		c.setNumber(row, int64(in.Partition))
	case recordOffset:
		c.setNumber(row, in.Offsets[row])
	default:
		return c.setTimestamp(row, in.Timestamps[row])
	}
	return nil
}

func (c *column) setBytes(row int32, value []byte) error {
	if value == nil || len(value) == 0 && c.Type != vec.String {
		c.vector.SetNull(row)
		return nil
	}
	if c.Layout == binaryLayout {
		return c.setBinary(row, value)
	}
	return c.set(row, vec.AsString(value))
}

func (c *column) setNumber(row int32, n int64) {
	switch c.Type {
	case vec.String:
		var digits [20]byte
		c.vector.Strings[row] = c.arena.Keep(strconv.AppendInt(digits[:0], n, 10))
	case vec.Float:
		c.vector.Floats[row] = float64(n)
	default:
		c.vector.Ints[row] = n
	}
}

func (c *column) setTimestamp(row int32, milliseconds int64) (err error) {
	switch {
	case milliseconds < 0:
		c.vector.SetNull(row)
	case c.Type == vec.Time:
		c.vector.Ints[row], err = timestampNanos(milliseconds)
	case c.Type == vec.Date:
		c.vector.Ints[row], err = calendar.DateOf(time.UnixMilli(milliseconds).In(c.zone))
	default:
		c.setNumber(row, milliseconds)
	}
	return err
}

func timestampNanos(milliseconds int64) (int64, error) {
	const unit = int64(time.Millisecond)
	switch {
	case milliseconds < 0:
		return 0, errNoTimestamp
	case milliseconds > latestTimestamp:
		return 0, fmt.Errorf("the record's timestamp %d is %w", milliseconds, ErrFuture)
	}
	return milliseconds * unit, nil
}
