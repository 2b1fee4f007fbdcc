package cli

import (
	"cmp"
	"errors"
	"net"
	"slices"

	"github.com/weir/weir/internal/connect/ingest"
	"github.com/weir/weir/internal/connect/send/gauges"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/metrics"
)

// serveHTTP also opens the sources' own ways in, unless the job only drains. Stop finishes what they have accepted.
func serveHTTP(listener net.Listener, s *setup, options engine.Options, observer *metrics.Metrics,
	ready func() error, current func() *engine.Service,
) (stop func(), err error) {
	served := s.routes(options, observer, ready, current)
	s.gauges = gauges.New(s.job)
	served.Routes["GET /api/metrics"] = s.gauges.Handler().ServeHTTP
	if options.Drain {
		return s.serveRoutes(listener, served), nil
	}
	overHTTP := slices.ContainsFunc(s.job.Sources, func(source *plan.Source) bool { return source.Ingest })
	if addr, ok := listener.Addr().(*net.TCPAddr); overHTTP && s.HTTPToken == "" && ok && !addr.IP.IsLoopback() {
		return nil, usagef("ingest needs WEIR_HTTP_TOKEN, since %s can be reached from other machines", s.HTTPAddr)
	}
	s.gateway, err = ingest.Open(s.job, ingest.Options{
		Conn: options.Conn, Prefix: s.Prefix, Memory: options.Memory, Logger: s.log, Metrics: observer.Registerer(),
		Senders: ingest.Senders{Networks: s.ListenAllow, TLS: s.ListenTLS()},
	})
	if errors.Is(err, ingest.ErrOpenToAnyone) {
		return nil, usageError{err}
	} else if err != nil {
		return nil, err
	}
	served.Ready = func() error { return cmp.Or(ready(), s.gateway.Ready()) }
	if overHTTP {
		served.Ingest = s.gateway
	}
	stopServing := s.serveRoutes(listener, served)
	return func() {
		stopServing()
		s.gateway.Close()
	}, nil
}

// httpURL returns the root of the HTTP server at an address.
func (s *setup) httpURL(addr net.Addr) string {
	if s.HTTPTLS() != nil {
		return "https://" + addr.String()
	}
	return "http://" + addr.String()
}

func (s *setup) showWaysIn(source *plan.Source, http net.Addr) {
	if source.Ingest {
		header := ""
		if s.HTTPToken != "" {
			header = ` -H "Authorization: Bearer $WEIR_HTTP_TOKEN"`
		}
		notef("  post it   curl%s --data-binary @FILE %s/api/ingest/%s", header, s.httpURL(http), source.Name)
	}
	if addr, ok := s.gateway.Listening(source.Name).(*net.TCPAddr); ok && s.ListenTLS() != nil {
		notef("  send it   lines over TLS to %s", addr)
	} else if ok {
		notef("  send it   nc -N %s %d < FILE", addr.IP, addr.Port)
	}
}
