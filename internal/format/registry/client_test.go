package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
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
		_, err := c.Schema("", 7, time.Now())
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
		if schema, err := c.Schema("", 7, time.Now()); err != nil || schema.Text != `"long"` {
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
		if _, err := c.Schema("", id, time.Now().Add(-time.Hour)); err == nil || !strings.Contains(err.Error(), want) || c.Err() != nil || c.Ready() != nil {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestWaitsForAReplicaThatLags(t *testing.T) {
	server := srfake.New()
	t.Cleanup(server.Close)
	c := use(t.Context(), t, server.URL())
	done := waitingFor(t, c)
	server.SeedSchema("s", 1, 7, sr.Schema{Schema: `"long"`})
	if err := errors.Join(<-done, c.Ready()); err != nil {
		t.Error(err)
	}
}

func TestAnAbsentIDIsWaitedForOnce(t *testing.T) {
	server, _ := flaky(t)
	var requests atomic.Int32
	server.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	c := use(t.Context(), t, server.URL())
	c.replicaLag = 300 * time.Millisecond
	for _, test := range []struct {
		id    uint32
		waits bool
	}{{9, true}, {9, false}, {0x41424344, false}} {
		requests.Store(0)
		_, err := c.Schema("", test.id, time.Now())
		if _, refused := errors.AsType[Refusal](err); !refused || requests.Load() > 1 != test.waits || c.Ready() != nil {
			t.Errorf("ID %d: %v after %d requests", test.id, err, requests.Load())
		}
	}
}

func TestEachTopicFindsItsOwnContext(t *testing.T) {
	answers := map[string]string{
		"/schemas/ids/1 ":                      `{"schema": "plain"}`,
		"/schemas/ids/1 orders-value":          `{"schema": "order", "references": [{"name": "A", "subject": "a", "version": 1}]}`,
		"/schemas/ids/1/versions orders-value": `[{"subject": ":.eu:orders-value", "version": 3}]`,
		"/subjects/:.eu:a/versions/1 ":         `{"schema": "a", "references": [{"name": "B", "subject": ":.us:b", "version": 2}]}`,
		"/subjects/:.us:b/versions/2 ":         `{"schema": "b"}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, ok := answers[r.URL.Path+" "+r.URL.Query().Get("subject")]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
			answer = `{"error_code": 40403}`
		}
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	c := use(t.Context(), t, server.URL)
	for topic, want := range map[string]string{"orders": "order [{B b} {A a}]", "other": "plain []", "": "plain []"} {
		schema, err := c.Schema(topic, 1, time.Time{})
		if err != nil || fmt.Sprint(schema.Text, " ", schema.References) != want {
			t.Errorf("%q: got %v, %v", topic, schema, err)
		}
	}
}
