package calendar

import (
	"fmt"
	"io/fs"
	"strings"
	"time"
)

// A match is what a layout's specifiers have found in a text.
type match struct {
	reading
	yearDay  int
	week     int
	weekVerb byte // how weeks are numbered: U, W or V; 0 without a week
	weekday  time.Weekday
	meridiem byte // A, P or 0
	zoneName string

	hasDay, hasWeekday bool
}

// Parse is Read with, as in DuckDB, the later instant of a repeated time.
func (l *Layout) Parse(text string, zone *time.Location) (int64, error) {
	t, err := l.Read(text, zone)
	return t.Later, err
}

// Read reads text. What the layout lacks is taken from 1900-01-01 00:00:00 in zone.
func (l *Layout) Read(text string, zone *time.Location) (Instants, error) {
	s := scanner{text: strings.TrimSpace(text)}
	m := match{reading: reading{year: 1900, month: 1, day: 1}}
	for _, p := range l.parts {
		if m.read(&s, p); s.failed {
			return Instants{}, l.mismatch
		}
	}
	if !s.atEnd() {
		return Instants{}, l.mismatch
	}
	if err := m.settle(); err != nil {
		return Instants{}, err
	}
	if m.zoneName == "" || m.hasOffset {
		return m.resolve(zone)
	}
	return l.resolveNamed(&m, zone)
}

func (m *match) read(s *scanner, p part) {
	switch p.verb {
	case 0:
		s.literal(p.text)
	case 'Y', 'G':
		m.year = s.number(4, 4) // with fewer digits, 24 would be read as a year of antiquity
	case 'y':
		m.year = 1969 + (s.number(1, 2)+31)%100
	case 'm':
		m.month = s.number(1, 2)
	case 'b', 'h', 'B':
		m.month = int(name(s, time.January, time.December, p.verb == 'B'))
	case 'e':
		s.skipSpace()
		fallthrough
	case 'd':
		m.day, m.hasDay = s.number(1, 2), true
	case 'j':
		m.yearDay = s.within(3, 1, 366)
	case 'U', 'W':
		m.week, m.weekVerb = s.within(2, 0, 53), p.verb
	case 'V':
		m.week, m.weekVerb = s.within(2, 1, 53), p.verb
	case 'a', 'A':
		m.weekday, m.hasWeekday = name(s, time.Sunday, time.Saturday, p.verb == 'A'), true
	case 'w':
		m.weekday, m.hasWeekday = time.Weekday(s.within(1, 0, 6)), true
	case 'u':
		m.weekday, m.hasWeekday = time.Weekday(s.within(1, 1, 7)%7), true
	case 'H':
		m.hour = s.within(2, 0, 23)
	case 'I':
		m.hour = s.within(2, 1, 12)
	case 'M':
		m.minute = s.number(1, 2)
	case 'S':
		m.second = s.number(1, 2)
	case 'g':
		m.nanos = s.fraction(3)
	case 'f', 'n':
		m.nanos = s.fraction(9)
	case 'p':
		m.meridiem = s.meridiem()
	case 'z':
		m.offset, m.hasOffset = s.offset(), true
	case 'Z':
		m.zoneName = s.zoneName()
	}
}

// settle turns the indirect ways to give an hour or a date into the direct ones.
func (m *match) settle() error {
	if m.meridiem != 0 {
		if m.hour > 12 {
			return errNoSuchTime
		}
		if m.hour %= 12; m.meridiem == 'P' {
			m.hour += 12
		}
	}
	var date time.Time
	switch {
	case m.hasDay:
		return nil
	case m.yearDay != 0:
		if date = time.Date(m.year, time.January, m.yearDay, 0, 0, 0, 0, time.UTC); date.Year() != m.year {
			return errNoSuchDate
		}
	case m.weekVerb != 0:
		date = m.dateInWeek()
	default:
		return nil
	}
	m.year, m.month, m.day = date.Year(), int(date.Month()), date.Day()
	return nil
}

func (m *match) dateInWeek() time.Time {
	first, dayInWeekOne := time.Monday, 7
	switch m.weekVerb {
	case 'U':
		first = time.Sunday
	case 'V':
		dayInWeekOne = 4
	}
	anchor := time.Date(m.year, time.January, dayInWeekOne, 0, 0, 0, 0, time.UTC)
	days := 7*(m.week-1) - daysSince(first, anchor.Weekday())
	if m.hasWeekday {
		days += daysSince(first, m.weekday)
	}
	return anchor.AddDate(0, 0, days)
}

// resolveNamed understands IANA names, and the abbreviations of zone itself. Others are ambiguous.
func (l *Layout) resolveNamed(m *match, zone *time.Location) (Instants, error) {
	wall, err := m.wall()
	if err != nil {
		return Instants{}, err
	}
	if m.zoneName == "Z" || m.zoneName == "UTC" || m.zoneName == "GMT" {
		return m.resolve(time.UTC)
	}
	for _, near := range [...]int64{wall - secondsPerDay, wall + secondsPerDay} {
		if abbreviation, offset := time.Unix(near, 0).In(zone).Zone(); abbreviation == m.zoneName {
			m.offset, m.hasOffset = offset, true
			return m.resolve(zone)
		}
	}
	if known, ok := l.zones.Load(m.zoneName); ok {
		return m.resolve(known.(*time.Location))
	}
	// One spelling for each zone keeps the cache bounded, and Local would differ between machines.
	if fs.ValidPath(m.zoneName) && m.zoneName != "Local" && m.zoneName != "localtime" {
		name := strings.Clone(m.zoneName)
		if named, err := time.LoadLocation(name); err == nil {
			l.zones.Store(name, named)
			return m.resolve(named)
		}
	}
	return Instants{}, fmt.Errorf("the time zone %.40q is unknown", m.zoneName)
}

// literal matches text, in which white space stands for any run of it.
func (s *scanner) literal(text string) {
	for i := range len(text) {
		switch {
		case !isSpace(text[i]):
			s.expect(text[i])
		case i > 0 && isSpace(text[i-1]):
		case !s.skipSpace() && s.at > 0 && !s.atEnd():
			s.failed = true
		}
	}
}

// name reads a month's or a weekday's English name, in full or as three letters.
func name[T interface {
	~int
	String() string
}](s *scanner, first, last T, full bool) T {
	for candidate := first; candidate <= last; candidate++ {
		word := candidate.String()
		if !full {
			word = word[:3]
		}
		if s.acceptWord(word) {
			return candidate
		}
	}
	s.failed = true
	return first
}

func (s *scanner) meridiem() byte {
	if s.acceptWord("AM") {
		return 'A'
	}
	if !s.acceptWord("PM") {
		s.failed = true
	}
	return 'P'
}

func (s *scanner) zoneName() string {
	start := s.at
	for ; !s.atEnd(); s.at++ {
		c := s.text[s.at]
		if letter := c|0x20 >= 'a' && c|0x20 <= 'z'; !letter && !s.atDigit() && strings.IndexByte("/_+-", c) < 0 {
			break
		}
	}
	if s.at == start {
		s.failed = true
	}
	return s.text[start:s.at]
}
