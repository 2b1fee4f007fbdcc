package adhoc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/format/registry"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/suggest"
	"github.com/weir/weir/internal/service/display"
	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/fetch"
)

// transactionPatience is how long a topic's open transactions get to end.
const transactionPatience = 3 * time.Second

// A Cluster finds and samples topics. It connects when it is first needed.
type Cluster struct {
	Connect  func(context.Context) (*kafka.Cluster, error) // nil without brokers
	Prefix   string
	Registry *registry.Client
	Notef    func(format string, args ...any)

	connected *kafka.Cluster
}

// Close ends the connection, if there is one.
func (c *Cluster) Close() {
	if c.connected != nil {
		c.connected.Close()
	}
}

// A NoTopic is the error for a topic that does not exist.
type NoTopic struct{ Name, Meant string }

func (e *NoTopic) Error() string {
	if e.Meant != "" {
		return fmt.Sprintf("there is no topic %q; did you mean %q?", e.Name, e.Meant)
	}
	return fmt.Sprintf("there is no topic %q at WEIR_BROKERS", e.Name)
}

// open looks up the topics of a source, which plan.Source.Topic names. They are shared out as in its job, which may be nil.
func (c *Cluster) open(ctx context.Context, names string, job *plan.Job) (topics []engine.Topic, err error) {
	if c.connected == nil {
		if c.connected, err = c.Connect(ctx); err != nil {
			return nil, err
		}
	}
	isIt := func(s *plan.Source) bool { return s.Topic == names }
	if job == nil || !slices.ContainsFunc(job.Sources, isIt) {
		job = &plan.Job{Sources: []*plan.Source{{Topic: names}}}
	}
	var existing []string
	if plan.IsGlob(names) {
		if existing, _, err = c.connected.ListTopics(ctx); err != nil {
			return nil, err
		}
	}
	for _, name := range job.SourceTopics(c.Prefix, existing)[slices.IndexFunc(job.Sources, isIt)] {
		topic, err := c.openOne(ctx, name[len(c.Prefix):])
		if err != nil {
			return nil, err
		}
		topics = append(topics, topic)
	}
	if topics == nil {
		return nil, &NoTopic{Name: c.Prefix + names}
	}
	return topics, nil
}

// openOne looks up a topic by its name without the prefix, and finds its present end.
func (c *Cluster) openOne(ctx context.Context, name string) (engine.Topic, error) {
	topic, found, err := c.connected.Topic(ctx, c.Prefix+name)
	if err != nil {
		return engine.Topic{}, err
	} else if !found {
		return engine.Topic{}, &NoTopic{c.Prefix + name, c.closest(ctx, name)}
	}
	bounds, hidden, err := c.connected.Present(ctx, topic.Name, transactionPatience)
	if hidden > 0 {
		c.Notef("%s: a transaction is still open, so the last %s cannot be read yet", topic.Name, display.Count(hidden, "offset"))
	}
	return engine.Topic{Topic: topic, Prefix: c.Prefix, Bounds: bounds}, err
}

func (c *Cluster) closest(ctx context.Context, name string) string {
	all, _, _ := c.connected.ListTopics(ctx) // without them there is just no suggestion
	var names []string
	for _, topic := range all {
		if own, ok := strings.CutPrefix(topic, c.Prefix); ok {
			names = append(names, own)
		}
	}
	meant, _ := suggest.Closest(name, names)
	return meant
}

// Guess works out a source from the first records of each of a topic's partitions.
func (c *Cluster) Guess(ctx context.Context, name string) (*format.Guess, error) {
	topics, err := c.open(ctx, name, nil)
	if err != nil {
		return nil, err
	}
	return c.guess(ctx, topics)
}

func (c *Cluster) guess(ctx context.Context, topics []engine.Topic) (*format.Guess, error) {
	var filled []kafka.Partition
	all, topic := map[kafka.Partition]kafka.Bounds{}, topics[0]
	for _, t := range topics {
		maps.Copy(all, t.Bounds)
	}
	for p, bounds := range all {
		if bounds.Start < bounds.End {
			filled = append(filled, p)
		}
	}
	slices.SortFunc(filled, kafka.Partition.Compare)
	values, keys, whole := make([][]string, len(filled)), make([][]string, len(filled)), make([]bool, len(filled))
	samplers, sampling := errgroup.WithContext(ctx)
	samplers.SetLimit(8)
	for i, p := range filled {
		samplers.Go(func() (err error) {
			values[i], keys[i], whole[i], err = c.sample(sampling, p, all[p], len(filled))
			return err
		})
	}
	if err := samplers.Wait(); err != nil {
		return nil, err
	}
	guess, err := format.GuessTopic(topic.Name, values, slices.Concat(keys...), c.Registry)
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", topic.Name, err)
	}
	guess.Whole = !slices.Contains(whole, false)
	return guess, nil
}

// sample returns a partition's share of a sample, without tombstones.
func (c *Cluster) sample(ctx context.Context, p kafka.Partition, bounds kafka.Bounds, partitions int) (values, keys []string, whole bool, err error) {
	size := 0
	visit := func(batch *record.Batch) error {
		for i, value := range batch.Values {
			if len(values) > format.SampleRecords/partitions || size > format.SampleBytes/partitions {
				return errEnough
			} else if len(value) > 0 {
				values, size = append(values, string(value)), size+len(value)+len(batch.Keys[i])
				if batch.Keys[i] != nil {
					keys = append(keys, string(batch.Keys[i]))
				}
			}
		}
		return nil
	}
	for {
		err = fetch.Replay(ctx, c.connected, p, bounds.Start, bounds.End, visit)
		gap, isGap := errors.AsType[*fetch.OutOfRange](err)
		if _, isUnreadable := errors.AsType[*fetch.Unreadable](err); isUnreadable || errors.Is(err, errEnough) {
			return values, keys, false, nil
		} else if !isGap || gap.Wanted >= gap.Start {
			return values, keys, err == nil, err
		}
		bounds.Start = gap.Start // retention has moved on meanwhile
	}
}

// await returns once one of the topics has grown, and has its new bounds.
func (c *Cluster) await(ctx context.Context, topics []engine.Topic) (err error) {
	for grown := false; !grown; {
		select {
		case <-time.After(samplePause):
		case <-ctx.Done():
			return ctx.Err()
		}
		for i, before := range topics {
			if topics[i].Bounds, _, err = c.connected.Present(ctx, before.Name, 0); err != nil {
				return err
			}
			grown = grown || !maps.Equal(before.Bounds, topics[i].Bounds)
		}
	}
	return nil
}

// extend moves a topic's ends on to the present.
func (c *Cluster) extend(ctx context.Context, topic *engine.Topic) error {
	now, _, err := c.connected.Present(ctx, topic.Name, 0)
	for p, bounds := range now {
		bounds.Start = max(bounds.Start, topic.Bounds[p].Start)
		topic.Bounds[p] = bounds
	}
	return err
}
