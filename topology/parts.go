package topology

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/yamltree"
)

// partKeys say what a written node's records have besides their values.
const partKeys = "send key headers timestamp"

const maxHeaders = 100

// loadParts gives an output what its node has of the partKeys, and of a stream's value.
func (l *loader) loadParts(n *node, out *plan.Output) {
	parts := &plan.Parts{Original: l.isOriginal(n)}
	switch key := n.written.get("key"); {
	case key == nil:
	case n.kind == plan.StreamNode && parts.Original:
		l.Errorf(key, "value: original keeps each record's key, which its tombstones need too")
	case out.Updates:
		l.Errorf(key, "%s replaces its rows by their own key, so it cannot have another; key is for rows that append", n)
	case n.kind != plan.StreamNode:
		parts.Key = l.compute(key, "key", &n.rows)
	}
	if v := n.written.get("timestamp"); v != nil {
		if parts.Timestamp = l.compute(v, "timestamp", &n.rows); parts.Timestamp != nil && parts.Timestamp.Type() != vec.Time {
			l.Errorf(v, "timestamp must be a time, but this is of type %s", parts.Timestamp.Type())
		}
	}
	if v := n.written.get("headers"); l.isFilled(v, yamltree.Map, "headers") {
		parts.Headers = l.loadHeaders(v, &n.rows)
	}
	if parts.Original {
		out.Fields, out.Types = []string{"value"}, []vec.Type{vec.String}
	}
	if parts.Original || parts.Key != nil || parts.Timestamp != nil || parts.Headers != nil {
		out.Parts = parts
	}
}

func (l *loader) loadHeaders(v *value, in *rows) (headers []plan.Header) {
	if len(v.Entries) > maxHeaders {
		l.Errorf(v, "a node gives its records at most %d headers", maxHeaders)
		return nil
	}
	for _, entry := range v.Entries {
		name := entry.Key.Text
		if name == "" {
			l.Errorf(entry.Key, "a header needs a name")
		} else if strings.HasPrefix(name, "weir-") {
			l.Errorf(entry.Key, "headers that start with weir- are Weir's own")
		}
		if e := l.computeText(entry.Value, quoted("header", name), in); e != nil {
			headers = append(headers, plan.Header{Name: name, Expr: e})
		}
	}
	return headers
}

// isOriginal reports whether a stream writes its source's records untouched, and whether it can.
func (l *loader) isOriginal(n *node) bool {
	v := n.written.get("value")
	if choice, _ := l.choice(v, "value", keys{known: "fields original"}); choice != "original" {
		return false
	}
	for _, key := range []string{"format", "archive", "send"} {
		if at := n.written.get(key); at != nil {
			l.Errorf(at, "%s needs rows of fields, and value: original writes records of any kind", key)
		}
	}
	source := n.rows.Stage.Source()
	i := slices.IndexFunc(l.nodes, func(other *node) bool { return other.source != nil && other.source.Source == source })
	switch {
	case n.rows.partial:
	case n.current != nil:
		l.Errorf(v, "value: original needs records that append, and these rows change; to pass a topic's records on, read it without changes")
	case i < 0:
		l.Errorf(v, "value: original needs each row to be one record of a source, so only filter, set, select and lookup can come between")
	case l.nodes[i].source.config.Each != nil:
		l.Errorf(v, "value: original needs each row to be one record, and %s has a row for each element of an array", l.nodes[i])
	default:
		return true
	}
	return false
}

// refuseParts is for a node that is not written.
func (l *loader) refuseParts(n *node) {
	for _, key := range []string{"key", "headers", "timestamp", "value"} {
		// A stream's key has always been allowed.
		if v := n.written.get(key); v != nil && (key != "key" || n.kind != plan.StreamNode) {
			l.Errorf(v, "%s is for the records that a node writes, and %s writes none; name a topic in to", key, n)
		}
	}
}

// isOnlyForwarded reports whether all that reads a source is streams that write its records as they are.
func (l *loader) isOnlyForwarded(s *plan.Source) (is bool) {
	for _, stream := range l.Job.Streams {
		if stream.Input.Stage == s.Stage && stream.Output != nil {
			if is = stream.Output.IsOriginal(); !is {
				return false
			}
		}
	}
	return is && !slices.ContainsFunc(l.Job.Stages, func(other *plan.Stage) bool {
		return slices.ContainsFunc(other.Origin.Inputs(), func(in plan.Input) bool { return in.Stage == s.Stage })
	})
}
