package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/engine/edition"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/group"
	"github.com/weir/weir/state"
)

// Options say how a Service runs its job.
type Options struct {
	Tuning
	Conn       []kgo.Opt
	Prefix     string
	StateDir   string // each job gets a folder in it
	InstanceID string // by default one that is kept in the job's folder
	Address    string // where the other instances reach its HTTP server

	CommitInterval time.Duration
	SessionTimeout time.Duration
	// HandOverTimeout is how long a stop may wait for other instances to restore the shards.
	HandOverTimeout time.Duration
	Standbys        int // warm copies of each shard, on other instances
	Drain           bool
	Final           bool // the drain closes all that is open, and not only what the clock says is over
	SkipLost        bool // go on without the input that was lost before the start

	Logger   *slog.Logger
	Observer Observer
}

// A Service is one instance of a job on Kafka.
type Service struct {
	job       *plan.Job
	manifest  *plan.Manifest
	options   Options
	log       *slog.Logger
	names     names
	started   time.Time
	view      atomic.Pointer[View]
	unready   atomic.Pointer[error]
	stopping  atomic.Bool
	rejectLog rate.Sometimes
	tableLog  rate.Sometimes
	waiver    waiver
	settling  bool // see settle.go
	backfills atomic.Pointer[[]Backfill]
	awaited   sync.Map // the sources whose globs matched no topic at first
}

// NewService connects to nothing yet.
func NewService(job *plan.Job, o Options) *Service {
	o.Tuning = o.withDefaults()
	o.CommitInterval, o.SessionTimeout = cmp.Or(o.CommitInterval, 150*time.Millisecond), cmp.Or(o.SessionTimeout, 8*time.Second)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Observer == nil {
		o.Observer = unobserved{}
	}
	s := &Service{job: job, manifest: job.Manifest(), options: o, log: o.Logger, names: namesOf(job, o.Prefix), started: time.Now()}
	s.rejectLog.Interval, s.tableLog.Interval, s.tableLog.First = time.Minute, time.Minute, 10
	s.setUnready("starting")
	return s
}

// Ready returns nil while the instance does all the work that it has been given, and else says why not.
func (s *Service) Ready() error {
	if err := s.unready.Load(); err != nil {
		return *err
	}
	if s.stopping.Load() {
		return errors.New("stopping")
	}
	return s.options.Registry.Ready()
}

func (s *Service) setUnready(why string) {
	err := errors.New(why)
	s.unready.Store(&err)
}

func (s *Service) stateDir() string { return filepath.Join(s.options.StateDir, s.names.group) }

// Run works until the drain is done, or until ctx ends: then it hands its shards over, commits, leaves the group and returns nil.
func (s *Service) Run(ctx context.Context) error {
	defer s.setUnready("stopped")
	const rebuilds = 3
	err := s.run(ctx)
	for i := 0; errors.Is(err, state.ErrCorrupt) && i < rebuilds; i++ {
		s.log.Warn("the state folder is corrupt; rebuilding it from the changelog", "folder", s.stateDir(), "error", err)
		err = s.run(ctx)
	}
	if s.options.Drain && err == nil {
		s.backfills.Store(new([]Backfill)) // a drain waits for them
	}
	if ctx.Err() != nil && !final(err) {
		if s.options.Drain && err != nil {
			s.log.Warn("stopped before the drain was done")
		}
		return nil
	}
	return withRemedy(err)
}

// An instance is a Service with its store open and its place in the group.
type instance struct {
	*Service
	id          string
	store       *state.Store
	cluster     *kafka.Cluster
	group       *group.Member
	joinedFor   []string                     // the sources' topics
	joined      atomic.Pointer[group.Member] // the same, for other goroutines
	ownership   ownership
	parked      string // its ID, if it is stopping and keeps its place
	commitBytes int
	judged      map[*plan.Source]bool // for empty fields

	tables   *tables
	stepwise map[cursorID]int64 // the offset from which some runs of a cursor are stepwise

	edition    *edition.Edition // of its sessions; the load finds out whether that is the current one
	editionEnd int64            // see stamp.Record
}

func (s *Service) run(ctx context.Context) (err error) {
	in := &instance{Service: s, commitBytes: s.options.CommitBytes, judged: map[*plan.Source]bool{}, stepwise: map[cursorID]int64{}, edition: edition.First(s.job)}
	ctx, stop := in.outlast(ctx)
	defer stop()
	if in.store, err = state.Open(s.stateDir(), state.Options{Memory: s.options.pebbleBytes(), Logger: s.log}); err != nil {
		return &Failure{err}
	}
	defer func() {
		if closing := in.store.Close(); closing != nil && err == nil {
			s.log.Warn("could not save the state folder; the next start catches up from the changelog", "error", closing)
		}
	}()
	in.id = cmp.Or(s.options.InstanceID, in.store.InstanceID())

	s.setUnready("waiting for the brokers")
	if in.cluster, err = kafka.Connect(ctx, s.options.Conn, s.log); err != nil {
		return err
	}
	defer in.cluster.Close()
	if in.tables, err = in.loadTables(ctx); err != nil {
		return err
	}
	defer in.tables.stop()
	defer in.leave(ctx)

	for pause := time.Duration(0); ; {
		began := time.Now()
		err := in.attempt(ctx)
		if err == nil || final(err) || ctx.Err() != nil {
			return err
		}
		if other, ok := errors.AsType[*anotherEdition](err); ok {
			in.adoptEdition(other.record)
			continue
		}
		if heavy, ok := errors.AsType[*heavyBatch](err); ok {
			s.log.Info("reloading, to take some records one at a time", "cause", err)
			in.stepwise[heavy.cursor] = heavy.offset
			continue
		}
		if errors.Is(err, errTopicsChanged) {
			continue
		}
		if errors.Is(err, errSlowCommit) {
			in.commitBytes = max(in.commitBytes/2, min(s.options.CommitBytes, leastCommitBytes))
		}
		if errors.Is(err, group.ErrFenced) {
			in.group.Rebalance() // finds out at once whether the partitions are lost
		}
		s.options.Observer.Aborted()
		s.setUnready("recovering from: " + err.Error())
		s.log.Warn("dropping uncommitted work and reloading; nothing is lost", "cause", err)
		if pause = min(2*pause+50*time.Millisecond, 2*time.Second); time.Since(began) > 5*time.Second {
			pause = 0
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// attempt looks at the topics anew, since a change in them may be what ended the last attempt.
func (in *instance) attempt(ctx context.Context) error {
	topics, err := in.prepareTopics(ctx)
	if err != nil {
		return err
	}
	in.leaveIfChanged(ctx, topics)
	if err := dropForeign(in.store, topics.state); err != nil {
		return err
	}
	if in.group == nil {
		if err := in.join(ctx, topics); err != nil {
			return err
		}
	}
	select {
	case err := <-in.group.Failed():
		return err // before taking the transactional ID back from its rightful holder
	default:
	}
	session, err := in.newSession(ctx, topics)
	if err != nil {
		return err
	}
	defer session.close()
	return session.run(ctx)
}

func (in *instance) join(ctx context.Context, topics *topics) error {
	offsets, err := in.cluster.LastCommitted(ctx, in.names.group)
	if err != nil {
		return err
	}
	positions := positionsIn(offsets)
	if err := in.previewHistory(ctx, topics, positions); err != nil {
		return err
	}
	if err := in.evictParked(ctx, positions); err != nil {
		return err
	}
	o := group.Options{
		Name: in.names.group, Instance: in.id, Address: in.options.Address, Sources: topics.sourceNames(), Shuffle: in.names.shuffle,
		Plan:    in.manifest.Plan + ledgerVersion - 1, // releases that store differently must not work at once either
		Started: in.started, SessionTimeout: in.options.SessionTimeout,
		OnDisk: in.onDisk, Standbys: in.warmth, WantedStandbys: in.options.Standbys, Revoke: in.ownership.revoke, Assign: in.assigned,
	}
	if in.options.Drain {
		bounds, err := in.cluster.Bounds(ctx, topics.sourceNames()...)
		if err != nil {
			return fmt.Errorf("finding the end of the input: %w", err)
		}
		o.DrainEnds, o.DrainUntil = map[kafka.Partition]int64{}, time.Now().UnixNano()
		if in.options.Final {
			o.DrainUntil = shuffle.Forever
		}
		for p, b := range bounds {
			o.DrainEnds[p] = b.End
		}
		// A request for a replay makes this another drain than the last, though the sources may end where they did.
		requests := kafka.Partition{Topic: in.names.replays}
		if _, end, err := in.lastRequest(ctx, 0); err != nil {
			return err
		} else if end > 0 {
			o.DrainEnds[requests] = end
		}
	}
	in.setUnready("joining the group")
	in.log.Info("joining", "group", in.names.group, "instance", in.id, "shards", topics.shards(), "workers", in.options.Workers, "state", in.stateDir())
	in.group, err = group.Join(in.cluster, o)
	in.joined.Store(in.group)
	return err
}

func (in *instance) onDisk() map[int32]int64 {
	offsets := map[int32]int64{}
	marks, _ := in.store.Marks() // only a preference; a broken store shows when a shard is loaded
	for shard, mark := range marks {
		offsets[shard] = mark.Offset
	}
	return offsets
}
