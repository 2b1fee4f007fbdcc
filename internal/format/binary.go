package format

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/avro"
	"github.com/weir/weir/internal/format/proto"
	"github.com/weir/weir/internal/format/registry"
)

// A value of a binary format means what its JSON would. The common pairs of its type and a field's have
// shortcuts, and all others are written as JSON and read from there, so both formats take the same values.

// decodeBinary is Decode for records in which every byte counts.
func (d *Decoder) decodeBinary(in *record.Batch) {
	out := &d.decoded
	for i, value := range in.Values {
		row, err := int32(i), ErrTooLarge
		if len(value) == 0 && (value == nil || !d.binary.takesEmpty) {
			out.Skipped++
			continue
		}
		if len(value) <= MaxRecordBytes {
			err = d.binary.parse(vec.AsString(value), row)
		}
		if err == nil && (len(d.metadata) > 0 || d.eventTime == nil || d.eventTime.vector.HasNulls()) {
			err = d.finish(in, row)
		}
		if err != nil {
			out.Failures.Add(row, err)
			continue
		}
		out.Rows = append(out.Rows, row)
	}
}

// A binaryParser finds each record's schema, and has the parser for that read it.
type binaryParser struct {
	schema     *schema
	kind       Kind
	tree       *jsonParser
	own        parser // for the source's own schema, if it has one
	registered *schemaCache
	takesEmpty bool
	encoded    []byte
	arena      *vec.Arena
}

func newBinaryParser(s *Spec, tree *jsonParser, arena *vec.Arena, registered *schemaCache) *binaryParser {
	p := &binaryParser{schema: &s.schema, kind: s.Kind, tree: tree, arena: arena, registered: registered}
	p.takesEmpty = s.Kind == Protobuf && !s.schema.framed && !s.schema.asJSON
	registered.compile = p.compile
	switch own := &s.schema; {
	case own.avro != nil:
		p.own = newAvroParser(own.avro, tree)
	case own.file != nil && own.framed && !own.asJSON:
		p.own = &protoFileParser{file: own.file, tree: tree, only: own.messageName}
	case own.file != nil:
		p.own = newProtoParser(own.message, &tree.root, tree)
	}
	return p
}

func (p *binaryParser) parse(data string, row int32) (err error) {
	if p.schema.asJSON {
		if p.encoded, err = p.schema.appendFromJSON(p.encoded[:0], vec.AsBytes(data)); err != nil {
			return fmt.Errorf("the JSON does not fit the schema: %w", err)
		}
		return p.own.parse(p.arena.Keep(p.encoded), row)
	}
	id, rest, hasHeader := registry.CutHeader(data)
	switch {
	case !p.schema.framed:
		if err = p.own.parse(data, row); err != nil && hasHeader && errors.Is(err, errNotOfSchema) {
			err = fmt.Errorf("%w; if it starts with a schema's ID, set framing: registry", err)
		}
		return err
	case !hasHeader:
		return fmt.Errorf("%s lacks the Schema Registry's header, which is the magic byte 0 and a schema's ID", quote(data))
	case p.own != nil:
		return p.own.parse(rest, row)
	}
	parser, err := p.registered.find(id)
	if err != nil {
		return err
	}
	return parser.parse(rest, row)
}

var errNotOfSchema = errors.New("the record does not fit its schema")

func (p *binaryParser) compile(s *registry.Schema) (parser, error) {
	if p.kind == Avro {
		parsed, err := parseAvro(s)
		if err != nil {
			return nil, err
		}
		return newAvroParser(parsed, p.tree), nil
	}
	file, err := compileProto(s)
	return &protoFileParser{file: file, tree: p.tree, only: p.schema.messageName}, err
}

func parseAvro(s *registry.Schema) (*avro.Schema, error) {
	var references []string
	for _, r := range s.References {
		references = append(references, r.Text)
	}
	return avro.Parse(s.Text, references...)
}

func compileProto(s *registry.Schema) (*proto.File, error) {
	const name = "(schema)"
	return proto.Compile(name, func(wanted string) (string, error) {
		for _, r := range append([]registry.Reference{{Name: name, Text: s.Text}}, s.References...) {
			if r.Name == wanted {
				return r.Text, nil
			}
		}
		return "", fs.ErrNotExist
	})
}

// A schemaCache is one worker's parsers, by the IDs of their schemas.
type schemaCache struct {
	registry *registry.Client
	kind     Kind
	ofKeys   bool
	compile  func(*registry.Schema) (parser, error) // nil if a record explains itself

	topic string    // of the batch at hand
	read  time.Time // when its decoding began

	last    *cachedSchema
	known   map[uint32]*cachedSchema
	unknown map[uint32]error // in this batch; the IDs may be given out before the next
}

type cachedSchema struct {
	id     uint32
	parser parser
	err    error
}

func (c *schemaCache) startBatch(in *record.Batch) {
	c.topic, c.read = in.Topic, time.Now()
	clear(c.unknown)
}

// follow takes up another cache's registry and batch.
func (c *schemaCache) follow(other *schemaCache) {
	if !c.read.Equal(other.read) {
		clear(c.unknown)
	}
	c.registry, c.kind, c.topic, c.read = other.registry, other.kind, other.topic, other.read
}

func (c *schemaCache) find(id uint32) (parser, error) {
	if c.last != nil && c.last.id == id {
		return c.last.parser, c.last.err
	}
	if c.known[id] == nil {
		if c.known == nil {
			c.known, c.unknown = map[uint32]*cachedSchema{}, map[uint32]error{}
		}
		if err := c.unknown[id]; err != nil {
			return nil, err
		}
		lookUp := c.registry.Schema
		if c.ofKeys {
			lookUp = c.registry.KeySchema
		}
		schema, err := lookUp(c.topic, id, c.read)
		if err != nil {
			c.unknown[id] = err
			return nil, err
		}
		c.known[id] = c.load(id, schema)
	}
	c.last = c.known[id]
	return c.last.parser, c.last.err
}

func (c *schemaCache) load(id uint32, schema *registry.Schema) *cachedSchema {
	loaded := &cachedSchema{id: id}
	if kind := Kind(strings.ToLower(schema.Kind.String())); kind != c.kind {
		loaded.err = fmt.Errorf("schema %d is for %s, and the source's format is %s", id, kind, c.kind)
	} else if c.compile != nil {
		if loaded.parser, loaded.err = c.compile(schema); loaded.err != nil {
			loaded.err = fmt.Errorf("schema %d cannot be used: %.300v", id, loaded.err)
		}
	}
	return loaded
}

// cutHeader removes the registry's header from JSON. Such a record needs no schema, so its ID is checked only if there is a registry.
func (c *schemaCache) cutHeader(text string) (_ string, err error) {
	id, rest, ok := registry.CutHeader(text)
	if ok && c.registry.IsSet() {
		_, err = c.find(id)
	}
	return rest, err
}

// below lists the columns at a node and under it.
func (n *node) below() []*column {
	columns := n.columns[:len(n.columns):len(n.columns)]
	for _, child := range n.children {
		columns = append(columns, child.below()...)
	}
	return columns
}

func setNulls(columns []*column, row int32) {
	for _, c := range columns {
		c.vector.SetNull(row)
	}
}

// storeInside fills the columns under a node from its value's JSON, which must last as long as the batch.
func (p *jsonParser) storeInside(n *node, value string, row int32) error {
	n.clear()
	if n.entersAt(value, 0) {
		if _, f := p.walkContainer(n, value, 0, 0); f != noFault {
			return errTooDeep
		}
	}
	return n.storeChildren(row)
}

func (n *node) storeChildren(row int32) error {
	for _, child := range n.children {
		for _, c := range child.columns {
			if err := c.setJSON(row, child.value); err != nil {
				return err
			}
		}
		if err := child.storeChildren(row); err != nil {
			return err
		}
	}
	return nil
}

// takesNumbers reports whether a number may be stored without a look at its text.
func (c *column) takesNumbers() bool {
	for _, text := range c.nulls {
		if _, err := parseFloat(text); err == nil {
			return false
		}
	}
	return true
}

// countsWholeNumbers reports whether a whole number is stored as so many of the column's unit.
func (c *column) countsWholeNumbers() bool {
	return c.Type == vec.Int || c.Type.IsDecimal() || c.Type == vec.Time && c.time.isCount
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }
