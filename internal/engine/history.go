package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// history is what the job has committed so far.
type history struct {
	positions map[kafka.Partition]position
	newPlan   bool // the ledger does not have this version of the job yet
}

// readHistory finds the positions of partitions that the instance is taking over, and checks that
// this job may go on from what is stored. A shard may be left without one: its own state has it.
func (in *instance) readHistory(ctx context.Context, t *topics, wanted []kafka.Partition) (history, error) {
	offsets, err := in.cluster.Committed(ctx, in.names.group, wanted...)
	if err != nil {
		return history{}, err
	}
	positions := positionsIn(offsets)
	if err := in.dropStale(ctx, t, positions); err != nil {
		return history{}, err
	}
	if same, err := in.samePlan(positions, t); err != nil || same && len(positions) == len(wanted) {
		return history{positions: positions}, err
	}

	l, err := in.readLedger(ctx, true)
	if err != nil {
		return history{}, err
	}
	if l.job == nil {
		if used, err := in.shuffleUsed(ctx); err != nil || !used {
			return history{positions, true}, err
		}
		// Either another instance has just made the job's first commit, or the ledger is gone.
		if l, err = in.readLedger(ctx, true); err != nil || l.job == nil {
			return history{}, cmp.Or(err, in.stateLost())
		}
	}
	maps.Copy(positions, l.positions)
	_, err = in.checkJob(l, t)
	return history{positions, l.job.Plan != in.manifest.Plan}, err
}

// previewHistory makes readHistory's checks before joining, so that a job that would be refused does
// not disturb the instances at work. It waits for no transaction: only a member can end a dead one's.
func (in *instance) previewHistory(ctx context.Context, t *topics, positions map[kafka.Partition]position) error {
	if same, err := in.samePlan(positions, t); err != nil || same {
		return err
	}
	l, err := in.readLedger(ctx, false)
	if err != nil || l.job == nil {
		return err
	}
	changes, err := in.checkJob(l, t)
	for _, c := range changes {
		if c.Detail != "" {
			in.log.Info("the job has changed", "report", c.Node, "state", c.Verdict, "detail", c.Detail)
		}
	}
	return err
}

// samePlan reports whether this very version of the job committed the positions.
func (in *instance) samePlan(positions map[kafka.Partition]position, t *topics) (same bool, err error) {
	same = len(positions) > 0
	for partition, p := range positions {
		if err := in.checkStamp(p.stamp, t); err != nil {
			return false, err
		}
		if partition.Topic == in.names.shuffle || t.readerOf(partition.Topic) >= 0 {
			same = same && p.Plan == in.manifest.Plan
		}
	}
	return same, nil
}

const startAfresh = "To start the job afresh, run `weir reset`; it then writes its results again"

func (in *instance) checkStamp(s stamp, t *topics) error {
	switch now := in.stamp(t); {
	case s.Version > ledgerVersion:
		return failure("job %s was stored in format %d by a newer Weir, and this one reads format %d: run the newer Weir", in.names.group, s.Version, ledgerVersion)
	case s.State != now.State:
		return in.stateLost()
	case s.Shuffle != now.Shuffle:
		return failure("topic %s was deleted and recreated, so records that were on their way to the shards are lost. %s", in.names.shuffle, startAfresh)
	case s.Shards != now.Shards:
		return failure("topics %s and %s now have %d partitions, but the job's groups are spread over %d shards. %s", in.names.shuffle, in.names.state, now.Shards, s.Shards, startAfresh)
	}
	return nil
}

func (in *instance) stateLost() error {
	return failure("topic %s was deleted and recreated, so the job's state is lost. %s", in.names.state, startAfresh)
}

// shuffleUsed reports whether the job has ever committed. Every commit that reads a source sends its
// layout or progress to every shard, so one partition tells.
func (in *instance) shuffleUsed(ctx context.Context) (used bool, err error) {
	first := kafka.Partition{Topic: in.names.shuffle}
	bounds, err := in.cluster.Bounds(ctx, in.names.shuffle)
	if err != nil || bounds[first].Start > 0 {
		return true, err
	}
	err = fetch.Replay(ctx, in.cluster, first, 0, bounds[first].End, func(b *record.Batch) error {
		used = used || len(b.Values) > 0
		return nil
	})
	return used, err
}

// checkJob returns what becomes of the stored job's state, unless this job may not take it over.
func (in *instance) checkJob(l ledger, t *topics) ([]plan.Change, error) {
	stored := l.job
	if err := cmp.Or(in.checkStamp(stored.stamp, t), in.checkRelated(l, t)); err != nil {
		return nil, err
	}
	var refused []error
	changes := plan.Compare(stored.Manifest, in.manifest)
	for _, c := range changes {
		if c.Verdict == plan.Refused {
			refused = append(refused, refuse("report %s: %s", c.Node, c.Detail))
		}
	}
	if len(refused) > 0 {
		return nil, errors.Join(refused...)
	}
	return changes, nil
}

// checkRelated refuses a job that shares no source topic with the stored one.
func (in *instance) checkRelated(l ledger, t *topics) error {
	var now, ever []string
	for p, at := range l.positions {
		if slices.ContainsFunc(in.job.Sources, func(s *plan.Source) bool { return plan.IsGlob(s.Topic) && in.matches(s, p.Topic) }) {
			return nil // even if that topic is gone
		}
		ever = append(ever, p.Topic)
		if at.Plan == l.job.Plan {
			now = append(now, p.Topic)
		}
	}
	if now == nil { // the stored version has committed only for shards so far
		now = ever
	}
	if err := plan.Unrelated(in.job.Name, now, t.sourceNames()); err != nil {
		return &Refusal{err}
	}
	return nil
}
