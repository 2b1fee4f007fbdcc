// Package httpserver serves a running job's page, routes, metrics, probes and profiles.
package httpserver

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"
)

// Options say what is served.
type Options struct {
	Metrics http.Handler
	Ready   func() error                // nil when ready, else why not
	Routes  map[string]http.HandlerFunc // by pattern
	Ingest  http.Handler                // takes the records of {source}; may be nil
	Pprof   bool
	Token   string      // needed for all but the metrics and the probes; without one, only loopback is served
	TLS     *tls.Config // nil for plain HTTP
	Logger  *slog.Logger

	// PeerRoutes are for the job's other instances, which never send the token. Each must check their proof of it.
	PeerRoutes map[string]http.HandlerFunc

	// Page is served at "/". It must hold nothing of the job: a browser without the token gets it too, to ask for that.
	Page       []byte
	PageHeader http.Header
}

// Serve answers on the listener in the background, until stop is called.
func Serve(listener net.Listener, o Options) (stop func()) {
	addr, isTCP := listener.Addr().(*net.TCPAddr)
	serving, endRequests := context.WithCancel(context.Background())
	server := &http.Server{
		BaseContext:       func(net.Listener) context.Context { return serving },
		Handler:           routes(o, isTCP && addr.IP.IsLoopback()),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      time.Minute, // pprof extends it by a profile's length
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(o.Logger.Handler(), slog.LevelWarn),
	}
	if o.TLS != nil {
		listener = tls.NewListener(listener, o.TLS)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			o.Logger.Error("the HTTP server stopped", "error", err)
		}
	}()
	return func() {
		endRequests()
		if o.Ingest != nil { // no other request is worth delaying the exit for
			ctx, cancel := context.WithTimeout(context.Background(), ingestGrace)
			defer cancel()
			_ = server.Shutdown(ctx) // what is still unanswered is cut off below
		}
		_ = server.Close()
		<-done
	}
}

func routes(o Options, loopback bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", o.Metrics)
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(o.Ready))

	access := gate{o.Token, loopback}
	private := func(pattern string, handler http.HandlerFunc) { mux.Handle(pattern, access.guard(handler)) }
	for pattern, handler := range o.Routes {
		private(pattern, handler)
	}
	for pattern, handler := range o.PeerRoutes {
		if o.Token == "" { // anyone can prove an empty token
			handler = access.guard(handler)
		}
		mux.Handle(pattern, handler)
	}
	if o.Page != nil {
		mux.Handle("GET /{$}", access.page(o.PageHeader, o.Page))
	}
	if o.Ingest != nil {
		mux.Handle("POST /api/ingest/{source}", guardIngest(o, loopback))
	}
	if o.Pprof {
		private("GET /debug/pprof/", pprof.Index)
		private("GET /debug/pprof/profile", pprof.Profile)
		private("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
}
