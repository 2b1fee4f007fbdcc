package starter

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
)

const maxMeasures = 2

var (
	eventTimeNames = regexp.MustCompile(`^(ts|time|timestamp|datetime|date|event_time|created_at)$`)
	groupNames     = regexp.MustCompile(`(^|_)(service|status|level|severity|type|kind|category|region|country|app|event)$`)
	// Such numbers name or place a thing, and their sum means nothing.
	labelNames = regexp.MustCompile(`(^|_)(id|pid|no|nr|number|code|status|zip|port|version|year|month|day|hour|lat|latitude|lon|lng|longitude|index|column_1)$`)
)

// ranked returns the fields whose score is above 0, the highest first.
// Names break ties, so that the order of a file's columns does not matter.
func (s Source) ranked(score func(Column) int) []Column {
	fields := slices.DeleteFunc(slices.Clone(s.Columns), func(f Column) bool { return score(f) == 0 })
	slices.SortFunc(fields, func(a, b Column) int { return cmp.Or(score(b)-score(a), strings.Compare(a.As, b.As)) })
	return fields
}

func (s Source) best(score func(Column) int) *Column {
	if fields := s.ranked(score); len(fields) > 0 {
		return &fields[0]
	}
	return nil
}

func points(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if n *= 2; holds {
			n++
		}
	}
	return n
}

// EventTime chooses among some of a sample's columns, or returns nil. It wants one that nearly all records have,
// since the others are rejected.
func EventTime(g *format.Guess, columns []Column, now time.Time) *Column {
	if g.Changes != "" {
		return nil // its rows change, whatever times they hold
	}
	s := Source{Guess: g, Columns: columns}
	return s.best(func(f Column) int {
		usable := f.Filled - f.Far
		if f.Type != vec.Time && f.Type != vec.Date || 5*usable < 4*s.Records && (usable < 2 || usable < s.Records-1) {
			return 0
		}
		return points(100*usable >= 99*s.Records, eventTimeNames.MatchString(Identifier(f.As)), f.Greatest < now.UnixNano(), !isDate(f), true)
	})
}

func isDate(f Column) bool { return f.Least%int64(day) == 0 && f.Greatest%int64(day) == 0 }

func (s Source) group() *Column {
	return s.best(func(f Column) int {
		isLabel := f.Type == vec.String && !f.LooksNumeric() || (f.Type == vec.String || f.Type == vec.Int) && groupNames.MatchString(f.As)
		if !isLabel || f.Distinct == 0 || f.Distinct > format.MaxGroups || 2*f.Filled < s.Records || f.Distinct == f.Filled && f.Filled > 5 {
			return 0
		}
		return points(f.Distinct > 1, groupNames.MatchString(f.As), f.Distinct < f.Filled, f.Distinct <= 20, f.Type == vec.String, true)
	})
}

// window gives the sample a few rows, and no more than some hundreds.
func window(eventTime *Column) string {
	switch span := time.Unix(0, eventTime.Greatest).Sub(time.Unix(0, eventTime.Least)); {
	case span > 90*day:
		return "1 month"
	case span > 2*day || isDate(*eventTime):
		return "1 day"
	case span > 2*time.Hour:
		return "1 hour"
	}
	return "1 minute"
}

// firstView counts the records and sums up their main numbers, by window and by the likeliest group.
func (s Source) firstView(taken names) string {
	name, from := "totals", s.Name
	var keys []string
	if s.Time != nil {
		keys, from = []string{"window_start", "window_end"}, fmt.Sprintf("tumble(%s, %s, interval '%s')", s.Name, s.Time.As, window(s.Time))
	}
	if group := s.group(); group != nil {
		keys = append(keys, group.As)
		if len(group.As) == len([]rune(group.As)) && "by_"+group.As != s.Name { // a topic's name is ASCII
			name = "by_" + group.As
		}
	}
	lines := []string{"count(*) as " + taken.claim("records")}
	for _, f := range s.measures() {
		main := fmt.Sprintf("avg(%s) as %s", f.As, taken.claim("avg_"+f.As))
		if isSummed(f) {
			main = fmt.Sprintf("sum(%s) as %s", f.As, taken.claim("total_"+f.As))
		}
		lines = append(lines, fmt.Sprintf("%s, max(%s) as %s", main, f.As, taken.claim("max_"+f.As)))
	}
	if keys == nil {
		return View(name, "select "+strings.Join(lines, ",\n  ")+"\nfrom "+from)
	}
	return View(name, "select "+strings.Join(keys, ", ")+",\n  "+strings.Join(lines, ",\n  ")+"\nfrom "+from+"\ngroup by all")
}

func isSummed(f Column) bool { return f.Type.IsDecimal() || f.IsMoney() }

func (s Source) measures() []Column {
	fields := s.ranked(func(f Column) int {
		if !f.Type.IsNumber() || labelNames.MatchString(f.As) || groupNames.MatchString(f.As) {
			return 0
		}
		return points(f.IsMoney(), 2*f.Filled >= s.Records, s.Records > 100 && 100*f.Filled >= 99*s.Records, true)
	})
	return fields[:min(len(fields), maxMeasures)]
}
