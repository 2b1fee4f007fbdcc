package format

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/weir/weir/internal/format/avro"
	"github.com/weir/weir/internal/format/proto"
)

const maxSchemaBytes = 4 << 20

// A schema says how the records of a binary format are to be understood.
type schema struct {
	framed bool // they start with the registry's header
	asJSON bool // they are a sample in JSON, and are encoded first

	// These are unset if the registry has the schemas.
	text    string
	avro    *avro.Schema
	file    *proto.File
	message *proto.Message

	messageName string
}

func (s *schema) appendFromJSON(dst, text []byte) ([]byte, error) {
	if s.avro != nil {
		return s.avro.AppendFromJSON(dst, text)
	}
	return s.message.AppendFromJSON(dst, text)
}

func (s *Spec) isBinary() bool { return s.Kind == Avro || s.Kind == Protobuf }

// NeedsRegistry reports whether the records of the source's topic cannot be read without one.
func (s *Spec) NeedsRegistry() bool {
	readsKeys := slices.ContainsFunc(s.fields, func(f field) bool { return f.needed && f.metadata == recordKeyPart })
	return s.lacksSchema() && !s.isOpaque() || readsKeys && s.Keys.Kind != "" && s.keys.lacksSchema()
}

func (s *Spec) lacksSchema() bool { return s.isBinary() && s.Schema == "" }

func (s *Spec) compileSchema(p *problems) {
	s.schema = schema{framed: s.Framing == "registry" || s.Schema == "", messageName: s.Message}
	switch {
	case s.Framing != "" && s.Framing != "registry" && s.Framing != "none":
		p.add("framing", -1, "unknown framing %q%s", s.Framing, choices(s.Framing, []string{"registry", "none"}))
	case s.Framing == "none" && s.Schema == "":
		p.add("framing", -1, "records without the registry's header do not say what their schema is; name its file in schema")
	}
	if s.Schema == "" {
		return
	}
	if err := s.loadSchema(); err != nil {
		p.add("schema", -1, "cannot use the schema: %v", err)
		return
	}
	if s.Kind == Protobuf && !s.findMessage(p) {
		return
	}
	for i := range s.fields {
		if f := &s.fields[i]; f.inValue() {
			if step, known, ok := s.schema.lacks(s.recordPath(f)); ok && len(known) > 0 {
				p.add("from", i, "the schema has no field %q%s", step, choices(step, known))
			} else if ok {
				p.add("from", i, "the schema has no field %q, as what it would be in has no parts", step)
			}
		}
	}
}

func (s *Spec) loadSchema() (err error) {
	own := &s.schema
	if own.text, err = readSchemaFile(s.Schema); err != nil {
		return err
	}
	if s.Kind == Avro {
		own.avro, err = avro.Parse(own.text)
		return err
	}
	// An import is relative to the root of a tree of files, which is the schema's folder or one above it.
	own.file, err = proto.Compile(filepath.Base(s.Schema), func(name string) (string, error) {
		dir, err := filepath.Abs(filepath.Dir(s.Schema))
		for err == nil && filepath.IsLocal(name) {
			if text, err := readSchemaFile(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
				return text, err
			}
			if dir == filepath.Dir(dir) {
				break
			}
			dir = filepath.Dir(dir)
		}
		return "", fs.ErrNotExist
	})
	return err
}

func readSchemaFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxSchemaBytes+1))
	if len(text) > maxSchemaBytes {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxSchemaBytes>>20)
	}
	return trimLine(string(text)), err
}

func (s *Spec) findMessage(p *problems) bool {
	own := &s.schema
	found, names := own.file.Find(s.Message)
	switch {
	case s.Message == "" && len(own.file.Messages) == 1:
		found = own.file.Messages[0]
	case s.Message == "":
		p.add("schema", -1, "the schema has several messages; set message to one of %s", quoteList(names))
	case found == nil:
		p.add("message", -1, "the schema has no message %q%s", s.Message, choices(s.Message, names))
	}
	own.message = found
	return found != nil
}

// lacks returns the first step of a path that the schema does not have, and the names that it has there.
func (s *schema) lacks(path []string) (step string, known []string, ok bool) {
	if s.avro != nil {
		return avroLacks(s.avro.Root, path)
	}
	return protoLacks(s.message, path)
}
