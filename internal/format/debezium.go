package format

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
)

// An envelope reads Debezium's change events. The Decoder's own parser takes "op" and the columns in "after", in one
// pass. A delete, and a record that is no change, are parsed a second time.
type envelope struct {
	decoder *Decoder
	op      *column
	after   []*column
	key     []*column // of those

	kafkaKey *keyParser
	before   parser
	whole    parser // of the record as JSON, into text
	text     *column
}

const afterKey = "after"

// newEnvelope takes the columns that are in the value.
func (s *Spec) newEnvelope(d *Decoder, columns []*column) *envelope {
	e := &envelope{decoder: d, op: d.newHelper("op", "op"), text: d.newHelper("the record")}
	for _, c := range columns {
		if !c.isCaptured {
			continue
		}
		if e.after = append(e.after, c); slices.Contains(s.Key, c.index) {
			e.key = append(e.key, c)
		}
	}
	e.kafkaKey = s.newKeyParser(d, e.key, func(c *column) []string { return c.path[1:] })
	e.before = s.newTreeParser(d, d.newSchemaCache(s.Kind), e.key, func(c *column) []string { return append([]string{"before"}, c.path[1:]...) })
	e.whole = s.newTreeParser(d, d.newSchemaCache(s.Kind), []*column{e.text}, ownPath)
	return e
}

// read goes on from the first pass over a record.
func (e *envelope) read(in *record.Batch, text string, row int32) (Op, error) {
	op := ""
	if !e.op.vector.IsNull(row) {
		op = e.op.vector.Strings[row]
	}
	switch op {
	case "c", "r", "u":
		if slices.ContainsFunc(e.after, func(c *column) bool { return !c.vector.IsNull(row) }) {
			return OpPut, nil
		}
		return OpPut, e.checkAfter(text, row)
	case "d":
		return OpDelete, e.readDelete(in, text, row)
	case "t":
		return OpTruncate, nil
	case "m":
		return OpPut, errSkip
	}
	return OpPut, e.explain(text, row)
}

func (e *envelope) readDelete(in *record.Batch, text string, row int32) error {
	if !e.readKafkaKey(in, row) {
		clearNulls(e.key, row)
		if err := e.before.parse(text, row); err != nil {
			return err
		}
		if missing := firstNull(e.key, row); missing != nil {
			return fmt.Errorf(`field %s: it is part of the key, and this delete has it neither in its Kafka key nor in "before"; `+
				"make the source's key the table's primary key", missing.Name)
		}
	}
	return e.readKeyMetadata(in, row)
}

// readTombstone takes a tombstone for a delete if it can, since compaction may have removed the delete before it.
func (e *envelope) readTombstone(in *record.Batch, row int32) error {
	if !e.readKafkaKey(in, row) || e.readKeyMetadata(in, row) != nil || firstNull(e.decoder.changes.key, row) != nil {
		return errSkip
	}
	return nil
}

// readKafkaKey reports whether the record's key has all the key's columns.
func (e *envelope) readKafkaKey(in *record.Batch, row int32) bool {
	clearNulls(e.key, row)
	key := keyOf(in, row)
	return len(key) > 0 && in.Part(row) == 0 && (len(e.key) == 0 || e.kafkaKey.parse(vec.AsString(key), row) == nil && firstNull(e.key, row) == nil)
}

func (e *envelope) readKeyMetadata(in *record.Batch, row int32) error {
	return e.decoder.setMetadata(e.decoder.changes.key, in, row)
}

func (e *envelope) asJSON(text string, row int32) (gjson.Result, error) {
	if err := e.whole.parse(text, row); err != nil || e.text.vector.IsNull(row) {
		return gjson.Result{}, err
	}
	return gjson.Parse(e.text.vector.Strings[row]), nil
}

// checkAfter looks into a change whose columns are all null.
func (e *envelope) checkAfter(text string, row int32) error {
	event, err := e.asJSON(text, row)
	switch after := event.Get(afterKey); {
	case err != nil || after.IsObject():
		return err
	case after.Type == gjson.String:
		return errors.New(`its "after" is text, as MongoDB's connector writes it; have the connector unwrap it with ExtractNewDocumentState, and use changes: upsert`)
	case !after.Exists() && !event.Get("source").Exists():
		return errUnwrapped
	}
	return errors.New(`the record inserts or updates a row, but its "after" is null`)
}

var errUnwrapped = errors.New("the record is a plain row and not Debezium's envelope; if the connector unwraps it, as ExtractNewRecordState does, use changes: upsert")

// explain says what a record without a known op is: errSkip if it is one of Debezium's that change no row.
func (e *envelope) explain(text string, row int32) error {
	event, err := e.asJSON(text, row)
	switch op := event.Get("op"); {
	case err != nil:
		return err
	case isDebeziumNotice(event):
		return errSkip
	case op.Exists() && event.Get("source").Exists():
		return fmt.Errorf("its op is %s, and Debezium's are c, r, u, d, t and m", quote(op.String()))
	case event.Get("specversion").Exists():
		return errors.New("the record is a CloudEvent and not Debezium's envelope; give the connector JsonConverter or AvroConverter as its value.converter")
	case slices.ContainsFunc(e.after, func(c *column) bool { return len(c.path) > 1 && event.Get(gjson.Escape(c.path[1])).Exists() }):
		return errUnwrapped
	}
	return fmt.Errorf(`%s is not Debezium's envelope: it has no "op"`, quote(event.Raw))
}

// isDebeziumNotice reports whether a record is a heartbeat, a transaction's marker or a change of the schema.
func isDebeziumNotice(event gjson.Result) bool {
	has := func(key string) bool { return event.Get(key).Exists() }
	status := event.Get("status").Str
	return has("ts_ms") && len(event.Map()) == 1 ||
		(status == "BEGIN" || status == "END") && has("id") && (has("event_count") || has("data_collections")) ||
		(has("ddl") || has("tableChanges")) && has("source")
}

func (e *envelope) forgetUnchanged() {
	for _, c := range e.after {
		c.isUnchanged = false
	}
}

func (e *envelope) appendUnchanged(cells []Cell, row int32) []Cell {
	for _, c := range e.after {
		if c.isUnchanged {
			cells = append(cells, Cell{row, c.index})
		}
	}
	return cells
}
