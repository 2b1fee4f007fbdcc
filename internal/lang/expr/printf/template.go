// Package printf fills the templates of the functions format and printf, as DuckDB does.
package printf

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
)

const maxTemplateBytes = 16 << 10

var errTooLong = fmt.Errorf("a template may have at most %d KiB", maxTemplateBytes>>10)

// A Template is a run of texts, each followed by a value.
type Template struct {
	fields []field
	last   string
}

type field struct {
	before    string
	argument  int
	fill      string
	align     string // <, > or ^; = puts the fill after the sign
	sign      string // of a number that is not negative
	width     int
	grouped   bool
	precision int // -1 if there is none
	verb      string
}

// Widths and precisions have at most three digits, which bounds what one field adds.
var (
	braceField   = regexp.MustCompile(`^\{(\d{0,3})(?::(?:([ -z|~])?([<>^]))?([-+ ]?)(0?)(\d{0,3})(,?)(?:\.(\d{1,3}))?([a-zA-Z]?))?\}`)
	percentField = regexp.MustCompile(`^%(?:(\d{1,3})\$)?([-+ 0,]*)(\d{0,3})(?:\.(\d{1,3}))?l{0,2}([a-zA-Z])`)
)

func number(digits string, otherwise int) int {
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return otherwise
}

// Braces reads a template such as "{} costs {:.2f}". The arguments are ints, floats, bools and strings.
func Braces(text string, arguments []vec.Type) (*Template, error) {
	return parse(text, "{}", braceField, arguments, func(m []string) field {
		f := field{
			argument: number(m[1], -1), fill: cmp.Or(m[2], " "), align: m[3], sign: strings.Trim(m[4], "-"),
			width: number(m[6], 0), grouped: m[7] != "", precision: number(m[8], -1), verb: m[9],
		}
		if m[5] != "" {
			f.fill, f.align = "0", "="
		}
		return f
	})
}

// Percents reads a template such as "%s costs %.2f".
func Percents(text string, arguments []vec.Type) (*Template, error) {
	return parse(text, "%", percentField, arguments, func(m []string) field {
		has := func(flag string) bool { return strings.Contains(m[2], flag) }
		f := field{
			argument: number(m[1], 0) - 1, fill: " ", align: ">", width: number(m[3], 0), grouped: has(","),
			precision: number(m[4], -1), verb: strings.Replace(m[5], "i", "d", 1),
		}
		switch {
		case has("0"):
			f.fill, f.align = "0", "="
		case has("-"):
			f.align = "<"
		}
		switch {
		case has("+"):
			f.sign = "+"
		case has(" "):
			f.sign = " "
		}
		if strings.Contains("xXo", f.verb) {
			f.verb = "unsigned " + f.verb
		}
		return f
	})
}

func parse(text, marks string, pattern *regexp.Regexp, arguments []vec.Type, read func(match []string) field) (*Template, error) {
	if len(text) > maxTemplateBytes {
		return nil, errTooLong
	}
	t, unnumbered := new(Template), 0
	for {
		at := strings.IndexAny(text, marks)
		switch {
		case at < 0 && unnumbered > 0 && unnumbered < len(t.fields):
			return nil, errors.New("a template must number all of its fields, or none")
		case at < 0:
			t.last += text
			return t, nil
		case at+1 < len(text) && text[at] == text[at+1]:
			t.last, text = t.last+text[:at+1], text[at+2:]
			continue
		}
		match := pattern.FindStringSubmatch(text[at:])
		if match == nil {
			return nil, fmt.Errorf("the template has a field that Weir cannot fill, at %.20q", text[at:])
		}
		f := read(match)
		if f.argument < 0 {
			f.argument, unnumbered = unnumbered, unnumbered+1
		}
		if f.argument >= len(arguments) {
			return nil, errors.New("the template has more fields than there are values")
		}
		if !f.takes(arguments[f.argument]) {
			return nil, fmt.Errorf("%s cannot write a value of type %s; cast the value, or change the field", match[0], arguments[f.argument])
		}
		f.before, t.last, text = t.last+text[:at], "", text[at+len(match[0]):]
		t.fields = append(t.fields, f)
	}
}

func (f *field) takes(typ vec.Type) bool {
	switch {
	case f.grouped && (f.align == "=" || f.verb != "f" && (typ != vec.Int || f.verb != "" && f.verb != "d")):
		return false
	case f.precision == 0 && strings.EqualFold(f.verb, "g"):
		return false
	case typ == vec.Float:
		return f.verb == "" && f.precision < 0 || f.verb != "" && strings.Contains("fFeEgG", f.verb)
	case f.verb == "s" || f.verb == "" && typ != vec.Int:
		return typ != vec.Int && f.sign == "" && f.align != "="
	}
	return typ != vec.String && f.precision < 0 && f.base() != 0 && (f.sign == "" || !f.isUnsigned())
}

func (f *field) isUnsigned() bool { return strings.HasPrefix(f.verb, "unsigned") }

func (f *field) base() int {
	switch strings.TrimPrefix(f.verb, "unsigned ") {
	case "", "d":
		return 10
	case "x", "X":
		return 16
	case "o":
		return 8
	case "b":
		return 2
	}
	return 0
}
