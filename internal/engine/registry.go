package engine

import (
	"errors"

	"github.com/weir/weir/internal/format/registry"
)

// lostBatch fails once a worker has stopped waiting for a schema. Its batch then looks rejected, and must not be committed.
func lostBatch(client *registry.Client) error {
	err := client.Err()
	if errors.Is(err, registry.ErrNotSet) {
		return &Refusal{err}
	}
	return err
}

// registerOutputs returns what starts the records of each Avro output.
func (in *instance) registerOutputs() (map[int][]byte, error) {
	headers := map[int][]byte{}
	for i, out := range in.job.Outputs {
		if out.AvroSchema == "" {
			continue
		}
		in.setUnready("waiting for the schema registry to take the schema of " + out.Node)
		id, err := in.options.Registry.Register(in.names.outputs[i], registry.Avro, out.AvroSchema)
		if is[registry.Refusal](err) || errors.Is(err, registry.ErrNotSet) {
			return nil, refuse("%s: %w", out.Node, err)
		} else if err != nil {
			return nil, err
		}
		headers[i] = registry.AppendHeader(nil, id)
	}
	return headers, nil
}
