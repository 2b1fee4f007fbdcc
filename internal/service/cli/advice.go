package cli

import (
	"slices"
	"strings"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

// This file points out common slips in trying a job on files.

// noteUnusedTimes is for files, whose records have no timestamp but that of their reading.
func noteUnusedTimes(job *plan.Job, files []input.File) {
	for _, source := range job.Sources {
		spec := source.Format
		i := slices.IndexFunc(spec.Fields, func(f format.Field) bool { return f.Type == vec.Time && !strings.HasPrefix(f.From, "$") })
		fromFile := slices.ContainsFunc(files, func(f input.File) bool { return f.Source == source })
		windowed := slices.ContainsFunc(job.Reports, func(r *plan.Report) bool {
			return r.Window.Unit != plan.NoWindow && job.View(r.Name) == nil && slices.Contains(r.Stage.Sources(), source)
		})
		if spec.TimeField < 0 && source.Time == nil && i >= 0 && fromFile && windowed {
			notef("%s has no time key, so its windows go by the time of reading; did you mean \"time: %s\"?", source.Name, display.Escape(spec.Fields[i].Name))
		}
	}
}

func noteEmptyFields(job *plan.Job, totals []engine.Totals) {
	for i, t := range totals {
		for _, name := range t.EmptyFields {
			notef("%s: field %s is null or missing in every record; check its name and letter case", job.Sources[i].Name, display.Escape(name))
		}
	}
}
