package orc

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// The metadata is Protobuf. The numbers of its fields are those of orc_proto.proto.

type footer struct {
	stripes []stripePlace // still to come
	types   []fileType    // by column, each before its children
	// isJulian says that days before 15 October 1582 are counted as Java's old calendar names them.
	isJulian bool
	isOfJava bool
}

type stripePlace struct{ offset, indexSize, dataSize, footerSize, rows uint64 }

type fileType struct {
	kind     kind
	children []uint64
	names    []string
	scale    uint64
}

// A stripe says where its streams are, and how they are encoded.
type stripe struct {
	streams   map[streamID]span
	encodings []encoding // by column
	zone      string     // of the writer
}

type streamID struct{ column, kind uint64 }

// The kinds of stream.
const (
	presentStream, dataStream, lengthStream, dictionaryStream, secondaryStream = 0, 1, 2, 3, 5
)

type span struct{ offset, size uint64 }

type encoding struct {
	isDictionary, isV2 bool
	dictionarySize     uint64
}

var errMetadata = errors.New("its metadata is malformed")

// walk visits a message's fields. A field has a number or bytes.
func (s *source) walk(message []byte, visit func(field protowire.Number, n uint64, b []byte)) {
	for len(message) > 0 && s.err == nil {
		field, wire, size := protowire.ConsumeField(message)
		if size < 0 {
			s.fail(errMetadata)
			return
		}
		_, _, tagSize := protowire.ConsumeTag(message)
		switch wire {
		case protowire.VarintType:
			n, _ := protowire.ConsumeVarint(message[tagSize:])
			visit(field, n, nil)
		case protowire.BytesType:
			b, _ := protowire.ConsumeBytes(message[tagSize:])
			visit(field, 0, b)
		}
		message = message[size:]
	}
}

// numbers returns the first fields of a message, by their numbers.
func (s *source) numbers(message []byte) (all [8]uint64) {
	s.walk(message, func(field protowire.Number, n uint64, _ []byte) {
		if int(field) < len(all) {
			all[field] = n
		}
	})
	return all
}

// appendRepeated appends a field that may be packed.
func (s *source) appendRepeated(dst []uint64, n uint64, packed []byte) []uint64 {
	if packed == nil {
		return append(dst, n)
	}
	for len(packed) > 0 {
		n, size := protowire.ConsumeVarint(packed)
		if size < 0 {
			s.fail(errMetadata)
			break
		}
		dst, packed = append(dst, n), packed[size:]
	}
	return dst
}

func (f *File) readTail() error {
	last := f.readAt(nil, span{f.size - 1, 1})
	if f.err != nil {
		return f.err
	}
	start := f.size - 1 - uint64(last[0])
	var footerSize uint64
	var version []uint64
	hasMagic := false
	f.walk(f.readAt(nil, span{start, uint64(last[0])}), func(field protowire.Number, n uint64, b []byte) {
		switch field {
		case 1:
			footerSize = n
		case 2:
			f.codec = codec(n)
		case 3:
			f.blockSize = n
		case 4:
			version = f.appendRepeated(version, n, b)
		case 8000:
			hasMagic = string(b) == Magic
		}
	})
	switch {
	case f.err != nil || footerSize == 0 || !hasMagic && len(version) == 0:
		return errors.New("it does not end with a postscript")
	case len(version) > 0 && version[0] != 0:
		return unsupported{fmt.Errorf("the ORC file has the format's unstable version %d; write it as version 0.12", version[0])}
	case f.blockSize > maxBlockBytes:
		return fmt.Errorf("its blocks have more than %d MiB", maxBlockBytes>>20)
	case f.blockSize == 0:
		f.blockSize = 256 << 10
	}
	if err := f.codec.check(); err != nil {
		return err
	}
	return f.readFooter(f.readMetadata(span{start - footerSize, footerSize}))
}

func (s *source) readMetadata(at span) (message []byte) {
	for in := s.open(at); in.fill(); in.unread = nil {
		if message = append(message, in.unread...); len(message) > maxMetadataBytes {
			s.fail(fmt.Errorf("its metadata has more than %d MiB", maxMetadataBytes>>20))
		}
	}
	return message
}

func (f *File) readFooter(message []byte) error {
	const javaWriter, unknownCalendar, julianCalendar = 0, 0, 1
	var rows, inStripes, writer, calendar uint64
	f.walk(message, func(field protowire.Number, n uint64, b []byte) {
		switch field {
		case 3:
			p := f.numbers(b)
			f.stripes, inStripes = append(f.stripes, stripePlace{p[1], p[2], p[3], p[4], p[5]}), inStripes+p[5]
		case 4:
			f.types = append(f.types, f.readType(b))
		case 6:
			rows = n
		case 9:
			writer = n
		case 10:
			f.fail(unsupported{errors.New("the ORC file has encrypted columns, which Weir cannot read")})
		case 11:
			calendar = n
		}
	})
	f.isOfJava = writer == javaWriter
	f.isJulian = calendar == julianCalendar || calendar == unknownCalendar && f.isOfJava
	switch {
	case f.err != nil:
		return f.err
	case rows != inStripes:
		return fmt.Errorf("it has %d rows, and its stripes have %d", rows, inStripes)
	case !f.typesFormTree():
		return errors.New("its schema is malformed")
	}
	return nil
}

func (f *File) readType(message []byte) (t fileType) {
	f.walk(message, func(field protowire.Number, n uint64, b []byte) {
		switch field {
		case 1:
			t.kind = kind(n)
		case 2:
			t.children = f.appendRepeated(t.children, n, b)
		case 3:
			t.names = append(t.names, string(b))
		case 6:
			t.scale = n
		}
	})
	return t
}

func (f *File) typesFormTree() bool {
	hasParent := make([]bool, len(f.types))
	for i, t := range f.types {
		for _, child := range t.children {
			if child <= uint64(i) || child >= uint64(len(f.types)) || hasParent[child] {
				return false
			}
			hasParent[child] = true
		}
		wanted, isFixed := map[kind]int{listKind: 1, mapKind: 2, structKind: len(t.names)}[t.kind]
		if isFixed && len(t.children) != wanted {
			return false
		}
	}
	return len(f.types) > 0
}

func (f *File) readStripe(p stripePlace) stripe {
	s, offset := stripe{streams: map[streamID]span{}}, p.offset
	f.walk(f.readMetadata(span{p.offset + p.indexSize + p.dataSize, p.footerSize}), func(field protowire.Number, _ uint64, b []byte) {
		switch field {
		case 1:
			n := f.numbers(b)
			s.streams[streamID{column: n[2], kind: n[1]}], offset = span{offset, n[3]}, offset+n[3]
		case 2:
			n := f.numbers(b)
			s.encodings = append(s.encodings, encoding{isDictionary: n[1]&1 != 0, isV2: n[1]&2 != 0, dictionarySize: n[2]})
		case 3:
			s.zone = string(b)
		}
	})
	if len(s.encodings) < len(f.types) {
		f.fail(errMetadata)
	}
	return s
}
