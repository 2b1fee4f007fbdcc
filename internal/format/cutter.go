package format

import (
	"errors"
	"strings"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
)

// Shippers put many rows into one message. A decoder first takes each message for one row, and asks its cutter
// only about those that fail, so that the usual message costs nothing more. The whole batch is then split, and
// decoded again. For the result not to depend on a message's neighbours, a cutter must leave whole every
// message that its parser takes.

var errSeveralRows = errors.New("the record holds several rows")

// A rowFinder finds the rows of one message's text.
type rowFinder interface {
	// start reports whether the text is anything but one row.
	start(text string) bool
	next() (row string, more bool)
}

// A cutter is a rowFinder for messages as they arrive, in the source's encoding and with the registry's header.
type cutter struct {
	rows             rowFinder
	registered       *schemaCache // nil unless messages may have the header
	decoder, encoder transcoder
	padding          string // what a blank message may be made of
}

// splits is asked about a value that has failed. If that holds several rows, it splits the batch, to be decoded again.
func (d *Decoder) splits(in *record.Batch, value []byte) bool {
	if in.IsSplit() || d.parser == nil {
		return false
	}
	if c := d.ownCutter(); c == nil || !c.Start(value) {
		return false
	}
	d.split(in)
	return true
}

// split leaves the cutter to a batch that has more rows to give, since another worker may take that on.
func (d *Decoder) split(in *record.Batch) {
	if in.Split(d.ownCutter()); in.HasMoreRows() {
		d.cutter = nil
	}
}

// ownCutter returns a cutter that no batch has, or nil for a format whose messages are always one row.
func (d *Decoder) ownCutter() record.Cutter {
	switch {
	case d.cutter != nil:
	case d.spec.Each != nil:
		d.cutter = d.spec.newElementCutter(d)
	default:
		d.cutter = d.spec.newCutter(new(schemaCache))
	}
	if c, ok := d.cutter.(interface{ follow(*schemaCache) }); ok {
		c.follow(d.registered)
	}
	return d.cutter
}

// follow has the cutter find schemas as a decoder does for the batch at hand.
func (c *cutter) follow(decoders *schemaCache) {
	if c.registered != nil {
		c.registered.follow(decoders)
	}
}

// newCutter returns nil for a format whose messages are always one row.
func (s *Spec) newCutter(registered *schemaCache) record.Cutter {
	c := &cutter{padding: s.dialect.padding()}
	switch {
	case s.Kind == JSON:
		c.rows, c.registered = &jsonRows{opensList: s.opensMessageList}, registered
	case s.Kind == Logfmt:
		c.rows = &lineRows{end: logfmtLineEnd, allowsBlankEnds: true}
	case s.Kind == CSV, s.Kind == TSV:
		c.rows = &lineRows{end: func(text string) int { return s.dialect.rowEnd(text, '\n', true) }}
	case s.Kind == Regex && !s.spansLines():
		c.rows = &lineRows{end: func(text string) int { return strings.IndexByte(text, '\n') }}
	default:
		return nil
	}
	// In some encodings, a part of a character looks like a line break or a backslash.
	if s.Kind == JSON || !s.charset.keepsASCII() {
		c.decoder, c.encoder = s.charset.decoder(), s.charset.encoder()
	}
	return c
}

// spansLines reports whether the pattern asks for whole messages, as one for stack traces does.
func (s *Spec) spansLines() bool { return strings.HasPrefix(s.Pattern, "(?s)") }

// NewJSONCutter returns a cutter for messages of several JSON values. If splitsArrays, so are an array's elements.
func NewJSONCutter(splitsArrays bool) record.Cutter {
	return &cutter{padding: dialect{}.padding(), rows: &jsonRows{opensList: func(string) bool { return splitsArrays }}}
}

func (c *cutter) Start(message []byte) bool {
	if len(message) > MaxRecordBytes {
		return false
	}
	text := c.decoder.convert(message)
	if c.registered != nil && text != "" && text[0] == 0 {
		var err error
		if text, err = c.registered.cutHeader(text); err != nil {
			return false
		}
	}
	text = trimMessage(text)
	return !isBlank(text, c.padding) && c.rows.start(text)
}

func (c *cutter) Next() (row []byte, more bool) {
	text, more := c.rows.next()
	switch {
	case text == "":
		return []byte{}, more // nil would be a tombstone
	case c.encoder.transformer != nil:
		return []byte(c.encoder.convert(vec.AsBytes(text))), more
	}
	return vec.AsBytes(text), more
}

// trimMessage is trimLine, and also removes the NUL that producers in C send with a string.
func trimMessage(text string) string {
	if text != "" && text[len(text)-1] >= ' ' {
		return strings.TrimPrefix(text, byteOrderMark)
	}
	return strings.TrimRight(trimLine(strings.TrimRight(text, "\x00")), "\x00")
}

// lineRows finds rows that end with their lines.
type lineRows struct {
	end             func(text string) int // the place of the first row's line break, or -1
	allowsBlankEnds bool                  // the parser takes a row with blank lines around it
	rest            string
}

func (r *lineRows) start(text string) bool {
	if r.rest = text; r.allowsBlankEnds {
		text = trimSpace(text)
	}
	return r.end(text) >= 0
}

func (r *lineRows) next() (row string, more bool) {
	end := r.end(r.rest)
	if end < 0 {
		return r.rest, false
	}
	if strings.HasPrefix(r.rest[end:], "\r\n") {
		end++
	}
	row, r.rest = strings.TrimSuffix(r.rest[:end], "\r"), r.rest[end+1:]
	return row, r.rest != ""
}

// logfmtLineEnd finds the first line break that is not within a well-quoted value.
func logfmtLineEnd(text string) int {
	for at := 0; at < len(text); {
		switch text[at] {
		case '\n', '\r':
			return at
		case ' ', '\t':
			at++
			continue
		}
		_, _, end, err := readLogfmtPair(text, at)
		if err != nil {
			if end = strings.IndexAny(text[at:], "\r\n"); end < 0 {
				return -1
			}
			return at + end
		}
		at = end
	}
	return -1
}

// A oneRowParser keeps several rows from a parser that could take them for one, as a pattern can by matching one line.
type oneRowParser struct {
	parser
	holdsSeveral func(text string) bool
}

func (p oneRowParser) parse(text string, row int32) error {
	if p.holdsSeveral(text) {
		return errSeveralRows
	}
	return p.parser.parse(text, row)
}
