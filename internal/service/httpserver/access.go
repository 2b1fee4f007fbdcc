package httpserver

import (
	"crypto/sha256"
	"crypto/subtle"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// A gate decides who may see the job's data. A token holds on loopback too, since a proxy may bring strangers there.
type gate struct {
	token    string
	loopback bool
}

func (g gate) admits(r *http.Request) bool {
	if g.token == "" {
		return g.loopback && namesThisMachine(r.Host)
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests compare in a time that hides the token's length too.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(g.token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// namesThisMachine refuses names that DNS resolves: a web site can point its own at 127.0.0.1, and so read from it.
func namesThisMachine(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	_, err := netip.ParseAddr(name)
	return err == nil || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

func (g gate) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if g.admits(r) {
			next(w, r)
			return
		}
		advice := `send WEIR_HTTP_TOKEN as "Authorization: Bearer TOKEN"`
		if g.token == "" {
			advice = "set WEIR_HTTP_TOKEN: without it, Weir answers this only on loopback, as localhost or by its IP address"
		}
		challenge(w)
		http.Error(w, advice, http.StatusUnauthorized)
	}
}

func (g gate) page(header http.Header, document []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		maps.Copy(w.Header(), header)
		if !g.admits(r) {
			challenge(w)
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write(document)
	}
}

func challenge(w http.ResponseWriter) { w.Header().Set("WWW-Authenticate", `Bearer realm="weir"`) }
