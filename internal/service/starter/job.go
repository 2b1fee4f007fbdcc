// Package starter writes a first job for a sample of data.
package starter

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
)

// A field is a column of the sample under a name that a job can use.
type field struct {
	*format.GuessedColumn
	name string
}

// A job is the text being written.
type job struct {
	strings.Builder
	*format.Guess
	source string
	fields []field
}

func (j *job) line(indent int, format string, args ...any) {
	fmt.Fprintf(&j.Builder, strings.Repeat("  ", indent)+format+"\n", args...)
}

// Job returns a job file for a sample from the file at path.
func Job(g *format.Guess, path string, now time.Time) string {
	j := &job{Guess: g, source: sourceName(path)}
	taken := names{"window_start": true, "window_end": true, "rank": true, "alert_state": true}
	for _, c := range g.Columns {
		j.fields = append(j.fields, field{c, taken.claim(identifier(c.Name))})
	}
	eventTime := j.eventTime(now)
	if eventTime != nil {
		eventTime.Type = vec.Time // which a date cannot stand in for
	}

	for _, doubt := range g.Doubts {
		j.line(0, "# Check this: %s.", strings.ReplaceAll(doubt, "${", "$ {"))
	}
	j.line(0, "name: %s-stats", strings.ReplaceAll(j.source, "_", "-"))
	j.line(0, "timezone: UTC  # of days, and of times that name no zone")
	j.line(0, "\nsources:")
	j.writeSource(eventTime, now)
	j.line(0, "\nreports:")
	j.writeReport(eventTime, taken)
	return j.String()
}

// sourceName takes the file's name up to its first dot, digit or character that a topic cannot have.
func sourceName(path string) string {
	name := strings.ToLower(regexp.MustCompile(`^[A-Za-z]{2,20}([-_ ][A-Za-z]{2,20}){0,2}`).FindString(filepath.Base(path)))
	switch name {
	case "", "rejects", "shuffle", "state", "totals":
		return "events"
	}
	return identifier(name)
}

func (j *job) writeSource(eventTime *field, now time.Time) {
	j.line(1, "%s:", j.source)
	j.line(2, "format: %s", j.Kind)
	for _, key := range [][2]string{
		{"separator", j.Separator}, {"pattern", j.Pattern}, {"encoding", j.Encoding}, {"decimal_mark", j.DecimalMark}, {"thousands", j.Thousands},
	} {
		if key[1] != "" && key != [2]string{"separator", ","} {
			j.line(2, "%s: %s", key[0], scalar(key[1]))
		}
	}
	if len(j.Nulls) > 0 {
		j.line(2, "nulls: %s", list(j.Nulls, scalar))
	}
	if len(j.fields) > 0 {
		j.line(2, "fields:")
	} else if j.Kind != format.Text {
		j.line(2, "fields: {offset: {type: int, from: $offset}}")
	}
	for _, f := range j.fields {
		var details string
		if from := j.from(f); from != "" {
			details = ", from: " + from
		}
		if f.Layout != "" {
			details += ", layout: " + scalar(f.Layout)
		}
		if number := j.NumberIn(f.GuessedColumn, f.name); number != "" {
			j.line(3, "# As a number: %s", number)
		}
		if details == "" {
			j.line(3, "%s: %s", f.name, f.Type)
		} else {
			j.line(3, "%s: {type: %s%s}", f.name, f.Type, details)
		}
	}
	if eventTime != nil {
		j.line(2, "time: %s", eventTime.name)
		if eventTime.Disorder > defaultLateness {
			j.line(2, "lateness: %s  # covers the sample's disorder; on Kafka each window waits this long", lateness(eventTime.Disorder))
		}
		if ahead := time.Unix(0, eventTime.Greatest).Sub(now); ahead > 0 {
			j.line(2, "max_ahead: %dd  # the sample has times in the future", min(ahead/day+2, maxDays))
		}
	}
}

const (
	day             = 24 * time.Hour
	maxDays         = 36_500
	defaultLateness = 10 * time.Second
)

// lateness rounds a sample's disorder up, since other records will be a little further out of order.
func lateness(disorder time.Duration) string {
	for _, round := range []string{"30s", "1m", "2m", "5m", "15m", "30m", "1h", "2h", "6h", "12h"} {
		if length, _ := time.ParseDuration(round); disorder < length {
			return round
		}
	}
	return fmt.Sprintf("%dd", min(disorder/day+1, maxDays))
}

// from is empty where the field's name finds it.
func (j *job) from(f field) string {
	var steps []string
	isPlain := true
	for _, step := range f.Path {
		steps, isPlain = append(steps, step.Key), isPlain && plainKey.MatchString(step.Key)
	}
	switch isCSV := j.Kind == format.CSV || j.Kind == format.TSV; {
	case len(steps) == 0:
		return f.From
	case len(steps) == 1 && (steps[0] == f.name || isCSV && strings.ReplaceAll(strings.ToLower(steps[0]), " ", "_") == f.name):
		return ""
	case isPlain, (isCSV || j.Kind == format.Logfmt) && !strings.ContainsAny(steps[0][:1], "$+-0123456789"):
		return scalar(strings.Join(steps, "."))
	}
	return list(steps, quoted)
}

var (
	plainKey    = regexp.MustCompile(`^[\pL_@][^.\[\]]*$`)
	plainScalar = regexp.MustCompile(`^[\pL_][\pL\d_.-]*( [\pL\d_.-]+)*$`)
)

func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	if strings.Contains(text, `\`) && !strings.Contains(text, "'") && !strings.Contains(text, "${") && strconv.CanBackquote(text) {
		return "'" + text + "'" // a pattern stays readable
	}
	return quoted(text)
}

func quoted(text string) string { return strings.ReplaceAll(strconv.Quote(text), "${", "$${") }

func list(items []string, write func(string) string) string {
	written := make([]string, len(items))
	for i, item := range items {
		written[i] = write(item)
	}
	return "[" + strings.Join(written, ", ") + "]"
}
