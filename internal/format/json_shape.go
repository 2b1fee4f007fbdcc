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

// parseByShape reports whether a known shape fitted the record and all its fields converted.
func (p *jsonParser) parseByShape(text string, row int32) bool {
	if !p.padded.fill(text) {
		return false
	}
	for s, at := p.shapes.first, 0; ; {
		if s, at = s.takeShortcuts(p.padded, text, at, row); s == nil {
			return false
		}
		start := at + len(s.literal)
		if s.next == nil && start == len(text) {
			for _, c := range s.missing {
				c.vector.SetNull(row)
			}
			return true
		}
		end, f := skipValue(text, start, s.depth)
		if s.next == nil || f != noFault || s.node.entersAt(text, start) {
			s = s.alternative
			continue
		}
		if s.node != nil {
			for _, c := range s.node.columns {
				if s.node.store(c, row, text[start:end]) != nil {
					return false
				}
			}
		}
		s, at = s.next, end
	}
}

// takeShortcuts follows the steps from a place in the text for as long as their values are plain.
// It returns the step whose literal fits but whose value needs more care, and its place; or nil if none fits.
//
// This is the hottest loop of a job. It calls nothing, so that its variables stay in registers.
func (s *step) takeShortcuts(in *padded, text string, at int, row int32) (*step, int) {
	for s != nil {
		difference := (in.word(at)^s.words[0])&s.masks[0] | (in.word(at+wordBytes)^s.words[1])&s.masks[1]
		for k := 2 * wordBytes; k < len(s.literal) && difference == 0; k += wordBytes {
			i := min(k, len(s.literal)-wordBytes)
			difference = in.word(at+i) ^ load(s.literal, i)
		}
		if difference != 0 {
			s = s.alternative
			continue
		}
		start := at + len(s.literal)
		var end int
		if w := in.word(start); byte(w) == '"' {
			if end = in.stringEnd(start + 1); byte(in.word(end)) != '"' {
				break
			}
			if s.shortcut != passOver {
				if s.shortcut != storeText || s.column.mayBeNull(end-start-1) {
					break
				}
				s.column.vector.Strings[row] = text[start+1 : end]
			}
			end++
		} else {
			digits := leadingDigits(w)
			if digits == 0 || byte(w) == '0' && digits > 1 {
				break
			}
			count := digitsValue(w, digits)
			if end = start + digits; digits == wordBytes {
				w = in.word(end)
				if more := leadingDigits(w) & (wordBytes - 1); more > 0 {
					count, end = count*powerOfTen(more)+digitsValue(w, more), end+more
				}
			}
			if byte(in.word(end)) != s.follower {
				break
			}
			if s.shortcut != passOver {
				if s.shortcut != storeCount || !s.column.counts.has(count) {
					break
				}
				s.column.vector.Ints[row] = count * s.column.unit
			}
		}
		s, at = s.next, end
	}
	return s, at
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
	s := &step{literal: strings.Clone(literal)}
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
	s.node, s.depth, s.follower, s.shortcut = l.node, l.depth, text[l.end], passOver
	if l.node != nil && l.node.logical != nil {
		s.shortcut = noShortcut
	} else if l.node != nil {
		s.shortcut, s.column = shortcutFor(l.node.columns)
	}
	return s
}
