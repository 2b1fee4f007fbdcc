package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// history is what the job has committed so far.
type history struct {
	positions map[kafka.Partition]position
	newPlan   bool // the ledger does not have the job's first edition yet
}

// readHistory finds the positions of partitions that the instance is taking over, and checks that
// this job may go on from what is stored. A shard may be left without one: its own state has it.
//
// An instance that has no partition at work does not know which edition is current. The first shard's offset says so.
func (s *scope) readHistory(ctx context.Context, l *load) (history, error) {
	t, first, asked := s.topics, s.names.inbox(0), l.partitions
	if !l.knowsEdition && !slices.Contains(asked, first) {
		asked = append(slices.Clone(asked), first)
	}
	offsets, err := s.cluster.Committed(ctx, s.names.group, asked...)
	if err != nil {
		return history{}, err
	}
	positions := positionsIn(offsets)
	if err := s.checkStamps(positions, t); err != nil {
		return history{}, err
	}
	isCurrent := l.knowsEdition || s.isCurrent(positions[first])
	if !slices.Contains(l.partitions, first) {
		delete(positions, first)
	}
	if err := s.dropStale(ctx, t, positions); err != nil || isCurrent && len(positions) == len(l.partitions) {
		return history{positions: positions}, err
	}

	stored, err := s.readUsedLedger(ctx)
	if err != nil {
		return history{}, err
	}
	maps.Copy(positions, stored.positions)
	switch job := stored.job; {
	case job == nil && !edition.NeedsFacts(s.job):
		return history{positions, true}, s.requireEdition(new(jobRecord))
	case job == nil:
	case s.checkStamp(job.stamp, t) != nil:
		return history{}, s.checkStamp(job.stamp, t)
	case job.Plan == s.manifest.Plan:
		return history{positions, job.Graph == nil}, s.requireEdition(job)
	}
	return history{}, s.changeOver(ctx, stored, l.committer)
}

func (in *instance) requireEdition(r *jobRecord) error {
	if r.Edition != in.edition.Number {
		return &anotherEdition{r}
	}
	return nil
}

// readUsedLedger returns a ledger without a job only before the job's first commit.
func (in *instance) readUsedLedger(ctx context.Context) (ledger, error) {
	l, err := in.readLedger(ctx, true)
	if err != nil || l.job != nil {
		return l, err
	}
	if used, err := in.shuffleUsed(ctx); err != nil || !used {
		return l, err
	}
	// Either another instance has just made the job's first commit, or the ledger is gone.
	if l, err = in.readLedger(ctx, true); err != nil || l.job == nil {
		return l, cmp.Or(err, in.stateLost())
	}
	return l, nil
}

// previewHistory makes readHistory's checks before joining, so that a job that would be refused does
// not disturb the instances at work. It waits for no transaction: only a member can end a dead one's.
func (in *instance) previewHistory(ctx context.Context, t *topics, positions map[kafka.Partition]position) error {
	if err := in.checkStamps(positions, t); err != nil {
		return err
	}
	if first := positions[in.names.inbox(0)]; first.Plan == in.manifest.Plan {
		if found, err := in.readEdition(ctx, first.stamp); found != nil {
			in.adoptEdition(found)
			return err
		}
	}
	l, err := in.readLedger(ctx, false)
	if err != nil || l.job == nil {
		return err
	}
	if err := in.checkStamp(l.job.stamp, t); err != nil {
		return err
	}
	if l.job.Plan == in.manifest.Plan {
		in.adoptEdition(l.job)
		return nil
	}
	_, err = in.planEdit(ctx, l, t, false)
	return err
}

func (in *instance) checkStamps(positions map[kafka.Partition]position, t *topics) error {
	for _, p := range positions {
		if err := in.checkStamp(p.stamp, t); err != nil {
			return err
		}
	}
	return nil
}

const startAfresh = "To start the job afresh, run `weir reset`; it then writes its results again"

func (in *instance) checkStamp(s stamp, t *topics) error {
	if s.Version > ledgerVersion {
		return failure("job %s was stored in format %d by a newer Weir, and this one reads format %d: run the newer Weir", in.names.group, s.Version, ledgerVersion)
	}
	switch now := in.stamp(t); {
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
