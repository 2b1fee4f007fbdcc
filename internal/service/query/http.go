package query

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/display"
)

const (
	defaultLimit = 1000
	maxLimit     = 10_000
)

// ServeReport answers GET /api/reports/{name}.
func (s *Server) ServeReport(w http.ResponseWriter, req *http.Request) {
	r, asCSV, err := parse(req)
	if err != nil {
		refuse(w, refusal{http.StatusBadRequest, err})
		return
	}
	out, err := s.gather(req.Context(), r)
	if err != nil {
		refuse(w, err)
		return
	}
	var next *string
	if out.next != nil {
		next = new(base64.RawURLEncoding.EncodeToString(append([]byte{cursorVersion}, out.next...)))
		parameters := req.URL.Query()
		parameters.Set("after", *next)
		w.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, req.URL.EscapedPath(), parameters.Encode()))
	}
	for _, shard := range out.unavailable { // a CSV file has no other place to say that it lacks rows
		w.Header().Add("Weir-Unavailable", strconv.Itoa(int(shard)))
	}
	if asCSV {
		writeCSV(w, out)
		return
	}
	rows := make([]json.RawMessage, len(out.rows))
	for i, found := range out.rows {
		rows[i] = found.Row
	}
	writeJSON(w, http.StatusOK, reply{r.Report, out.fields, rows, next, out.unavailable})
}

type reply struct {
	Report      string            `json:"report"`
	Fields      []string          `json:"fields"`
	Rows        []json.RawMessage `json:"rows"`
	Next        *string           `json:"next"`
	Unavailable []int32           `json:"unavailable"`
}

const cursorVersion = 1

func parse(req *http.Request) (r request, asCSV bool, _ error) {
	r = request{Report: req.PathValue("name"), Wanted: map[string]*string{}, Limit: defaultLimit}
	asCSV = strings.HasPrefix(req.Header.Get("Accept"), "text/csv")
	parameters, err := url.ParseQuery(req.URL.RawQuery)
	if err != nil {
		return r, false, err
	}
	for name, values := range parameters {
		if name == "null" {
			for _, field := range values {
				r.Wanted[field] = nil
			}
			continue
		}
		if len(values) > 1 {
			return r, false, fmt.Errorf("%.100q is given %d times; ask for one value at a time", name, len(values))
		}
		switch value := values[0]; name {
		case "limit":
			if r.Limit, err = strconv.Atoi(value); err != nil || r.Limit < 1 || r.Limit > maxLimit {
				return r, false, fmt.Errorf("limit must be a whole number from 1 to %d", maxLimit)
			}
		case "after":
			cursor, err := base64.RawURLEncoding.DecodeString(value)
			if err != nil || len(cursor) == 0 || cursor[0] != cursorVersion {
				return r, false, errors.New(`after must be the "next" of an earlier page`)
			}
			r.From = cursor[1:]
		case "partial":
			if r.partial, err = strconv.ParseBool(value); err != nil {
				return r, false, errors.New("partial must be true or false; write by.partial for a field of that name")
			}
		case "format":
			if asCSV = value == "csv"; !asCSV && value != "json" {
				return r, false, errors.New("format must be json or csv")
			}
		default:
			r.Wanted[strings.TrimPrefix(name, "by.")] = &value
		}
	}
	return r, asCSV, nil
}

func setType(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

type problem struct {
	Error string `json:"error"`
}

func writeJSON[T reply | problem](w http.ResponseWriter, status int, body T) {
	setType(w, "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if r, ok := errors.AsType[refusal](err); ok {
		status = r.status
	}
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	writeJSON(w, status, problem{err.Error()})
}

func writeCSV(w http.ResponseWriter, out result) {
	setType(w, "text/csv; charset=utf-8")
	outputs := []*plan.Output{{Fields: out.fields}}
	printer := display.NewPrinter(w, &plan.Job{Outputs: outputs}, display.Options{Format: display.CSV, Outputs: outputs})
	for _, found := range out.rows {
		if printer.Row(outputs[0], found.Row) != nil {
			return // the client has gone
		}
	}
	_ = printer.Close()
}
