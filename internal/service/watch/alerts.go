package watch

import "github.com/weir/weir/internal/lang/plan"

const (
	alertDepth = 32768 // offsets
	maxEnded   = 5
)

// An Alert is the last row of each of its groups, among the rows that were read.
type Alert struct {
	Node   string   `json:"node"`
	Fields []string `json:"fields"`
	Firing []row    `json:"firing"` // the newest first
	Total  int      `json:"total"`  // that are firing
	Ended  []row    `json:"ended"`  // the last that were resolved or expired
	Reach
}

func (n *Node) alert(t tail) Alert {
	out := Alert{Node: n.Name, Fields: n.output.Fields, Firing: []row{}, Ended: []row{}, Reach: t.Reach}
	state, seen := n.columns(plan.AlertState)[0], map[string]bool{}
	for _, e := range newestFirst(t.entries) {
		if seen[string(e.key)] && !n.hasOwnKeys() {
			continue
		}
		r := n.parse(e)
		if r == nil || seen[n.groupOf(e, r)] {
			continue
		}
		seen[n.groupOf(e, r)] = true
		if r[state].Str == "firing" {
			if out.Total++; len(out.Firing) < maxRows {
				out.Firing = append(out.Firing, r.kept())
			}
		} else if len(out.Ended) < maxEnded {
			out.Ended = append(out.Ended, r.kept())
		}
	}
	return out
}
