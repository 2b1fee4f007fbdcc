package format

import (
	"errors"
	"fmt"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/format/registry"
)

func keyOf(in *record.Batch, row int32) []byte {
	if len(in.Keys) == 0 {
		return nil
	}
	return in.Keys[row]
}

// A keyParser reads fields from within records' keys.
type keyParser struct {
	kind       Kind // empty if each key has to show it
	json       *jsonParser
	binary     *binaryParser // nil if the program has no binary formats
	registered *schemaCache
}

// newKeyParser takes an empty kind for Debezium's keys, which are JSON or Avro whatever the values are.
func (s *Spec) newKeyParser(d *Decoder, kind Kind, columns []*column, pathOf func(*column) []string) *keyParser {
	p := &keyParser{kind: kind, json: newJSONParser(&d.arena, columns, pathOf), registered: d.newSchemaCache(kind)}
	p.json.takesArrays, p.registered.ofKeys = true, true
	if kind == "" {
		p.registered.kind = Avro
	}
	if kind != JSON {
		keys := &Spec{Config: Config{Kind: p.registered.kind}, schema: schema{framed: true}}
		p.binary = s.newBinaryParser(keys, p.json, &d.arena, p.registered)
	}
	return p
}

func (p *keyParser) parse(key string, row int32) error {
	_, rest, hasHeader := registry.CutHeader(key)
	switch {
	case p.kind == JSON && hasHeader, p.kind == "" && hasHeader && looksLikeJSON(rest):
		return p.json.parse(rest, row)
	case p.kind == JSON, p.kind == "" && !hasHeader:
		return p.json.parse(key, row)
	case !p.registered.registry.IsSet():
		return errors.New("it needs a schema; set WEIR_SCHEMA_REGISTRY_URL")
	}
	if err := p.binary.parse(key, row); err != nil {
		return fmt.Errorf("as %s: %w", p.registered.kind, err)
	}
	return nil
}
