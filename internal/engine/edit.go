package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
	"github.com/weir/weir/kafka/txn"
)

// What an edit means depends on the clock and on what the topics hold, so one instance decides it for all: the one that
// is given the first shard. It commits the new edition to the ledger, fenced by that shard's offset like any other commit.
// The others wait for that offset to name their version of the job. Nobody has a partition at work meanwhile.

// An anotherEdition ends a session that was made for another edition than the ledger has.
type anotherEdition struct{ record *jobRecord }

func (*anotherEdition) Error() string { return "the job has another edition" }

const editionPoll = 50 * time.Millisecond

// adoptEdition makes the next session one of a record's edition.
func (in *instance) adoptEdition(r *jobRecord) {
	in.edition, in.editionEnd = r.Graph, r.Record
	if r.Edition == 0 {
		in.edition = edition.First(in.job)
	}
}

// isCurrent reports whether a position was committed under the instance's own edition.
func (in *instance) isCurrent(at position) bool {
	return at.Version != 0 && at.Plan == in.manifest.Plan && at.Edition == in.edition.Number
}

// readEdition reads just the record that a stamp points to. It returns nil if that is gone.
func (in *instance) readEdition(ctx context.Context, s stamp) (found *jobRecord, err error) {
	if s.Edition == 0 {
		return &jobRecord{stamp: s}, nil
	}
	ledger := in.names.changelog(ledgerPartition)
	err = fetch.Replay(ctx, in.cluster, ledger, s.Record-1, s.Record, func(b *record.Batch) error {
		if len(b.Keys) == 0 || !slices.Equal(b.Keys[0], jobKey()) {
			return nil
		}
		return json.Unmarshal(b.Values[0], &found)
	})
	if is[*fetch.OutOfRange](err) || found == nil || found.Plan != s.Plan || found.Edition != s.Edition {
		return nil, ctx.Err()
	}
	found.Record = s.Record
	return found, err
}

// changeOver returns the edition that follows the ledger's, as an error, once it is committed.
func (s *scope) changeOver(ctx context.Context, l ledger, committer *txn.Committer) error {
	first := s.names.inbox(0)
	for {
		if a := s.ownership.current(); a != nil && slices.Contains(a.Partitions, first) {
			return s.commitEdition(ctx, committer)
		}
		offsets, err := s.cluster.LastCommitted(ctx, s.names.group)
		if err != nil {
			return err
		}
		if at := positionsIn(offsets)[first]; at.Plan == s.manifest.Plan && at.Edition > l.edition() {
			if found, err := s.readEdition(ctx, at.stamp); found != nil || err != nil {
				return editionOr(found, err)
			}
		}
		select {
		case <-time.After(editionPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func editionOr(found *jobRecord, err error) error {
	if err != nil {
		return err
	}
	return &anotherEdition{found}
}

func (s *scope) commitEdition(ctx context.Context, committer *txn.Committer) error {
	if err := committer.Begin(); err != nil {
		return err
	}
	found, err := s.writeEdition(ctx, committer)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		committer.Abort(ctx)
	}
	return editionOr(found, err)
}

// writeEdition reads the ledger within the transaction, so that no other instance can have written it since.
func (s *scope) writeEdition(ctx context.Context, committer *txn.Committer) (*jobRecord, error) {
	first := s.names.inbox(0)
	offsets, err := s.cluster.Committed(ctx, s.names.group, first)
	if err != nil {
		return nil, err
	}
	l, err := s.readLedger(ctx, true)
	if err != nil || l.job != nil && l.job.Plan == s.manifest.Plan {
		return l.job, err
	}
	next, err := s.planEdit(ctx, l, s.topics, false)
	if err != nil {
		return nil, err
	}
	for p, at := range next.begun {
		at.stamp = s.stamp(s.topics)
		at.Edition, at.Record = next.Number-1, 0
		text, err := json.Marshal(at)
		if err != nil {
			return nil, err
		}
		committer.Produce(s.names.state, ledgerPartition, positionKey(p), text, nil)
	}
	r := &jobRecord{s.stamp(s.topics), s.manifest, next.Edition}
	r.Edition, r.Record = next.Number, 0
	text, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	committer.Produce(s.names.state, ledgerPartition, jobKey(), text, nil)
	ends, err := committer.Flush(ctx)
	if err != nil {
		return nil, err
	}
	r.Record = ends[s.names.changelog(ledgerPartition)]
	at := positionsIn(offsets)[first]
	at.stamp, at.Drained, at.Swept, at.Busy = r.stamp, 0, false, true
	offset, err := at.offset()
	if err == nil {
		err = committer.Commit(ctx, map[kafka.Partition]kafka.Offset{first: offset})
	}
	if err != nil {
		return nil, fmt.Errorf("committing the job's new edition: %w", err)
	}
	for _, c := range next.changes {
		if c.Detail != "" && l.job != nil {
			s.log.Info("the job has changed", "node", c.Node, "state", c.Verdict, "detail", c.Detail)
		}
	}
	return r, nil
}

// An edit is how the instance's job would take over from the ledger's.
type edit struct {
	*edition.Edition
	changes []plan.Change
	begun   map[kafka.Partition]position // for the partitions that have none
}

// planEdit fails with a Refusal, and still returns the edit, if this job may not take over.
// times says whether the changes are to name the times of records, which takes a fetch from each partition.
func (in *instance) planEdit(ctx context.Context, l ledger, t *topics, times bool) (edit, error) {
	var before *plan.Manifest
	var old *edition.Edition
	if l.job != nil {
		if err := in.checkRelated(l, t); err != nil {
			return edit{}, err
		}
		before, old = l.job.Manifest, l.job.Graph
	}
	log := &topicLog{instance: in, ctx: ctx, readsTimes: times}
	facts, begun, err := in.gatherFacts(ctx, l, t, log)
	if err != nil {
		return edit{}, err
	}
	next := edit{begun: begun}
	if next.Edition, next.changes = edition.Next(before, old, in.job, facts); log.err != nil {
		return edit{}, log.err
	}
	var refused []error
	for _, c := range next.changes {
		if c.Verdict == plan.Refused {
			refused = append(refused, refuse("%s %s: %s", in.job.KindOf(c.Node), c.Node, c.Detail))
		}
	}
	return next, errors.Join(refused...)
}

// Preview says what would become of each node if a job took over on a cluster. It goes by the job's ledger if that is of the
// old job, and else as if the old job had read all that its topics hold. It changes nothing.
func Preview(ctx context.Context, old, job *plan.Job, o Options) ([]plan.Change, error) {
	s := NewService(job, o)
	cluster, err := kafka.Connect(ctx, o.Conn, s.log)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	in, t := &instance{Service: s, cluster: cluster}, new(topics)
	names, _, err := in.matchTopics(ctx)
	if err != nil {
		return nil, err
	}
	for _, own := range names {
		var set topicSet
		for _, name := range own {
			if topic, found, err := cluster.Topic(ctx, name); err != nil {
				return nil, err
			} else if found {
				set = append(set, topic)
			}
		}
		t.sets = append(t.sets, set)
	}
	var l ledger
	if _, found, err := cluster.Locate(ctx, s.names.state); err != nil {
		return nil, err
	} else if found {
		if l, err = in.readLedger(ctx, false); err != nil {
			return nil, err
		}
	}
	if manifest := old.Manifest(); l.job == nil || l.job.Plan != manifest.Plan {
		l.job = &jobRecord{Manifest: manifest, Graph: edition.First(old)}
	}
	next, err := in.planEdit(ctx, l, t, true)
	if next.Edition != nil {
		err = nil
	}
	return next.changes, err
}
