package format

import "strings"

// jsonRows finds the values of a message: those that follow each other, and the elements of its arrays.
type jsonRows struct {
	opensList func(text string) bool // of a text that starts with "["
	values    valueCutter
	file      File // tells values that the text is all there is
	text      string
	at        int
}

// unclosedList is the row that stands for what an array that breaks off has lost, so that it is rejected.
const unclosedList = "["

// opensMessageList is opensList for a whole message, in which the first element may be the bad one.
func (s *Spec) opensMessageList(text string) bool {
	if s.opensList(text) || s.startsWithIndexes(1) {
		return s.opensList(text)
	}
	end, f := skipValue(text, 0, 0)
	return f == noFault && strings.IndexByte(text[:end], '{') >= 0
}

func (r *jsonRows) start(text string) bool {
	r.rewind(text)
	if r.at == len(text) {
		return false
	}
	isList := text[r.at] == '[' && r.opensList(text[r.at:])
	_, more := r.next()
	r.rewind(text)
	return isList || more
}

func (r *jsonRows) rewind(text string) {
	r.file.atEnd, r.file.lineBreak = true, '\n'
	r.values, r.text, r.at = valueCutter{File: &r.file}, text, 0
	r.pass(skipSpace(text, 0))
}

func (r *jsonRows) pass(size int) {
	if last := strings.LastIndexByte(r.text[r.at:r.at+size], '\n'); last >= 0 {
		r.values.column = -last - 1
	}
	r.at, r.values.column = r.at+size, r.values.column+size
}

func (r *jsonRows) next() (row string, more bool) {
	if r.skipPunctuation(); r.at == len(r.text) {
		if r.values.inList {
			return unclosedList, false
		}
		return "", false
	}
	rest := r.text[r.at:]
	row = rest[:r.rowSize(rest)]
	r.pass(len(row))
	if r.at == len(r.text) && r.values.inList {
		_, f := skipValue(row, 0, 0)
		return row, f == noFault // else the row's own reject tells of the break
	}
	r.skipPunctuation()
	return row, r.at < len(r.text) || r.values.inList
}

// skipPunctuation moves to the next row.
func (r *jsonRows) skipPunctuation() {
	for r.at < len(r.text) {
		switch c, inList := r.text[r.at], r.values.inList; {
		case c == ']' && inList, c == '[' && !inList && r.opensList(r.text[r.at:]):
			r.values.inList = !inList
		case !strings.ContainsRune(", \t\r\n\x00", rune(c)):
			return
		}
		r.pass(1)
	}
}

func (r *jsonRows) rowSize(text string) int {
	if r.values.inList && text[0] != '{' && text[0] != '[' {
		start := 1
		if text[0] == '"' {
			start = max(quotedEnd(text, 0), start)
		}
		return sizeUpTo(text, start, ",]\n")
	}
	size := r.values.recordSize(text)
	if r.values.inList {
		return size
	}
	// Other text on a value's line shows that it is damaged, as in {"a":1},"b":2}, and not a row of its own.
	after := strings.TrimLeft(text[size:], ", \t\r")
	if after == "" || strings.IndexByte("{[\n\x00", after[0]) >= 0 {
		return size
	}
	return sizeUpTo(text, size, "\n")
}

// sizeUpTo returns the place of the first of some bytes from start on, or else the text's size.
func sizeUpTo(text string, start int, stops string) int {
	if distance := strings.IndexAny(text[start:], stops); distance >= 0 {
		return start + distance
	}
	return len(text)
}
