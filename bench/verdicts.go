package main

import (
	"fmt"
	"math"
	"slices"
)

// A verdict sets Weir against the faster of Flink and Kafka Streams on one workload.
type verdict struct {
	workload
	ratio float64
	dbsp  float64 // the ratio to that, if it ran
}

func verdicts(rows []summary) (all []verdict) {
	for _, w := range workloads(1) {
		rate := func(engine string) float64 {
			if i := slices.IndexFunc(rows, func(s summary) bool { return s.name == w.name && s.engine == engine }); i >= 0 {
				return rows[i].rate
			}
			return 0
		}
		weir, peer := rate("weir"), max(rate("streams"), rate("flink"))
		if weir == 0 || peer == 0 {
			continue
		}
		v := verdict{workload: w, ratio: weir / peer}
		if rate("dbsp") > 0 {
			v.dbsp = weir / rate("dbsp")
		}
		all = append(all, v)
	}
	return all
}

func shortfall(ratio, target float64) string {
	switch {
	case ratio < 1:
		return ", so Weir loses"
	case ratio < target:
		return fmt.Sprintf(", short of the %.0f× aimed for", target)
	}
	return ""
}

// verdictList has a line for Nexmark as a whole, and for each workload but those of its queries that are unremarkable.
func verdictList(all []verdict) (text string) {
	var queries, logarithms float64
	for _, v := range all {
		if v.isNexmark() {
			queries, logarithms = queries+1, logarithms+math.Log(v.ratio)
			if v.ratio >= v.target && v.dbsp == 0 {
				continue
			}
		}
		text += fmt.Sprintf("- %s: **%s×**%s.", v.title, rounded(v.ratio), shortfall(v.ratio, v.target))
		if v.dbsp > 0 {
			text += fmt.Sprintf(" Against `dbsp`, which commits nothing: %s×.", rounded(v.dbsp))
		}
		text += "\n"
	}
	if queries > 0 {
		mean := math.Exp(logarithms / queries)
		text = fmt.Sprintf("- Nexmark, the geometric mean of %.0f queries: **%s×**%s.\n", queries, rounded(mean), shortfall(mean, nexmarkTarget)) + text
	}
	if text == "" {
		return ""
	}
	return "Weir's records per CPU second over the faster peer's, the broker included:\n\n" + text + "\n"
}
