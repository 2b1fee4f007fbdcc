// Package alertmanager keeps an alert's groups firing in Prometheus's Alertmanager, by its API v2.
//
// Alertmanager forgets its alerts when it restarts, and resolves those whose endsAt has passed. So the sender keeps the
// ones that fire, which it finds by reading the topic from its start, and posts them again and again.
package alertmanager

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/connect/send"
	"github.com/weir/weir/internal/lang/plan"
)

const (
	// lease is how long an alert fires on while Weir is away. An end is always sent, so it can outlast a restart by far.
	lease = 15 * time.Minute
	// repeatEnds is how long Alertmanager asks its clients to go on sending an alert that has ended.
	repeatEnds    = 5 * time.Minute
	repeatEvery   = 30 * time.Second
	requestAlerts = 64
	valueRunes    = 4000 // of an annotation

	nameLabel, jobLabel = "alertname", "job_name"
	// rowAnnotation is the ID of the row that an alert was made of, and then a fingerprint of its labels' names and fixed values.
	rowAnnotation = "weir_row"
)

// An alert is what the API takes and gives.
type alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`

	row    *send.Row // nil if the topic no longer has it
	firing bool
	unsent bool
}

type manager struct {
	*send.Link
	*send.Client
	url    *url.URL
	fixed  map[string]string // the labels that every alert has
	names  []string          // of the columns, as labels or annotations
	alerts map[string]*alert // by their labels
	// shape differs between versions of the job that label a group differently. No row would end an alert of another shape.
	shape string

	repeated time.Time
	changed  bool
}

// Open implements send.Opener.
func Open(ctx context.Context, l *send.Link) (send.Target, error) {
	base, err := url.Parse(l.Target.URL)
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	const path = "/api/v2/alerts"
	base.Path, base.RawPath = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), path)+path, ""
	m := &manager{Link: l, Client: l.NewClient(), url: base, alerts: map[string]*alert{}}
	m.fixed = map[string]string{nameLabel: l.Output.Node, jobLabel: l.JobName()}
	maps.Copy(m.fixed, l.Target.Labels)
	maps.DeleteFunc(m.fixed, func(_, value string) bool { return value == "" })
	labels, annotations := send.Names{}, send.Names{rowAnnotation: true}
	for name := range m.fixed {
		labels[name] = true
	}
	for i, column := range l.Columns {
		if slices.Contains(l.Key, i) {
			m.names = append(m.names, labels.Take(column.Name))
		} else {
			m.names = append(m.names, annotations.Take(column.Name))
		}
	}
	key := plan.List(l.Key, func(i int) string { return m.names[i] }, "")
	m.shape = fmt.Sprintf("%08x", uint32(plan.Fingerprint(identity(m.fixed), key)))
	if err := m.adopt(ctx); err != nil {
		m.Close()
		return nil, err
	}
	l.KeepsAlerts = true
	for _, c := range l.Term.Cursors {
		c.Next = min(c.Next, c.Start)
	}
	return m, nil
}

// adopt takes over the alerts that have fired for longer than the topic keeps its rows. Only Alertmanager still knows those.
func (m *manager) adopt(ctx context.Context) error {
	cursors := m.Term.Cursors
	if m.Previews() || !slices.ContainsFunc(cursors, func(c *relay.Cursor) bool { return c.Start > 0 }) {
		return nil
	}
	address, query := *m.url, m.url.Query()
	query.Add("filter", fmt.Sprintf("%s=%q", nameLabel, m.fixed[nameLabel]))
	address.RawQuery = query.Encode()
	var active []*alert
	err := m.Get(ctx, address.String(), func(answer io.Reader) error { return json.NewDecoder(answer).Decode(&active) })
	if status, ok := errors.AsType[send.StatusError](err); ok && status.Code < http.StatusInternalServerError {
		return nil // a proxy may allow only posts
	} else if err != nil {
		return fmt.Errorf("asking for the alerts that fire: %w", err)
	}
	for _, a := range active {
		var partition uint
		var offset int64
		_, err := fmt.Sscanf(a.Annotations[rowAnnotation], relay.TopicID(m.Term.Topic)+"-%d-%d-"+m.shape, &partition, &offset)
		if err != nil || partition >= uint(len(cursors)) {
			continue
		}
		if c := cursors[partition]; offset < c.Start && c.Done >= c.Start { // else its end may be among rows that were lost unread
			a.firing, m.alerts[identity(a.Labels)] = true, a
		}
	}
	return nil
}

func identity(labels map[string]string) string {
	text, _ := json.Marshal(labels) // it sorts them
	return string(text)
}

// Send posts nothing before it has read to the end, so that an alert of the past pages nobody.
func (m *manager) Send(ctx context.Context, run *send.Run) error {
	for _, row := range run.Rows {
		if !m.HasOtherKey(row) {
			m.take(row, m.Cells(row))
		}
	}
	run.Rows, run.Holding = nil, true
	if !run.CaughtUp {
		return nil
	}
	now := time.Now()
	if repeat := now.Sub(m.repeated) >= repeatEvery && !m.Previews(); repeat || m.changed {
		if err := m.post(ctx, m.due(now, repeat)); err != nil {
			return err
		}
		if m.changed = false; repeat {
			m.repeated = now
		}
	}
	run.Holding = false
	return nil
}

func (m *manager) take(row *send.Row, cells []gjson.Result) {
	a := &alert{
		Labels: maps.Clone(m.fixed), Annotations: map[string]string{rowAnnotation: m.ID(row) + "-" + m.shape}, StartsAt: row.Written, EndsAt: row.Written,
		row: row, firing: m.Firing(cells), unsent: row.Offset >= m.Term.Cursors[row.Partition].Done,
	}
	for i, cell := range cells {
		switch {
		case cell.Type == gjson.Null:
		case slices.Contains(m.Key, i):
			a.Labels[m.names[i]] = send.LabelValue(cell)
		default:
			a.Annotations[m.names[i]] = send.Clip(send.Text(cell), valueRunes)
		}
	}
	key := identity(a.Labels)
	switch before := m.alerts[key]; {
	case before != nil && before.firing && before.StartsAt.Before(a.StartsAt):
		a.StartsAt = before.StartsAt
	case !a.firing && row.Backfill && (before == nil || !before.firing):
		return
	}
	m.alerts[key], m.changed = a, true
}

// due lists the alerts that are to be posted, and forgets those that ended long ago.
func (m *manager) due(now time.Time, repeat bool) (due []*alert) {
	for _, key := range slices.Sorted(maps.Keys(m.alerts)) {
		switch a := m.alerts[key]; {
		case !a.firing && !a.unsent && now.Sub(a.EndsAt) > repeatEnds:
			delete(m.alerts, key)
		case a.unsent || repeat:
			if due = append(due, a); a.firing {
				a.EndsAt = now.Add(lease)
			}
		}
	}
	return due
}

func (m *manager) post(ctx context.Context, alerts []*alert) error {
	deliver := func(alerts []*alert) error {
		body, err := json.Marshal(alerts)
		if err != nil {
			return send.Refusal{Err: err}
		}
		if err := m.Post(ctx, m.url.String(), nil, body); err != nil {
			return err
		}
		for _, a := range alerts {
			if a.unsent {
				m.Sent(1)
			}
			a.unsent = false
		}
		return nil
	}
	refuse := func(a *alert, cause error) {
		if delete(m.alerts, identity(a.Labels)); a.row != nil {
			m.Refuse(a.row, cause)
		}
	}
	for some := range slices.Chunk(alerts, requestAlerts) {
		if err := send.Isolate(some, deliver, refuse); err != nil {
			return err
		}
	}
	return nil
}
