package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/proto"
)

// A protoFileParser reads records that first say which of a file's messages they are.
type protoFileParser struct {
	file    *proto.File
	tree    *jsonParser
	only    string // the message that the source names, if any
	parsers map[*proto.Message]*protoParser
	last    *protoParser
}

func (p *protoFileParser) parse(data string, row int32) error {
	m, data := p.file.CutIndexes(data)
	if m == nil {
		return errors.New("the record's message indexes name no message of its schema")
	}
	if p.last == nil || p.last.message != m {
		if p.only != "" && !strings.HasSuffix("."+m.Name, "."+p.only) {
			return fmt.Errorf("the record is a %s, and the source's message is %s", m.Name, p.only)
		}
		if p.parsers == nil {
			p.parsers = map[*proto.Message]*protoParser{}
		}
		if p.parsers[m] == nil {
			p.parsers[m] = newProtoParser(m, &p.tree.root, p.tree)
		}
		p.last = p.parsers[m]
	}
	return p.last.parse(data, row)
}

// A protoParser reads one type of message: it notes the wanted fields in one pass, and then stores them.
type protoParser struct {
	message  *proto.Message
	tree     *jsonParser
	whole    *node     // if the message is a well-known value, which is read by way of its JSON
	asJSON   []*column // that read all of a record
	byNumber [128]*protoSlot
	slots    []*protoSlot
	absent   []*column
	scratch  []byte
}

type protoSlot struct {
	field  *proto.Field
	tag    uint64
	plain  bool // one occurrence with its tag is its value
	stores []protoStore
	below  []*column

	value proto.Value // in the message at hand
	seen  int
}

type protoAction uint8

const (
	protoConvert protoAction = iota // by way of JSON, to the column
	protoInside                     // by way of JSON, to the columns under the node
	protoCount
	protoText
	protoSymbol
	protoDouble
	protoTimestamp
	protoMessage
)

type protoStore struct {
	action protoAction
	column *column
	node   *node
	parser *protoParser
}

func newProtoParser(m *proto.Message, n *node, tree *jsonParser) *protoParser {
	p := &protoParser{message: m, tree: tree}
	if n == &tree.root {
		p.asJSON = n.columns
	}
	if m.IsValue {
		p.whole = n
		return p
	}
	for _, child := range n.children {
		f := protoField(m, child.key)
		if f == nil {
			p.absent = append(p.absent, child.below()...)
			continue
		}
		slot := p.slotOf(f)
		slot.below = append(slot.below, child.below()...)
		for _, c := range child.columns {
			slot.stores = append(slot.stores, protoStore{action: protoActionFor(f, c), column: c})
		}
		switch {
		case len(child.children) == 0:
		case f.Message != nil && !f.IsRepeated:
			slot.stores = append(slot.stores, protoStore{action: protoMessage, parser: newProtoParser(f.Message, child, tree)})
		default:
			slot.stores = append(slot.stores, protoStore{action: protoInside, node: child})
		}
	}
	return p
}

func (p *protoParser) slotOf(f *proto.Field) *protoSlot {
	if i := slices.IndexFunc(p.slots, func(s *protoSlot) bool { return s.field == f }); i >= 0 {
		return p.slots[i]
	}
	slot := &protoSlot{field: f, tag: protowire.EncodeTag(f.Number, f.Wire)}
	if slot.plain = !f.IsRepeated && !f.HasRivals() && int(f.Number) < len(p.byNumber); slot.plain {
		p.byNumber[f.Number] = slot
	}
	p.slots = append(p.slots, slot)
	return slot
}

func protoField(m *proto.Message, name string) *proto.Field {
	i := slices.IndexFunc(m.Fields, func(f *proto.Field) bool { return f.Name == name })
	if i < 0 {
		i = slices.IndexFunc(m.Fields, func(f *proto.Field) bool { return f.JSONName == name })
	}
	if i < 0 {
		return nil
	}
	return m.Fields[i]
}

func protoActionFor(f *proto.Field, c *column) protoAction {
	_, isWhole := f.Int(proto.Value{})
	switch {
	case f.IsRepeated:
	case f.Kind == protoreflect.StringKind && c.Type == vec.String:
		return protoText
	case f.Kind == protoreflect.EnumKind && c.Type == vec.String && len(c.nulls) == 0:
		return protoSymbol
	case f.Message != nil && f.Message.Name == proto.Timestamp && c.Type == vec.Time:
		return protoTimestamp
	case f.Kind == protoreflect.EnumKind && c.Type == vec.Int, f.Kind == protoreflect.BoolKind && c.Type == vec.Bool:
		return protoCount
	case !c.takesNumbers():
	case isWhole && f.Kind != protoreflect.BoolKind && c.countsWholeNumbers():
		return protoCount
	case f.Kind == protoreflect.DoubleKind && c.Type == vec.Float:
		return protoDouble
	}
	return protoConvert
}

func protoLacks(m *proto.Message, path []string) (step string, known []string, ok bool) {
	switch {
	case len(path) == 0 || m != nil && m.IsValue:
		return "", nil, false
	case m == nil:
		return path[0], nil, true
	}
	if f := protoField(m, path[0]); f != nil {
		if f.IsRepeated {
			return "", nil, false
		}
		return protoLacks(f.Message, path[1:])
	}
	for _, f := range m.Fields {
		known = append(known, f.Name)
	}
	return path[0], known, true
}
