// Package yamltree reads YAML as a tree of texts that know their place in the file, and collects
// the problems found in it. Aliases, merges and ${VAR} are resolved, and no scalar is given a type.
package yamltree

import "strings"

// Kind is the shape of a Value.
type Kind uint8

// The shapes.
const (
	Empty Kind = iota // a key with nothing after it
	Scalar
	List
	Map
	Invalid // already reported, so nothing more should be said of it
)

// String describes the shape in a message.
func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a map", "an invalid value"}[k]
}

// A Value is one place in the tree. An alias shares its anchor's Value.
type Value struct {
	Kind    Kind
	Text    string
	Quote   byte // ' or " around a scalar, else 0
	Items   []*Value
	Entries []Entry // in the file's order, with no key twice

	span
	variables []substitution
	weight    int // roughly the bytes it would take with every alias written out
}

// An Entry is a key of a map, which is always a scalar, and its value.
type Entry struct {
	Key, Value *Value
}

// A span is a range of the file's bytes.
type span struct{ start, end int }

// place returns where in the file the byte at offset in v.Text was written.
//
// Quotes, escapes and folding only add to what is written or change its white space, so the
// other bytes are found in order. Where an escape defeats that, the value's start has to do.
func (v *Value) place(file string, offset int) int {
	text := v.Text
	offset = min(offset, len(text))
	if len(v.variables) > 0 {
		text, offset = unsubstitute(text, offset, v.variables)
	}
	at := v.start
	if v.Quote != 0 {
		at++
	}
	for i := range len(text) {
		if isSpace(text[i]) {
			continue
		}
		skip := strings.IndexByte(file[at:max(at, v.end)], text[i])
		if skip < 0 {
			return v.start
		}
		if i >= offset {
			return at + skip
		}
		at += skip + 1
	}
	return at
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }
