package topology

import (
	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/topology/internal/yamltree"
)

// maxSlots bounds the columns of a batch, each of which takes memory in every worker.
const maxSlots = 4000

func (l *loader) buildStream(n *node) {
	body := l.object(n.body, n.key, n.String(), keys{known: "from steps key to"})
	r := l.inputOf(n, l.required(body, "from"))
	stream := &plan.Stream{Index: len(l.job.Streams), Name: n.name, Input: r.input()}
	l.job.Streams = append(l.job.Streams, stream)
	r.stream = stream

	if steps := body.get("steps"); l.is(steps, yamltree.List, "steps") {
		for _, step := range steps.Items {
			l.loadStep(step, &r)
		}
	} else if steps != nil || body.hasStrayKeys {
		r.partial = true
	}
	stream.Key = l.compute(body.get("key"), "key", &r)
	stream.Fields = r.fields
	n.stream, n.rows, n.to = stream, r, body.get("to")
}

func (l *loader) loadStep(v *value, r *rows) {
	step := l.object(v, v, "a step", keys{known: "filter set select", later: "explode lookup dedupe join script use"})
	switch {
	case len(step.values) > 1:
		l.Errorf(v.Entries[1].Key, `a step does one thing; start the next with "- "`)
		r.partial = true
	case step.get("filter") != nil:
		if e := l.condition(step.get("filter"), "filter", r); e != nil {
			r.stream.Steps = append(r.stream.Steps, plan.Step{Expr: e})
		}
	case step.get("set") != nil:
		l.loadSet(step.get("set"), r)
	case step.get("select") != nil:
		l.loadSelect(step.get("select"), r)
	default:
		if step.valid && !step.hasStrayKeys {
			l.Errorf(v, "a step needs filter, set or select")
		}
		r.partial = true
	}
}

func (l *loader) loadSet(v *value, r *rows) {
	if !l.isFilled(v, yamltree.Map, "set") {
		r.partial = true
		return
	}
	for _, entry := range v.Entries {
		name := entry.Key.Text
		l.checkFieldName(entry.Key, "")
		e := l.compute(entry.Value, quoted("field", name), r)
		if e == nil {
			r.putBroken(name)
			continue
		}
		slot := r.source.Slots
		r.source.Slots++
		if slot == maxSlots {
			l.Errorf(entry.Key, "a source and the streams below it declare and set at most %d fields", maxSlots)
		}
		if slot >= maxSlots {
			r.partial = true
			return
		}
		r.put(expr.Field{Name: name, Type: e.Type(), Slot: slot, Canonical: e.Canonical()})
		r.stream.Steps = append(r.stream.Steps, plan.Step{Expr: e, Name: name, Slot: slot})
	}
}

func (l *loader) loadSelect(v *value, r *rows) {
	if !l.isFilled(v, yamltree.List, "select") {
		r.partial = true
		return
	}
	kept := newRows(r.source)
	kept.stream = r.stream
	for _, item := range v.Items {
		switch field, ok := l.field(item, "an item of select", r); {
		case !ok:
			kept.putUnresolved(item.Text, r)
		case kept.has(field.Name):
			l.Errorf(item, "%q is selected twice", field.Name)
		default:
			kept.put(field)
		}
	}
	*r = kept
}
