package calendar

import (
	"errors"
	"strings"
	"time"
)

var errNotISO = errors.New("expected an ISO 8601 time, such as 2024-03-01T12:30:00Z")

// ParseISO is ReadISO with, as in DuckDB, the later instant of a repeated time.
func ParseISO(text string, zone *time.Location) (int64, error) {
	t, err := ReadISO(text, zone)
	return t.Later, err
}

// ReadISO reads a date, optionally followed by T or a space, a time of day and an offset.
// The date may have slashes or points for its hyphens. Without an offset the time is in zone. It does not allocate.
func ReadISO(text string, zone *time.Location) (Instants, error) {
	s := scanner{text: strings.TrimSpace(text)}
	var r reading
	r.year = s.number(4, 5) // the last hours of 9999 in America are in 10000 in UTC
	separator := byte('-')
	if !s.accept(separator) {
		if separator = '/'; !s.accept(separator) {
			separator = '.'
			s.expect(separator)
		}
	}
	r.month = s.number(1, 2)
	s.expect(separator)
	r.day = s.number(1, 2)
	if s.accept('T') || s.accept(' ') || s.accept('t') {
		r.hour = s.number(1, 2)
		s.expect(':')
		r.minute = s.number(2, 2)
		if s.accept(':') {
			r.second = s.number(2, 2)
			if s.accept('.') || s.accept(',') {
				r.nanos = s.fraction(len(text))
			}
		}
		if !s.atEnd() {
			s.skipSpace()
			r.offset, r.hasOffset = s.offset(), true
		}
	}
	if s.failed || !s.atEnd() {
		return Instants{}, errNotISO
	}
	return r.resolve(zone)
}
