package format

import (
	"fmt"
	"unicode/utf8"

	"github.com/weir/weir/internal/format/avro"
)

func (p *avroParser) parse(data string, row int32) error {
	p.isPadded = p.tree.padded.fill(data)
	switch end, err := p.run(p.steps, data, 0, row); {
	case p.fault != nil:
		return p.fault
	case end < 0:
		return fmt.Errorf("%w: it is cut short, malformed, or nested more than %d deep", errNotOfSchema, maxDepth)
	case err == nil && end < len(data):
		return fmt.Errorf("%w: %d bytes are left over", errNotOfSchema, len(data)-end)
	default:
		return err
	}
}

func (p *avroParser) run(steps []avroStep, data string, at int, row int32) (_ int, err error) {
	for len(steps) > 0 && at >= 0 && err == nil {
		if p.isPadded {
			if steps, at = takeAvroShortcuts(steps, p.tree.padded, data, at, row); len(steps) == 0 {
				break
			}
		}
		at, err = p.runStep(&steps[0], data, at, row)
		steps = steps[1:]
	}
	return at, err
}

// takeAvroShortcuts runs steps for as long as their values are numbers or short ASCII, and returns the rest.
//
// It calls nothing, so that its variables stay in registers.
func takeAvroShortcuts(steps []avroStep, in *padded, data string, at int, row int32) ([]avroStep, int) {
	for ; len(steps) > 0 && at < len(data); steps = steps[1:] {
		s, start := &steps[0], at
		if s.optional {
			if start++; data[at] != s.nullTag^2 {
				break
			}
		}
		w := in.word(start)
		if s.action == avroSkipString || s.action == avroText {
			size := int(w >> 1 & 0x3F)
			end := start + 1 + size
			if w&0x81 != 0 || end > len(data) {
				break
			}
			if s.action == avroText {
				if s.column.mayBeNull(size) || !in.isASCII(start+1, end) {
					break
				}
				s.column.vector.Strings[row] = data[start+1 : end]
			}
			at = end
			continue
		}
		zigzag, size := varint(w)
		if size > wordBytes || start+size > len(data) {
			break
		}
		if s.action != avroSkipLong {
			if s.action != avroCount || !s.counts.has(int64(zigzag>>1)) {
				break
			}
			s.column.vector.Ints[row] = (int64(zigzag>>1) ^ -int64(zigzag&1)) * s.unit
		}
		at = start + size
	}
	return steps, at
}

func (p *avroParser) runStep(s *avroStep, data string, at int, row int32) (end int, err error) {
	if s.optional {
		if at >= len(data) || data[at]&^2 != 0 {
			return avro.Malformed, nil
		}
		if at++; data[at-1] == s.nullTag {
			setNulls(s.absent, row)
			return at, nil
		}
	}
	switch c := s.column; s.action {
	case avroSkip, avroSkipLong, avroSkipString:
		return s.t.Skip(data, at), nil
	case avroCount:
		if n, end := avro.ReadLong(data, at); s.counts.has(max(n, -n)) {
			c.vector.Ints[row] = n * s.unit
			return end, nil
		}
	case avroText:
		if text, end := avro.ReadString(data, at); !c.mayBeNull(len(text)) && utf8.ValidString(text) {
			c.vector.Strings[row] = text
			return end, nil
		}
	case avroSymbol:
		if symbol, end := avro.ReadIndex(data, at, len(s.t.Symbols)); end >= 0 {
			c.vector.Strings[row] = s.t.Symbols[symbol]
			return end, nil
		}
	case avroDouble:
		if f, end := avro.ReadDouble(data, at); isFinite(f) {
			c.vector.Floats[row] = f
			return end, nil
		}
	case avroAbsent:
		setNulls(s.absent, row)
		return at, nil
	case avroUnion:
		branch, at := avro.ReadIndex(data, at, len(s.branches))
		if at < 0 {
			return at, nil
		}
		return p.run(s.branches[branch], data, at, row)
	case avroSeveral:
		for i := 0; i < len(s.branches) && err == nil && end >= 0; i++ {
			end, err = p.run(s.branches[i], data, at, row)
		}
		return end, err
	}
	if p.scratch, end = s.t.AppendJSON(p.scratch[:0], data, at); end < 0 {
		return end, nil
	}
	value := p.tree.arena.Keep(p.scratch)
	switch {
	case s.action == avroInside && s.logical != nil:
		p.scratch = s.logical.AppendPlain(p.scratch[:0], value)
		return end, p.tree.storeInside(s.node, p.tree.arena.Keep(p.scratch), row)
	case s.action == avroInside:
		return end, p.tree.storeInside(s.node, value, row)
	case s.logical != nil:
		return end, s.column.setLogical(row, value, s.logical)
	}
	return end, s.column.setJSON(row, value)
}
