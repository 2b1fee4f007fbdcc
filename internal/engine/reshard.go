package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/group"
	"github.com/weir/weir/kafka/txn"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/processors/table"
	"github.com/weir/weir/state"
)

// A topic cannot lose partitions or be renamed, so a reshard makes the changelog and the shuffle anew:
//
//  1. It creates the staging topic. No instance starts or loads a partition while that exists.
//  2. It settles the job, which leaves the shuffle empty.
//  3. It writes the new shards' keys and the ledger to the staging topic, and last a stagingRecord.
//  4. It deletes the changelog and the shuffle, creates them with the new number of partitions, and copies the staged records.
//  5. It deletes the group, whose offsets speak of the old topics, and then the staging topic.
//
// The commit of the stagingRecord decides. Before it, the old topics are whole, and another run starts again from 1.
// After it, the staging topic is whole, and another run repeats 4 and 5: it deletes only the topics whose IDs that
// record names, and writing a key's value twice changes nothing.
//
// Steps 3 and 4 are a member's transactions, under one instance ID. So a second reshard fences the first.
const resharder = "weir-reshard"

// Reshard changes the number of shards of a job that is stopped, and returns how many it had. It first
// finishes a reshard that was cut short.
func Reshard(ctx context.Context, job *plan.Job, o Options, shards int) (had int, err error) {
	o.InstanceID, o.Shards, o.Standbys, o.HandOverTimeout, o.CommitInterval = resharder, 0, 0, 0, 10*time.Millisecond
	r := &reshard{instance: &instance{Service: NewService(job, o), id: resharder, edition: edition.First(job)}}
	r.settling = true
	if r.cluster, err = kafka.Connect(ctx, o.Conn, r.log); err != nil {
		return 0, err
	}
	defer r.cluster.Close()
	defer r.release(ctx)
	if err := r.refuseInstances(ctx); err != nil {
		return 0, err
	}
	if had, err = r.finishEarlier(ctx); err != nil {
		return 0, withRemedy(err)
	}
	now, err := r.change(ctx, shards)
	return cmp.Or(had, now), withRemedy(err)
}

// A reshard is one run of the command.
type reshard struct {
	*instance
	staging   kafka.Topic
	token     kafka.Partition // of the staging topic; each transaction commits an offset for it, so that the group can fence it
	committer *txn.Committer
	produced  int // bytes in the open transaction
}

func (r *reshard) refuseInstances(ctx context.Context) error {
	offsets, err := r.cluster.LastCommitted(ctx, r.names.group)
	if err != nil {
		return err
	}
	if err := r.evictParked(ctx, positionsIn(offsets)); err != nil {
		return err
	}
	return r.cluster.RefuseMembers(ctx, r.names.group, resharder)
}

// finishEarlier completes a reshard that had staged everything, and then returns its old number of shards. It discards one that had not.
func (r *reshard) finishEarlier(ctx context.Context) (had int, err error) {
	var found bool
	if r.staging, found, err = r.cluster.Topic(ctx, r.names.staging); err != nil || !found {
		return 0, err
	}
	if err := r.takeOver(ctx); err != nil {
		return 0, err
	}
	staged, err := r.readStaged(ctx)
	if err != nil {
		return 0, err
	}
	if staged == nil {
		r.log.Info("discarding the copy that an earlier reshard had begun")
		return 0, r.abandon(ctx)
	}
	r.log.Info("finishing an earlier reshard", "from", staged.Shards, "to", r.staging.Partitions-1)
	return staged.Shards, r.install(ctx, staged)
}

func (r *reshard) change(ctx context.Context, shards int) (had int, err error) {
	program := processors.NewProgram(r.job, plan.Run{Shards: shards}, table.New(r.job))
	staged, err := r.inspect(ctx, program)
	if err != nil || staged.Shards == shards {
		return staged.Shards, err
	}
	if r.staging, err = r.cluster.EnsureLike(ctx, r.names.staging, kafka.Changelog, staged.State.Definition, int32(shards)+1); err != nil {
		return 0, err
	}
	if int(r.staging.Partitions) != shards+1 {
		return 0, failure("another reshard of job %s has begun meanwhile", r.names.group)
	}
	// An instance that joins after this look finds the staging topic.
	if err := r.refuseInstances(ctx); err != nil {
		return 0, errors.Join(err, r.abandon(ctx))
	}
	// Only an operator's own code knows the shards of its keys, and the job no longer has those that it dropped.
	forgotten := r.edition.ForgetDropped()
	program = processors.NewEditedProgram(r.job, program.Run, table.New(r.job), r.edition)
	if err := r.stageShards(ctx, program, staged); err != nil {
		return 0, errors.Join(err, r.giveUp(ctx))
	}
	if err := r.commitStaged(ctx, staged); err != nil {
		return 0, err
	}
	if forgotten != nil {
		r.log.Warn("the state that was kept for a rollback is gone, so a rollback builds it again from history", "nodes", forgotten)
	}
	return staged.Shards, r.install(ctx, staged)
}

// giveUp lets the job run again after a failure before the deciding commit. A run that takes the transactional ID again, and then
// finds the staging topic as it left it and not whole, knows that no other has come to rely on that topic.
func (r *reshard) giveUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	var err error
	if r.group == nil {
		err = r.takeOver(ctx)
	} else {
		err = r.writeTo(ctx, r.staging)
	}
	if err != nil {
		return err
	}
	if staged, err := r.readStaged(ctx); err != nil || staged != nil {
		return err
	}
	return r.abandon(ctx)
}

// inspect returns what has to be known of the old topics once they are gone. It refuses a job that cannot be resharded.
func (r *reshard) inspect(ctx context.Context, program *processors.Program) (*stagingRecord, error) {
	staged := &stagingRecord{Version: ledgerVersion}
	for name, old := range map[string]*oldTopic{r.names.state: &staged.State, r.names.shuffle: &staged.Shuffle} {
		topic, found, err := r.cluster.Topic(ctx, name)
		switch {
		case err != nil:
			return staged, err
		case !found:
			return staged, refuse("job %s has no topic %s, so there is nothing to reshard: WEIR_SHARDS sets the number for its first run", r.names.group, name)
		case topic.ID == [16]byte{}:
			return staged, failure("the brokers give topics no IDs, which a reshard needs: use Kafka 2.8 or later")
		}
		old.ID, staged.Shards = topic.ID, int(topic.Partitions)
		if old.Definition, err = r.cluster.DefinitionOf(ctx, name); err != nil {
			return staged, err
		}
	}
	if staged.Shards == program.Shards {
		return staged, nil
	}
	if err := program.CheckMovable(); err != nil {
		return staged, &Refusal{err}
	}
	l, err := r.readLedger(ctx, false)
	if err != nil {
		return staged, err
	}
	if l.job != nil && l.job.Plan == r.manifest.Plan {
		r.adoptEdition(l.job)
	}
	return staged, r.checkSameJob(l)
}

// checkSameJob keeps a reshard from being an edit too, which would drop state.
func (r *reshard) checkSameJob(l ledger) error {
	if l.job != nil && l.job.Plan != r.manifest.Plan {
		return refuse("job %s last ran in another version: reshard with that one, or run this one first", r.names.group)
	}
	return nil
}

// takeOver joins the group for the staging topic, and ends the transactions of an earlier reshard.
func (r *reshard) takeOver(ctx context.Context) (err error) {
	r.token = kafka.Partition{Topic: r.staging.Name}
	assigned := make(chan struct{}, 1)
	r.group, err = group.Join(r.cluster, group.Options{
		Name: r.names.group, Instance: resharder, Shuffle: r.staging.Name, Started: time.Now(), SessionTimeout: r.options.SessionTimeout,
		Revoke: func([]kafka.Partition, bool) {},
		Assign: func(a group.Assignment) {
			if len(a.Partitions) > 0 && len(assigned) == 0 {
				assigned <- struct{}{}
			}
		},
	})
	if err != nil {
		return err
	}
	select {
	case <-assigned:
		return r.writeTo(ctx, r.staging)
	case err := <-r.group.Failed():
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// writeTo makes the committer, for one topic.
func (r *reshard) writeTo(ctx context.Context, topic kafka.Topic) (err error) {
	if r.committer != nil {
		r.committer.Close()
	}
	if r.committer, err = txn.NewCommitter(ctx, r.cluster, r.group, []kafka.Topic{topic}, transactionTimeout); err != nil {
		return err
	}
	// Only now is it certain that no other reshard is at work, and that the staging topic is still the one that was looked up.
	if now, _, err := r.cluster.Topic(ctx, r.staging.Name); err != nil || now.ID != r.staging.ID {
		return cmp.Or(err, fmt.Errorf("%w: another reshard has taken over", group.ErrFenced))
	}
	r.produced = 0
	return r.committer.Begin()
}

// put adds a record to the open transaction, and commits that once it is large.
func (r *reshard) put(ctx context.Context, topic string, partition int32, key, value []byte) error {
	r.committer.Produce(topic, partition, key, value, nil)
	if r.produced += len(key) + len(value); r.produced < min(r.options.CommitBytes, reshardCommitBytes) {
		return nil
	}
	return r.commit(ctx)
}

// reshardCommitBytes can be sent well within a transaction's timeout, also under a quota.
const reshardCommitBytes = 8 << 20

func (r *reshard) commit(ctx context.Context) error {
	if r.produced == 0 {
		return nil
	}
	r.produced = 0
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	if err := r.committer.Commit(ctx, map[kafka.Partition]kafka.Offset{r.token: {}}); err != nil {
		return err
	}
	return r.committer.Begin()
}

// release leaves the group, and closes what is open.
func (r *reshard) release(ctx context.Context) {
	if r.committer != nil {
		r.committer.Close()
	}
	r.leave(ctx)
	r.committer, r.group = nil, nil
}

func (r *reshard) abandon(ctx context.Context) error {
	defer r.release(ctx)
	return r.cluster.DeleteTopic(ctx, r.staging.Name, r.staging.ID)
}

// refuseHalfResharded keeps an instance away from topics that a reshard may be replacing.
func (in *instance) refuseHalfResharded(ctx context.Context) error {
	if in.settling {
		return nil
	}
	found, err := in.cluster.Exists(ctx, in.names.staging)
	if found {
		return refuse("job %s is being resharded, as topic %s shows: wait for `weir reshard` to end, or run it again if it was cut short", in.names.group, in.names.staging)
	}
	return err
}

// dropForeign frees the disk of shards from another changelog, such as those of before a reshard.
func dropForeign(store *state.Store, changelog kafka.Topic) error {
	marks, err := store.Marks()
	for shard, mark := range marks {
		if err == nil && mark.Topic != changelog.ID {
			err = store.Drop(shard)
		}
	}
	return storeFailure(err)
}
