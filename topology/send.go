package topology

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/topology/yamltree"
)

const (
	maxTargets  = 16
	maxBatch    = 10_000
	targetKinds = "webhook slack alertmanager postgres prometheus"
)

// targetKeys are what each kind of target takes besides its own name.
var targetKeys = map[plan.TargetKind]string{
	plan.Webhook: "body headers batch start name", plan.Slack: "text mention start name",
	plan.Alertmanager: "labels headers name", plan.Postgres: "table name",
}

var (
	targetName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	labelName  = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)
)

func (n *node) send() *value { return n.written.get("send") }

// loadSend takes one target, or a list.
func (l *loader) loadSend(n *node, out *plan.Output) {
	if n.send() == nil {
		return
	}
	written := []*value{n.send()}
	if n.send().Kind == yamltree.List && l.isFilled(n.send(), yamltree.List, "send") {
		written = n.send().Items
	} else if n.send().Kind == yamltree.List {
		return
	}
	if len(written) > maxTargets {
		l.Errorf(n.send(), "a node is sent to at most %d targets", maxTargets)
		return
	}
	out.Sending = l.sendingOf(n)
	out.Sending.CustomKey = out.Parts != nil && out.Parts.Key != nil
	ofKind := map[plan.TargetKind]int{}
	for _, v := range written {
		t := l.loadTarget(n, v, out)
		if t == nil {
			continue
		}
		if ofKind[t.Kind]++; t.Name == "" && ofKind[t.Kind] > 1 {
			t.Name = fmt.Sprintf("%s-%d", t.Kind, ofKind[t.Kind])
		} else if t.Name == "" {
			t.Name = string(t.Kind)
		}
		for _, other := range out.Targets() {
			if other.Name == t.Name || t.Kind == plan.Prometheus && other.Kind == t.Kind {
				l.Errorf(v, "%s is already sent to a target named %q", n, other.Name)
			}
		}
		out.Sending.Targets = append(out.Sending.Targets, t)
	}
}

// sendingOf describes a node's rows, and their key.
func (l *loader) sendingOf(n *node) *plan.Sending {
	s := &plan.Sending{State: -1}
	column := func(f expr.Field) int {
		if i := slices.IndexFunc(s.Columns, named(f.Name)); i >= 0 {
			return i
		}
		s.Columns = append(s.Columns, expr.Field{Name: f.Name, Type: f.Type, Slot: len(s.Columns), Canonical: f.Name})
		return len(s.Columns) - 1
	}
	for _, field := range n.rows.Fields {
		if i := column(field); n.kind == plan.AlertNode && field.Name == plan.AlertState {
			s.State = i
		}
	}
	var key []expr.Field
	switch {
	case n.current != nil: // what is no field of it is the number that tells equal rows apart
		s.Keyed = true
		for _, name := range n.current.KeyNames(n.rows.Fields) {
			key = append(key, expr.Field{Name: name, Type: vec.Int})
		}
	case n.stream == nil:
		s.Keyed, key = true, n.report.KeyFields()
	case n.stream.Final:
		s.Keyed, key = true, n.stream.KeyFields
	}
	for _, field := range key {
		s.Key = append(s.Key, column(field))
		if n.report == nil || n.report.Window.Unit == plan.NoWindow || field.Slot >= plan.FirstResultSlot {
			continue
		}
		if s.Bounds = append(s.Bounds, column(field)); s.WindowEnd == nil {
			s.WindowEnd = windowEnd(n.report.Window, field.Slot == plan.WindowEndSlot)
		}
	}
	return s
}

func windowEnd(w plan.Window, isEnd bool) func(time.Time) time.Time {
	return func(bound time.Time) time.Time {
		if isEnd {
			return bound
		}
		_, end := w.Last(bound.UnixNano())
		return time.Unix(0, end)
	}
}

// loadTarget returns nil if it cannot tell the target's kind.
func (l *loader) loadTarget(n *node, v *value, out *plan.Output) *plan.Target {
	kind := l.targetKind(v)
	if kind == "" {
		return nil
	}
	t := &plan.Target{Kind: kind}
	if kind == plan.Prometheus {
		l.checkGauges(n, v, out.Sending)
		return t
	}
	body := l.object(v, v, "a "+string(kind)+" target", keys{known: string(kind) + " " + targetKeys[kind]})
	for _, key := range []string{string(kind), "headers", "body", "text"} {
		t.Secrets = append(t.Secrets, l.Conceal(body.get(key))...)
	}
	t.URL = l.targetURL(body.get(string(kind)), kind)
	t.Headers = l.textsByName(body.get("headers"), "header", headerName)
	t.Labels = l.textsByName(body.get("labels"), "label", labelName)
	t.Batch = l.count(body.get("batch"), "batch", 0, maxBatch)
	t.Mention, _ = l.text(body.get("mention"), "mention")
	start, _ := l.choice(body.get("start"), "start", keys{known: "earliest latest"})
	t.StartLatest = start == "latest"
	if t.Name, _ = l.text(body.get("name"), "name"); t.Name != "" && (!targetName.MatchString(t.Name) || t.Name == "archive") {
		l.Errorf(body.get("name"), `a target's name has at most 64 letters, digits, _ and -, and is not "archive"`)
	}
	switch kind {
	case plan.Webhook:
		t.Content = l.content(n, body.get("body"), "body", out.Sending)
	case plan.Slack:
		t.Content = l.content(n, body.get("text"), "text", out.Sending)
	case plan.Alertmanager:
		if n.kind != plan.AlertNode {
			l.Errorf(v, "Alertmanager takes the rows of an alert, and %s is not one", n)
		}
	case plan.Postgres:
		l.loadTargetTable(n, v, body.get("table"), t)
	}
	return t
}

func (l *loader) targetKind(v *value) plan.TargetKind {
	kinds := strings.Fields(targetKinds)
	switch {
	case v.Kind == yamltree.Invalid:
	case v.Kind == yamltree.Scalar && v.Text == string(plan.Prometheus):
		return plan.Prometheus
	case v.Kind != yamltree.Map || len(v.Entries) == 0: // not quoted, since it may be a URL
		l.Errorf(v, "a target is {webhook: URL}, {slack: URL}, {alertmanager: URL}, {postgres: URL} or the word prometheus")
	default:
		found := slices.DeleteFunc(slices.Clone(v.Entries), func(e yamltree.Entry) bool { return !slices.Contains(kinds, e.Key.Text) })
		switch {
		case len(found) == 0:
			l.Errorf(v.Entries[0].Key, "unknown target %q%s", v.Entries[0].Key.Text, advice(v.Entries[0].Key.Text, kinds))
		case len(found) > 1:
			l.Errorf(found[1].Key, "a target is of one kind; for several, make send a list")
		case found[0].Key.Text == string(plan.Prometheus):
			l.Errorf(found[0].Key, "Prometheus fetches the rows from /api/metrics, so write the word prometheus alone")
		default:
			return plan.TargetKind(found[0].Key.Text)
		}
	}
	return ""
}

// targetURL lets a variable be empty, since only "weir run" sends. Its messages never quote the URL.
func (l *loader) targetURL(v *value, kind plan.TargetKind) string {
	if !l.is(v, yamltree.Scalar, "the URL") {
		return ""
	}
	text, schemes := strings.TrimSpace(v.Text), []string{"https", "http"}
	if kind == plan.Postgres {
		schemes = []string{"postgres", "postgresql"}
	}
	switch parsed, err := url.Parse(text); {
	case text == "":
	case !slices.ContainsFunc(schemes, func(scheme string) bool { return strings.HasPrefix(text, scheme+"://") }):
		l.Errorf(v, "the URL must start with %s:// or %s://", schemes[0], schemes[1])
	case kind == plan.Postgres: // its URLs may list several hosts
	case err != nil || parsed.Hostname() == "":
		l.Errorf(v, "the URL is not valid; in a password, characters such as / # ? and %% must be percent-encoded")
	}
	return text
}

// textsByName reads headers or labels. A secret that was kept in a file may end with a line break, which is dropped.
func (l *loader) textsByName(v *value, what string, name *regexp.Regexp) map[string]string {
	if !l.is(v, yamltree.Map, what+"s") {
		return nil
	}
	texts := map[string]string{}
	for _, e := range v.Entries {
		switch text := strings.TrimSpace(e.Value.Text); {
		case !name.MatchString(e.Key.Text):
			l.Errorf(e.Key, "%q cannot name a %s", e.Key.Text, what)
		case !l.is(e.Value, yamltree.Scalar, quoted(what, e.Key.Text)):
		case strings.ContainsFunc(text, unicode.IsControl):
			l.Errorf(e.Value, "a %s cannot hold a line break or another control character", what)
		default:
			texts[e.Key.Text] = text
		}
	}
	return texts
}

func (l *loader) content(n *node, v *value, what string, s *plan.Sending) *expr.Expr {
	if v != nil && v.Kind == yamltree.Map && what == "body" {
		l.Errorf(v, "body is one expression, not a map; build an object as in json_object('name', field, 'kind', 'fixed text')")
		return nil
	}
	in := n.rows
	in.Fields = s.ContentFields()
	return l.computeText(v, what, &in)
}

func (l *loader) loadTargetTable(n *node, at, v *value, t *plan.Target) {
	t.Table = n.name
	if text, ok := l.text(v, "table"); ok {
		parts := strings.Split(text, ".")
		if len(parts) > 2 || slices.Contains(parts, "") {
			l.Errorf(v, "table is written NAME or SCHEMA.NAME")
		}
		if t.Table = parts[len(parts)-1]; len(parts) == 2 {
			t.Schema = parts[0]
		}
	}
	for _, out := range l.Job.Outputs {
		for _, other := range out.Targets() {
			if out.Node == n.name && t.URL != "" && other.URL == t.URL && other.Schema == t.Schema && other.Table == t.Table {
				l.Errorf(at, "%s is already sent to this table", n)
			}
		}
	}
}

func (l *loader) checkGauges(n *node, v *value, s *plan.Sending) {
	isGauge := func(f expr.Field) bool { return f.Type.IsNumber() && !slices.Contains(s.Key, f.Slot) }
	switch {
	case n.rows.partial || len(n.rows.broken) > 0 || s.State >= 0:
	case !s.Keyed:
		l.Errorf(v, "a gauge is labelled by its row's key, and %s has none; end it with a group by, as in arg_max(x, ts) for the latest x", n)
	case n.report != nil && n.report.Window.Session:
		l.Errorf(v, "gauges show the last closed window, and each session of %s is a window of its own; group the sessions", n)
	case !slices.ContainsFunc(s.Columns, isGauge):
		l.Errorf(v, "%s has no number outside its key, so it would give Prometheus no gauge", n)
	}
}
