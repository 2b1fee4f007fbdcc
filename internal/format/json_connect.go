package format

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/format/connect"
)

// Kafka Connect wraps each value as {"schema":…,"payload":…}. The schema is most of the bytes, and hardly ever changes.
// So it is parsed once, and gets a parser for its payloads. A later record is known by comparing its start.

// maxConnectSchemas is how many schemas a worker remembers for one source.
const maxConnectSchemas = 256

var errNullPayload = errors.New("the record's payload is null")

// An unwrapper reads the wrapped records of a jsonParser.
type unwrapper struct {
	outer   *jsonParser
	prefix  string // the last record, up to its payload
	last    *connectSchema
	schemas map[string]*connectSchema // nil for a text that is no schema
}

// A connectSchema reads the records of one schema.
type connectSchema struct {
	text    string
	payload *jsonParser
	itself  *jsonParser // for fields such as schema.name; usually nil
}

// cutWrapping returns the members of an object that has a schema, a payload and nothing else, and where the payload starts.
func cutWrapping(text string) (schema, payload string, payloadAt int, ok bool) {
	start := skipSpace(text, 0)
	if peek(text, start) != '{' {
		return "", "", 0, false
	}
	i, more, f := enterContainer(text, start, 0)
	for more {
		var key string
		if key, i, f = readKey(text, i); f != noFault || (key != "schema" || schema != "") && (key != "payload" || payload != "") {
			return "", "", 0, false
		}
		end, f := skipValue(text, i, 1)
		if f != noFault {
			return "", "", 0, false
		}
		if key == "schema" {
			schema = text[i:end]
		} else {
			payload, payloadAt = text[i:end], i
		}
		if i, more, f = nextMember(text, end, '}'); f != noFault {
			return "", "", 0, false
		}
	}
	return schema, payload, payloadAt, f == noFault && schema != "" && payload != "" && skipSpace(text, i) == len(text)
}

// parse reads a record if it is wrapped.
func (u *unwrapper) parse(text string, row int32) (isWrapped bool, err error) {
	if rest, ok := strings.CutPrefix(text, u.prefix); ok && u.prefix != "" && strings.HasSuffix(rest, "}") {
		if u.last.parse(rest[:len(rest)-1], row) == nil {
			return true, nil
		}
		clearNulls(u.outer.columns, row)
	}
	if strings.HasPrefix(text, `{"schema":"`) {
		return false, nil // a version's name, as other producers write it
	}
	schema, payload, payloadAt, ok := cutWrapping(text)
	if !ok {
		return false, nil
	}
	found := u.find(schema)
	if found == nil {
		return false, nil
	}
	if strings.Contains(text[:payloadAt], `"schema"`) {
		u.prefix, u.last = strings.Clone(text[:payloadAt]), found
	}
	return true, found.parse(payload, row)
}

func (s *connectSchema) parse(payload string, row int32) error {
	if payload == "null" {
		return errNullPayload
	}
	if s.itself != nil {
		if err := s.itself.parse(s.text, row); err != nil {
			return err
		}
	}
	return s.payload.parse(payload, row)
}

func (u *unwrapper) find(text string) *connectSchema {
	if known, ok := u.schemas[text]; ok {
		return known
	}
	if u.schemas == nil || len(u.schemas) == maxConnectSchemas {
		u.schemas = map[string]*connectSchema{}
	}
	text = strings.Clone(text)
	var found *connectSchema
	if t := connect.Parse(text); t != nil || text == "null" {
		found = u.compile(text, t)
	}
	u.schemas[text] = found
	return found
}

// compile finds the fields in the payload. A path may also spell the wrapping out, as payload.id does.
func (u *unwrapper) compile(text string, t *connect.Type) *connectSchema {
	outer := u.outer
	s := &connectSchema{text: text, payload: outer.sibling()}
	for i, c := range outer.columns {
		path, into := outer.paths[i], s.payload
		if startsAtWrapping(path) && (outer.spellsWrapping || t.At(path[0]) == nil) {
			if path[0] == "schema" {
				if s.itself == nil {
					s.itself = outer.sibling()
				}
				into = s.itself
			}
			path = path[1:]
		}
		if n := into.add(c, path); into == s.payload && c.needsSchema(t.At(path...)) {
			n.logical = t.At(path...)
		}
	}
	return s
}

func startsAtWrapping(path []string) bool {
	return len(path) > 0 && (path[0] == "payload" || path[0] == "schema")
}

// spellsWrapping reports whether all the declared fields do, so that none can mean a column that is called payload.
func (s *Spec) spellsWrapping() bool {
	return !slices.ContainsFunc(s.fields, func(f field) bool { return f.inValue() && !startsAtWrapping(f.path) })
}

// sibling returns a parser without columns for a part of a record.
func (p *jsonParser) sibling() *jsonParser {
	return &jsonParser{arena: p.arena, padded: p.padded, takesArrays: true}
}
