package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// chart draws a bar for each workload, from parity to Weir's rate over the faster peer's. Its scale is logarithmic.
func chart(all []verdict) string {
	const parity, perDoubling, barHeight, width = 440, 80, 19, 860
	var body strings.Builder
	draw := func(format string, args ...any) { body.WriteString(fmt.Sprintf(format, args...) + "\n") }
	text := func(x float64, y int, anchor, content string) {
		draw(`<text x="%.0f" y="%d" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(content))
	}
	at := func(ratio float64) float64 { return parity + perDoubling*math.Log2(ratio) }
	top, bottom := 52, 52+barHeight*len(all)
	text(16, 22, "start", "Weir's records per CPU second over the faster peer's, the broker included")
	for _, ratio := range []float64{1, 2, 5, 10, 20} {
		draw(`<path d="M%.0f %dV%d" stroke="#dee2e6"/>`, at(ratio), top-4, bottom)
		text(at(ratio), top-8, "middle", fmt.Sprint(ratio, "×"))
	}
	for i, v := range all {
		y, end := top+i*barHeight, at(v.ratio)
		text(16, y+12, "start", v.title)
		draw(`<rect x="%.0f" y="%d" width="%.0f" height="%d" fill="#0b7285"/>`, min(end, parity), y, math.Abs(end-parity), barHeight-4)
		text(max(end, parity)+5, y+12, "start", rounded(v.ratio)+"×")
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="system-ui, sans-serif" font-size="12" fill="#212529" role="img">
<title>Weir against the faster peer, on each workload</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, width, bottom+16, body.String())
}
