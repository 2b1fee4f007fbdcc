package format

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/connect"
)

// blockBytes is small enough for a block to stay in a core's cache from reading to decoding.
const blockBytes = 256 << 10

// maxRowBytes is the largest record with its line break.
const maxRowBytes = MaxRecordBytes + len("\r\n")

// A File cuts a stream of bytes into records. Only one goroutine may use it at a time.
type File struct {
	source *Spec
	spec   Spec // as this file has it
	reader io.Reader
	atEnd  bool
	// cut lists the whole records in a block, and returns how many bytes they take.
	cut func(*Block) (used int, err error)

	current   *Block // holds the bytes read and not yet handed out
	blocks    sync.Pool
	lineBreak byte
	line      int64 // on which the next record starts
	skipping  bool  // the rest of an over-long line is still to come

	hasHeader bool
	titleRows int    // still to come
	header    string // once passed

	wire  wireWriter
	isFed bool

	needsRegistry bool
	logical       *connect.Type // of a sample in Avro that Kafka Connect has written
}

// OpenFile starts to read a file of the source's records. It fails if the file is of another kind, or lacks a needed column.
func (s *Spec) OpenFile(r io.Reader) (*File, error) {
	f := &File{source: s, spec: *s, line: 1, lineBreak: '\n'}
	f.current, f.cut = f.newBlock(), func(b *Block) (int, error) { return f.cutLines(b), nil }
	if err := f.open(r); err != nil {
		return nil, err
	}
	f.wire = newWireWriter(f)
	return f, nil
}

func (f *File) openText(r *bufio.Reader) error {
	if err := f.findEncoding(r); err != nil {
		return err
	}
	switch err := f.findLineBreak(); {
	case err != nil:
		return err
	case f.isCSV():
		f.cut = f.cutRows
		return f.findHeader()
	case f.spec.schema.asJSON: // blank lines must go, since on a topic they would be empty messages
		f.cut = (&valueCutter{File: f}).cut
	case f.spec.Kind == JSON:
		return f.findJSONLayout()
	}
	return nil
}

// Spec returns the Spec to decode this file's records with: the source's, with the file's columns and encoding.
func (f *File) Spec() *Spec { return &f.spec }

func (f *File) isCSV() bool { return f.spec.Kind == CSV || f.spec.Kind == TSV }

// findEncoding lets a byte order mark overrule the source. Most encodings are left for the workers to convert.
func (f *File) findEncoding(buffered *bufio.Reader) error {
	f.reader = buffered
	start, err := buffered.Peek(len(byteOrderMark))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	switch mark := string(start); {
	case mark == byteOrderMark:
		f.spec.charset = charset{}
		_, err = buffered.Discard(len(mark))
		return err
	case strings.HasPrefix(mark, "\xFF\xFE"), strings.HasPrefix(mark, "\xFE\xFF"):
		f.spec.charset = charset{"utf-16", unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)}
	case len(mark) > 1 && (mark[0] == 0) != (mark[1] == 0) && f.spec.charset.keepsASCII():
		return errors.New("the file starts with a zero byte, so it is binary or UTF-16; for UTF-16, set the source's encoding to utf-16le or utf-16be")
	case f.spec.charset.keepsASCII():
		return nil
	}
	f.reader = transform.NewReader(buffered, f.spec.charset.encoding.NewDecoder())
	f.spec.charset.encoding = nil
	return nil
}

// findLineBreak notices a file whose lines end in a carriage return alone.
func (f *File) findLineBreak() error {
	for bytes.IndexByte(f.current.data, '\n') < 0 {
		if f.atEnd || len(f.current.data) >= blockBytes {
			if bytes.IndexByte(bytes.TrimSuffix(f.current.data, []byte("\r")), '\r') >= 0 {
				f.lineBreak = '\r'
			}
			return nil
		}
		if err := f.fill(); err != nil {
			return err
		}
	}
	// Spreadsheets that end rows so still break the lines of a cell with a line feed.
	line, _, _ := strings.Cut(vec.AsString(f.current.data), "\n")
	isSample := len(f.spec.fields) == 0
	if rows := strings.Split(line, "\r"); (f.isCSV() || isSample) && len(rows) > 1 &&
		strings.Count(rows[0], `"`)%2 == 0 && strings.Count(rows[len(rows)-1], `"`)%2 == 1 {
		f.lineBreak = '\r'
	}
	return nil
}

// fill reads more. It waits for no more than the reader has, so that a slow pipe's records are not held up,
// unless a record outgrows the block: searching that again after every small read would take quadratic time.
func (f *File) fill() error {
	data, least := f.current.data, 1
	if len(data) >= blockBytes {
		least = len(data) / 4
	}
	data = slices.Grow(data, least)
	n, err := 0, error(nil)
	for n < least && err == nil {
		var read int
		read, err = f.reader.Read(data[len(data)+n : cap(data)])
		n += read
	}
	f.current.data = data[:len(data)+n]
	if f.atEnd = errors.Is(err, io.EOF); f.atEnd {
		return nil
	}
	return err
}

// cutRow returns the size of the record that a text starts with, with its line break, or 0 if more must be
// read first. A size above maxRowBytes is that of an over-long line's beginning.
func (f *File) cutRow(d dialect, text string, mayBeQuoted bool) int {
	overLong := len(text) > maxRowBytes
	if overLong {
		text = text[:maxRowBytes+1]
	}
	var end int
	if mayBeQuoted {
		end = d.rowEnd(text, f.lineBreak, f.atEnd || overLong)
	} else {
		end = strings.IndexByte(text, f.lineBreak)
	}
	if end < 0 && (f.atEnd || overLong) {
		return len(text)
	}
	return end + 1
}

// peekRow returns the row at an offset into what is unread, and its size. It looks no further than one record can reach.
func (f *File) peekRow(d dialect, offset int) (row []byte, size int, err error) {
	for offset < maxRowBytes {
		rest := f.current.data[offset:]
		if size = f.cutRow(d, vec.AsString(rest), true); size > 0 {
			return rest[:size], size, nil
		}
		if f.atEnd {
			break
		}
		if err := f.fill(); err != nil {
			return nil, 0, err
		}
	}
	return nil, 0, io.EOF
}

// Next returns the next run of whole records, or io.EOF.
func (f *File) Next() (*Block, error) {
	for {
		b := f.current
		used, err := f.cut(b) // an error comes again after the records before it
		if len(b.values) > 0 {
			f.current = f.newBlock()
			f.current.data = append(f.current.data, b.data[used:]...)
			b.readAt = time.Now().UnixMilli()
			return b, nil
		}
		if f.atEnd || err != nil {
			return nil, cmp.Or(err, io.EOF)
		}
		b.data = slices.Delete(b.data, 0, used)
		if err := f.fill(); err != nil {
			return nil, err
		}
	}
}

func (f *File) cutLines(b *Block) (used int) {
	text := vec.AsString(b.data)
	mayBeQuoted := f.isCSV() && strings.IndexByte(text, '"') >= 0
	for used < len(text) {
		if f.skipping {
			end := strings.IndexByte(text[used:], f.lineBreak)
			if end < 0 {
				return len(text)
			}
			used, f.skipping = used+end+1, false
			continue
		}
		size := f.cutRow(f.spec.dialect, text[used:], mayBeQuoted)
		if size == 0 {
			break
		}
		value := b.data[used : used+size : used+size]
		used += size
		if value[size-1] == f.lineBreak {
			value = value[:size-1]
			if size > 1 && value[size-2] == '\r' {
				value = value[:size-2]
			}
		} else {
			f.skipping = size > maxRowBytes
		}
		line := f.line
		f.line++
		if mayBeQuoted {
			f.line += int64(bytes.Count(value, []byte{f.lineBreak}))
		}
		if f.hasHeader {
			var isRecord bool
			if value, isRecord = f.belowHeader(value); !isRecord {
				continue
			}
		}
		b.values, b.lines = append(b.values, value), append(b.lines, line)
	}
	return used
}

// belowHeader leaves out the header. It blanks the titles above it, and its repeats in files that were
// joined, so that those are counted as skipped.
func (f *File) belowHeader(value []byte) (_ []byte, isRecord bool) {
	switch {
	case f.titleRows > 0:
		f.titleRows--
		return value[:0], true
	case f.header == "":
		f.header = string(value)
		return nil, false
	case f.spec.width > 1 && strings.TrimPrefix(vec.AsString(value), byteOrderMark) == f.header:
		return value[:0], true
	}
	return value, true
}
