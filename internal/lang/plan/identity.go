package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/lang/expr"
)

// How fingerprints are made is a stored format, here and in every Lineage and Fingerprint method.

// ID names the source in stored state. A source keeps its progress as long as it keeps its topic.
func (s *Source) ID() uint64 { return Fingerprint(s.Topic) }

// Identify gives the senders their IDs. It is the last step of building a job.
func (j *Job) Identify() {
	j.identify(nil)
	if salts := j.salts(); len(salts) > 0 {
		j.identify(salts)
	}
}

func (j *Job) identify(salts map[string]uint64) {
	taken := map[uint64]bool{}
	for _, s := range j.Stages {
		if source := s.Source(); source != nil {
			s.ID = source.ID()
		} else if op := s.Operator(); op != nil {
			if s.ID = op.Fingerprint(j, s); op.Timing().BuiltTogether {
				s.ID = Fingerprint(fmt.Sprint(s.ID, salts[s.Node]))
			}
			for taken[s.ID] { // a report may have two stages of one kind
				s.ID++
			}
		}
		taken[s.ID], s.lineage = true, slices.Clip(s.Origin.Lineage(s))
	}
}

// withEventTime adds to a fingerprint how the sources upstream read their event time.
func withEventTime(fingerprint uint64, s *Stage) uint64 {
	for _, source := range s.Sources() {
		if source.Time != nil {
			fingerprint = Fingerprint(fmt.Sprint(fingerprint), source.Time.Expr.Canonical())
		} else if f := source.Format; f != nil && f.TimeField >= 0 {
			t := f.Fields[f.TimeField]
			from := cmp.Or(t.From, t.Name)
			for _, step := range t.Path {
				from += fmt.Sprintf("[%q %d]", step.Key, step.Index)
			}
			fingerprint = Fingerprint(fmt.Sprint(fingerprint), from, t.Layout)
		}
	}
	return fingerprint
}

// Lineage lists what decides which rows an input has. Setting a field is no part of it, so that
// a field can be added for a new column; what reads the field has the definition in its own fingerprint.
func (in Input) Lineage() []string {
	if in.Stream == nil {
		return in.Stage.lineage
	}
	parts := in.Stream.Input.Lineage()
	for _, step := range in.Stream.Steps {
		if step.Name == "" && step.Lookup == nil {
			parts = append(parts, step.Expr.Canonical())
		}
	}
	return parts
}

// Canonical is an expression's canonical form, or empty for nil.
func Canonical(e *expr.Expr) string {
	if e == nil {
		return ""
	}
	return e.Canonical()
}

// Fingerprint hashes a list of texts.
func Fingerprint(parts ...string) uint64 {
	var text []byte
	for _, part := range parts {
		text = append(append(strconv.AppendInt(text, int64(len(part)), 10), ':'), part...)
	}
	return xxh3.Hash(text)
}
