package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/yamltree"
)

// formatKeys say how records are read.
const formatKeys = "format separator pattern nulls encoding decimal_mark thousands schema message framing key_format key_schema key_message key_framing each fields"

// A source is a plan.Source whose format waits until it is known which fields are used.
type source struct {
	*plan.Source
	config    format.Config
	body      object
	fieldKeys []object // beside config.Fields
	hasFaults bool     // config lacks something that has been reported
}

func (l *loader) buildSource(n *node) {
	body := l.object(n.body, n.key, n.String(),
		keys{known: "topic " + formatKeys + " changes key time lateness idle max_ahead start ingest listen"})
	s := &source{body: body, config: format.Config{Kind: format.JSON, TimeField: -1, Zone: l.Job.Zone}}
	s.Source = &plan.Source{
		Name:     n.name,
		Lateness: l.duration(body.get("lateness"), "lateness", plan.DefaultLateness),
		Idle:     l.idle(body.get("idle")),
		MaxAhead: l.duration(body.get("max_ahead"), "max_ahead", plan.DefaultMaxAhead),
	}
	start := l.start(body.get("start"))
	s.StartLatest, s.Since = start.Latest, start.Since
	n.source, n.to, n.rows = s, body.get("topic"), newRows(l.Source(s.Source))

	l.loadFormat(s)
	l.loadFields(s, &n.rows)
	s.Stage.Slots = len(s.config.Fields)
	l.loadTime(s, &n.rows)
	l.loadIngest(s)
	l.loadChanges(n)
}

func (l *loader) idle(v *value) time.Duration {
	if v != nil && v.Text == "never" {
		return 0
	}
	idle := l.duration(v, "idle", plan.DefaultIdle)
	if idle == 0 {
		l.Errorf(v, `idle must be longer than 0, or "never"`)
	}
	return idle
}

func (l *loader) loadFormat(s *source) {
	if v := s.body.get("format"); v != nil {
		kind, ok := l.choice(v, "format", keys{known: format.Kinds})
		s.config.Kind, s.hasFaults = format.Kind(kind), !ok
	}
	s.config.Separator = l.formatText(s, s.body, "separator")
	s.config.Pattern = l.formatText(s, s.body, "pattern")
	s.config.Encoding = l.formatText(s, s.body, "encoding")
	s.config.DecimalMark = l.formatText(s, s.body, "decimal_mark")
	s.config.Thousands = l.formatText(s, s.body, "thousands")
	s.config.Schema = l.Beside(l.formatText(s, s.body, "schema"))
	s.config.Message = l.formatText(s, s.body, "message")
	s.config.Framing = l.formatText(s, s.body, "framing")
	if v := s.body.get("key_format"); v != nil {
		kind, ok := l.choice(v, "key_format", keys{known: format.KeyKinds})
		s.config.Keys.Kind, s.hasFaults = format.Kind(kind), s.hasFaults || !ok
	}
	s.config.Keys.Schema = l.Beside(l.formatText(s, s.body, "key_schema"))
	s.config.Keys.Message = l.formatText(s, s.body, "key_message")
	s.config.Keys.Framing = l.formatText(s, s.body, "key_framing")
	if each := s.body.get("each"); each != nil && each.Kind == yamltree.List {
		for _, step := range l.path(each, "each") {
			if step.IsIndex {
				step.Key = strconv.Itoa(step.Index)
			}
			s.config.Each = append(s.config.Each, step.Key)
		}
	} else if each != nil {
		s.config.Each = strings.Split(l.formatText(s, s.body, "each"), ".")
	}
	if nulls := s.body.get("nulls"); l.is(nulls, yamltree.List, "nulls") {
		for _, item := range nulls.Items {
			if l.is(item, yamltree.Scalar, "an item of nulls") {
				s.config.Nulls = append(s.config.Nulls, item.Text)
			}
		}
	}
}

// formatText reads an optional text for the format to judge.
func (l *loader) formatText(s *source, o object, key string) string {
	text, ok := l.text(o.get(key), key)
	s.hasFaults = s.hasFaults || !ok && o.get(key) != nil
	return text
}

func (l *loader) loadFields(s *source, r *rows) {
	if s.body.get("fields") == nil {
		if implied := s.config.ImpliedFields(); implied != nil {
			for _, field := range implied {
				addField(s, r, field, s.body)
			}
			return
		}
		if slices.Contains(strings.Fields(format.Kinds), string(s.config.Kind)) {
			l.required(s.body, "fields")
		}
	}
	fields := s.body.get("fields")
	if !l.is(fields, yamltree.Map, "fields") {
		r.partial, s.hasFaults = true, true
		return
	}
	for _, e := range fields.Entries {
		l.loadField(s, r, e)
	}
}

func (l *loader) loadField(s *source, r *rows, e yamltree.Entry) {
	field := format.Field{Name: e.Key.Text}
	if field.Name == "" {
		l.Errorf(e.Key, "a field needs a name")
	}
	what := quoted("field", field.Name)
	written := object{at: e.Key, values: map[string]*value{"type": e.Value}}
	if e.Value.Kind == yamltree.Map {
		written = l.object(e.Value, e.Key, what, keys{known: "type from layout"})
	}
	field.Layout = l.formatText(s, written, "layout")
	if from := written.get("from"); from != nil && from.Kind == yamltree.List {
		field.Path = l.path(from, "from")
	} else {
		field.From = l.formatText(s, written, "from")
	}
	var ok bool
	if field.Type, ok = l.fieldType(l.required(written, "type"), what); !ok {
		r.putBroken(field.Name)
		return
	}
	addField(s, r, field, written)
}

func addField(s *source, r *rows, field format.Field, written object) {
	r.put(expr.Field{Name: field.Name, Type: field.Type, Slot: len(s.config.Fields), Canonical: canonicalField(field)})
	s.config.Fields = append(s.config.Fields, field)
	s.fieldKeys = append(s.fieldKeys, written)
}

// canonicalField says what a field is read from, so that renaming or moving it keeps stored state.
// Fingerprints are made from it: it must never change.
func canonicalField(f format.Field) string {
	from := strconv.QuoteToASCII(cmp.Or(f.From, f.Name))
	if len(f.Path) > 0 {
		steps := make([]string, len(f.Path))
		for i, step := range f.Path {
			if steps[i] = strconv.QuoteToASCII(step.Key); step.IsIndex {
				steps[i] = strconv.Itoa(step.Index)
			}
		}
		from = "[" + strings.Join(steps, ",") + "]"
	}
	return fmt.Sprintf("field(%s,%s,%+q)", f.Type, from, f.Layout)
}

func (l *loader) fieldType(v *value, field string) (vec.Type, bool) {
	name, ok := l.text(v, "the type of "+field)
	if !ok {
		return vec.Null, false
	}
	t, err := format.ParseType(name)
	if err != nil {
		l.Errorf(v, "%v", err)
	}
	return t, err == nil
}

// path reads a list of keys and indexes. Quotes make a number a key.
func (l *loader) path(v *value, what string) []format.PathStep {
	if !l.isFilled(v, yamltree.List, what) {
		return nil
	}
	var path []format.PathStep
	for _, item := range v.Items {
		if !l.is(item, yamltree.Scalar, "an item of "+what) {
			continue
		}
		switch index, err := strconv.Atoi(item.Text); {
		case err != nil || item.Quote != 0:
			path = append(path, format.PathStep{Key: item.Text})
		case index < 0:
			l.Errorf(item, "an index counts from 0; quotes make it a key")
		default:
			path = append(path, format.PathStep{Index: index, IsIndex: true})
		}
	}
	return path
}

func (l *loader) compileFormat(s *source) {
	if s.hasFaults {
		return
	}
	var problems []format.Problem
	if s.Format, problems = format.Compile(s.config); problems == nil && s.Format.NeedsRegistry() && s.body.get("file") == nil {
		l.Job.NeedsRegistry = cmp.Or(l.Job.NeedsRegistry, s.body.what)
	}
	for _, p := range problems {
		written := s.body
		if p.Field >= 0 {
			written = s.fieldKeys[p.Field]
		}
		l.Errorf(cmp.Or(written.get(p.Key), written.at), "%s", p.Message)
	}
}
