package cli

import (
	"maps"
	"net"

	"github.com/weir/weir/internal/service/httpserver"
	"github.com/weir/weir/internal/service/page"
	"github.com/weir/weir/internal/service/watch"
)

// serveRoutes serves the given routes, and the page with its own.
func (s *setup) serveRoutes(listener net.Listener, o httpserver.Options) (stop func()) {
	conn := s.Conn(s.log)
	if s.embeddedBroker != "" {
		conn = s.PlainConn(s.log, s.embeddedBroker)
	}
	watcher := watch.New(s.job, watch.Options{Conn: conn, Prefix: s.Prefix, CommitInterval: s.CommitInterval, Service: s.service, Queries: s.queries})
	o.PageHeader, o.Page = page.Document()
	maps.Copy(o.Routes, page.API{Watcher: watcher, Version: version(), Ready: o.Ready, Mistakes: s.mistakes, TrySQL: s.trySQL}.Routes())
	stopServer := httpserver.Serve(listener, o)
	return func() { stopServer(); watcher.Close() }
}
