package cli

import (
	"cmp"
	"net"
	"net/http"
	"strconv"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/query"
)

// queryRoutes answers from whichever service is current, which may be none.
func queryRoutes(s *setup, current func() *engine.Service) map[string]http.HandlerFunc {
	server := query.NewServer(func() (*plan.Job, *engine.View) {
		if service := current(); service != nil {
			return service.Job(), service.View()
		}
		return s.job, nil
	}, s.HTTPToken, s.log)
	return map[string]http.HandlerFunc{"GET /api/reports/{name}": server.ServeReport, "POST " + query.PeerPath: server.ServePeer}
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
