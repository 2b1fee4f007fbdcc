package starter

import (
	"cmp"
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
func (j *job) ranked(score func(field) int) []field {
	fields := slices.DeleteFunc(slices.Clone(j.fields), func(f field) bool { return score(f) == 0 })
	slices.SortFunc(fields, func(a, b field) int { return cmp.Or(score(b)-score(a), strings.Compare(a.name, b.name)) })
	return fields
}

func (j *job) best(score func(field) int) *field {
	if fields := j.ranked(score); len(fields) > 0 {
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

// eventTime wants a field that nearly all records have, since the others are rejected.
func (j *job) eventTime(now time.Time) *field {
	return j.best(func(f field) int {
		usable := f.Filled - f.Far
		if f.Type != vec.Time && f.Type != vec.Date || 5*usable < 4*j.Records && (usable < 2 || usable < j.Records-1) {
			return 0
		}
		return points(100*usable >= 99*j.Records, eventTimeNames.MatchString(f.name), f.Greatest < now.UnixNano(), !isDate(f), true)
	})
}

func isDate(f field) bool { return f.Least%int64(day) == 0 && f.Greatest%int64(day) == 0 }

func (j *job) group() *field {
	return j.best(func(f field) int {
		isLabel := f.Type == vec.String && !f.LooksNumeric() || (f.Type == vec.String || f.Type == vec.Int) && groupNames.MatchString(f.name)
		if !isLabel || f.Distinct == 0 || f.Distinct > format.MaxGroups || 2*f.Filled < j.Records || f.Distinct == f.Filled && f.Filled > 5 {
			return 0
		}
		return points(f.Distinct > 1, groupNames.MatchString(f.name), f.Distinct < f.Filled, f.Distinct <= 20, f.Type == vec.String, true)
	})
}

// window gives the sample a few rows, and no more than some hundreds.
func window(eventTime *field) string {
	switch span := time.Unix(0, eventTime.Greatest).Sub(time.Unix(0, eventTime.Least)); {
	case span > 90*day:
		return "1mo"
	case span > 2*day || isDate(*eventTime):
		return "1d"
	case span > 2*time.Hour:
		return "1h"
	}
	return "1m"
}

func (j *job) writeReport(eventTime *field, taken names) {
	group := j.group()
	if group != nil && len(group.name) == len([]rune(group.name)) && "by_"+group.name != j.source { // a topic's name is ASCII
		j.line(1, "by_%s:", group.name)
	} else {
		j.line(1, "totals:")
	}
	j.line(2, "from: %s", j.source)
	if group != nil {
		j.line(2, "by: [%s]", group.name)
	}
	if eventTime != nil {
		j.line(2, "window: %s", window(eventTime))
	}
	j.line(2, "columns:")
	j.line(3, "%s: count(*)", taken.claim("records"))
	for _, f := range j.measures() {
		if isSummed(f) {
			j.line(3, "%s: sum(%s)", taken.claim("total_"+f.name), f.name)
		} else {
			j.line(3, "%s: avg(%s)", taken.claim("avg_"+f.name), f.name)
		}
		j.line(3, "%s: max(%s)", taken.claim("max_"+f.name), f.name)
	}
}

func isSummed(f field) bool { return f.Type.IsDecimal() || f.IsMoney() }

func (j *job) measures() []field {
	fields := j.ranked(func(f field) int {
		if !f.Type.IsNumber() || labelNames.MatchString(f.name) || groupNames.MatchString(f.name) {
			return 0
		}
		return points(f.IsMoney(), 2*f.Filled >= j.Records, j.Records > 100 && 100*f.Filled >= 99*j.Records, true)
	})
	return fields[:min(len(fields), maxMeasures)]
}
