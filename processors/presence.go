package processors

import (
	"slices"
	"sync/atomic"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/lang/plan"
)

// A presence notes which of a source's fields have ever had a value. One that never has is often misspelt.
type presence struct {
	records atomic.Int64
	skipped atomic.Int64
	filled  []atomic.Bool // by field
}

func newPresences(job *plan.Job) []presence {
	all := make([]presence, len(job.Sources))
	for i, source := range job.Sources {
		if source.NewDecoder == nil {
			all[i].filled = make([]atomic.Bool, len(source.Format.Fields))
		}
	}
	return all
}

func (p *presence) note(source *plan.Source, columns []*vec.Vector, rows vec.Selection, skipped int) {
	for i := range p.filled {
		if source.Format.Fields[i].Used && !p.filled[i].Load() && slices.ContainsFunc(rows, func(row int32) bool { return !columns[i].IsNull(row) }) {
			p.filled[i].Store(true)
		}
	}
	p.records.Add(int64(len(rows)))
	if skipped > 0 {
		p.skipped.Add(int64(skipped))
	}
}

// LacksElements reports whether a source with each has read records, and found no element in any.
func (p *Program) LacksElements(source *plan.Source) bool {
	seen := &p.presences[source.Index]
	return source.NewDecoder == nil && source.Format.Each != nil && seen.skipped.Load() > 0 && seen.records.Load() == 0
}

// EmptyFields names a source's used fields that were null in all its good records so far, and counts those records.
func (p *Program) EmptyFields(source *plan.Source) (names []string, records int64) {
	seen := &p.presences[source.Index]
	if records = seen.records.Load(); records == 0 {
		return nil, 0
	}
	for i := range seen.filled {
		if field := source.Format.Fields[i]; field.Used && !seen.filled[i].Load() {
			names = append(names, field.Name)
		}
	}
	return names, records
}
