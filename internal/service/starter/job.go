// Package starter writes a first job for a sample of data.
package starter

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
)

// ZoneLine is the time zone of a written job.
const ZoneLine = "timezone: UTC  # of days, and of times that name no zone\n"

// A Column is one of a sample's, and the name of its field.
type Column struct {
	*format.GuessedColumn
	As string
}

// A Source is a sample, and what a job calls its parts.
type Source struct {
	*format.Guess
	Name    string
	Topic   string // empty for the source's name
	Columns []Column
	Time    *Column // nil for the record's timestamp
}

// A writer has the text so far.
type writer struct{ strings.Builder }

func (w *writer) line(indent int, format string, args ...any) {
	fmt.Fprintf(&w.Builder, strings.Repeat("  ", indent)+format+"\n", args...)
}

// Job returns a job file for a sample from the file at path, or else from a topic.
func Job(g *format.Guess, path, topic string, now time.Time) string {
	s := Source{Guess: g, Name: sourceName(cmp.Or(topic, path)), Topic: topic}
	if g.Changes != "" && topic != "" { // Debezium's topics end with the table's name
		s.Name = sourceName(topic[strings.LastIndexByte(topic, '.')+1:])
	}
	taken := names{"window_start": true, "window_end": true, "rank": true, "alert_state": true}
	for _, c := range g.Columns {
		s.Columns = append(s.Columns, Column{c, taken.claim(Identifier(c.Name))})
	}
	s.Time = EventTime(g, s.Columns, now)
	return DoubtComments(g) + "name: " + strings.ReplaceAll(s.Name, "_", "-") + "-stats\n" + ZoneLine +
		"\nsources:\n" + s.Text(now) + "\nviews:\n" + s.firstView(taken)
}

// DoubtComments has a line for each thing that a sample does not settle.
func DoubtComments(g *format.Guess) string {
	var w writer
	for _, doubt := range g.Doubts {
		w.line(0, "# Check this: %s.", strings.ReplaceAll(doubt, "${", "$ {"))
	}
	return w.String()
}

// View returns an entry of a job's "views".
func View(name, sql string) string {
	sql = strings.TrimSpace(strings.ReplaceAll(sql, "\r\n", "\n"))
	// A block of YAML cannot hold control characters.
	if strings.ContainsFunc(sql, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		return "  " + Scalar(name) + ": " + quoted(sql) + "\n"
	}
	return "  " + Scalar(name) + ": |\n    " + strings.NewReplacer("\n", "\n    ", "${", "$${").Replace(sql) + "\n"
}

// sourceName takes the file's name up to its first dot, digit or character that a topic cannot have.
func sourceName(path string) string {
	name := strings.ToLower(regexp.MustCompile(`^[A-Za-z]{2,20}([-_ ][A-Za-z]{2,20}){0,2}`).FindString(filepath.Base(path)))
	switch name {
	case "", "rejects", "shuffle", "state", "totals":
		return "events"
	}
	return Identifier(name)
}

// Text returns the source as an entry of a job's "sources".
func (s Source) Text(now time.Time) string {
	var w writer
	w.line(1, "%s:", Scalar(s.Name))
	if s.Topic != "" && s.Topic != s.Name {
		w.line(2, "topic: %s", Scalar(s.Topic))
	}
	w.line(2, "format: %s", s.Kind)
	for _, key := range [][2]string{
		{"key_format", string(s.Keys.Kind)}, {"changes", string(s.Changes)},
		{"separator", s.Separator}, {"pattern", s.Pattern}, {"encoding", s.Encoding}, {"decimal_mark", s.DecimalMark}, {"thousands", s.Thousands},
	} {
		if key[1] != "" && key != [2]string{"separator", ","} {
			w.line(2, "%s: %s", key[0], Scalar(key[1]))
		}
	}
	if key := s.key(); len(key) == 1 {
		w.line(2, "key: %s", Scalar(key[0]))
	} else if len(key) > 1 {
		w.line(2, "key: %s", list(key, Scalar))
	}
	if len(s.Nulls) > 0 {
		w.line(2, "nulls: %s", list(s.Nulls, Scalar))
	}
	if len(s.Columns) > 0 {
		w.line(2, "fields:")
	} else if s.Kind != format.Text {
		w.line(2, "fields: {offset: {type: int, from: $offset}}")
	}
	for _, f := range s.Columns {
		declared := f.Type
		if s.Time != nil && *s.Time == f {
			declared = vec.Time // which a date cannot stand in for
		}
		var details string
		if from := s.from(f); from != "" {
			details = ", from: " + from
		}
		if f.Layout != "" {
			details += ", layout: " + Scalar(f.Layout)
		}
		if number := s.NumberIn(f.GuessedColumn, f.As); number != "" && f.As == Identifier(f.As) {
			w.line(3, "# As a number: %s", number)
		}
		if details == "" {
			w.line(3, "%s: %s", Scalar(f.As), declared)
		} else {
			w.line(3, "%s: {type: %s%s}", Scalar(f.As), declared, details)
		}
	}
	if s.Time != nil {
		w.line(2, "time: %s", Scalar(s.Time.As))
		if s.Time.Disorder > defaultLateness {
			w.line(2, "lateness: %s  # covers the sample's disorder; on Kafka each window waits this long", lateness(s.Time.Disorder))
		}
		if ahead := time.Unix(0, s.Time.Greatest).Sub(now); ahead > 0 {
			w.line(2, "max_ahead: %dd  # the sample has times in the future", min(ahead/day+2, maxDays))
		}
	}
	return w.String()
}

// key names the fields that identify a row of a source that changes.
func (s Source) key() (names []string) {
	var seen []*format.GuessedColumn // a column may have two names
	for _, c := range s.Columns {
		if c.IsKey && !slices.Contains(seen, c.GuessedColumn) {
			names, seen = append(names, c.As), append(seen, c.GuessedColumn)
		}
	}
	return names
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
func (s Source) from(f Column) string {
	var steps []string
	isPlain := true
	for i, step := range f.Path {
		isKey := i == 0 && step.Key == "$key" && s.Keys.Kind != ""
		steps, isPlain = append(steps, step.Key), isPlain && (isKey || plainKey.MatchString(step.Key))
	}
	switch isCSV := s.Kind == format.CSV || s.Kind == format.TSV; {
	case len(steps) == 0 && f.From == "" && f.As != f.Name && s.Kind == format.Regex:
		return Scalar(f.Name)
	case len(steps) == 0:
		return f.From
	case len(steps) == 1 && isPlain && (steps[0] == f.As || isCSV && strings.ReplaceAll(strings.ToLower(steps[0]), " ", "_") == f.As):
		return ""
	case isPlain, (isCSV || s.Kind == format.Logfmt) && !strings.ContainsAny(steps[0][:1], "$+-0123456789"):
		return Scalar(strings.Join(steps, "."))
	}
	return list(steps, quoted)
}

var (
	plainKey    = regexp.MustCompile(`^[\pL_@][^.\[\]]*$`)
	plainScalar = regexp.MustCompile(`^[\pL_][\pL\d_.-]*( [\pL\d_.-]+)*$`)
)

// Scalar writes a text as a value or key of YAML.
func Scalar(text string) string {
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
