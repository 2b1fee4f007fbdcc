package topology

import (
	"slices"

	"github.com/weir/weir/topology/build"
	"github.com/weir/weir/topology/yamltree"
)

// maxStages bounds the steps that start a stage, each of which has batches of its own.
const maxStages = 2000

// A streamLoader builds one stream, as a plan.Stream for each stage that it passes through.
type streamLoader struct {
	*loader
	node     *node
	rows     rows
	revision int
}

func (l *loader) buildStream(n *node) {
	body := l.object(n.body, n.key, n.String(), keys{known: "from steps value to format archive revision start " + partKeys})
	l.loadStart(n, body)
	n.written = body
	n.format, n.archive = body.get("format"), body.get("archive")
	s := &streamLoader{loader: l, node: n, revision: l.revision(body.get("revision"))}
	s.begin(l.inputOf(n, l.required(body, "from")))

	if steps := body.get("steps"); l.is(steps, yamltree.List, "steps") {
		for _, step := range steps.Items {
			if len(l.Job.Stages) > maxStages {
				l.Errorf(step, "a job has at most %d unions, reports and steps that make or hold rows", maxStages)
				break
			}
			s.loadStep(step)
		}
	} else if steps != nil || body.hasStrayKeys {
		s.rows.partial = true
	}
	if n.to = body.get("to"); !s.rows.partial && s.rows.Stage.Changes() {
		if body.get("key") != nil {
			l.Errorf(body.get("key"), "key is for rows that append; the key of changing rows is what identifies them")
		}
		l.materialize(n, s.rows, s.revision)
		return
	}
	stream := s.rows.Stream
	stream.Key, stream.Fields = l.compute(body.get("key"), "key", &s.rows), s.rows.Fields
	n.stream, n.rows = stream, s.rows
}

func (s *streamLoader) begin(r rows) {
	s.rows = r
	s.Begin(s.node.name, &s.rows.Rows)
}

func (s *streamLoader) loadStep(v *value) {
	step := s.object(v, v, "a step", keys{known: "filter set select explode lookup dedupe join script use"})
	if len(step.values) > 1 {
		s.Errorf(v.Entries[1].Key, `a step does one thing; start the next with "- "`)
		s.rows.partial = true
		return
	}
	for name, body := range step.values {
		if !slices.Contains([]string{"filter", "set", "select", "explode"}, name) && s.refuseChanges(body, name, "write a view", &s.rows) {
			return
		}
		map[string]func(*value){
			"filter": s.loadFilter, "set": s.loadSet, "select": s.loadSelect, "explode": s.loadExplode, "script": s.loadScript,
			"lookup": s.loadLookup, "dedupe": s.loadDedupe, "join": s.loadJoin,
			"use": s.loadUse,
		}[name](body)
		return
	}
	if step.valid && !step.hasStrayKeys {
		s.Errorf(v, "a step needs to do something, such as filter, set or select")
	}
	s.rows.partial = true
}

func (s *streamLoader) loadFilter(v *value) {
	if e := s.condition(v, "filter", &s.rows); e != nil {
		s.rows.Filter(e)
	}
}

func (s *streamLoader) loadSet(v *value) {
	r := &s.rows
	if !s.isFilled(v, yamltree.Map, "set") {
		r.partial = true
		return
	}
	for _, entry := range v.Entries {
		name := entry.Key.Text
		s.checkFieldName(entry.Key)
		e := s.compute(entry.Value, quoted("field", name), r)
		if e == nil {
			r.putBroken(name)
			continue
		}
		field := r.Compute(name, e)
		if field.Slot == build.MaxSlots {
			s.Errorf(entry.Key, "a source and the streams below it declare and set at most %d fields", build.MaxSlots)
		}
		if field.Slot >= build.MaxSlots {
			r.partial = true
			return
		}
		r.put(field)
	}
}

func (s *streamLoader) loadSelect(v *value) {
	if !s.isFilled(v, yamltree.List, "select") {
		s.rows.partial = true
		return
	}
	kept := newRows(s.rows.Stage)
	kept.Stream, kept.Depth, kept.Times = s.rows.Stream, s.rows.Depth, s.rows.Times
	for _, item := range v.Items {
		switch field, ok := s.field(item, "an item of select", &s.rows); {
		case !ok:
			kept.putUnresolved(item.Text, &s.rows)
		case kept.Has(field.Name):
			s.Errorf(item, "%q is selected twice", field.Name)
		default:
			kept.put(field)
		}
	}
	s.rows = kept
}
