package plan

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/expr"
)

// A Manifest says what a job's stored state means. It is stored as JSON, and the way that its
// fingerprints are made is a stored format too.
type Manifest struct {
	Plan    uint64           `json:"plan"` // differs between any two jobs that behave differently
	Reports []ReportManifest `json:"reports"`
}

// A ReportManifest fingerprints a report, and all that is upstream of it.
type ReportManifest struct {
	Name       string              `json:"name"`
	Revision   int                 `json:"revision"`
	Input      uint64              `json:"input"`
	Where      uint64              `json:"where"`
	By         uint64              `json:"by"`
	Window     uint64              `json:"window"`
	Aggregates []AggregateManifest `json:"aggregates"`
}

// An AggregateManifest fingerprints an aggregate, and the fields that it reads.
type AggregateManifest struct {
	ID   uint64 `json:"id"`
	Text string `json:"text"`
}

// ID is the same for two reports only if one can take over the other's groups.
func (r ReportManifest) ID() uint64 {
	return fingerprint(r.Name, fmt.Sprint(r.Revision, r.Input, r.Where, r.By, r.Window))
}

// ID names the source in stored state. A source keeps its progress as long as it keeps its topic.
func (s *Source) ID() uint64 { return fingerprint(s.Topic) }

// Manifest fingerprints the job.
func (j *Job) Manifest() *Manifest {
	m := &Manifest{}
	var behaviour []string
	for _, s := range j.Sources {
		c := s.Format.Config
		behaviour = append(behaviour, s.Name, s.Topic, fmt.Sprintf("%q %v", append([]string{string(c.Kind), c.Separator, c.Pattern, c.Encoding}, c.Nulls...), c.Fields),
			fmt.Sprint(c.TimeField, j.Zone, s.Lateness, s.Idle, s.MaxAhead, s.StartLatest))
	}
	for _, s := range j.Streams {
		behaviour = append(behaviour, s.Name, canonical(s.Key))
		behaviour = append(behaviour, Input{s.Input.Source, s}.lineage()...)
		for _, f := range s.Fields {
			behaviour = append(behaviour, f.Name, f.Canonical)
		}
	}
	for _, r := range j.Reports {
		report := j.reportManifest(r)
		m.Reports = append(m.Reports, report)
		behaviour = append(behaviour, fmt.Sprint(report.ID(), r.Updates), canonical(r.Having))
		for _, a := range r.Aggregates {
			behaviour = append(behaviour, a.Canonical)
		}
		for _, c := range r.Columns {
			behaviour = append(behaviour, c.Name, canonical(c.Expr))
		}
	}
	for _, o := range j.Outputs {
		behaviour = append(behaviour, o.Node, o.Topic)
	}
	m.Plan = fingerprint(behaviour...)
	return m
}

func (j *Job) reportManifest(r *Report) ReportManifest {
	var by []string
	for _, c := range r.By {
		by = append(by, c.Name, canonical(c.Expr)) // the names are in the output's keys
	}
	m := ReportManifest{
		Name: r.Name, Revision: r.Revision,
		Input:  fingerprint(append(r.Input.lineage(), j.Zone.String())...),
		Where:  fingerprint(canonical(r.Where)),
		By:     fingerprint(by...),
		Window: fingerprint(fmt.Sprint(uint8(r.Window.Unit), r.Window.Length)),
	}
	if f := r.Input.Source.Format; r.Window.Unit != NoWindow && f.TimeField >= 0 {
		t := f.Fields[f.TimeField]
		from := cmp.Or(t.From, t.Name)
		for _, step := range t.Path {
			from += fmt.Sprintf("[%q %d]", step.Key, step.Index)
		}
		m.Window = fingerprint(fmt.Sprint(m.Window), from, t.Layout)
	}
	for _, a := range r.Aggregates {
		m.Aggregates = append(m.Aggregates, AggregateManifest{fingerprint(a.Canonical), a.Text()})
	}
	return m
}

// lineage lists what decides which rows an input has. Setting a field is no part of it, so that
// a field can be added for a new column; what reads the field has the definition in its own fingerprint.
func (in Input) lineage() []string {
	if in.Stream == nil {
		return []string{in.Source.Topic}
	}
	parts := in.Stream.Input.lineage()
	for _, step := range in.Stream.Steps {
		if step.Name == "" {
			parts = append(parts, step.Expr.Canonical())
		}
	}
	return parts
}

// Text writes the call as the job does.
func (a Aggregate) Text() string {
	text := a.Func + "(*)"
	if a.Arg != nil {
		text = a.Func + "(" + a.Arg.Text() + ")"
	}
	if a.Filter != nil {
		text += " filter (where " + a.Filter.Text() + ")"
	}
	return text
}

func canonical(e *expr.Expr) string {
	if e == nil {
		return ""
	}
	return e.Canonical()
}

func fingerprint(parts ...string) uint64 {
	var text []byte
	for _, part := range parts {
		text = append(append(strconv.AppendInt(text, int64(len(part)), 10), ':'), part...)
	}
	return xxh3.Hash(text)
}
