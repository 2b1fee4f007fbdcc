package plan

import (
	"fmt"
	"slices"
)

const (
	// FirstTick is the earliest tick. A bounded run has no other, unless its ticks follow event time.
	FirstTick = 1
	// LastTick is the one with which it then ends.
	LastTick = 1 << 62
)

// TickAt returns the tick of a record at which its partition has reached an event time. open is the least that it may have.
func (s *Source) TickAt(open, reached int64) int64 {
	if s.TickStep == 0 {
		return open
	}
	return max(open, reached/int64(s.TickStep)*s.TickStep.Milliseconds())
}

// FollowsEventTime reports whether any operator above the stage, or the stage itself, gives rows as event time passes.
func (s *Stage) FollowsEventTime() bool {
	return slices.ContainsFunc(append(s.Upstream(), s), func(up *Stage) bool { return up.Operator() != nil && !up.TakesChanges() })
}

// A Shape is what is known of the rows of a stage whose rows change. It names a field by its Canonical.
type Shape struct {
	Unique  [][]string // lists of fields in which no two rows agree, the most telling first
	Placed  [][]string // lists of fields whose values have chosen a row's shard
	Bounded bool       // an operator's rows do not grow in number with the records that have been read
}

// IsBounded reports whether the stage's rows do not grow in number with the records that have been read.
func (s *Stage) IsBounded() bool {
	return !slices.ContainsFunc(s.OwnSenders(), func(up *Stage) bool { return !up.Bounded })
}

// OwnSenders returns the stage if it is a sender, and else the nearest that are.
func (s *Stage) OwnSenders() []*Stage {
	if s.IsSender() {
		return []*Stage{s}
	}
	return s.Senders()
}

// AllSources is Sources with the stage's own.
func (s *Stage) AllSources() []*Source {
	if source := s.Source(); source != nil {
		return []*Source{source}
	}
	return s.Sources()
}

// TakesChanges reports whether the stage is an operator that follows ticks, and not event time.
func (s *Stage) TakesChanges() bool { return s.Operator() != nil && s.Operator().Timing().Ticks }

// Changes reports whether some of the stage's rows are changes, which have a tick in place of an event time.
func (s *Stage) Changes() bool { return s.comesFrom(func(t Timing) bool { return t.Ticks }) }

// Retracts reports whether some of the stage's rows may be taken back.
func (s *Stage) Retracts() bool { return s.comesFrom(func(t Timing) bool { return t.Retracts }) }

func (s *Stage) comesFrom(is func(Timing) bool) bool {
	return slices.ContainsFunc(s.OwnSenders(), func(up *Stage) bool { return up.Operator() != nil && is(up.Operator().Timing()) })
}

// TickClock names the promises that a sender makes to one operator that takes changes. It is a stored format.
func TickClock(sender, reader *Stage) uint64 {
	return Fingerprint("ticks", fmt.Sprint(sender.ID, reader.ID))
}

// salts returns, by node, a fingerprint of all its operators that can only be built together.
func (j *Job) salts() map[string]uint64 {
	salts := map[string]uint64{}
	for _, s := range j.Stages {
		if op := s.Operator(); op != nil && op.Timing().BuiltTogether {
			salts[s.Node] += s.ID
		}
	}
	return salts
}
