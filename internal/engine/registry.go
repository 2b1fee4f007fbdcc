package engine

import (
	"errors"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/registry"
)

// lostBatch fails once a worker has stopped waiting for a schema. Its batch then looks rejected, and must not be committed.
func lostBatch(job *plan.Job) error {
	err := job.Registry.Err()
	if errors.Is(err, registry.ErrNotSet) {
		return &Refusal{err}
	}
	return err
}
