package lua

import (
	"math"
	"math/bits"
	"unicode/utf8"
)

// Lua's UTF-8 has up to six bytes for any code below 2^31, which Go's package does not take.
// leastCodes has the least code that needs each number of continuation bytes.
var leastCodes = [...]int64{0, 0x80, 0x800, 0x10000, 0x200000, 0x4000000}

func encodeCode(code int64) string {
	if code < utf8.RuneSelf {
		return string(rune(code))
	}
	more := len(leastCodes) - 1
	for code < leastCodes[more] {
		more--
	}
	encoded := []byte{^byte(0xff>>(more+1)) | byte(code>>(6*more))}
	for i := more - 1; i >= 0; i-- {
		encoded = append(encoded, 0x80|byte(code>>(6*i))&0x3f)
	}
	return string(encoded)
}

// decodeCode gives the size 0 for an invalid sequence. Unless it is lax, that includes what is not Unicode.
func decodeCode(s string, lax bool) (code, size int64) {
	size = int64(bits.LeadingZeros8(^s[0]))
	if size == 0 {
		return int64(s[0]), 1
	} else if size == 1 || size > int64(len(leastCodes)) {
		return 0, 0
	}
	code = int64(s[0] & (0x7f >> size))
	for i := int64(1); i < size; i++ {
		if !continuesAt(s, i) {
			return 0, 0
		}
		code = code<<6 | int64(s[i]&0x3f)
	}
	if code < leastCodes[size-1] || !lax && !utf8.ValidRune(rune(code)) {
		return 0, 0
	}
	return code, size
}

func continuesAt(s string, offset int64) bool {
	return uint64(offset) < uint64(len(s)) && !utf8.RuneStart(s[offset])
}

// positionAt returns an argument that counts bytes from 1, or from the end if it is negative.
func (m *Machine) positionAt(args []Value, i int, s string, byDefault int64) int64 {
	position := m.optionalInt(args, i, byDefault)
	if position < 0 {
		return max(0, position+int64(len(s))+1)
	}
	return position
}

func (m *Machine) checkBounds(within bool) {
	if !within {
		m.fail("bad argument (position out of bounds)")
	}
}

func utf8Library() *Table {
	nextStrict, nextLax := nextCode(false), nextCode(true)
	t := natives{
		"len": countCodes, "offset": codeOffset,
		"char": func(m *Machine, args []Value) {
			var built []byte
			for i := range args {
				code := m.intAt(args, i)
				if code < 0 || code > math.MaxInt32 {
					m.fail("bad argument #%d (value out of range)", i+1)
				}
				built = m.grow(built, encodeCode(code))
			}
			m.push(String(string(built)))
		},
		"codepoint": func(m *Machine, args []Value) {
			s := m.stringAt(args, 0)
			from := m.positionAt(args, 1, s, 1)
			to := m.positionAt(args, 2, s, from)
			m.checkBounds(from >= 1 && to <= int64(len(s)))
			for from <= to {
				code, size := decodeCode(s[from-1:], at(args, 3).isTrue())
				if size == 0 {
					m.fail("invalid UTF-8 code")
				}
				m.push(Int(code))
				from += size
			}
		},
		"codes": func(m *Machine, args []Value) {
			s, next := m.stringAt(args, 0), nextStrict
			if continuesAt(s, 0) {
				m.fail("invalid UTF-8 code")
			}
			if at(args, 1).isTrue() {
				next = nextLax
			}
			m.push(next, String(s), Int(0))
		},
	}.table()
	t.AddField("charpattern", String("[\x00-\x7F\xC2-\xFD][\x80-\xBF]*"))
	return t
}

func nextCode(lax bool) Value {
	return native(func(m *Machine, args []Value) {
		s, offset := m.stringAt(args, 0), m.optionalInt(args, 1, 0)
		for ; continuesAt(s, offset); offset++ {
			m.spend(1)
		}
		if uint64(offset) >= uint64(len(s)) {
			return
		}
		code, size := decodeCode(s[offset:], lax)
		if size == 0 || continuesAt(s, offset+size) {
			m.fail("invalid UTF-8 code")
		}
		m.push(Int(offset+1), Int(code))
	})
}

func countCodes(m *Machine, args []Value) {
	s, lax := m.stringAt(args, 0), at(args, 3).isTrue()
	from, to := m.positionAt(args, 1, s, 1), m.positionAt(args, 2, s, -1)
	m.checkBounds(from >= 1 && from <= int64(len(s))+1 && to <= int64(len(s)))
	m.spend(int(max(0, to-from) / 4))
	var count int64
	for ; from <= to; count++ {
		_, size := decodeCode(s[from-1:], lax)
		if size == 0 {
			m.push(Value{}, Int(from))
			return
		}
		from += size
	}
	m.push(Int(count))
}

func codeOffset(m *Machine, args []Value) {
	s, n, start := m.stringAt(args, 0), m.intAt(args, 1), int64(1)
	if n < 0 {
		start = int64(len(s)) + 1
	}
	offset := m.positionAt(args, 2, s, start) - 1
	m.checkBounds(offset >= 0 && offset <= int64(len(s)))
	// move goes to where the next or the previous character starts.
	move := func(by int64) {
		for more := true; more; more = offset > 0 && continuesAt(s, offset) {
			m.spend(1)
			offset += by
		}
	}
	if inside := continuesAt(s, offset); inside && n != 0 {
		m.fail("initial position is a continuation byte")
	} else if inside && offset > 0 {
		move(-1)
	}
	for ; n < 0 && offset > 0; n++ {
		move(-1)
	}
	for ; n > 1 && offset < int64(len(s)); n-- {
		move(1)
	}
	if n == 0 || n == 1 {
		m.push(Int(offset + 1))
	} else {
		m.push(Value{})
	}
}
