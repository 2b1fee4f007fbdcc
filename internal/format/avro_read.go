package format

import (
	"fmt"
	"unicode/utf8"

	"github.com/weir/weir/internal/format/avro"
)

func (p *avroParser) parse(data string, row int32) error {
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
	for i := range steps {
		s := &steps[i]
		if s.optional {
			if uint(at) >= uint(len(data)) || data[at]&^2 != 0 {
				return avro.Malformed, nil
			}
			if at++; data[at-1] == s.nullTag {
				setNulls(s.absent, row)
				continue
			}
		}
		switch s.action {
		case avroSkipLong:
			_, at = avro.ReadLong(data, at)
			continue
		case avroSkipString:
			_, at = avro.ReadString(data, at)
			continue
		case avroCount:
			if n, end := avro.ReadLong(data, at); -s.maxCount <= n && n <= s.maxCount {
				s.column.vector.Ints[row], at = n*s.unit, end
				continue
			}
		case avroText:
			if text, end := avro.ReadString(data, at); !s.column.mayBeNull(len(text)) && utf8.ValidString(text) {
				s.column.vector.Strings[row], at = text, end
				continue
			}
		case avroSymbol:
			if symbol, end := avro.ReadIndex(data, at, len(s.t.Symbols)); end >= 0 {
				s.column.vector.Strings[row], at = s.t.Symbols[symbol], end
				continue
			}
		case avroDouble:
			if f, end := avro.ReadDouble(data, at); f-f == 0 {
				s.column.vector.Floats[row], at = f, end
				continue
			}
		}
		if at, err = p.runWithCare(s, data, at, row); err != nil || at < 0 {
			return at, err
		}
	}
	return at, nil
}

func (p *avroParser) runWithCare(s *avroStep, data string, at int, row int32) (end int, err error) {
	switch s.action {
	case avroSkip:
		return s.t.Skip(data, at), nil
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
	if s.action == avroInside {
		return end, p.tree.storeInside(s.node, value, row)
	}
	return end, s.column.setJSON(row, value)
}
