package cli

import (
	"maps"

	"github.com/weir/weir/internal/service/httpserver"
	"github.com/weir/weir/internal/service/page"
	"github.com/weir/weir/internal/service/watch"
)

// addPage adds the page and its routes to a server that has the others.
func (s *setup) addPage(o *httpserver.Options) (stop func()) {
	conn := s.Conn(s.log)
	if s.embeddedBroker != "" {
		conn = s.PlainConn(s.log, s.embeddedBroker)
	}
	watcher := watch.New(s.job, watch.Options{Conn: conn, Prefix: s.Prefix, CommitInterval: s.CommitInterval})
	o.PageHeader, o.Page = page.Document()
	maps.Copy(o.Routes, page.API{Watcher: watcher, Version: version(), Ready: o.Ready, Mistakes: s.mistakes}.Routes())
	return watcher.Close
}
