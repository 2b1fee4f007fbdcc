package lua

import (
	"math"
	"slices"
	"strings"
)

// The native sizes and byte order of string.pack are those of a 64-bit little-endian machine, on any processor.
const wordBytes, maxIntBytes = 8, 16

// A packKind is what an option of a packing format stands for.
type packKind uint8

const (
	packNothing packKind = iota // a space, or a change of byte order or alignment
	packAlignment
	packPadding
	packSigned // this and the later kinds have a value
	packUnsigned
	packFloat
	packFixedString
	packCountedString
	packZeroEndedString
)

type packOption struct {
	kind packKind
	size int
}

var packOptions = map[byte]packOption{
	'b': {packSigned, 1}, 'h': {packSigned, 2}, 'i': {packSigned, 4}, 'l': {packSigned, 8}, 'j': {packSigned, 8},
	'B': {packUnsigned, 1}, 'H': {packUnsigned, 2}, 'I': {packUnsigned, 4}, 'L': {packUnsigned, 8}, 'J': {packUnsigned, 8}, 'T': {packUnsigned, 8},
	'f': {packFloat, 4}, 'd': {packFloat, 8}, 'n': {packFloat, 8},
	'c': {packFixedString, -1}, 's': {packCountedString, 8}, 'z': {packZeroEndedString, 0},
	'x': {packPadding, 1}, 'X': {packAlignment, 0}, ' ': {}, '<': {}, '>': {}, '=': {}, '!': {},
}

// A packer reads the format of string.pack, unpack or packsize.
type packer struct {
	*Machine
	format    string // what is left of it
	bigEndian bool
	maxAlign  int
}

func (m *Machine) newPacker(args []Value) *packer {
	format := m.stringAt(args, 0)
	m.spend(4 * len(format))
	format, _, _ = strings.Cut(format, "\x00")
	return &packer{Machine: m, format: format, maxAlign: 1}
}

func (p *packer) size(byDefault int) int {
	if p.format == "" || p.format[0]-'0' > 9 {
		return byDefault
	}
	n := 0
	for ; p.format != "" && p.format[0]-'0' <= 9 && n <= (math.MaxInt32-9)/10; p.format = p.format[1:] {
		n = 10*n + int(p.format[0]-'0')
	}
	return n
}

func (p *packer) intSize(byDefault int) int {
	n := p.size(byDefault)
	if n < 1 || n > maxIntBytes {
		p.fail("integral size (%d) out of limits [1,%d]", n, maxIntBytes)
	}
	return n
}

func (p *packer) option() packOption {
	letter := p.format[0]
	p.format = p.format[1:]
	o, known := packOptions[letter]
	switch letter {
	case 'i', 'I', 's':
		o.size = p.intSize(o.size)
	case 'c':
		o.size = p.size(o.size)
	case '<', '>', '=':
		p.bigEndian = letter == '>'
	case '!':
		p.maxAlign = p.intSize(wordBytes)
	}
	if !known || o.size < 0 {
		p.fail("invalid format option %q, or it lacks its size", letter)
	}
	return o
}

// next returns the next option, and the padding that aligns it at an offset.
func (p *packer) next(offset int) (o packOption, padding int) {
	o = p.option()
	align := o.size
	if o.kind == packAlignment {
		var model packOption
		if p.format != "" {
			model = p.option()
		}
		if model.kind == packFixedString || model.size == 0 {
			p.fail("invalid next option for option 'X'")
		}
		align = model.size
	}
	if align <= 1 || o.kind == packFixedString {
		return o, 0
	}
	align = min(align, p.maxAlign)
	if align&(align-1) != 0 {
		p.fail("format asks for alignment not power of 2")
	}
	return o, -offset & (align - 1)
}

func (p *packer) appendZeros(built []byte, count int) []byte {
	p.allocate(count)
	return append(built, make([]byte, count)...)
}

func (p *packer) appendInt(built []byte, n int64, size int, signed bool) []byte {
	if size < wordBytes && (signed && n>>(8*size-1) != n>>63 || !signed && n>>(8*size) != 0) {
		p.fail("%d does not fit %d bytes", n, size)
	}
	built = p.appendZeros(built, size)
	field := built[len(built)-size:]
	for i := range field {
		if i < wordBytes || signed {
			field[i] = byte(n >> (8 * i))
		}
	}
	if p.bigEndian {
		slices.Reverse(field)
	}
	return built
}

func (p *packer) readInt(text string, signed bool) (n int64) {
	field := []byte(text)
	if p.bigEndian {
		slices.Reverse(field)
	}
	low := field[:min(len(field), wordBytes)]
	for _, b := range slices.Backward(low) {
		n = n<<8 | int64(b)
	}
	var extension byte
	if signed {
		unused := 64 - 8*len(low)
		n = n << unused >> unused
		extension = byte(n >> 63)
	}
	if slices.ContainsFunc(field[len(low):], func(b byte) bool { return b != extension }) {
		p.fail("%d-byte integer does not fit into Lua Integer", len(field))
	}
	return n
}

func pack(m *Machine, args []Value) {
	var built []byte
	for p, i := m.newPacker(args), 0; p.format != ""; {
		o, padding := p.next(len(built))
		built = p.appendZeros(built, padding)
		if o.kind < packSigned {
			built = p.appendZeros(built, o.size)
			continue
		}
		i++
		built = p.appendValue(built, o, args, i)
	}
	m.push(String(string(built)))
}

func (p *packer) appendValue(built []byte, o packOption, args []Value, i int) []byte {
	switch o.kind {
	case packSigned, packUnsigned:
		return p.appendInt(built, p.intAt(args, i), o.size, o.kind == packSigned)
	case packFloat:
		x := p.numberAt(args, i).Float()
		if math.IsNaN(x) {
			x = math.NaN() // its bits would depend on the processor
		}
		if o.size == wordBytes {
			return p.appendInt(built, int64(math.Float64bits(x)), o.size, false)
		}
		return p.appendInt(built, int64(math.Float32bits(float32(x))), o.size, false)
	}
	text := p.stringAt(args, i)
	switch {
	case o.kind == packCountedString:
		return p.grow(p.appendInt(built, int64(len(text)), o.size, false), text)
	case o.kind == packFixedString && len(text) <= o.size:
		return p.appendZeros(p.grow(built, text), o.size-len(text))
	case o.kind == packZeroEndedString && !strings.Contains(text, "\x00"):
		return p.appendZeros(p.grow(built, text), 1)
	}
	p.fail("bad argument #%d (string is longer than its size, or contains zeros)", i+1)
	return nil
}

func packSize(m *Machine, args []Value) {
	total := 0
	for p := m.newPacker(args); p.format != ""; {
		o, padding := p.next(total)
		total += padding + o.size
		if o.kind == packCountedString || o.kind == packZeroEndedString || total > math.MaxInt32 {
			m.fail("the format has a variable length, or is too large")
		}
	}
	m.push(Int(int64(total)))
}

func unpack(m *Machine, args []Value) {
	p, data, start := m.newPacker(args), m.stringAt(args, 1), m.optionalInt(args, 2, 1)
	if start > int64(len(data))+1 {
		m.fail("bad argument #3 (initial position out of string)")
	}
	rest := slice(data, start, -1)
	take := func(size int64) (taken string) {
		if size < 0 || size > int64(len(rest)) {
			m.fail("bad argument #2 (data string too short)")
		}
		taken, rest = rest[:size], rest[size:]
		return taken
	}
	for p.format != "" {
		o, padding := p.next(len(data) - len(rest))
		take(int64(padding))
		switch field := take(int64(o.size)); o.kind {
		case packSigned, packUnsigned:
			m.push(Int(p.readInt(field, o.kind == packSigned)))
		case packFloat:
			if bits := uint64(p.readInt(field, false)); o.size == wordBytes {
				m.push(Float(math.Float64frombits(bits)))
			} else {
				m.push(Float(float64(math.Float32frombits(uint32(bits)))))
			}
		case packFixedString:
			m.push(String(field))
		case packCountedString:
			m.push(String(take(p.readInt(field, false))))
		case packZeroEndedString:
			text, _, _ := strings.Cut(rest, "\x00")
			m.scan(len(text))
			take(int64(len(text)) + 1)
			m.push(String(text))
		}
	}
	m.push(Int(int64(len(data)-len(rest)) + 1))
}
