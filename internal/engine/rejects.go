package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// Rejects is the command's side of a job's rejects topic. See replay.go for the job's.
type Rejects struct {
	in      *instance
	request replayRequest // for what the last Read found
}

// OpenRejects borrows the cluster.
func OpenRejects(cluster *kafka.Cluster, job *plan.Job, o Options) *Rejects {
	return &Rejects{in: &instance{Service: NewService(job, o), cluster: cluster}}
}

// A Standing says what has become of a reject.
type Standing int

// The standings of a reject.
const (
	Replayable   Standing = iota
	Unreplayable          // it stays a reject
	Replayed              // if it was rejected again, that is another reject
	Superseded            // the job has been reset since, and has read its record again
)

// openTransactionWait is how long Read waits for rejects that a transaction still hides.
const openTransactionWait = 5 * time.Second

// Read visits every reject, with the time of its writing. Its bytes are valid during the visit.
func (r *Rejects) Read(ctx context.Context, visit func(reject record.Reject, written time.Time, standing Standing)) error {
	in := r.in
	topic, found, err := in.cluster.Topic(ctx, in.names.rejects)
	if err != nil {
		return err
	}
	if !found {
		return refuse("there is no topic %s, so job %s has not run on this cluster", in.names.rejects, in.names.group)
	}
	// The positions come first. A reject that is replayed meanwhile is then counted once at most as one that is not.
	bounds, _, err := in.cluster.Present(ctx, topic.Name, openTransactionWait)
	if err != nil {
		return err
	}
	positions, err := r.positions(ctx)
	if err != nil {
		return err
	}
	ends := map[replaySpan]int64{}
	for _, p := range slices.SortedFunc(maps.Keys(bounds), kafka.Partition.Compare) {
		err := fetch.Replay(ctx, in.cluster, p, bounds[p].Start, bounds[p].End, func(b *record.Batch) error {
			for i, offset := range b.Offsets {
				reject := record.ReadReject(b.Keys[i], b.Values[i], b.Headers[i])
				done := positions[kafka.Partition{Topic: reject.Origin, Index: reject.Partition}].Replayed.of(topic)
				standing := Replayable
				switch {
				case reject.Replay.Run == 0:
					standing = Unreplayable
				case reject.Replay.Run != done.Run:
					standing = Superseded
				case offset < done.Offsets[p.Index]:
					standing = Replayed
				case !slices.ContainsFunc(in.job.Sources, func(s *plan.Source) bool { return in.matches(s, reject.Origin) }):
					standing = Unreplayable
				default:
					ends[replaySpan{Topic: reject.Origin, Partition: reject.Partition, Rejects: p.Index}] = offset + 1
				}
				visit(reject, time.UnixMilli(b.Timestamps[i]), standing)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	r.request = replayRequest{Topic: incarnation(topic)}
	for span, end := range ends {
		span.End = end
		r.request.Spans = append(r.request.Spans, span)
	}
	return nil
}

// positions takes the group's copy while the job runs, since the ledger may be long.
func (r *Rejects) positions(ctx context.Context) (map[kafka.Partition]position, error) {
	in := r.in
	if running, err := r.Running(ctx); err != nil {
		return nil, err
	} else if running {
		offsets, err := in.cluster.LastCommitted(ctx, in.names.group)
		return positionsIn(offsets), err
	}
	if found, err := in.cluster.Exists(ctx, in.names.state); err != nil || !found {
		return nil, err
	}
	l, err := in.readLedger(ctx, false)
	return l.positions, err
}

// Running reports whether the job has an instance, other than one that has stopped and kept its place.
func (r *Rejects) Running(ctx context.Context) (bool, error) {
	in := r.in
	offsets, err := in.cluster.LastCommitted(ctx, in.names.group)
	if err != nil {
		return false, err
	}
	parked := ""
	for _, at := range positionsIn(offsets) {
		parked = max(parked, at.Parked)
	}
	if err := in.cluster.RefuseMembers(ctx, in.names.group, parked); !kafka.IsStillRunning(err) {
		return false, err
	}
	return true, nil
}

// requestTimeout is how long the brokers may take to accept a request.
const requestTimeout = 30 * time.Second

// Request asks the job to take again the rejects that Read found Replayable. Asking twice changes nothing.
func (r *Rejects) Request(ctx context.Context) error {
	in := r.in
	if _, err := in.cluster.EnsureTopic(ctx, in.names.replays, kafka.Updates, 1); err != nil {
		return err
	}
	text, err := json.Marshal(r.request)
	if err != nil {
		return err
	}
	client, err := kgo.NewClient(append(slices.Clip(in.options.Conn), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(16<<20),
		kgo.RecordDeliveryTimeout(requestTimeout))...)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: in.names.replays, Key: []byte("replay"), Value: text}).FirstErr(); err != nil {
		return fmt.Errorf("writing to topic %s: %w", in.names.replays, err)
	}
	return nil
}

// Await returns once the job has committed all that was requested, or else is not running.
// It fails, with the likely cause, if the job has got no further for as long as timeout.
func (r *Rejects) Await(ctx context.Context, timeout time.Duration) (done bool, err error) {
	const interval = 200 * time.Millisecond
	var before []replayed
	for moved := time.Now(); ; {
		offsets, err := r.in.cluster.LastCommitted(ctx, r.in.names.group)
		if err != nil {
			return false, err
		}
		positions := positionsIn(offsets)
		var owed []replaySpan
		var progress []replayed
		for _, s := range r.request.Spans {
			if at := positions[s.source()].Replayed; r.request.owes(s, at) {
				owed, progress = append(owed, s), append(progress, at)
			}
		}
		if owed == nil {
			return true, nil
		}
		if running, err := r.Running(ctx); err != nil || !running {
			return false, err
		}
		if !reflect.DeepEqual(progress, before) {
			before, moved = progress, time.Now()
		} else if time.Since(moved) >= timeout {
			return false, fmt.Errorf("the job has replayed nothing for %s: %s. The request stands, and the job takes it when it can", timeout, r.obstacle(owed[0], positions))
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// obstacle says what keeps a running job from replaying a span.
func (r *Rejects) obstacle(s replaySpan, positions map[kafka.Partition]position) string {
	at, names := positions[s.source()], r.in.names
	switch running := positions[names.inbox(0)]; {
	case len(at.Cursors) > 0:
		return fmt.Sprintf("it first has to finish a backfill of %s", s.Topic)
	case at.Plan != running.Plan:
		return fmt.Sprintf("the version that is running does not read %s", s.Topic)
	}
	return fmt.Sprintf("its instances may lack the rights to describe and read %s and %s, or have died and not yet left the group; see their logs", names.replays, names.rejects)
}
