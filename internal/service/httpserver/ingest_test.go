package httpserver

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestWhoMayIngest(t *testing.T) {
	const local = "127.0.0.1:8080"
	for _, c := range []struct {
		name                        string
		loopback                    bool
		token, host, origin, bearer string
		want                        int
	}{
		{"a program on this machine", true, "", local, "", "", http.StatusOK},
		{"by name", true, "", "localhost:8080", "", "", http.StatusOK},
		{"over IPv6", true, "", "[::1]:8080", "", "", http.StatusOK},
		{"Weir's own page", true, "", local, "http://" + local, "", http.StatusOK},
		{"another site's page", true, "", local, "https://site.example", "", http.StatusForbidden},
		{"a page on another port", true, "", local, "http://127.0.0.1:3000", "", http.StatusForbidden},
		{"a page without an origin", true, "", local, "null", "", http.StatusForbidden},
		{"a name that was pointed here", true, "", "site.example:8080", "http://site.example:8080", "", http.StatusForbidden},
		{"a token counts on loopback too", true, "secret", local, "", "", http.StatusUnauthorized},
		{"through a proxy, with the token", true, "secret", "weir.example", "", "secret", http.StatusOK},
		{"from afar, with the token", false, "secret", "weir.example", "", "secret", http.StatusOK},
		{"from afar, where no token is set", false, "", local, "", "", http.StatusUnauthorized},
	} {
		request, response := httptest.NewRequest(http.MethodPost, "/api/ingest/calls", nil), httptest.NewRecorder()
		request.Host = c.host
		request.Header.Set("Origin", c.origin)
		request.Header.Set("Authorization", "Bearer "+c.bearer)
		nothing := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		routes(Options{Metrics: nothing, Ingest: nothing, Token: c.token}, c.loopback).ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("%s: status %d, want %d", c.name, response.Code, c.want)
		}
	}
}
