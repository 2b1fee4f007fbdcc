package calendar

import "strings"

// A scanner reads the parts of a time. A mismatch sets failed, so that callers check only once.
type scanner struct {
	text   string
	at     int
	failed bool
}

func (s *scanner) atEnd() bool { return s.at == len(s.text) }

func (s *scanner) atDigit() bool { return s.at < len(s.text) && s.text[s.at]-'0' <= 9 }

func (s *scanner) accept(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return false
}

func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.failed = true
	}
}

// acceptWord takes word in any letter case.
func (s *scanner) acceptWord(word string) bool {
	end := s.at + len(word)
	if end > len(s.text) || !strings.EqualFold(s.text[s.at:end], word) {
		return false
	}
	s.at = end
	return true
}

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

// skipSpace reports whether there was any.
func (s *scanner) skipSpace() bool {
	start := s.at
	for !s.atEnd() && isSpace(s.text[s.at]) {
		s.at++
	}
	return s.at > start
}

func (s *scanner) number(minDigits, maxDigits int) int {
	n, at, end := 0, s.at, min(s.at+maxDigits, len(s.text))
	for ; at < end && s.text[at]-'0' <= 9; at++ {
		n = n*10 + int(s.text[at]-'0')
	}
	if at-s.at < minDigits {
		s.failed = true
	}
	s.at = at
	return n
}

// within reads a number in [low, high].
func (s *scanner) within(maxDigits, low, high int) int {
	n := s.number(1, maxDigits)
	if n < low || n > high {
		s.failed = true
	}
	return n
}

// fraction reads the digits after a decimal point as nanoseconds, dropping any finer ones.
func (s *scanner) fraction(maxDigits int) int {
	start := s.at
	nanos := s.number(1, min(maxDigits, 9))
	for range 9 - (s.at - start) {
		nanos *= 10
	}
	for s.at-start < maxDigits && s.atDigit() {
		s.at++
	}
	return nanos
}

// offset reads Z, UTC, ±hh, ±hhmm, ±hh:mm or ±hh:mm:ss as seconds east of UTC.
func (s *scanner) offset() int {
	sign := 1
	switch {
	case s.accept('Z'):
		return 0
	case s.accept('+'):
	case s.accept('-'):
		sign = -1
	default:
		if !s.acceptWord("z") && !s.acceptWord("UTC") {
			s.failed = true
		}
		return 0
	}
	hours, minutes, seconds := s.number(2, 2), 0, 0
	if s.accept(':') {
		minutes = s.number(2, 2)
		if s.accept(':') {
			seconds = s.number(2, 2)
		}
	} else if s.atDigit() {
		minutes = s.number(2, 2)
	}
	if hours > 23 || minutes > 59 || seconds > 59 {
		s.failed = true
	}
	return sign * (hours*3600 + minutes*60 + seconds)
}
