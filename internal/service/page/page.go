// Package page serves the page at "/", and the two routes that it polls.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/service/watch"
)

//go:embed assets
var assets embed.FS

// The scripts are joined in this order into one module, so they share their top-level names.
var scripts = []string{"dom", "text", "api", "rates", "waits", "verdict", "graph", "time", "table", "chart", "results", "alerts", "rejects", "instances", "main"}

// Document returns the page as one file that holds nothing of the job, and the headers to send it with.
// Being one file, it can be the answer to a browser that has no token yet, and ask for it.
func Document() (http.Header, []byte) {
	read := func(name string) string {
		text, err := assets.ReadFile("assets/" + name)
		if err != nil {
			panic(err) // they are embedded
		}
		return strings.ReplaceAll(string(text), "\r\n", "\n") // as the browser will, before it hashes them
	}
	style, script := read("page.css"), ""
	for _, name := range scripts {
		script += read(name+".js") + "\n"
	}
	header := http.Header{
		"Content-Type": {"text/html; charset=utf-8"},
		"Content-Security-Policy": {fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; connect-src 'self'; "+
			"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'", hash(script), hash(style))},
		"Referrer-Policy":        {"no-referrer"},
		"X-Content-Type-Options": {"nosniff"},
		"Cache-Control":          {"no-store"},
	}
	return header, []byte(strings.NewReplacer("/*style*/", style, "/*script*/", script).Replace(read("page.html")))
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// An API answers the page's questions.
type API struct {
	Watcher  *watch.Watcher
	Version  string
	Ready    func() error
	Mistakes func() string // in a saved job that is therefore not running; may be nil
}

// Routes returns the handlers by pattern.
func (a API) Routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{"GET /api/page": a.status, "GET /api/page/{node}": a.rows}
}

func (a API) status(w http.ResponseWriter, _ *http.Request) {
	answer := struct {
		watch.Status
		Version  string `json:"version"`
		Unready  string `json:"unready,omitempty"`
		Mistakes string `json:"mistakes,omitempty"`
	}{Status: a.Watcher.Status(), Version: a.Version}
	if err := a.Ready(); err != nil {
		answer.Unready = err.Error()
	}
	if a.Mistakes != nil {
		answer.Mistakes = a.Mistakes()
	}
	reply(w, http.StatusOK, answer)
}

func (a API) rows(w http.ResponseWriter, r *http.Request) {
	switch rows, err := a.Watcher.Rows(r.PathValue("node")); {
	case errors.Is(err, watch.ErrNoSuchNode):
		reply(w, http.StatusNotFound, map[string]string{"error": err.Error()})
	case err != nil:
		reply(w, http.StatusServiceUnavailable, map[string]string{"error": err.Error()})
	default:
		reply(w, http.StatusOK, rows)
	}
}

func reply[T any](w http.ResponseWriter, status int, answer T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // fails only if the browser has gone
}
