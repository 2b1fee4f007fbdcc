package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// chart draws a row of bars for each workload on Kafka, and a panel for each measure. A panel's bars start at
// zero and are scaled to the longest within their workload.
func chart(rows []summary) string {
	const labels, panelWidth, barWidth, barHeight, margin = 110, 180, 105, 19, 16
	panels := []struct {
		title, unit string
		value       func(summary) float64
	}{
		{"Records per CPU second", "more is better", func(s summary) float64 { return s.rate }},
		{"Wall time", "s per million records", func(s summary) float64 { return s.wall }},
		{"Broker CPU", "s per million records", func(s summary) float64 { return s.brokerCPU }},
		{"Written to Kafka", "bytes per record", func(s summary) float64 { return s.written }},
		{"Peak RSS", "MiB", func(s summary) float64 { return s.peak }},
	}
	colors := map[string]string{"weir": "#0b7285", "streams": "#868e96", "flink": "#adb5bd", "floor": "#99d5de"}
	rows = slices.DeleteFunc(slices.Clone(rows), func(s summary) bool { return colors[s.engine] == "" })

	var body strings.Builder
	draw := func(format string, args ...any) { body.WriteString(fmt.Sprintf(format, args...) + "\n") }
	text := func(x, y int, style, content string) {
		draw(`<text x="%d" y="%d"%s>%s</text>`, x, y, style, html.EscapeString(content))
	}
	const bold, faint = ` font-weight="600"`, ` fill="#666"`
	width, y := 2*margin+labels+len(panels)*panelWidth, 50
	for i, p := range panels {
		text(margin+labels+i*panelWidth, 24, bold, p.title)
		text(margin+labels+i*panelWidth, 40, faint, p.unit)
	}
	for n, s := range rows {
		if n == 0 || rows[n-1].workload != s.workload {
			draw(`<path d="M%d %dH%d" stroke="#dee2e6"/>`, margin, y+6, width-margin)
			text(margin, y+24, bold, s.workload)
			y += 32
		}
		text(margin, y+12, "", s.engineTitle)
		for i, p := range panels {
			x, length, longest := margin+labels+i*panelWidth, 0, 0.0
			for _, other := range rows {
				if other.workload == s.workload {
					longest = max(longest, p.value(other))
				}
			}
			if p.value(s) > 0 {
				length = max(1, int(barWidth*p.value(s)/longest+0.5))
				draw(`<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`, x, y, length, barHeight-4, colors[s.engine])
			}
			text(x+length+5, y+12, "", cell(p.value(s)))
		}
		y += barHeight
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="12" fill="#212529" role="img">
<title>Weir and its peers on Kafka: medians for each workload</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, y+margin, body.String())
}
