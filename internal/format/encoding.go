package format

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/internal/data/vec"
)

const byteOrderMark = "\uFEFF"

// lostCharacters are what x/text puts for bytes it cannot decode and for characters it cannot encode.
const lostCharacters = "\uFFFD\x1A"

var errNotUTF8 = errors.New("is not valid UTF-8; set the source's encoding, such as windows-1252 or gbk")

func (s *Spec) compileEncoding(p *problems) {
	if s.Encoding == "" {
		return
	}
	found, err := htmlindex.Get(s.Encoding)
	switch {
	case err != nil || found == encoding.Replacement:
		common := []string{"utf-8", "utf-16le", "utf-16be", "latin1", "windows-1252", "gbk", "gb18030", "big5", "shift_jis", "euc-kr"}
		p.add("encoding", -1, "unknown encoding %q%s", s.Encoding, choices(s.Encoding, common))
	case found != unicode.UTF8:
		s.charset = charset{s.Encoding, found}
	}
}

// check refuses a text that did not survive its encoding.
func (c charset) check(text string) error {
	if !utf8.ValidString(text) {
		return errNotUTF8
	}
	if c.name != "" && strings.ContainsAny(text, lostCharacters) {
		return fmt.Errorf("is not valid %s; check the source's encoding", c.name)
	}
	return nil
}

// keepsASCII reports whether a file can be cut into records before it is decoded.
func (c charset) keepsASCII() bool {
	if c.encoding == nil {
		return true
	}
	name, _ := htmlindex.Name(c.encoding) // it came from that index
	return !strings.HasPrefix(name, "utf-16") && name != "iso-2022-jp"
}

// A transcoder converts records, one at a time. The zero value leaves them as they are.
type transcoder struct {
	transformer transform.Transformer
	buffer      []byte
}

func (c charset) decoder() transcoder {
	if c.encoding == nil {
		return transcoder{}
	}
	return transcoder{transformer: c.encoding.NewDecoder()}
}

func (c charset) encoder() transcoder {
	if c.encoding == nil {
		return transcoder{}
	}
	return transcoder{transformer: encoding.ReplaceUnsupported(c.encoding.NewEncoder())}
}

// convert returns text that is valid until the next call.
func (t *transcoder) convert(value []byte) string {
	if t.transformer == nil {
		return vec.AsString(value)
	}
	// Neither direction fails: both mark what they cannot convert, for check to find.
	t.buffer, _, _ = transform.Append(t.transformer, t.buffer[:0], value)
	return vec.AsString(t.buffer)
}
