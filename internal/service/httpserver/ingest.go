package httpserver

import (
	"net/http"
	"time"
)

// ingestGrace is how long a stop waits for accepted requests. It ends within Kubernetes' default of 30 seconds.
const ingestGrace = 20 * time.Second

// guardIngest asks for the token, as the other routes do.
//
// Without a token it must stop other sites' pages, whose requests the user's browser sends from loopback.
// Origin gives away a page that names this address, and Host one whose own name has been pointed here.
func guardIngest(o Options, loopback bool) http.HandlerFunc {
	if o.Token != "" || !loopback {
		return gate{token: o.Token}.guard(o.Ingest.ServeHTTP)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case !namesThisMachine(r.Host):
			http.Error(w, "address this server as localhost or 127.0.0.1, or set WEIR_HTTP_TOKEN", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host:
			http.Error(w, "requests from web pages are refused", http.StatusForbidden)
		default:
			o.Ingest.ServeHTTP(w, r)
		}
	}
}
