package format

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/connect"
	"github.com/weir/weir/internal/format/registry"
)

// GuessTopic works out a source from the first values of each of a topic's partitions, and some of its keys.
func GuessTopic(topic string, partitions [][]string, keys []string, schemas *registry.Client) (*Guess, error) {
	framed := newUnframer(schemas, func(id uint32) (*registry.Schema, error) { return schemas.Schema(topic, id, time.Now()) })
	for _, values := range partitions {
		for i := range values {
			values[i] = framed.unframe(values[i])
		}
	}
	g, err := guessValues(slices.Concat(partitions...), framed.logical...)
	if framed.failure != nil && (err != nil || g.Kind != JSON) {
		return nil, framed.failure
	} else if err != nil {
		return nil, err
	}
	if g.Kind == JSON {
		g.Kind = framed.kind
	}
	// A partition has a watermark of its own, so the step back from one to the next is no disorder.
	if len(partitions) > 1 && slices.ContainsFunc(g.Columns, func(c *GuessedColumn) bool { return c.Disorder > 0 }) {
		g.measureDisorder(partitions)
	}
	g.takeKeys(keys, newUnframer(schemas, func(id uint32) (*registry.Schema, error) { return schemas.KeySchema(topic, id, time.Time{}) }))
	return g, nil
}

// takeKeys looks into a topic's keys, if they are all objects.
func (g *Guess) takeKeys(keys []string, framed *unframer) {
	for i := range keys {
		keys[i] = framed.unframe(keys[i])
	}
	var names []string
	if len(keys) > 0 && len(jsonObjects(keys)) == len(keys) {
		if ofKeys, err := guessValues(keys, framed.logical...); err == nil && g.isDebezium {
			for _, c := range ofKeys.Columns {
				if !strings.HasPrefix(c.Name, "__dbz__") { // which a router adds
					names = append(names, c.Name)
				}
			}
		} else if err == nil && g.Kind.isIn(treeKinds) && len(g.Columns) > 0 {
			g.addKeyColumns(ofKeys, framed.kind)
		}
	}
	if g.isDebezium {
		g.guessKey(names)
	}
}

func guessValues(values []string, schemas ...*connect.Type) (*Guess, error) {
	g := &Guess{Config: Config{Kind: JSON, TimeField: -1}, schemas: schemas}
	if !isBinary(values) {
		g.guessEncoding(values)
	}
	return g.read(values)
}

// measureDisorder takes each column's disorder from the partition where it is greatest.
func (g *Guess) measureDisorder(partitions [][]string) {
	for _, c := range g.Columns {
		c.Disorder = 0
	}
	for _, values := range partitions {
		part, err := guessValues(values)
		for i := 0; err == nil && i < len(part.Columns); i++ {
			own := part.Columns[i]
			if at := slices.IndexFunc(g.Columns, func(c *GuessedColumn) bool { return c.Name == own.Name }); at >= 0 {
				g.Columns[at].Disorder = max(g.Columns[at].Disorder, own.Disorder)
			}
		}
	}
}

// A jsonWriter appends a binary value as JSON.
type jsonWriter func(dst []byte, data string) (_ []byte, ok bool)

// An unframer turns the values that start with the Schema Registry's header into JSON.
type unframer struct {
	schemas *registry.Client
	find    func(id uint32) (*registry.Schema, error)
	logical []*connect.Type // of the Avro schemas that Kafka Connect has written
	kind    Kind
	writers map[uint32]jsonWriter // nil for an ID that has failed
	failure error                 // the first
}

func newUnframer(schemas *registry.Client, find func(id uint32) (*registry.Schema, error)) *unframer {
	return &unframer{schemas: schemas, find: find, kind: JSON, writers: map[uint32]jsonWriter{}}
}

// unframe returns other values, and those that it cannot read, as they are.
func (u *unframer) unframe(value string) string {
	id, data, ok := registry.CutHeader(value)
	if !ok {
		return value
	} else if looksLikeJSON(data) && gjson.Valid(data) {
		return data
	}
	write, known := u.writers[id]
	if !known && (u.failure == nil || len(u.writers) < 3) { // each unknown ID costs a wait
		var err error
		write, err = u.writerFor(id)
		u.writers[id], u.failure = write, cmp.Or(u.failure, err)
	}
	if write != nil {
		if text, ok := write(nil, data); ok {
			return string(text)
		}
	}
	return value
}

func (u *unframer) writerFor(id uint32) (jsonWriter, error) {
	if !u.schemas.IsSet() {
		return nil, fmt.Errorf("its records name their schemas by ID: %w", registry.ErrNotSet)
	}
	schema, err := u.find(id)
	if err != nil || schema.Kind == registry.JSON {
		return nil, err
	}
	if schema.Kind == registry.Avro {
		parsed, err := parseAvro(schema)
		if err != nil {
			return nil, fmt.Errorf("schema %d cannot be used: %w", id, err)
		}
		u.kind = Avro
		logical := connectTypeOf(parsed.Root).WithoutDocuments()
		hasLogical := logical.HasLogical()
		u.logical = append(u.logical, logical)
		return func(dst []byte, data string) ([]byte, bool) {
			dst, end := parsed.Root.AppendJSON(dst, data, 0)
			if end == len(data) && hasLogical {
				dst = logical.AppendPlain(nil, vec.AsString(dst))
			}
			return dst, end == len(data)
		}, nil
	}
	file, err := compileProto(schema)
	if err != nil {
		return nil, fmt.Errorf("schema %d cannot be used: %w", id, err)
	}
	u.kind = Protobuf
	return func(dst []byte, data string) ([]byte, bool) {
		if m, data := file.CutIndexes(data); m != nil {
			return m.AppendJSON(dst, data)
		}
		return dst, false
	}, nil
}
