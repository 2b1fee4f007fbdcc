package plan

import (
	"slices"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/expr"
)

// A Sending says where a written node's rows are sent, and what senders have to know of them.
type Sending struct {
	Targets []*Target

	// Columns are the row's fields, and then what only a record's key has. Their slots count from 0.
	Columns []expr.Field
	Keyed   bool  // no two rows have the same Key at once. Without Key, there is one row.
	Key     []int // in Columns
	Bounds  []int // those of Key that are bounds of the window
	State   int   // the column that has an alert's state; -1 for other nodes

	CustomKey bool // the records have a key of the job's own making, in place of Key as JSON
	// WindowEnd returns the end of the window with that value in the first of Bounds.
	WindowEnd func(bound time.Time) time.Time
}

// ContentFields are what a target's Content can read: a row as it comes back from the topic, where an interval is a text.
func (s *Sending) ContentFields() []expr.Field {
	fields := slices.Clone(s.Columns)
	for i, field := range fields {
		if field.Type == vec.Interval {
			fields[i].Type = vec.String
		} else if field.Type == vec.List(vec.Interval) {
			fields[i].Type = vec.List(vec.String)
		}
	}
	if slices.ContainsFunc(fields, func(f expr.Field) bool { return f.Name == DeletedField }) {
		return fields
	}
	return append(fields, expr.Field{Name: DeletedField, Type: vec.Bool, Slot: len(fields), Canonical: DeletedField})
}

// DeletedField tells a webhook or Slack that a row is gone.
const DeletedField = "_deleted"

// A TargetKind is a target's key in a job file.
type TargetKind string

// The kinds of target.
const (
	Webhook      TargetKind = "webhook"
	Slack        TargetKind = "slack"
	Alertmanager TargetKind = "alertmanager"
	Postgres     TargetKind = "postgres"
	Prometheus   TargetKind = "prometheus"
)

// A Target is one entry of a node's send.
type Target struct {
	Kind TargetKind
	Name string // unique within the node

	// These, and Content, must reach no log, plan or page.
	URL     string // may be empty where nothing is sent
	Headers map[string]string
	Secrets []string // the values of the variables in them

	StartLatest   bool
	Content       *expr.Expr // a webhook's body or Slack's text, over ContentFields; may be nil
	Batch         int        // the most rows in a webhook's array; 0 for one row and no array
	Mention       string
	Labels        map[string]string
	Schema, Table string
}

// Group is the consumer group in which a target's position is kept, without WEIR_PREFIX.
func (t *Target) Group(job *Job, out *Output) string { return job.Name + "." + out.Node + "." + t.Name }

// Targets returns where the node's rows are sent.
func (o *Output) Targets() []*Target {
	if o.Sending == nil {
		return nil
	}
	return o.Sending.Targets
}
