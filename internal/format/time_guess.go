package format

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/internal/data/calendar"
)

type knownLayout struct {
	pattern string
	*calendar.Layout
}

// knownLayouts are the ways other than ISO 8601 in which spreadsheets and servers write times.
var knownLayouts = sync.OnceValue(func() (layouts []knownLayout) {
	patterns := []string{"%d/%b/%Y:%H:%M:%S %z", "%a, %d %b %Y %H:%M:%S %z", "%a %b %d %H:%M:%S %Y", "%Y-%m-%d %H:%M:%S %z"}
	for _, date := range []string{
		"%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%b-%y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y",
		"%Y/%m/%d", "%Y.%m.%d", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y",
	} {
		for _, clock := range []string{"", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %H:%M:%S,%f", " %I:%M %p", " %I:%M:%S %p"} {
			patterns = append(patterns, date+clock)
		}
	}
	for _, pattern := range patterns {
		layout, _ := calendar.NewLayout(pattern) // they are Weir's own
		layouts = append(layouts, knownLayout{pattern, layout})
	}
	return layouts
})

// layoutsOf returns the known layouts that a text is a time in, unless it needs none.
func layoutsOf(text string) (patterns []string) {
	if len(text) < len("1/1/26") || len(text) > maxQuotedBytes || !strings.ContainsAny(text, "0123456789") {
		return nil
	}
	if _, err := calendar.ParseISO(text, time.UTC); err == nil {
		return nil
	}
	for _, l := range knownLayouts() {
		if _, err := l.Parse(text, time.UTC); err == nil {
			patterns = append(patterns, l.pattern)
		}
	}
	return patterns
}

// layoutAdvice ends a message about a text with the layouts that it could have. It is empty if there are none.
func layoutAdvice(text string) string {
	switch patterns := layoutsOf(text); len(patterns) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("; give the field layout: %q", patterns[0])
	default:
		return fmt.Sprintf("; give the field layout: %q if the day comes first, or %q if the month does", patterns[0], patterns[1])
	}
}
