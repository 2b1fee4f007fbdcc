package format

import (
	"regexp"
	"strings"
)

const (
	clockPattern = `\d\d:\d\d:\d\d(?:[.,]\d+)?`
	levelPattern = `(?P<level>TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|SEVERE|CRITICAL|FATAL|FINE|FINER|FINEST)\b`
)

// logTimes are the ways in which logging libraries write a time.
var logTimes = []string{
	`\d{4}[-/]\d\d[-/]\d\d[T ]` + clockPattern + `(?:Z| ?[+-]\d\d:?\d\d)?`,
	`\d\d[ -][A-Z][a-z]{2}[ -]\d{4} ` + clockPattern,
	`\d\d[/.]\d\d[/.]\d{2,4} ` + clockPattern,
	clockPattern,
}

// The shapes of an application's log line, with TIME for one of the logTimes.
var (
	// These are tried before CSV, which a comma before the milliseconds looks like. No separator precedes the level.
	sureLogShapes = []string{
		`^\[?(?P<ts>TIME)[\]: ][^,;\t]*?\b` + levelPattern + `[\]:|\s-]*(?P<message>.*)$`,
		`^\[?` + levelPattern + `[^,;\t]*?(?P<ts>TIME)[\]:|\s-]+(?P<message>.*)$`,
	}
	levelless      = `^\[?(?P<ts>TIME)\]?:? +(?P<message>.*)$`
	commaFractions = regexp.MustCompile(`^[^,]*:\d\d,\d{3,9}\]?:? `)
)

// tryLog looks for lines with a time and a message, as log4j, logback and Python write them.
func (g *Guess) tryLog(records []string, shapes ...string) bool {
	const enough = 500
	first := records[:min(len(records), enough)]
	unindented := count(first, func(line string) bool { return skipSpace(line, 0) == 0 }) // the others are stack traces
	for _, shape := range shapes {
		for _, time := range logTimes {
			pattern := regexp.MustCompile(strings.Replace(shape, "TIME", time, 1))
			if matched := count(first, pattern.MatchString); matched > 0 && 2*matched >= unindented {
				g.readLog(records, pattern)
				return true
			}
		}
	}
	return false
}

func (g *Guess) readLog(records []string, pattern *regexp.Regexp) {
	g.Kind, g.Pattern, g.Records = Regex, pattern.String(), 0
	for _, name := range pattern.SubexpNames()[1:] {
		g.Columns = append(g.Columns, &GuessedColumn{Field: Field{Name: name}})
	}
	for _, line := range records {
		if groups := pattern.FindStringSubmatch(line); groups != nil {
			g.Records++
			for i, c := range g.Columns {
				c.addText(groups[i+1])
			}
		}
	}
	g.doubtOthers(len(records))
}
