package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// What becomes of a node's state when a job changes.
const (
	Kept    = "kept"
	New     = "new"
	Dropped = "dropped"
	Reset   = "reset"
	Refused = "refused"

	Backfilled = "backfilled"
)

// A Change says what becomes of one node's state.
type Change struct {
	Node    string
	Verdict string
	Detail  string
}

// Compare says whether each node's state fits when the job after takes over from the job before.
// Only a refusal and a new revision have a Detail. What follows from the rest depends on the job's history.
func Compare(before, after *Manifest) []Change {
	var changes []Change
	for _, r := range after.Reports {
		change := Change{r.Name, New, ""}
		if old, ok := before.report(r.Name); ok {
			change.Verdict, change.Detail = compareReport(old, r)
		}
		changes = append(changes, change)
	}
	for _, r := range before.Reports {
		if _, ok := after.report(r.Name); !ok {
			changes = append(changes, Change{r.Name, Dropped, ""})
		}
	}
	changes = append(changes, compareStreams(before.Streams, after.Streams)...)
	for i, c := range changes {
		if after.InGo && c.Verdict == Refused {
			changes[i].Detail = "its kind, window or types, or the topics and named steps that lead to it, changed, so its state no longer fits; " +
				"undo that, or give the step a new name to rebuild it"
		}
	}
	for _, view := range slices.Concat(after.Views, before.Views) {
		changes = foldView(changes, view, before.revision(view), after.revision(view))
	}
	return changes
}

// foldView makes one change of those of a view's groupings and other operators. The gravest counts.
func foldView(changes []Change, view string, oldRevision, revision int) []Change {
	isOwn := func(c Change) bool { return nodeOf(c.Node) == view }
	own := slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return !isOwn(c) })
	if len(own) == 0 {
		return changes
	}
	gravity := func(c Change) int { return slices.Index([]string{Kept, Dropped, New, Reset, Refused}, c.Verdict) }
	whole := slices.MaxFunc(own, func(a, b Change) int { return cmp.Or(gravity(a)-gravity(b), len(a.Detail)-len(b.Detail)) })
	if whole.Verdict == New && slices.ContainsFunc(own, func(c Change) bool { return c.Verdict == Dropped }) {
		if whole.Verdict = Refused; revision != oldRevision {
			whole.Verdict = Reset
		}
	}
	switch whole.Node = view; whole.Verdict {
	case Reset:
		whole.Detail = fmt.Sprintf("its revision went from %d to %d", oldRevision, revision)
	case Refused:
		whole.Detail = fmt.Sprintf("one of its groupings, joins or window functions changed, or what leads to it, so its state no longer fits; "+
			"undo that, or give the view `revision: %d` to rebuild it", oldRevision+1)
	}
	place := slices.IndexFunc(changes, isOwn)
	return slices.Insert(slices.DeleteFunc(changes, isOwn), place, whole)
}

// nodeOf takes a report's Part off its name in a manifest.
func nodeOf(name string) string {
	node, _, _ := strings.Cut(name, " ")
	return node
}

func (m *Manifest) revision(node string) (revision int) {
	for _, r := range m.Reports {
		if nodeOf(r.Name) == node {
			revision = r.Revision
		}
	}
	for _, s := range m.Streams {
		if s.Name == node {
			revision = s.Revision
		}
	}
	return revision
}

func compareStreams(before, after []StreamManifest) (changes []Change) {
	for _, s := range after {
		change := Change{s.Name, New, ""}
		if i := slices.IndexFunc(before, func(old StreamManifest) bool { return old.Name == s.Name }); i >= 0 {
			switch old := before[i]; {
			case s.Revision != old.Revision:
				change.Verdict, change.Detail = Reset, fmt.Sprintf("its revision went from %d to %d", old.Revision, s.Revision)
			case slices.ContainsFunc(old.Stages, func(id uint64) bool { return !slices.Contains(s.Stages, id) }):
				change.Verdict, change.Detail = Refused, fmt.Sprintf(
					"a dedupe or join, or what leads to it, changed, so the rows that it holds no longer fit; undo that, or give the stream `revision: %d` to rebuild it", old.Revision+1)
			default:
				change.Verdict, change.Detail = Kept, ""
			}
		}
		changes = append(changes, change)
	}
	for _, old := range before {
		if !slices.ContainsFunc(after, func(s StreamManifest) bool { return s.Name == old.Name }) {
			changes = append(changes, Change{old.Name, Dropped, ""})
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
		return Reset, fmt.Sprintf("its revision went from %d to %d", old.Revision, r.Revision)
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
		{"`order` or `per`", r.Order == old.Order},
	} {
		if !part.same {
			changed = append(changed, part.name)
		}
	}
	if len(changed) > 0 {
		return Refused, fmt.Sprintf("its %s changed, so its state no longer fits; undo that, or give the report `revision: %d` to rebuild it",
			strings.Join(changed, " and "), old.Revision+1)
	}
	return Kept, ""
}

// Unrelated says why a job may not take over from one of its name that read other topics, or returns nil if they share one.
// It is far more likely another job than an edit, and taking over would delete all the other's state.
func Unrelated(name string, before, after []string) error {
	if len(before) == 0 || slices.ContainsFunc(after, func(topic string) bool { return slices.Contains(before, topic) }) {
		return nil
	}
	return fmt.Errorf("a job named %s already reads %s, and this one shares no topic with it, so it would delete that job's state. "+
		"If this is another job, give it another name. If it is to replace that one, stop that and run `weir reset` first",
		name, strings.Join(slices.Compact(slices.Sorted(slices.Values(before))), ", "))
}
