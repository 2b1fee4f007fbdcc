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
		{"loopback is open where no token is set", true, true, "", heap, "", http.StatusOK},
		{"a token holds on loopback", true, true, "secret", heap, "", http.StatusUnauthorized},
		{"for reports", false, true, "secret", "/api/reports", "", http.StatusUnauthorized},
		{"for the page", false, true, "secret", "/", "", http.StatusUnauthorized},
		{"instances prove it to their own route", false, false, "secret", "/peer", "", http.StatusOK},
		{"which is closed beyond loopback where none is set", false, false, "", "/peer", "", http.StatusUnauthorized},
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
		routes(Options{
			Metrics: metrics, Pprof: c.pprof, Token: c.token, Page: []byte("a form"),
			Routes: map[string]http.HandlerFunc{"/api/reports": metrics}, PeerRoutes: map[string]http.HandlerFunc{"/peer": metrics},
		}, c.loopback).ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("%s: status %d, want %d", c.name, response.Code, c.want)
		}
	}
}

func TestLoopbackIsClosedUnderAnotherName(t *testing.T) {
	handler := routes(Options{Metrics: http.NotFoundHandler(), Pprof: true}, true)
	for host, open := range map[string]bool{
		"localhost": true, "LocalHost:8080": true, "weir.localhost:1": true, "127.0.0.1:8080": true, "[::1]:8080": true,
		"shop.example": false, "localhost.example:8080": false, "127.0.0.1.example": false, "": false,
	} {
		request, response := httptest.NewRequest(http.MethodGet, "/debug/pprof/", nil), httptest.NewRecorder()
		request.Host = host
		handler.ServeHTTP(response, request)
		if (response.Code == http.StatusOK) != open {
			t.Errorf("host %q: status %d", host, response.Code)
		}
	}
}
