package watch

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/sift"
)

const (
	defaultLimit, maxLimit = 50, 500
	maxFilters             = 20

	// Offsets of a topic that one search reads. All of the last window is worth more than a range that can be narrowed.
	defaultDepth, windowDepth, maxDepth = 300_000, 4_000_000, 100_000_000
)

// ErrNoSuchNode is for a name that has no rows of the kind that is asked for.
var ErrNoSuchNode = errors.New("the job has no such rows")

// A Request asks for some of a node's rows.
type Request struct {
	node     *Node
	key      string // the same for requests that have the same answer
	written  bool   // from its topic, and not from its state
	question sift.Question
	wanted   map[string]*string // of the filters, those that the state can look up
	from, to int64
	latest   bool // only the last window of the range
	depth    int64
	chart    *string // a column, or "" for the first
	now      bool
}

// NewRequest reads the parameters that docs/page.md lists for a node's address.
func (w *Watcher) NewRequest(node string, parameters url.Values) (*Request, error) {
	i := slices.IndexFunc(w.graph, func(n Node) bool { return n.Name == node })
	r := &Request{written: parameters.Get("tab") == "written", now: parameters.Has("now"), from: never, to: forever, wanted: map[string]*string{}}
	if i < 0 {
		return nil, ErrNoSuchNode
	} else if r.node = &w.graph[i]; r.fields() == nil {
		return nil, ErrNoSuchNode
	}
	parameters.Del("now")
	r.key, r.question.Text = node+"?"+parameters.Encode(), strings.TrimSpace(parameters.Get("q"))
	if parameters.Has("chart") && r.written && r.node.Step != 0 && r.node.Like == plan.ReportNode {
		r.chart = new(parameters.Get("chart"))
	}
	r.latest, r.depth = parameters.Has("latest") && r.written && r.node.Step != 0, defaultDepth
	if r.latest {
		r.depth = windowDepth
	}
	limit, limitErr := number(parameters, "limit", defaultLimit, maxLimit)
	depth, depthErr := number(parameters, "depth", r.depth, maxDepth)
	r.question.Limit, r.depth = int(limit), depth
	return r, errors.Join(limitErr, depthErr, r.readFilters(parameters["where"]), r.readOrder(parameters.Get("sort")), r.readRange(parameters), r.readCursor(parameters))
}

func number(parameters url.Values, name string, otherwise, most int64) (int64, error) {
	if !parameters.Has(name) {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(parameters.Get(name), 10, 64)
	if err != nil || n < 1 || n > most {
		return 0, fmt.Errorf("%s must be a whole number from 1 to %d", name, most)
	}
	return n, nil
}

func (r *Request) fields() []Field {
	if r.written {
		return r.node.Written
	}
	return r.node.Current
}

func (r *Request) names() (names []string) {
	for _, field := range r.fields() {
		names = append(names, field.Name)
	}
	return names
}

func (r *Request) field(name string) (Field, error) {
	if i := slices.Index(r.names(), name); i >= 0 {
		return r.fields()[i], nil
	}
	return Field{}, fmt.Errorf("these rows have no field %.100q; they have %q", name, r.names())
}

// readFilters takes each as JSON: ["field", "op", "value"].
func (r *Request) readFilters(texts []string) error {
	if len(texts) > maxFilters {
		return fmt.Errorf("at most %d filters apply at once", maxFilters)
	}
	for _, text := range texts {
		var parts [3]string
		if json.Unmarshal([]byte(text), &parts) != nil {
			return fmt.Errorf("the filter %.100q is damaged", text)
		}
		field, err := r.field(parts[0])
		if err != nil {
			return err
		}
		filter, err := sift.NewFilter(field.Field, sift.Op(parts[1]), parts[2], r.node.zone)
		if err != nil {
			return err
		}
		r.question.Filters = append(r.question.Filters, filter)
		_, notWhole := strconv.ParseInt(filter.Value, 10, 64)
		if filter.Op == sift.Equal && slices.Contains(r.node.lookups, field.Name) && (field.of == vec.String || field.of == vec.Int && notWhole == nil) {
			r.wanted[field.Name] = &filter.Value
		}
	}
	return nil
}

// readOrder takes +FIELD or -FIELD. By default the newest window comes first, and in it the best rank or the largest value.
func (r *Request) readOrder(text string) error {
	add := func(name string, descending bool) error {
		field, err := r.field(name)
		if err == nil {
			r.question.Order = append(r.question.Order, sift.Order{Field: field.Field, Descending: descending})
		}
		return err
	}
	n := r.node
	if text != "" {
		return add(text[1:], text[0] == '-')
	}
	if n.Bounds != nil && !r.latest {
		_ = add(n.Bounds[0], true) // a view need not select it
	}
	measures := r.measures()
	switch _, unranked := r.field(plan.RankField); {
	case r.written && n.Like != plan.ReportNode, r.written && n.Step == 0, n.Kind == plan.AlertNode:
	case n.Ranked && unranked == nil:
		for _, name := range n.per {
			_ = add(name, false)
		}
		return add(plan.RankField, false)
	case len(measures) > 0 && n.Kind != plan.SourceNode && n.Kind != plan.TableNode:
		return add(measures[0], true)
	}
	return nil
}

// measures lists the numbers that are no part of a row's key.
func (r *Request) measures() (names []string) {
	for _, field := range r.fields() {
		if field.Kind == sift.Number && !slices.Contains(r.node.Key, field.Name) && (!r.node.Ranked || field.Name != plan.RankField) {
			names = append(names, field.Name)
		}
	}
	return names
}

func (r *Request) readRange(parameters url.Values) error {
	for name, bound := range map[string]*int64{"from": &r.from, "to": &r.to} {
		if text := parameters.Get(name); text != "" && r.written {
			t, err := sift.ParseTime(text, r.node.zone)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			*bound = t.UnixMilli()
		}
	}
	if r.from >= r.to {
		return errors.New("the range of time ends before it begins")
	}
	return nil
}

func (r *Request) readCursor(parameters url.Values) (err error) {
	r.question.Backward = parameters.Has("before")
	if text := parameters.Get("before") + parameters.Get("after"); text != "" {
		if r.question.Cursor, err = base64.RawURLEncoding.DecodeString(text); err != nil {
			return errors.New("the place of this page is damaged; go back to the first")
		}
	}
	return nil
}
