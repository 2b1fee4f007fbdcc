// Package conn is what the packages of kafka share: a client, what the brokers offer, and the rules for retrying.
package conn

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// A Conn is a client of one cluster. Its methods may be called concurrently.
type Conn struct {
	Client *kgo.Client
	Log    *slog.Logger

	options  []kgo.Opt
	versions *kversion.Versions // of the requests that the first broker took
}

// Open returns once a broker has answered. It waits for brokers that cannot be reached,
// and returns a *Fatal if they refuse the credentials.
func Open(ctx context.Context, options []kgo.Opt, log *slog.Logger) (*Conn, error) {
	c := &Conn{options: options, Log: log}
	client, err := c.NewClient(UpTo(map[kmsg.Key]int16{kmsg.OffsetFetch: 9})) // the last to address topics by name
	if err != nil {
		return nil, err
	}
	c.Client = client
	if err = c.awaitBrokers(ctx); err == nil {
		err = c.learnVersions(ctx)
	}
	if err != nil {
		client.Close()
		return nil, err
	}
	return c, nil
}

// UpTo caps the versions of requests that Weir builds by hand.
func UpTo(newest map[kmsg.Key]int16) kgo.Opt {
	versions := kversion.Stable()
	for key, version := range newest {
		versions.SetMaxKeyVersion(key.Int16(), version)
	}
	return kgo.MaxVersions(versions)
}

// NewClient opens a client that follows moved leaders and coordinators faster than franz-go does by default.
func (c *Conn) NewClient(opts ...kgo.Opt) (*kgo.Client, error) {
	defaults := []kgo.Opt{
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RetryBackoffFn(Backoff),
		kgo.DisableClientMetrics(),
		kgo.WithHooks(newLostBrokerHook()),
	}
	client, err := kgo.NewClient(slices.Concat(defaults, c.options, opts)...)
	if err != nil {
		return nil, &Fatal{Problem: "the Kafka client's settings are invalid", Err: err}
	}
	return client, nil
}

func (c *Conn) awaitBrokers(ctx context.Context) error {
	var logged time.Time
	for attempt := 0; ; attempt++ {
		err := c.Client.Ping(ctx)
		if err == nil {
			return nil
		}
		if refused := AsFatal("connecting to Kafka", err); refused != nil {
			return refused
		}
		if ctx.Err() == nil && time.Since(logged) > RemindEvery {
			c.Log.Warn("waiting for Kafka: no broker answers", "brokers", c.Client.OptValue(kgo.SeedBrokers), "error", err,
				"check", "WEIR_BROKERS, and that Weir and that port agree on TLS")
			logged = time.Now()
		}
		if stopped := Sleep(ctx, Backoff(attempt)); stopped != nil {
			return fmt.Errorf("connecting to Kafka: %w (last error: %v)", stopped, err)
		}
	}
}

// AskVersions asks a broker which requests and features it has now.
func (c *Conn) AskVersions(ctx context.Context) (*kmsg.ApiVersionsResponse, error) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "weir", "1"
	resp, err := req.RequestWith(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	return resp, kerr.ErrorForCode(resp.ErrorCode)
}

// learnVersions notes which requests the brokers take.
func (c *Conn) learnVersions(ctx context.Context) error {
	return c.Retry(ctx, "asking for the brokers' version", func() error {
		resp, err := c.AskVersions(ctx)
		if err == nil {
			c.versions = kversion.FromApiVersionsResponse(resp)
		}
		return err
	})
}

// Offers reports whether the brokers take a version of a request.
func (c *Conn) Offers(key kmsg.Key, version int16) bool {
	newest, ok := c.versions.LookupMaxKeyVersion(key.Int16())
	return ok && newest >= version
}

// TransactionalID is the ID under which an instance of a group writes.
func TransactionalID(group, instance string) string { return group + "/" + instance }
