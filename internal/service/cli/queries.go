package cli

import (
	"cmp"
	"net"
	"net/http"
	"strconv"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/httpserver"
	"github.com/weir/weir/internal/service/metrics"
	"github.com/weir/weir/internal/service/query"
)

// routes returns the probes, the metrics and the queries. Those answer from whichever service is current, which may be none.
func (s *setup) routes(options engine.Options, observer *metrics.Metrics, ready func() error, current func() *engine.Service) httpserver.Options {
	o := httpserver.Options{Metrics: observer.Handler(ready), Ready: ready, Pprof: s.Pprof, Token: s.HTTPToken, TLS: s.HTTPTLS(), Logger: s.log}
	server := query.NewServer(func() (*plan.Job, *engine.View) {
		if service := current(); service != nil {
			return service.Job(), service.View()
		}
		return s.job, nil
	}, query.Options{Token: s.HTTPToken, Address: options.Address, TLS: o.TLS != nil, Logger: s.log})
	s.queries, s.service = server, current
	o.Routes = map[string]http.HandlerFunc{"GET /api/reports/{name}": server.ServeReport}
	o.PeerRoutes = map[string]http.HandlerFunc{"POST " + query.PeerPath: server.ServePeer}
	return o
}

// advertised returns where the job's other instances reach this one.
func advertised(s *setup, listener net.Listener) string {
	own, ok := listener.Addr().(*net.TCPAddr)
	if !ok || s.HTTPAdvertise != "" || !own.IP.IsUnspecified() {
		return cmp.Or(s.HTTPAdvertise, listener.Addr().String())
	}
	addresses, _ := net.InterfaceAddrs() // without any, only this machine's instances can reach it anyway
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return net.JoinHostPort(network.IP.String(), strconv.Itoa(own.Port))
		}
	}
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(own.Port))
}
