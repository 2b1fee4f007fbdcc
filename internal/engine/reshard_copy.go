package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/state"
)

// The staging topic has a partition for each new shard, with its changelog. One more has the ledger's records as they
// were, and then the stagingRecord, as JSON under stagedKey. This is a stored format.
type stagingRecord struct {
	Version int      `json:"weir"`
	Shards  int      `json:"shards"` // before
	State   oldTopic `json:"state"`
	Shuffle oldTopic `json:"shuffle"`

	ledger map[string][]byte
}

type oldTopic struct {
	ID [16]byte `json:"id"`
	kafka.Definition
}

const stagedKey = "staged"

// stageShards settles the job, and writes the new shards. That decides nothing yet.
func (r *reshard) stageShards(ctx context.Context, program *processors.Program, staged *stagingRecord) (err error) {
	if err := r.cluster.FenceAbsent(ctx, r.names.group, nil); err != nil {
		return err
	}
	l, err := r.readLedger(ctx, true)
	if err := errors.Join(err, r.checkSameJob(l)); err != nil {
		return err
	}
	r.log.Info("resharding: first finishing the work that is on its way to the shards", "from", staged.Shards, "to", program.Shards)
	if err := errors.Join(r.Run(ctx), ctx.Err()); err != nil {
		return err
	}
	if err := r.takeOver(ctx); err != nil {
		return err
	}
	if r.store, err = state.Open(r.stateDir(), state.Options{Memory: r.options.pebbleBytes(), Logger: r.log}); err != nil {
		return &Failure{err}
	}
	defer func() { _ = r.store.Close() }() // it has nothing that the changelog lacks
	snapshots, err := r.snapshots(ctx, staged)
	defer func() {
		for _, snapshot := range snapshots {
			err = errors.Join(err, snapshot.Close())
		}
	}()
	if err != nil {
		return err
	}
	r.log.Info("resharding: copying the state", "topic", r.staging.Name)
	err = program.Reshard(snapshots, func(shard int32, key, value []byte) error { return r.put(ctx, r.staging.Name, shard, key, value) })
	if errors.Is(err, processors.ErrBackfilling) {
		return refuse("job %s cannot be resharded now, as %w", r.names.group, err)
	} else if err != nil {
		return err
	}
	if staged.ledger, _, err = r.readLedgerRecords(ctx, true); err != nil {
		return err
	}
	if err := cmp.Or(staged.forgetDropped(), r.commit(ctx)); err != nil {
		return err
	}
	return faultPoint("copied")
}

// forgetDropped makes the ledger agree with the new shards, which have no state for a rollback.
func (s *stagingRecord) forgetDropped() error {
	text := s.ledger[string(jobKey())]
	if text == nil {
		return nil
	}
	var job jobRecord
	err := json.Unmarshal(text, &job)
	if err == nil && job.Graph != nil && job.Graph.ForgetDropped() != nil {
		s.ledger[string(jobKey())], err = json.Marshal(job)
	}
	return err
}

// snapshots returns the old shards, as the changelog has them.
func (r *reshard) snapshots(ctx context.Context, staged *stagingRecord) (snapshots []*state.Snapshot, err error) {
	changelog, _, err := r.cluster.Topic(ctx, r.names.state)
	if err != nil {
		return nil, err
	}
	if changelog.ID != staged.State.ID {
		return nil, failure("topic %s was replaced during the reshard", r.names.state)
	}
	bounds, err := r.cluster.Bounds(ctx, r.names.state)
	if err != nil {
		return nil, err
	}
	old := &scope{instance: r.instance, topics: &topics{state: changelog}}
	for shard := range changelog.Partitions {
		if err := old.restore(ctx, r.names.changelog(shard), bounds[r.names.changelog(shard)]); err != nil {
			return nil, fmt.Errorf("restoring shard %d: %w", shard, err)
		}
	}
	if err := r.store.Flush(); err != nil {
		return nil, &Failure{err}
	}
	for shard := range changelog.Partitions {
		snapshot, err := r.store.Snapshot(shard)
		if err != nil {
			return snapshots, &Failure{err}
		}
		snapshots = append(snapshots, snapshot)
	}
	return snapshots, nil
}

// commitStaged decides the reshard.
func (r *reshard) commitStaged(ctx context.Context, staged *stagingRecord) error {
	last := r.staging.Partitions - 1
	for key, value := range staged.ledger {
		if err := r.put(ctx, r.staging.Name, last, []byte(key), value); err != nil {
			return err
		}
	}
	text, err := json.Marshal(staged)
	if err != nil {
		return err
	}
	if err := r.put(ctx, r.staging.Name, last, []byte(stagedKey), text); err != nil {
		return err
	}
	if err := r.commit(ctx); err != nil {
		return err
	}
	return faultPoint("staged")
}

// readStaged returns nil unless the staging topic is whole.
func (r *reshard) readStaged(ctx context.Context) (*stagingRecord, error) {
	records := map[string][]byte{}
	err := r.replayStaged(ctx, r.staging.Partitions-1, func(key, value []byte) error {
		records[string(key)] = slices.Clone(value)
		return nil
	})
	if err != nil || records[stagedKey] == nil {
		return nil, err
	}
	staged := &stagingRecord{ledger: records}
	if err := json.Unmarshal(records[stagedKey], staged); err != nil || staged.Version > ledgerVersion {
		return nil, failure("a newer Weir or another program wrote %s: finish the reshard with the Weir that began it", r.staging.Name)
	}
	delete(records, stagedKey)
	return staged, nil
}

func (r *reshard) replayStaged(ctx context.Context, index int32, visit func(key, value []byte) error) error {
	p := kafka.Partition{Topic: r.staging.Name, Index: index}
	bounds, err := r.cluster.Bounds(ctx, p.Topic)
	if err != nil {
		return err
	}
	return fetch.Replay(ctx, r.cluster, p, bounds[p].Start, bounds[p].End, func(b *record.Batch) error {
		for i, key := range b.Keys {
			if err := visit(key, b.Values[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// install puts the staged state in the place of the old.
func (r *reshard) install(ctx context.Context, staged *stagingRecord) error {
	shards := r.staging.Partitions - 1
	r.log.Info("resharding: replacing the topics", "state", r.names.state, "shuffle", r.names.shuffle)
	var t topics
	var err error
	if t.state, err = r.replace(ctx, r.names.state, kafka.Changelog, staged.State); err != nil {
		return err
	}
	if t.shuffle, err = r.replace(ctx, r.names.shuffle, kafka.Shuffle, staged.Shuffle); err != nil {
		return err
	}
	if err := r.writeTo(ctx, t.state); err != nil {
		return err
	}
	for shard := range shards {
		if err := r.replayStaged(ctx, shard, func(key, value []byte) error { return r.put(ctx, t.state.Name, shard, key, value) }); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(staged.ledger)) {
		if err := r.put(ctx, t.state.Name, ledgerPartition, []byte(key), restamp(staged.ledger[key], r.stamp(&t))); err != nil {
			return err
		}
	}
	if err := r.commit(ctx); err != nil {
		return err
	}
	if err := faultPoint("installed"); err != nil {
		return err
	}
	r.release(ctx)
	if err := r.cluster.DeleteJob(ctx, r.names.group); err != nil {
		return err
	}
	return r.cluster.DeleteTopic(ctx, r.staging.Name, r.staging.ID)
}

// replace returns the successor of an old topic. An earlier run may have made it already.
func (r *reshard) replace(ctx context.Context, name string, role kafka.Role, old oldTopic) (kafka.Topic, error) {
	shards := r.staging.Partitions - 1
	for {
		if err := r.cluster.DeleteTopic(ctx, name, old.ID); err != nil {
			return kafka.Topic{}, err
		}
		if err := faultPoint("deleted"); err != nil {
			return kafka.Topic{}, err
		}
		switch topic, err := r.cluster.EnsureLike(ctx, name, role, old.Definition, shards); {
		case err == nil && topic.ID == old.ID: // a broker has yet to learn of the deletion
		case err == nil && topic.Partitions != shards:
			return topic, failure("something else has created topic %s with %d partitions, and it needs %d: delete it, and run `weir reshard` again", name, topic.Partitions, shards)
		default:
			return topic, err
		}
	}
}

// restamp makes a ledger's record speak of the new topics. It keeps the rest, whatever kind of record it is.
func restamp(text []byte, now stamp) []byte {
	var fields map[string]json.RawMessage
	if json.Unmarshal(text, &fields) != nil || fields["shards"] == nil {
		return text
	}
	fields["weir"], fields["shards"] = fmt.Append(nil, now.Version), fmt.Append(nil, now.Shards)
	fields["state"], fields["shuffle"] = fmt.Append(nil, now.State), fmt.Append(nil, now.Shuffle)
	delete(fields, "parked")
	delete(fields, "record")
	text, _ = json.Marshal(fields) // each was JSON just now
	return text
}
