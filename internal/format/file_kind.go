package format

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/avro"
	"github.com/weir/weir/internal/format/orc"
	"github.com/weir/weir/internal/format/parquet"
	"github.com/weir/weir/internal/format/registry"
)

const (
	zipMagic   = "PK\x03\x04"
	excelMagic = "\xD0\xCF\x11\xE0"
)

// open sees from the file's first bytes what it is, and readies the way to cut it.
func (f *File) open(r io.Reader) error {
	buffered := bufio.NewReader(r) // larger reads pass it by
	head, err := peekHead(buffered)
	switch kind := f.spec.Kind; {
	case err != nil:
		return err
	case strings.HasPrefix(head, parquet.Magic) && (kind == Parquet || kind == JSON) && f.spec.openColumnar != nil:
		return f.spec.openColumnar(f, Parquet, r, buffered)
	case (strings.HasPrefix(head, orc.Magic) && kind == ORC || orc.Starts(head) && kind == JSON) && f.spec.openColumnar != nil:
		return f.spec.openColumnar(f, ORC, r, buffered)
	case strings.HasPrefix(head, avro.Magic) && (kind == Avro || kind == JSON) && f.spec.openContainer != nil:
		return f.spec.openContainer(f, buffered)
	case strings.HasPrefix(head, parquet.Magic+"\x15"):
		return fmt.Errorf("it is a Parquet file, and the source's format is %s", kind)
	case orc.Starts(head):
		return fmt.Errorf("it is an ORC file, and the source's format is %s", kind)
	case strings.HasPrefix(head, avro.Magic):
		return fmt.Errorf("it is an Avro file, and the source's format is %s", kind)
	case strings.HasPrefix(head, zipMagic), strings.HasPrefix(head, excelMagic):
		return errors.New("it is a workbook or a zip archive; save the sheet as CSV, or unpack it")
	case kind == Parquet:
		return errors.New("it is not a Parquet file")
	case kind == ORC:
		return errors.New("it is not an ORC file")
	case f.spec.isBinary() && !looksLikeJSON(head):
		return f.openMessages(buffered, head)
	case f.spec.lacksSchema():
		return fmt.Errorf("it is JSON, and the source's format is %s; to have it converted, name the source's schema file in schema", kind)
	}
	f.spec.schema.asJSON = f.spec.isBinary()
	return f.openText(buffered)
}

// peekHead returns what one read gives. It waits for more only if that may be the start of a binary file.
func peekHead(r *bufio.Reader) (string, error) {
	for want := 1; ; want = r.Buffered() + 1 {
		_, err := r.Peek(want)
		head, _ := r.Peek(r.Buffered())
		undecided := slices.ContainsFunc([]string{parquet.Magic, orc.Magic + "\x00", avro.Magic, zipMagic, excelMagic}, func(magic string) bool {
			return len(head) < len(magic) && strings.HasPrefix(magic, string(head))
		})
		if errors.Is(err, io.EOF) {
			return string(head), nil
		} else if err != nil || !undecided {
			return string(head), err
		}
	}
}

func looksLikeJSON(head string) bool {
	head = strings.TrimPrefix(head, byteOrderMark)
	first := peek(head, skipSpace(head, 0))
	return (first == '{' || first == '[') && !strings.ContainsFunc(head, func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\r\n", r) })
}

func (f *File) openMessages(r io.Reader, head string) error {
	if head != "" && f.spec.Kind == Avro {
		return errors.New("it is neither an Avro container file nor JSON")
	}
	f.reader, f.cut, f.needsRegistry = r, f.cutDelimited, head != "" && f.spec.lacksSchema()
	return nil
}

// CheckRegistry fails if the file's records need a Schema Registry, and the client has none.
func (f *File) CheckRegistry(client *registry.Client) error {
	if f.needsRegistry && !client.IsSet() {
		return errors.New("its messages need a schema; name the source's file in schema, or set WEIR_SCHEMA_REGISTRY_URL")
	}
	return nil
}

// cutDelimited cuts records that each follow their length as a varint.
func (f *File) cutDelimited(b *Block) (used int, err error) {
	for used < len(b.data) {
		size, n := binary.Uvarint(b.data[used:])
		if n < 0 || size > MaxRecordBytes+1 {
			return used, fmt.Errorf("message %d has more than 16 MiB, or the messages do not each follow their length", f.line)
		}
		end := used + n + int(size)
		if n == 0 || end > len(b.data) {
			if f.atEnd {
				err = fmt.Errorf("message %d is cut short, or the messages do not each follow their length", f.line)
			}
			break
		}
		b.values, b.lines = append(b.values, b.data[used+n:end:end]), append(b.lines, f.line)
		used, f.line = end, f.line+1
	}
	return used, err
}

// A generator is a reader of what a function appends, up to the first time that it appends nothing.
type generator struct {
	generate func(dst []byte) ([]byte, error)
	buffer   []byte
	unread   bytes.Reader
}

func (g *generator) Read(p []byte) (_ int, err error) {
	if g.unread.Len() == 0 {
		if g.buffer, err = g.generate(g.buffer[:0]); err != nil {
			return 0, err
		}
		g.unread.Reset(g.buffer)
	}
	return g.unread.Read(p)
}

func (f *File) openContainer(r io.Reader) error {
	container, err := avro.OpenContainer(r)
	if err != nil {
		return err
	}
	asJSON := f.spec.Kind == JSON
	if f.spec.charset = (charset{}); !asJSON {
		f.spec.schema, f.cut = schema{avro: container.Schema, text: container.Schema.Text}, f.cutDelimited
	}
	var plain []byte
	if t := connectTypeOf(container.Schema.Root).WithoutDocuments(); len(f.spec.fields) == 0 && t.HasLogical() {
		f.logical = t
	}
	f.reader = &generator{generate: func(dst []byte) ([]byte, error) {
		for len(dst) < blockBytes/2 {
			record, err := container.Next()
			switch {
			case errors.Is(err, io.EOF):
				return dst, nil
			case err != nil:
				return nil, err
			case asJSON && f.logical != nil:
				plain, _ = container.Schema.Root.AppendJSON(plain[:0], record, 0)
				dst = append(f.logical.AppendPlain(dst, vec.AsString(plain)), '\n')
			case asJSON:
				dst, _ = container.Schema.Root.AppendJSON(dst, record, 0) // what breaks off is rejected
				dst = append(dst, '\n')
			default:
				record = record[:min(len(record), MaxRecordBytes+1)]
				dst = append(binary.AppendUvarint(dst, uint64(len(record))), record...)
			}
		}
		return dst, nil
	}}
	return nil
}
