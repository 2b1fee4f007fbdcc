// Package registry talks to a Schema Registry, and waits for one that is down.
package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	requestTimeout = 10 * time.Second
	maxPause       = 2 * time.Second

	defaultReplicaLag = 10 * time.Second
)

// ErrNotSet is the failure of a Client that is used without an address.
var ErrNotSet = errors.New("WEIR_SCHEMA_REGISTRY_URL must be set, such as http://registry:8081")

// Options say how to reach the registry.
type Options struct {
	URLs      []string // tried in turn
	TLS       *tls.Config
	Authorize func(*http.Request) error
	Logger    *slog.Logger

	ReplicaLag time.Duration // how long a new schema may take to reach every server; 0 is the default
}

// A Client belongs to one run, and is shared by all its workers. The zero value has no address yet.
//
// A worker that needs a schema waits for it, as its batch can be neither skipped nor rejected. If the wait
// is cut short the batch is lost, so from then on Err is set, and no work may be committed.
type Client struct {
	ctx        context.Context
	servers    []*sr.Client
	log        *slog.Logger
	replicaLag time.Duration

	schemas  sync.Map // by schemaKey
	absent   sync.Map // the schemaKeys that were waited for in vain
	absences atomic.Int64
	ids      sync.Map // by subject and text
	requests singleflight.Group
	outage   atomic.Pointer[error]
	failure  atomic.Pointer[error]
	warnings rate.Sometimes
}

// Use gives the client its address before its first use, and connects to nothing. Every wait ends with ctx.
func (c *Client) Use(ctx context.Context, o Options) error {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = o.TLS
	c.ctx, c.log, c.warnings.Interval = ctx, o.Logger, 30*time.Second
	c.replicaLag = cmp.Or(o.ReplicaLag, defaultReplicaLag)
	for _, url := range o.URLs {
		server, err := sr.NewClient(sr.URLs(url), sr.UserAgent("weir"), sr.PreReq(o.Authorize),
			sr.HTTPClient(&http.Client{Transport: transport, Timeout: requestTimeout}))
		if err != nil {
			return err
		}
		c.servers = append(c.servers, server)
	}
	return nil
}

// IsSet reports whether the client has an address.
func (c *Client) IsSet() bool { return c != nil && len(c.servers) > 0 }

// Err is set once a request has been given up. The client may be nil.
func (c *Client) Err() error {
	if c == nil {
		return nil
	}
	return errorIn(&c.failure)
}

// Ready says why a request is waiting, if one is. The client may be nil.
func (c *Client) Ready() error {
	if c == nil {
		return nil
	}
	return errorIn(&c.outage)
}

func errorIn(p *atomic.Pointer[error]) error {
	if err := p.Load(); err != nil {
		return *err
	}
	return nil
}

// A Refusal is the registry's last word on a request.
type Refusal struct{ error }

func refusef(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// persist repeats a request until it succeeds, is refused, or the client's context ends.
func (c *Client) persist(what string, request func(*sr.Client) error) error {
	if !c.IsSet() {
		return c.giveUp(ErrNotSet)
	}
	for try, pause := 0, 50*time.Millisecond; ; try++ {
		err := request(c.servers[try%len(c.servers)])
		if _, refused := errors.AsType[Refusal](err); refused || err == nil {
			if c.outage.Swap(nil) != nil {
				c.log.Info("the schema registry answers again")
			}
			return err
		}
		if c.ctx.Err() != nil {
			return c.giveUp(fmt.Errorf("waiting for the schema registry: %w", c.ctx.Err()))
		}
		if (try+1)%len(c.servers) != 0 {
			continue
		}
		err = explain(err)
		c.outage.Store(new(fmt.Errorf("waiting for the schema registry: %w", err)))
		c.warnings.Do(func() { c.log.Warn("waiting for the schema registry; nothing is lost", "to", what, "error", err) })
		select {
		case <-time.After(pause):
		case <-c.ctx.Done():
		}
		pause = min(2*pause, maxPause)
	}
}

func (c *Client) giveUp(err error) error {
	c.failure.CompareAndSwap(nil, &err)
	return err
}

func explain(err error) error {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return err
	}
	hint := ""
	switch answer.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		hint = "; check WEIR_SCHEMA_REGISTRY_USERNAME and _PASSWORD, or _TOKEN"
	case http.StatusNotFound:
		hint = "; check WEIR_SCHEMA_REGISTRY_URL"
	}
	return fmt.Errorf("%s answered %d %.200q%s", answer.URL, answer.StatusCode, answer.Error(), hint)
}
