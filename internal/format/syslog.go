package format

import (
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
)

const (
	syslogTime = iota
	syslogHost
	syslogApp
	syslogPID
	syslogFacility
	syslogSeverity
	syslogMessageID
	syslogData
	syslogMessage
)

// syslog is RFC 5424, RFC 3164, and the files that syslog daemons write, which are the latter without a priority.
var syslog = preset{
	what: "syslog, by RFC 5424 or RFC 3164",
	groups: []Field{
		syslogTime:      {Name: "ts", Type: vec.Time},
		syslogHost:      {Name: "host", Type: vec.String},
		syslogApp:       {Name: "app", Type: vec.String},
		syslogPID:       {Name: "pid", Type: vec.String},
		syslogFacility:  {Name: "facility", Type: vec.String},
		syslogSeverity:  {Name: "severity", Type: vec.String},
		syslogMessageID: {Name: "message_id", Type: vec.String},
		syslogData:      {Name: "data", Type: vec.String},
		syslogMessage:   {Name: "message", Type: vec.String},
	},
	newScanner: func(d *Decoder) func(string, int32, []string) bool { return (&syslogScanner{decoder: d}).scan },
}

var (
	severities = strings.Fields("emerg alert crit err warning notice info debug")
	facilities = strings.Fields("kern user mail daemon auth syslog lpr news uucp cron authpriv ftp ntp audit alert clock " +
		"local0 local1 local2 local3 local4 local5 local6 local7")
)

type syslogScanner struct {
	decoder *Decoder
	scratch []byte
}

func (s *syslogScanner) scan(line string, row int32, g []string) bool {
	if peek(line, 0) == '<' {
		digits, rest := cutDigits(line[1:])
		priority := int(appendDigits(0, digits))
		if digits == "" || len(digits) > 3 || peek(rest, 0) != '>' || priority >= len(facilities)*len(severities) {
			return false
		}
		line, g[syslogFacility], g[syslogSeverity] = rest[1:], facilities[priority/len(severities)], severities[priority%len(severities)]
		if rest, ok := strings.CutPrefix(line, "1 "); ok {
			return scanRFC5424(rest, g)
		}
	}
	if isDigit(peek(line, 0)) {
		if g[syslogTime], line = cutWord(line); peek(g[syslogTime], len("2006-01-02")) != 'T' {
			return false
		}
	} else if g[syslogTime], line = s.cutOldTime(line, row); g[syslogTime] == "" {
		return false
	}
	word, rest := cutWord(line)
	isTag := strings.HasSuffix(word, ":") && !strings.HasSuffix(word, "::") || strings.IndexByte(word, '[') > 0
	if !isTag { // else the sender left out its host
		g[syslogHost], line = word, rest
	}
	g[syslogApp], g[syslogPID], g[syslogMessage] = cutTag(line)
	return true
}

// maxTagBytes bounds a program's name that has spaces, so that a bracket far into a message is not taken for its end.
const maxTagBytes = 64

// cutTag takes "app:" or "app[pid]:" from the start of a line. Before a pid the name may have spaces, as on macOS.
func cutTag(line string) (app, pid, message string) {
	word, rest := cutWord(line)
	if tag, ok := strings.CutSuffix(word, ":"); ok {
		app, pid, _ = strings.Cut(tag, "[")
		return app, strings.TrimSuffix(pid, "]"), rest
	}
	app, rest, _ = strings.Cut(line, "[")
	pid, rest = cutDigits(rest)
	rest, isClosed := strings.CutPrefix(rest, "]")
	if !isClosed || pid == "" || app == "" || len(app) > maxTagBytes || strings.HasSuffix(app, " ") || strings.Contains(app, ":") {
		return "", "", line
	}
	rest, hasColon := strings.CutPrefix(rest, ":")
	// macOS may put a service or a level before the colon. It stays in the message.
	hasRemark := strings.HasPrefix(rest, " (") && strings.Contains(rest, "):") || strings.HasPrefix(rest, " <") && strings.Contains(rest, ">:")
	if !hasColon && !hasRemark && len(app) >= len(word) {
		return "", "", line
	}
	return app, pid, strings.TrimPrefix(rest, " ")
}

func scanRFC5424(line string, g []string) bool {
	for _, group := range [...]int{syslogTime, syslogHost, syslogApp, syslogPID, syslogMessageID} {
		g[group], line = cutWord(line)
	}
	end := 0
	for peek(line, end) == '[' {
		for peek(line, end) != ']' {
			if peek(line, end) == '"' {
				end = quotedEnd(line, end)
			} else {
				end++
			}
			if end < 0 || end >= len(line) {
				return false
			}
		}
		end++
	}
	if peek(line, 0) == '-' {
		end = 1
	}
	g[syslogData], g[syslogMessage] = line[:end], strings.TrimPrefix(strings.TrimPrefix(line[end:], " "), byteOrderMark)
	return end > 0
}

// cutOldTime rewrites "Jan  2 15:04:05" in ISO 8601. Its year is the last that does not put it more than a day
// after the record's timestamp, which unlike the clock is the same when the record is read again.
func (s *syslogScanner) cutOldTime(line string, row int32) (iso, rest string) {
	name, line := cutWord(line)
	digits, line := cutWord(strings.TrimPrefix(line, " "))
	clock, line := cutWord(line)
	place := strings.Index("JanFebMarAprMayJunJulAugSepOctNovDec", name)
	if len(name) != 3 || place%3 != 0 || !isCountOrDash(digits) || len(digits) > 2 || peek(clock, 2) != ':' {
		return "", ""
	}
	month, day := time.Month(place/3+1), int(appendDigits(0, digits))
	latest := time.UnixMilli(s.decoder.batch.WrittenBy(row, latestTimestamp))
	if latest.UnixMilli() == latestTimestamp {
		latest = time.Now()
	}
	year, lastMonth, lastDay := latest.UTC().AddDate(0, 0, 1).Date()
	if month > lastMonth || month == lastMonth && day > lastDay {
		year--
	}
	for month == time.February && day == 29 && year%4 != 0 {
		year--
	}
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if date.Day() != day {
		return "", ""
	}
	s.scratch = append(date.AppendFormat(s.scratch[:0], time.RFC3339)[:len("2006-01-02T")], clock...)
	return s.decoder.arena.Keep(s.scratch), line
}
