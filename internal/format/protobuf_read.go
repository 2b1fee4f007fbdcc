package format

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/data/calendar"
	"github.com/weir/weir/internal/format/proto"
)

func (p *protoParser) parse(data string, row int32) error {
	if p.whole != nil || p.asJSON != nil {
		var ok bool
		if p.scratch, ok = p.message.AppendJSON(p.scratch[:0], data); !ok {
			return p.malformed()
		}
		text := p.tree.arena.Keep(p.scratch)
		for _, c := range p.asJSON {
			if err := c.setJSON(row, text); err != nil {
				return err
			}
		}
		if p.whole != nil {
			return p.tree.storeInside(p.whole, text, row)
		}
	}
	if !p.scan(data) {
		return p.malformed()
	}
	setNulls(p.absent, row)
	for _, s := range p.slots {
		present := s.seen > 0
		if !s.field.IsRepeated && (!s.plain || s.seen > 1) {
			var ok bool
			if s.value, present, ok = s.field.Last(data); !ok {
				return fmt.Errorf("%w: its %s is not encoded as %s", errNotOfSchema, s.field.Name, s.field.Kind)
			}
		} else if !present {
			s.value = s.field.Default
		}
		if !present && s.field.IsNullable {
			setNulls(s.below, row)
			continue
		}
		for i := range s.stores {
			if err := p.store(s, &s.stores[i], data, row); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *protoParser) malformed() error {
	return fmt.Errorf("%w, %s: it is cut short, malformed, or nested more than %d deep", errNotOfSchema, p.message.Name, maxDepth)
}

func (p *protoParser) scan(data string) (ok bool) {
	for _, s := range p.slots {
		s.seen = 0
	}
	for at := 0; at < len(data); {
		tag, value, end := uint64(data[at]), proto.Value{}, 0
		// Most tags take one byte, and so do most lengths.
		switch isShort := tag-8 < 0x80-8; {
		case isShort && tag&7 == 2 && at+1 < len(data) && data[at+1] < 0x80:
			end = at + 2 + int(data[at+1])
			value.Bytes = data[at+2 : min(end, len(data))]
		case isShort && tag&7 == 0:
			value.Bits, end = proto.ReadVarint(data, at+1)
		default:
			tag, end = proto.ReadVarint(data, at)
			value, end = proto.ReadValue(data, end, tag)
		}
		if at = end; uint(end) > uint(len(data)) {
			return false
		}
		if number := tag >> 3; number < uint64(len(p.byNumber)) && p.byNumber[number] != nil {
			s := p.byNumber[number]
			if s.value, s.seen = value, s.seen+1; tag != s.tag {
				s.seen++ // so that it gets a closer look
			}
		}
	}
	return true
}

func (p *protoParser) store(s *protoSlot, to *protoStore, data string, row int32) error {
	switch c, v := to.column, s.value; to.action {
	case protoCount:
		if n, ok := s.field.Int(v); ok && c.counts.has(max(n, -n)) {
			c.vector.Ints[row] = n * c.unit
			return nil
		}
	case protoText:
		if !c.mayBeNull(len(v.Bytes)) && utf8.ValidString(v.Bytes) {
			c.vector.Strings[row] = v.Bytes
			return nil
		}
	case protoSymbol:
		if symbol := s.field.Symbols[int64(int32(v.Bits))]; symbol != "" {
			c.vector.Strings[row] = symbol
			return nil
		}
	case protoDouble:
		if f := math.Float64frombits(v.Bits); isFinite(f) {
			c.vector.Floats[row] = f
			return nil
		}
	case protoTimestamp:
		const second, maxSeconds = int64(time.Second), calendar.NearLimit/int64(time.Second) - 1
		parts, ok := s.field.Message.Parts(v.Bytes)
		if seconds := int64(parts[0].Bits); ok && -maxSeconds <= seconds && seconds <= maxSeconds && parts[1].Bits < uint64(second) {
			c.vector.Ints[row] = seconds*second + int64(parts[1].Bits)
			return nil
		}
	case protoMessage:
		return to.parser.parse(v.Bytes, row)
	}
	var ok bool
	if p.scratch, ok = s.field.AppendJSON(p.scratch[:0], data); !ok {
		return p.malformed()
	}
	value := p.tree.arena.Keep(p.scratch)
	if to.action == protoInside {
		return p.tree.storeInside(to.node, value, row)
	}
	return to.column.setJSON(row, value)
}
