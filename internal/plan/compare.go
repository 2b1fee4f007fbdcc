package plan

import (
	"fmt"
	"slices"
	"strings"
)

// What becomes of a report's state when a job changes.
const (
	Kept    = "kept"
	New     = "new"
	Dropped = "dropped"
	Reset   = "reset"
	Refused = "refused"
)

// A Change says what becomes of one report's state.
type Change struct {
	Node    string
	Verdict string
	Detail  string
}

// Compare says what becomes of each report when the job after takes over from the job before.
func Compare(before, after *Manifest) []Change {
	var changes []Change
	for _, r := range after.Reports {
		change := Change{r.Name, New, "starts with the records to come, and skips windows that have begun"}
		if old, ok := before.report(r.Name); ok {
			change.Verdict, change.Detail = compareReport(old, r)
		}
		changes = append(changes, change)
	}
	for _, r := range before.Reports {
		if _, ok := after.report(r.Name); !ok {
			changes = append(changes, Change{r.Name, Dropped, "its state is deleted, and its open windows are not written"})
		}
	}
	return changes
}

func (m *Manifest) report(name string) (ReportManifest, bool) {
	i := slices.IndexFunc(m.Reports, func(r ReportManifest) bool { return r.Name == name })
	if i < 0 {
		return ReportManifest{}, false
	}
	return m.Reports[i], true
}

func compareReport(old, r ReportManifest) (verdict, detail string) {
	if r.Revision != old.Revision {
		return Reset, fmt.Sprintf("its revision went from %d to %d: it starts afresh, and skips windows that have begun", old.Revision, r.Revision)
	}
	var changed []string
	for _, part := range []struct {
		name string
		same bool
	}{
		{"input (topic, filters or time zone)", r.Input == old.Input},
		{"`where`", r.Where == old.Where},
		{"`by`", r.By == old.By},
		{"`window` or event time", r.Window == old.Window},
	} {
		if !part.same {
			changed = append(changed, part.name)
		}
	}
	if len(changed) > 0 {
		return Refused, fmt.Sprintf("its %s changed, so its state no longer fits; undo that, or give the report `revision: %d` to discard its state",
			strings.Join(changed, " and "), old.Revision+1)
	}
	var added []string
	for _, a := range r.Aggregates {
		if !slices.ContainsFunc(old.Aggregates, func(o AggregateManifest) bool { return o.ID == a.ID }) {
			added = append(added, a.Text)
		}
	}
	if len(added) > 0 {
		return Kept, "new, and null in windows and running totals that have begun: " + strings.Join(added, ", ")
	}
	return Kept, ""
}
