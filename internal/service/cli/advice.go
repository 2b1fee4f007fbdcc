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

// noteWhatFilesLack says what of a job has no effect on files.
func noteWhatFilesLack(job *plan.Job, files []input.File) {
	noteUnusedTimes(job, files)
	for _, source := range job.Feedable() {
		fromFile := slices.ContainsFunc(files, func(f input.File) bool { return f.Source == source })
		for i, field := range source.Format.Fields {
			if part := source.Format.LackedByFiles(i); part != "" && field.Used && fromFile {
				notef("%s: field %s is read from the Kafka record's %s, which a file does not have, so it is null", source.Name, display.Escape(field.Name), part)
			}
		}
	}
	for _, node := range job.Nodes {
		if start, has := job.Starts[node.Name]; has && start.At == 0 {
			notef("%s takes all rows here: only \"weir run\" heeds a start that is not a fixed time", node.Name)
		}
	}
}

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
		source := job.Sources[i]
		if each := source.Format.Each; each != nil && t.Read > 0 && t.Skipped == t.Read {
			notef("%s has no rows, since %s is missing, null or empty in every record; check the path in its each", source.Name, display.Escape(strings.Join(each, ".")))
		}
		advice := "check its name and letter case"
		if source.Format.Changes == format.Upsert {
			advice += ", and write changes: debezium if the records are Debezium's events"
		}
		for at, field := range source.Format.Fields {
			if slices.Contains(t.EmptyFields, field.Name) && source.Format.LackedByFiles(at) == "" {
				notef("%s: field %s is null or missing in every record; %s", source.Name, display.Escape(field.Name), advice)
			}
		}
	}
}
