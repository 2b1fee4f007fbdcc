package registry

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// flaky returns a registry with schema 7, which answers every request with the status stored, unless that is 0.
func flaky(t *testing.T) (*srfake.Registry, *atomic.Int32) {
	server, status := srfake.New(), new(atomic.Int32)
	t.Cleanup(server.Close)
	server.SeedSchema("s", 1, 7, sr.Schema{Schema: `"long"`})
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		code := int(status.Load())
		if code != 0 {
			w.WriteHeader(code)
		}
		return code != 0
	})
	return server, status
}

func use(ctx context.Context, t *testing.T, urls ...string) *Client {
	c := new(Client)
	if err := c.Use(ctx, Options{URLs: urls, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		t.Fatal(err)
	}
	return c
}

// waitingFor asks for schema 7, and returns once the client says that it waits.
func waitingFor(t *testing.T, c *Client) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := c.Schema(7)
		done <- err
	}()
	for c.Ready() == nil {
		select {
		case err := <-done:
			t.Fatalf("it did not wait: %v", err)
		case <-time.After(time.Millisecond):
		}
	}
	return done
}

func TestWaitsOutWhatIsNoAnswer(t *testing.T) {
	for _, code := range []int32{200, 401, 403, 404, 429, 500, 503} {
		server, status := flaky(t)
		c := use(t.Context(), t, server.URL())
		status.Store(code)
		done := waitingFor(t, c)
		status.Store(0)
		if err := errors.Join(<-done, c.Ready(), c.Err()); err != nil {
			t.Errorf("after %d: %v", code, err)
		}
		status.Store(code)
		if schema, err := c.Schema(7); err != nil || schema.Text != `"long"` {
			t.Errorf("the schema was not kept: %v", err)
		}
	}
}

func TestAWaitCutShortSpoilsTheClient(t *testing.T) {
	server, status := flaky(t)
	ctx, cancel := context.WithCancel(t.Context())
	c := use(ctx, t, server.URL())
	status.Store(503)
	done := waitingFor(t, c)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) || c.Err() == nil {
		t.Errorf("got %v and %v", err, c.Err())
	}
}

func TestRefusalsSpoilNothing(t *testing.T) {
	down, status := flaky(t)
	status.Store(503)
	up, _ := flaky(t)
	up.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/schemas/ids/8" {
			return false
		}
		_, err := io.WriteString(w, `{"schema": "\"X\"", "references": [{"name": "X", "subject": "gone", "version": 1}]}`)
		return err == nil
	})
	c := use(t.Context(), t, down.URL(), up.URL())
	for id, want := range map[uint32]string{9: "no schema with the ID 9", 8: `version 1 of "gone"`} {
		if _, err := c.Schema(id); err == nil || !strings.Contains(err.Error(), want) || c.Err() != nil || c.Ready() != nil {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
