package cache

// Chunks start small, for the sake of idle shards, and double.
const (
	minChunk = 1 << 10
	maxChunk = 256 << 10
)

// arena hands out bytes from chunks that never move and are never reused, so what it has lent stays readable
// while more is stored. Space comes back when the hash map copies what it keeps to a new arena.
type arena struct {
	chunks [][]byte
	used   int64 // including what was left over at the ends of full chunks
}

type address struct{ chunk, offset uint32 }

// bytes returns n bytes, starting skip bytes after p.
func (a *arena) bytes(p address, skip, n uint32) []byte {
	start := p.offset + skip
	return a.chunks[p.chunk][start : start+n : start+n]
}

// store copies b, and reserves spare bytes after it.
func (a *arena) store(b []byte, spare uint32) address {
	size := len(b) + int(spare)
	if len(a.chunks) == 0 || a.room() < size {
		a.grow(size)
	}
	last := len(a.chunks) - 1
	chunk := a.chunks[last]
	a.chunks[last] = append(chunk, b...)[:len(chunk)+size]
	a.used += int64(size)
	return address{uint32(last), uint32(len(chunk))}
}

// extend adds to the size bytes at p, if they are the newest and there is room behind them.
func (a *arena) extend(p address, size, more uint32) bool {
	chunk := a.chunks[p.chunk]
	if int(p.chunk) != len(a.chunks)-1 || int(p.offset+size) != len(chunk) || a.room() < int(more) {
		return false
	}
	a.chunks[p.chunk] = chunk[:len(chunk)+int(more)]
	a.used += int64(more)
	return true
}

func (a *arena) room() int {
	chunk := a.chunks[len(a.chunks)-1]
	return cap(chunk) - len(chunk)
}

func (a *arena) grow(size int) {
	if len(a.chunks) > 0 {
		a.used += int64(a.room())
	}
	usual := int(min(max(a.used, minChunk), maxChunk))
	if size > usual/8 {
		// Whole multiples, so that a run of large values leaves nothing over.
		usual = max(usual/size, 1) * size
	}
	a.chunks = append(a.chunks, make([]byte, 0, usual))
}
