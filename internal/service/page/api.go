package page

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir/internal/service/watch"
)

// An API answers the page's questions.
type API struct {
	Watcher  *watch.Watcher
	Version  string
	Ready    func() error
	Mistakes func() string // in a saved job that is therefore not running; may be nil
	// TrySQL runs a query on the job's nodes, to be kept under a name. It is nil but in "weir dev".
	TrySQL func(ctx context.Context, sql, name string) Trial
}

// A Trial is the outcome of a query that a person has typed.
type Trial struct {
	Fields []string          `json:"fields"`
	Rows   []json.RawMessage `json:"rows"` // the first, as objects
	Total  int64             `json:"total"`
	Notes  []string          `json:"notes,omitempty"`

	Error  string `json:"error,omitempty"`
	Offset *int   `json:"offset,omitempty"` // of the error, in bytes of the query

	Text    string `json:"text,omitempty"`    // to add to the job
	Unsaved string `json:"unsaved,omitempty"` // why there is none
}

const maxQueryBytes = 256 << 10

// Routes returns the handlers by pattern.
func (a API) Routes() map[string]http.HandlerFunc {
	routes := map[string]http.HandlerFunc{"GET /api/page": a.status, "GET /api/page/{node}": a.rows}
	if a.TrySQL != nil {
		routes["POST /api/page"] = http.NewCrossOriginProtection().Handler(http.HandlerFunc(a.try)).ServeHTTP
	}
	return routes
}

func (a API) status(w http.ResponseWriter, r *http.Request) {
	answer := struct {
		watch.Status
		Version  string `json:"version"`
		Unready  string `json:"unready,omitempty"`
		Mistakes string `json:"mistakes,omitempty"`
		TriesSQL bool   `json:"triesSQL,omitempty"`
	}{Status: a.Watcher.Status(r.URL.Query().Has("sizes")), Version: a.Version, TriesSQL: a.TrySQL != nil}
	if err := a.Ready(); err != nil {
		answer.Unready = err.Error()
	}
	if a.Mistakes != nil {
		answer.Mistakes = a.Mistakes()
	}
	reply(w, http.StatusOK, answer)
}

func (a API) rows(w http.ResponseWriter, r *http.Request) {
	switch request, err := a.Watcher.NewRequest(r.PathValue("node"), r.URL.Query()); {
	case errors.Is(err, watch.ErrNoSuchNode):
		refuse(w, http.StatusNotFound, err)
	case err != nil:
		refuse(w, http.StatusBadRequest, err)
	case r.URL.Query().Get("format") == "csv":
		a.download(w, r, request)
	default:
		reply(w, http.StatusOK, a.Watcher.Rows(request))
	}
}

// partTime is how long a download may take for each of its parts.
const partTime = 2 * time.Minute

func (a API) download(w http.ResponseWriter, r *http.Request, request *watch.Request) {
	begun := false
	err := a.Watcher.Download(r.Context(), request, func(partial bool) io.Writer {
		if !begun {
			setType(w, "text/csv; charset=utf-8")
			w.Header().Set("Weir-Partial", strconv.FormatBool(partial))
		}
		begun = true
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(partTime)) // without one, the server's own holds
		return w
	})
	if err != nil && begun {
		panic(http.ErrAbortHandler) // so that the browser does not take a part for the whole
	} else if err != nil {
		refuse(w, http.StatusServiceUnavailable, err)
	}
}

func (a API) try(w http.ResponseWriter, r *http.Request) {
	var asked struct{ SQL, Name string }
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxQueryBytes)).Decode(&asked); err != nil {
		refuse(w, http.StatusBadRequest, fmt.Errorf("reading a query of at most %d KiB: %w", maxQueryBytes>>10, err))
		return
	}
	reply(w, http.StatusOK, a.TrySQL(r.Context(), asked.SQL, asked.Name))
}

func setType(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

func refuse(w http.ResponseWriter, status int, err error) {
	reply(w, status, map[string]string{"error": err.Error()})
}

func reply[T any](w http.ResponseWriter, status int, answer T) {
	setType(w, "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // fails only if the browser has gone
}
