package calendar

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// A Layout is a strptime and strftime pattern, as DuckDB reads them. It is safe for concurrent use.
type Layout struct {
	hasFraction bool
	parts       []part
	mismatch    error
	zones       sync.Map // by name, the *time.Location of each zone that %Z has met
}

// A part is one specifier, or literal text.
type part struct {
	verb     byte // 0 for text
	unpadded bool
	text     string
}

const (
	maxPatternBytes = 1024
	verbs           = "aAbBdefgGhHIjmMnpSuUVwWyYzZ"
	unpaddedVerbs   = "dHIjmMSy"
)

// NewLayout compiles a pattern such as "%d/%b/%Y:%H:%M:%S %z".
func NewLayout(pattern string) (*Layout, error) {
	if len(pattern) > maxPatternBytes {
		return nil, fmt.Errorf("a time layout may have at most %d bytes", maxPatternBytes)
	}
	l := &Layout{mismatch: fmt.Errorf("expected a time in the layout %q", pattern)}
	if err := l.add(pattern); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Layout) add(pattern string) error {
	for {
		text, rest, found := strings.Cut(pattern, "%")
		if text != "" {
			l.parts = append(l.parts, part{text: text})
		}
		if !found {
			return nil
		}
		rest, unpadded := strings.CutPrefix(rest, "-")
		verb, size := utf8.DecodeRuneInString(rest)
		pattern = rest[size:]
		switch {
		case size == 0:
			return errors.New("the time layout ends in a lone %: write %% for a percent sign")
		case unpadded && !strings.ContainsRune(unpaddedVerbs, verb):
			return fmt.Errorf("the time layout has an unknown specifier %%-%c", verb)
		case strings.ContainsRune(verbs, verb):
			l.parts = append(l.parts, part{verb: byte(verb), unpadded: unpadded})
			l.hasFraction = l.hasFraction || strings.ContainsRune("gfn", verb)
		case verb == '%':
			l.parts = append(l.parts, part{text: "%"})
		case shorthand(verb) != "":
			pattern = shorthand(verb) + pattern
		default:
			return fmt.Errorf("the time layout has an unknown specifier %%%c", verb)
		}
	}
}

func shorthand(verb rune) string {
	switch verb {
	case 'c':
		return "%Y-%m-%d %H:%M:%S"
	case 'x', 'F':
		return "%Y-%m-%d"
	case 'X', 'T':
		return "%H:%M:%S"
	}
	return ""
}

// Append writes t as zone's clocks show it.
func (l *Layout) Append(dst []byte, t int64, zone *time.Location) []byte {
	local := Time(t).In(zone)
	for _, p := range l.parts {
		switch p.verb {
		case 0:
			dst = append(dst, p.text...)
		case 'a':
			dst = append(dst, local.Weekday().String()[:3]...)
		case 'A':
			dst = append(dst, local.Weekday().String()...)
		case 'b', 'h':
			dst = append(dst, local.Month().String()[:3]...)
		case 'B':
			dst = append(dst, local.Month().String()...)
		case 'e':
			dst = local.AppendFormat(dst, "_2")
		case 'p':
			dst = local.AppendFormat(dst, "PM")
		case 'z':
			dst = AppendOffset(dst, local)
		case 'Z':
			dst = append(dst, zone.String()...)
		default:
			n, width := numberFor(p.verb, local)
			if p.unpadded {
				width = 1
			}
			dst = appendPadded(dst, n, width)
		}
	}
	return dst
}

// Confuses reports whether the layout is sure to write two instants alike. Neighbouring rows mostly share their second.
func (l *Layout) Confuses(a, b int64) bool { return a == b || !l.hasFraction && SameSecond(a, b) }

// AppendOffset writes t's offset from UTC as SQL does: ±hh, with minutes only if there are any.
func AppendOffset(dst []byte, t time.Time) []byte {
	if _, offset := t.Zone(); offset%3600 != 0 {
		return t.AppendFormat(dst, "-07:00")
	}
	return t.AppendFormat(dst, "-07")
}

func numberFor(verb byte, t time.Time) (n, width int) {
	switch verb {
	case 'Y':
		return t.Year(), 4
	case 'y':
		return t.Year() % 100, 2
	case 'm':
		return int(t.Month()), 2
	case 'd':
		return t.Day(), 2
	case 'j':
		return t.YearDay(), 3
	case 'H':
		return t.Hour(), 2
	case 'I':
		return (t.Hour()+11)%12 + 1, 2
	case 'M':
		return t.Minute(), 2
	case 'S':
		return t.Second(), 2
	case 'g':
		return t.Nanosecond() / 1e6, 3
	case 'f':
		return t.Nanosecond() / 1e3, 6
	case 'n':
		return t.Nanosecond(), 9
	case 'w':
		return int(t.Weekday()), 1
	case 'u':
		return daysSince(time.Monday, t.Weekday()) + 1, 1
	case 'U':
		return (t.YearDay() + 6 - daysSince(time.Sunday, t.Weekday())) / 7, 2
	case 'W':
		return (t.YearDay() + 6 - daysSince(time.Monday, t.Weekday())) / 7, 2
	}
	year, week := t.ISOWeek()
	if verb == 'G' {
		return year, 4
	}
	return week, 2
}

// daysSince counts the days from the latest first to day.
func daysSince(first, day time.Weekday) int { return int(day-first+7) % 7 }

func appendPadded(dst []byte, n, width int) []byte {
	for limit := 10; width > 1; limit, width = limit*10, width-1 {
		if n < limit {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, int64(n), 10)
}
