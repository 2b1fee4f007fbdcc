package cli

import (
	"context"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

// reviewFiles points out valid values that are probably slips, such as one name spelled in two ways.
func reviewFiles(ctx context.Context, job *plan.Job, files []input.File) {
	for _, source := range job.Feedable() {
		review := source.Format.NewReview()
		for _, f := range files {
			if f.Source != source || !review.WantsMore() {
				continue
			}
			if content, err := f.Reopen(ctx); err == nil {
				review.Read(content)
				_ = content.Close() // only read
			}
		}
		for _, note := range review.Notes() {
			notef("%s: %s", source.Name, display.Escape(note))
		}
	}
}
