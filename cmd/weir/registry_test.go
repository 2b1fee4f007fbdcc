package main

import (
	"net/http"
	"os"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// registry FILE starts a Schema Registry that is down whenever the file exists.
func registry(ts *testscript.TestScript, _ bool, args []string) {
	server, outage := srfake.New(srfake.WithAuth("Basic d2VpcjpzM2NyZXQ=")), ts.MkAbs(args[0])
	ts.Defer(server.Close)
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		_, err := os.Stat(outage)
		if err == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return err == nil
	})
	ts.Setenv("WEIR_SCHEMA_REGISTRY_URL", server.URL())
	ts.Setenv("WEIR_SCHEMA_REGISTRY_USERNAME", "weir")
	ts.Setenv("WEIR_SCHEMA_REGISTRY_PASSWORD", "s3cret")
}
