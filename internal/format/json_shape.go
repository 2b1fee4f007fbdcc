package format

import "strings"

// Records from one producer differ in their values, and hardly ever in the bytes between them:
//
//	{"ts":▢,"caller":{"id":▢},"ms":▢}
//
// A shape is those bytes, taken from a record that was read in full. Another record with the same bytes,
// and a valid value in each gap, is valid too and has its fields in the same gaps. So it is read without
// looking up a key. Shapes share their common beginnings, as a tree, so that an optional key costs one
// comparison more and no second start.

const (
	maxSteps        = 1024 // in all shapes together
	maxAlternatives = 8    // at one place; with more, the keys are probably data
	maxLiteralBytes = 256
	missesPerRetry  = 4096 // how many records go unlearned before the shapes are taken for outdated
)

// A step is a run of literal bytes, and then a value or the record's end.
type step struct {
	words, masks [2]uint64 // the start of the literal
	literal      string
	next         *step // nil at the record's end
	alternative  *step // to try if this one does not fit

	shortcut shortcut
	follower byte // the byte that came after the value
	column   *column
	node     *node
	depth    int
	missing  []*column // at the record's end: the fields that this shape lacks
}

type shapes struct {
	first  *step
	steps  int
	misses int
}

func (s *shapes) haveRoom() bool { return s.steps < maxSteps }

// parseByShape reports whether a known shape fitted the record and all its fields converted.
func (p *jsonParser) parseByShape(text string, row int32) bool {
	if len(text) < wordBytes {
		return false
	}
	at := 0
	for s := p.shapes.first; s != nil; {
		i := at + len(s.literal)
		if i > len(text) || (wordAt(text, at)^s.words[0])&s.masks[0] != 0 {
			s = s.alternative
			continue
		}
		if len(s.literal) > wordBytes {
			if (wordAt(text, at+wordBytes)^s.words[1])&s.masks[1] != 0 || len(s.literal) > 2*wordBytes && text[at:i] != s.literal {
				s = s.alternative
				continue
			}
		}
		if s.next == nil {
			if i < len(text) {
				s = s.alternative
				continue
			}
			for _, c := range s.missing {
				c.vector.SetNull(row)
			}
			return true
		}

		w := wordAt(text, i)
		if byte(w) == '"' {
			end := i + 1
			stops := stringStops(wordAt(text, end))
			for stops == 0 {
				end += wordBytes
				stops = stringStops(wordAt(text, end))
			}
			if end += firstMarked(stops); peek(text, end) == '"' {
				if s.shortcut == passOver {
					at, s = end+1, s.next
					continue
				}
				if s.shortcut == storeText && len(s.column.nulls) == 0 {
					s.column.vector.Strings[row] = text[i+1 : end]
					at, s = end+1, s.next
					continue
				}
			}
		} else if n := leadingDigits(w); n == 1 || n > 1 && byte(w) != '0' {
			count := digitsValue(w, n)
			if n == wordBytes {
				w = wordAt(text, i+wordBytes)
				if more := leadingDigits(w) % wordBytes; more > 0 {
					count, n = count*powerOfTen(more)+digitsValue(w, more), n+more
				}
			}
			if peek(text, i+n) == s.follower {
				if s.shortcut == passOver {
					at, s = i+n, s.next
					continue
				}
				if c := s.column; s.shortcut == storeCount && count <= c.maxCount {
					c.vector.Ints[row] = count * c.unit
					at, s = i+n, s.next
					continue
				}
			}
		}

		end, f := skipValue(text, i, s.depth)
		if f != noFault || s.node.entersAt(text, i) {
			s = s.alternative
			continue
		}
		if s.node != nil {
			for _, c := range s.node.columns {
				if p.store(c, row, text[i:end]) != nil {
					return false
				}
			}
		}
		at, s = end, s.next
	}
	return false
}

// learn adds the shape of the record that was just read in full.
func (p *jsonParser) learn(text string) {
	if p.learnable && p.addShape(text) {
		return
	}
	if p.shapes.misses++; p.shapes.misses == missesPerRetry {
		p.shapes = shapes{}
	}
}

func (p *jsonParser) addShape(text string) bool {
	literalBefore := func(k int) string {
		start, end := 0, len(text)
		if k > 0 {
			start = p.leaves[k-1].end
		}
		if k < len(p.leaves) {
			end = p.leaves[k].start
		}
		return text[start:end]
	}
	for k := range len(p.leaves) + 1 {
		if len(literalBefore(k)) > maxLiteralBytes {
			return false
		}
	}
	link := &p.shapes.first
	for k := range len(p.leaves) + 1 {
		literal := literalBefore(k)
		for tried := 1; *link != nil && (*link).literal != literal; tried++ {
			if tried == maxAlternatives {
				return false
			}
			link = &(*link).alternative
		}
		if *link == nil {
			*link = p.newStep(text, literal, k)
			p.shapes.steps++
		}
		link = &(*link).next
	}
	return true
}

// newStep makes the step for the kth leaf, or after the last of them for the record's end.
func (p *jsonParser) newStep(text, literal string, k int) *step {
	s := &step{literal: strings.Clone(literal), shortcut: passOver}
	for i := range min(len(literal), 2*wordBytes) {
		shift := i % wordBytes * 8
		s.words[i/wordBytes] |= uint64(literal[i]) << shift
		s.masks[i/wordBytes] |= 0xFF << shift
	}
	if k == len(p.leaves) {
		for i, n := range p.nodes {
			if n.value == "" {
				s.missing = append(s.missing, p.columns[i])
			}
		}
		return s
	}
	l := p.leaves[k]
	s.node, s.depth, s.follower = l.node, l.depth, text[l.end]
	if l.node != nil {
		s.shortcut, s.column = shortcutFor(l.node.columns)
	}
	return s
}
