package plan

import "math"

// Reach returns, by stage, the latest event time of a row that is made from the sources' records so
// far. newest gives a source's greatest event time. math.MinInt64 stands for no row.
func (j *Job) Reach(newest func(*Source) int64) []int64 {
	reach := make([]int64, len(j.Stages))
	for i, s := range j.Stages {
		t := s.InputReach(reach)
		if source, ok := s.Origin.(*Source); ok {
			t = newest(source)
		} else if t != math.MinInt64 {
			t = s.delayed(t)
		}
		reach[i] = t
	}
	return reach
}

// InputReach is the reach of the rows that come into the stage.
func (s *Stage) InputReach(reach []int64) int64 {
	t := int64(math.MinInt64)
	for _, in := range s.Origin.Inputs() {
		t = max(t, reach[in.Stage.Index])
	}
	return t
}

// delayed returns the latest time of a row that the stage makes from a row of time t.
func (s *Stage) delayed(t int64) int64 {
	switch origin := s.Origin.(type) {
	case *Report:
		if origin.Window.Session {
			return Shift(t, origin.Gap()-1)
		} else if origin.Window.Fixed() {
			_, end := origin.Window.Last(t)
			return end - 1
		}
	case *Keyed:
		switch op := origin.Operator.(type) {
		case *Join:
			return Shift(t, op.Within)
		case *Group:
			return op.Due(t) - 1
		case *Alert:
			_, lastEmpty := origin.Report.Window.First(Shift(t, op.Remember))
			_, expired := origin.Report.Window.First(lastEmpty)
			return expired - 1
		}
	}
	return t
}
