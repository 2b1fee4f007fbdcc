package httpserver

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

func TestProbes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var ready atomic.Bool
	stop := Serve(listener, Options{Metrics: http.NotFoundHandler(), Logger: slog.New(slog.DiscardHandler), Ready: func() error {
		if ready.Load() {
			return nil
		}
		return errors.New("restoring")
	}})
	defer stop()
	expect := func(path string, status int, body string) {
		t.Helper()
		response, err := http.Get("http://" + listener.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		if got, err := io.ReadAll(response.Body); err != nil || response.StatusCode != status || string(got) != body {
			t.Errorf("%s: %s %q %v", path, response.Status, got, err)
		}
	}
	expect("/healthz", http.StatusOK, "ok\n")
	expect("/readyz", http.StatusServiceUnavailable, "restoring\n")
	ready.Store(true)
	expect("/readyz", http.StatusOK, "ok\n")
}

func TestAccess(t *testing.T) {
	const heap = "/debug/pprof/heap"
	for _, c := range []struct {
		name                string
		pprof, loopback     bool
		token, path, header string
		want                int
	}{
		{"profiles are off by default", false, true, "", heap, "", http.StatusNotFound},
		{"loopback needs no token", true, true, "secret", heap, "", http.StatusOK},
		{"the right token", true, false, "secret", heap, "bearer secret", http.StatusOK},
		{"no token", true, false, "secret", heap, "", http.StatusUnauthorized},
		{"a wrong token", true, false, "secret", "/debug/pprof/profile", "Bearer secre", http.StatusUnauthorized},
		{"an unset token admits nobody", true, false, "", heap, "Bearer ", http.StatusUnauthorized},
		{"metrics are public", true, false, "secret", "/metrics", "", http.StatusOK},
		{"probes are public", true, false, "secret", "/healthz", "", http.StatusOK},
	} {
		request, response := httptest.NewRequest(http.MethodGet, "http://localhost:8080"+c.path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", c.header)
		metrics := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		routes(Options{Metrics: metrics, Pprof: c.pprof, Token: c.token}, c.loopback).ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("%s: status %d, want %d", c.name, response.Code, c.want)
		}
	}
}

func TestLoopbackNeedsTheTokenUnderAnotherName(t *testing.T) {
	handler := routes(Options{Metrics: http.NotFoundHandler(), Pprof: true, Token: "secret"}, true)
	for host, open := range map[string]bool{
		"localhost": true, "LocalHost:8080": true, "weir.localhost:1": true, "127.0.0.1:8080": true, "[::1]:8080": true,
		"shop.example": false, "localhost.example:8080": false, "127.0.0.1.example": false, "": false,
	} {
		for _, header := range []string{"", "Bearer secret"} {
			request, response := httptest.NewRequest(http.MethodGet, "/debug/pprof/", nil), httptest.NewRecorder()
			request.Host = host
			request.Header.Set("Authorization", header)
			handler.ServeHTTP(response, request)
			if want := open || header != ""; (response.Code == http.StatusOK) != want {
				t.Errorf("host %q with %q: status %d", host, header, response.Code)
			}
		}
	}
}
