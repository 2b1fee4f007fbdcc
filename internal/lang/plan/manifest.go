package plan

import (
	"fmt"
	"slices"
)

// A Manifest says what a job's stored state means. It is stored as JSON.
type Manifest struct {
	Plan    uint64           `json:"plan"` // differs between any two jobs that behave differently
	Reports []ReportManifest `json:"reports"`
	Streams []StreamManifest `json:"streams,omitempty"` // those that hold rows
	Views   []string         `json:"views,omitempty"`   // the nodes among those that are written in SQL
	InGo    bool             `json:"go,omitempty"`

	behaviour map[*Stage][]string // what the operators add to Plan
}

// A ReportManifest fingerprints a report, and all that is upstream of it.
type ReportManifest struct {
	Name       string              `json:"name"`
	Revision   int                 `json:"revision"`
	Input      uint64              `json:"input"`
	Where      uint64              `json:"where"`
	By         uint64              `json:"by"`
	Window     uint64              `json:"window"`
	Order      uint64              `json:"order,omitempty"` // of running totals, whose ranks are state
	Aggregates []AggregateManifest `json:"aggregates"`
}

// An AggregateManifest fingerprints an aggregate, and the fields that it reads.
type AggregateManifest struct {
	ID   uint64 `json:"id"`
	Text string `json:"text"`
}

// A StreamManifest lists a stream's keyed stages.
type StreamManifest struct {
	Name     string   `json:"name"`
	Revision int      `json:"revision"`
	Stages   []uint64 `json:"stages"`
}

// ID is the same for two reports only if one can take over the other's groups.
func (r ReportManifest) ID() uint64 {
	return Fingerprint(r.Name, fmt.Sprint(r.Revision, r.Input, r.Where, r.By, r.Window)) + r.Order
}

// Manifest fingerprints the job.
func (j *Job) Manifest() *Manifest {
	m := &Manifest{InGo: j.InGo, behaviour: map[*Stage][]string{}}
	for _, s := range j.Stages {
		if op := s.Operator(); op != nil {
			op.Declare(j, s, m)
		}
	}
	for _, view := range j.Views {
		m.Views = append(m.Views, view.Name)
	}
	m.Plan, m.behaviour = Fingerprint(j.behaviour(m)...), nil
	return m
}

func (j *Job) behaviour(m *Manifest) (parts []string) {
	add := func(more ...string) { parts = append(parts, more...) }
	sources := slices.Clone(j.Sources)
	for _, t := range j.Tables {
		sources = append(sources, t.Source)
		add(fmt.Sprint(t.Key))
	}
	for _, s := range sources {
		add(s.Name, s.Topic, fmt.Sprint(j.Zone, s.Lateness, s.Idle, s.MaxAhead, s.StartLatest))
		if s.Time != nil {
			add(s.Time.Expr.Canonical())
		}
		if s.Since.IsSet() {
			add(fmt.Sprint(s.Since))
		}
		if s.Format != nil {
			c := s.Format.Config
			add(fmt.Sprintf("%q %v %d", s.Format.Dialect(), c.Fields, c.TimeField))
		}
	}
	if len(j.Starts) > 0 || j.SkipsHistory {
		add(fmt.Sprint(j.Starts, j.SkipsHistory))
	}
	for _, s := range j.Stages {
		add(s.Node, fmt.Sprint(s.ID, s.Fields))
		add(m.behaviour[s]...)
	}
	for _, s := range j.Streams {
		add(s.Name, Canonical(s.Key))
		add(Input{s.Input.Stage, s}.Lineage()...)
		for _, f := range s.Fields {
			add(f.Name, f.Canonical)
		}
	}
	for _, r := range j.Reports {
		add(fmt.Sprint(r.Updates), Canonical(r.Having))
		for _, a := range r.Aggregates {
			add(a.Canonical)
		}
		for _, f := range r.Written {
			add(f.Name, f.Canonical)
		}
		for _, c := range r.Columns {
			add(c.Name, Canonical(c.Expr))
		}
	}
	for _, o := range j.Outputs {
		add(o.Node, o.Topic+o.AvroSchema)
		add(o.Parts.canonical()...)
	}
	return parts
}

// Manifest fingerprints the report.
func (r *Report) Manifest(j *Job) ReportManifest {
	var by []string
	for _, c := range r.By {
		by = append(by, c.Name, Canonical(c.Expr)) // the names are in the output's keys
	}
	w := r.Window
	m := ReportManifest{
		Name: r.Name + r.Part, Revision: r.Revision,
		Input:  Fingerprint(append(r.Input.Lineage(), j.Zone.String())...),
		Where:  Fingerprint(Canonical(r.Where)),
		By:     Fingerprint(by...),
		Window: Fingerprint(fmt.Sprint(uint8(w.Unit), w.Length)),
	}
	if w.Hops() || w.Offset != 0 || r.Gap() != 0 {
		// Overlapping windows with updates are stored whole, and the others in panes.
		m.Window = Fingerprint(fmt.Sprint(m.Window, w.Every, w.Offset, int64(r.Gap()), w.Hops() && r.Updates))
	}
	if w.Unit != NoWindow || r.Expire != 0 {
		m.Window = withEventTime(m.Window, r.Stage)
	}
	if w.Unit == NoWindow && r.Ranking != "" {
		m.Order = Fingerprint(r.Ranking)
	}
	for _, a := range r.Aggregates {
		m.Aggregates = append(m.Aggregates, AggregateManifest{Fingerprint(a.Canonical), a.Text()})
	}
	return m
}
