package plan

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/weir/weir/internal/expr"
)

// How fingerprints are made is a stored format.

// ID names the source in stored state. A source keeps its progress as long as it keeps its topic.
func (s *Source) ID() uint64 { return Fingerprint(s.Topic) }

// Identify gives the senders their IDs. It is the last step of building a job.
func (j *Job) Identify() {
	taken := map[uint64]bool{}
	for _, s := range j.Stages {
		switch origin := s.Origin.(type) {
		case *Source:
			s.ID = origin.ID()
		case *Report:
			s.ID = j.reportManifest(origin).ID()
		case *Keyed:
			s.ID = Fingerprint(s.Node, fmt.Sprint(origin.Revision, j.meaning(s, origin)))
			for taken[s.ID] { // a report may have two stages of one kind
				s.ID++
			}
		}
		taken[s.ID] = true
		s.lineage() // while the job has one owner
	}
}

// meaning fingerprints what a keyed stage holds.
func (j *Job) meaning(s *Stage, k *Keyed) uint64 {
	if k.Report != nil {
		return Fingerprint(k.Identity, fmt.Sprint(k.Report.Stage.ID))
	}
	parts := []string{k.Identity, j.Zone.String(), fmt.Sprint(withEventTime(0, s))}
	for _, exchange := range k.From {
		parts = append(parts, fmt.Sprint(Fingerprint(exchange.lineage()...)))
		for _, key := range exchange.Key {
			parts = append(parts, key.Canonical())
		}
	}
	return Fingerprint(parts...)
}

// withEventTime adds to a fingerprint how the sources upstream read their event time.
func withEventTime(fingerprint uint64, s *Stage) uint64 {
	for _, source := range s.Sources() {
		if f := source.Format; f != nil && f.TimeField >= 0 {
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

// lineage lists what decides which rows an input has. Setting a field is no part of it, so that
// a field can be added for a new column; what reads the field has the definition in its own fingerprint.
func (in Input) lineage() []string {
	if in.Stream == nil {
		return in.Stage.lineage()
	}
	parts := in.Stream.Input.lineage()
	for _, step := range in.Stream.Steps {
		if step.Name == "" && step.Lookup == nil {
			parts = append(parts, step.Expr.Canonical())
		}
	}
	return parts
}

func (s *Stage) lineage() []string {
	if s.ancestry != nil {
		return s.ancestry[:len(s.ancestry):len(s.ancestry)]
	}
	switch origin := s.Origin.(type) {
	case *Source:
		return []string{origin.Topic}
	case *Report:
		return []string{fmt.Sprint(s.ID), canonical(origin.Having)}
	case *Expand:
		if s.ancestry = origin.From.lineage(); origin.Identity != "" {
			s.ancestry = append(s.ancestry, origin.Identity)
		}
	case *Union:
		var sum uint64 // the order of the inputs makes no difference
		for _, edge := range origin.From {
			sum += Fingerprint(edge.lineage()...)
		}
		s.ancestry = []string{"union", fmt.Sprint(sum)}
	case *Keyed:
		switch op := origin.Operator.(type) {
		case *Over, *Lag:
			s.ancestry = origin.From[0].lineage()
		case *Rank:
			s.ancestry = append(origin.From[0].lineage(), origin.Report.Ranking, fmt.Sprint(op.Limit))
		case *Alert:
			s.ancestry = append(origin.From[0].lineage(), op.When.Canonical(), fmt.Sprint(op.For, int64(op.Remember)))
		default:
			s.ancestry = []string{fmt.Sprint(s.ID)}
		}
	}
	return s.lineage()
}

func canonical(e *expr.Expr) string {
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
