package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
)

// Changes is how a source's records change its rows. It is empty for a source that only appends.
type Changes string

// The kinds of changes.
const (
	Upsert   Changes = "upsert"
	Debezium Changes = "debezium"
)

// An Op is what a record does to the rows of a source that changes.
type Op uint8

// The ops. All but OpPut have record.NoTime as their event time.
const (
	OpPut       Op = iota // the whole row, for its key
	OpDelete              // the key's fields are set, and the others are null
	OpTombstone           // only the Kafka key tells which row is gone; all fields are null
	OpTruncate            // all rows are gone; all fields are null
)

// A Cell is one field of one row.
type Cell struct {
	Row   int32
	Field int // in Config.Fields
}

var (
	errSkip       = errors.New("the record changes no row")
	errNoKafkaKey = errors.New("the record is null, which deletes the row last written under its Kafka key, but it has no Kafka key")
)

func (s *Spec) compileChanges(p *problems) {
	switch {
	case s.Changes == "":
		return
	case s.Changes != Upsert && s.Changes != Debezium:
		p.add("changes", -1, "unknown changes %q%s", s.Changes, choices(string(s.Changes), []string{string(Upsert), string(Debezium)}))
	case s.Changes == Debezium && s.Kind != JSON && s.Kind != Avro:
		p.add("changes", -1, "changes: debezium is for format: json or avro, and this source is %s", s.Kind)
	case len(s.Key) == 0:
		p.add("changes", -1, "a source that changes needs a key: the field or fields that identify a row")
	}
	for _, index := range s.Key {
		if index < 0 || index >= len(s.fields) {
			p.add("key", -1, "the key must be made of the source's fields")
			return
		}
	}
}

// A changeDecoder holds what a Decoder needs for a source that changes.
type changeDecoder struct {
	key, rest []*column
	envelope  *envelope // nil for upserts
	times     []int64   // apart from the event time's column, which may be in the key of a delete
}

func (s *Spec) newChangeDecoder(d *Decoder) *changeDecoder {
	c := new(changeDecoder)
	for _, column := range d.columns {
		if slices.Contains(s.Key, column.index) {
			// A key must not depend on the records around it, so in a repeated hour it is the later time.
			c.key, column.repeated = append(c.key, column), nil
		} else {
			c.rest = append(c.rest, column)
		}
	}
	return c
}

// decodeChanges is Decode for a source that changes. It is false if it has split the batch instead.
func (d *Decoder) decodeChanges(in *record.Batch) bool {
	out, c := &d.decoded, d.changes
	out.Ops, c.times = vec.Resize(out.Ops, len(in.Values)), vec.Resize(c.times, len(in.Values))
	for i, value := range in.Values {
		row := int32(i)
		op, err := d.decodeChange(in, row)
		if err == nil {
			err = d.finishChange(in, row, op)
		}
		switch {
		case err == nil:
			out.Rows, out.Ops[row] = append(out.Rows, row), op
		case errors.Is(err, errSkip):
			out.Skipped++
		case d.splits(in, value):
			return false
		default:
			out.Failures.Add(row, c.explain(err, value))
		}
	}
	out.Times = c.times
	return true
}

// explain adds the likely cause to the failure of an upsert that has the keys of Debezium's envelope, in JSON.
func (c *changeDecoder) explain(err error, value []byte) error {
	has := func(key string) bool { return bytes.Contains(value, []byte(`"`+key+`"`)) }
	if c.envelope == nil && has("op") && has("before") && has(afterKey) {
		return fmt.Errorf("%w; the record looks like one of Debezium's events, which need changes: debezium in place of upsert", err)
	}
	return err
}

func (d *Decoder) decodeChange(in *record.Batch, row int32) (Op, error) {
	if d.parser == nil && in.Values[row] != nil && string(in.Values[row]) != "null" {
		return OpPut, nil
	}
	text, err := d.textOf(in.Values[row])
	isNull := in.Values[row] == nil || d.registered.kind == JSON && len(text) < 16 && trimSpace(text) == "null" && in.Part(row) == 0
	if err == nil && !isNull && d.parser != nil {
		if d.changes.envelope != nil {
			d.changes.envelope.forgetUnchanged()
		}
		err = d.parser.parse(text, row)
	}
	isNull = isNull || errors.Is(err, errNullPayload)
	switch e := d.changes.envelope; {
	case isNull && e != nil:
		return OpDelete, e.readTombstone(in, row)
	case isNull && keyOf(in, row) == nil:
		return OpTombstone, errNoKafkaKey
	case isNull:
		return OpTombstone, nil
	case err != nil || e == nil:
		return OpPut, err
	default:
		return e.read(in, text, row)
	}
}

// finishChange gives a row its fields from outside the value, and its nulls and time.
func (d *Decoder) finishChange(in *record.Batch, row int32, op Op) error {
	c := d.changes
	c.times[row] = record.NoTime
	switch op {
	case OpTombstone, OpTruncate:
		setNulls(d.columns, row)
		return nil
	case OpDelete:
		setNulls(c.rest, row)
	default:
		if err := d.finish(in, row); err != nil {
			return err
		}
		if !d.untimed {
			c.times[row] = d.decoded.Times[row]
		}
	}
	switch missing := firstNull(c.key, row); {
	case missing == nil:
	case (missing.metadata == recordKey || missing.metadata == recordKeyPart) && keyOf(in, row) == nil:
		return fmt.Errorf("field %s: it is part of the key and is read from $key, but the record has no Kafka key; those of a file never have one", missing.Name)
	case c.envelope == nil && d.registered.kind == Avro:
		return fmt.Errorf("field %s: it is part of the key, and is missing or null; Debezium's events need changes: debezium", missing.Name)
	default:
		return fmt.Errorf("field %s: it is part of the key, and is missing or null", missing.Name)
	}
	if op == OpPut && c.envelope != nil {
		d.decoded.Unchanged = c.envelope.appendUnchanged(d.decoded.Unchanged, row)
	}
	return nil
}

func firstNull(columns []*column, row int32) *column {
	for _, c := range columns {
		if c.vector.IsNull(row) {
			return c
		}
	}
	return nil
}

func clearNulls(columns []*column, row int32) {
	for _, c := range columns {
		if c.vector.HasNulls() {
			c.vector.Nulls[row] = false
		}
	}
}

// UnchangedIn returns those of Unchanged that are in one row.
func (d *Decoded) UnchangedIn(row int32) []Cell {
	byRow := func(c Cell, row int32) int { return int(c.Row - row) }
	from, _ := slices.BinarySearchFunc(d.Unchanged, row, byRow)
	to, _ := slices.BinarySearchFunc(d.Unchanged, row+1, byRow)
	return d.Unchanged[from:to]
}
