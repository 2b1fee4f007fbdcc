package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weir/weir/internal/format/registry"
)

// useRegistry gives the run its Schema Registry, if one is set. Waiting for it ends with ctx.
func (s *setup) useRegistry(ctx context.Context) error {
	return s.useRegistryAt(ctx, s.Registry(s.log))
}

func (s *setup) useRegistryAt(ctx context.Context, o registry.Options) error {
	s.registry = new(registry.Client)
	return s.registry.Use(ctx, o)
}

// checkForKafka refuses a job whose topics could not be read or written.
func (s *setup) checkForKafka() error {
	var faults []error
	for _, source := range s.job.Feedable() {
		if source.Format.Kind.IsColumnar() {
			faults = append(faults, fmt.Errorf(`source %s: %s is for files, in "weir local" and "weir dev"; `+
				`with format: json, "weir feed" puts their rows on a topic`, source.Name, source.Format.Kind))
		}
	}
	if user := s.job.NeedsRegistry; user != "" && !s.registry.IsSet() {
		faults = append(faults, fmt.Errorf("%s needs a Schema Registry: %w", user, registry.ErrNotSet))
	}
	if err := errors.Join(faults...); err != nil {
		return usageError{err}
	}
	return nil
}

// embedRegistry starts a registry in memory for a job that needs one and has none. Else its URL is empty.
func (s *setup) embedRegistry(ctx context.Context) (url string, stop func(), err error) {
	if s.job.NeedsRegistry == "" || s.registry.IsSet() {
		return "", func() {}, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := &http.Server{Handler: srfake.NewRegistry().Handler(), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends with stop
	url = "http://" + listener.Addr().String()
	return url, func() { _ = server.Close() }, s.useRegistryAt(ctx, registry.Options{URLs: []string{url}, Logger: s.log})
}
