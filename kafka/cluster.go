// Package kafka is all that Weir asks of a Kafka cluster: topics, reading, group membership and transactions.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// A Partition is one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

// String names the partition as Kafka's own tools do.
func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Index) }

func comparePartitions(a, b Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// A Cluster is a connection to Kafka. Its methods may be called concurrently.
type Cluster struct {
	conn   []kgo.Opt // clipped, so appending to it copies
	client *kgo.Client
	admin  *kadm.Client
	log    *slog.Logger

	versions *kversion.Versions // of the requests that the first broker took
}

// Connect returns once a broker has answered. It waits for brokers that cannot be reached,
// and returns a *Fatal if they refuse the credentials.
func Connect(ctx context.Context, conn []kgo.Opt, log *slog.Logger) (*Cluster, error) {
	c := &Cluster{conn: slices.Clip(conn), log: log}
	client, err := c.newClient(upTo(kmsg.OffsetFetch, 9)) // the last to address topics by name
	if err != nil {
		return nil, err
	}
	c.client, c.admin = client, kadm.NewClient(client)
	if err = c.awaitBrokers(ctx); err == nil {
		err = c.learnVersions(ctx)
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	return c, nil
}

// upTo caps the version of a request that this package builds by hand.
func upTo(key kmsg.Key, version int16) kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(key.Int16(), version)
	return kgo.MaxVersions(versions)
}

// Close ends the connection. Readers, groups and committers are closed separately.
func (c *Cluster) Close() { c.client.Close() }

// newClient opens a client that follows moved leaders and coordinators faster than franz-go does by default.
func (c *Cluster) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	brisk := []kgo.Opt{
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(backoff),
		kgo.DisableClientMetrics(),
	}
	client, err := kgo.NewClient(slices.Concat(brisk, c.conn, opts)...)
	if err != nil {
		return nil, &Fatal{Problem: "the Kafka client's settings are invalid", Err: err}
	}
	return client, nil
}

func (c *Cluster) awaitBrokers(ctx context.Context) error {
	var logged time.Time
	for attempt := 0; ; attempt++ {
		err := c.client.Ping(ctx)
		if err == nil {
			return nil
		}
		if refused := fatal("connecting to Kafka", err); refused != nil {
			return refused
		}
		if ctx.Err() == nil && time.Since(logged) > remindEvery {
			c.log.Warn("waiting for Kafka: no broker answers", "brokers", c.client.OptValue(kgo.SeedBrokers), "error", err,
				"check", "WEIR_BROKERS, and that Weir and that port agree on TLS")
			logged = time.Now()
		}
		if stopped := pause(ctx, backoff(attempt)); stopped != nil {
			return fmt.Errorf("connecting to Kafka: %w (last error: %v)", stopped, err)
		}
	}
}

// persist calls try until it succeeds, fails in a way that waiting cannot mend, or the context ends.
func (c *Cluster) persist(ctx context.Context, doing string, try func() error) error {
	remindAt := time.Now().Add(5 * time.Second)
	for attempt := 0; ; attempt++ {
		err := try()
		if err == nil || !transient(err) {
			return failure(doing, err)
		}
		if time.Now().After(remindAt) {
			c.log.Warn("still "+doing, "error", err)
			remindAt = time.Now().Add(remindEvery)
		}
		if stopped := pause(ctx, min(backoff(attempt), 250*time.Millisecond)); stopped != nil {
			return fmt.Errorf("%s: %w (last error: %v)", doing, stopped, err)
		}
	}
}

// remindEvery is how often a long wait is logged again.
const remindEvery = 30 * time.Second

// backoff doubles from 10 ms to a second.
func backoff(attempt int) time.Duration {
	return min(10*time.Millisecond<<min(attempt, 7), time.Second)
}

// pause waits for d, unless the context ends first.
func pause(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}
