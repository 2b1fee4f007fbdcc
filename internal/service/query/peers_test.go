package query

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"testing"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
)

const token = "open-sesame"

// idleServer runs no report, so it answers 404 to a question that it accepts.
func idleServer(token, address string) *Server {
	return NewServer(func() (*plan.Job, *engine.View) { return new(plan.Job), nil }, Options{Token: token, Address: address})
}

func TestAFalseMemberGainsNothing(t *testing.T) {
	var seen, body []byte
	var id string
	falseMember := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen, _ = httputil.DumpRequest(r, true)
		body, _ = io.ReadAll(r.Body)
		id = r.Header.Get(exchangeHeader)
		_, _ = w.Write(body) // the only sealed message that it has
	}))
	address := falseMember.Listener.Addr().String()
	_, err := idleServer(token, "").ask(t.Context(), address, question{"shop", request{Report: "salaries", Limit: 1}})
	falseMember.Close()
	if !errors.Is(err, errNotSealed) {
		t.Errorf("its answer gave the error %v", err)
	}
	if len(body) == 0 || bytes.Contains(seen, []byte(token)) || bytes.Contains(seen, []byte("salaries")) {
		t.Errorf("it saw %q", seen)
	}

	changed := bytes.Clone(body)
	changed[len(changed)/2] ^= 1
	for _, c := range []struct {
		name, token, address, id string
		body                     []byte
		want                     int
	}{
		{"the instance that was meant", token, address, id, body, http.StatusNotFound},
		{"another instance", token, "127.0.0.1:1", id, body, http.StatusUnauthorized},
		{"another token", "other", address, id, body, http.StatusUnauthorized},
		{"another exchange", token, address, id + "2", body, http.StatusUnauthorized},
		{"a changed question", token, address, id, changed, http.StatusUnauthorized},
		{"a plain question", token, address, "", []byte(`{"report":"salaries","limit":1}`), http.StatusUnauthorized},
		{"no question", token, address, "", nil, http.StatusUnauthorized},
	} {
		request, response := httptest.NewRequest(http.MethodPost, PeerPath, bytes.NewReader(c.body)), httptest.NewRecorder()
		request.Header.Set(exchangeHeader, c.id)
		idleServer(c.token, c.address).ServePeer(response, request)
		if response.Code != c.want || bytes.Contains(response.Body.Bytes(), []byte("salaries")) {
			t.Errorf("%s: %d %s, want %d", c.name, response.Code, response.Body, c.want)
		}
	}
}

func TestAnAnswerFitsOnlyItsExchange(t *testing.T) {
	first, second := exchange{[]byte(token), "1", "a:1"}, exchange{[]byte(token), "2", "a:1"}
	sealed, err := seal(first, toAsker, answer{Fields: []string{"salary"}})
	if err != nil || bytes.Contains(sealed, []byte("salary")) {
		t.Fatalf("sealed as %q, error %v", sealed, err)
	}
	if a, err := unseal[answer](first, toAsker, sealed); err != nil || a.Fields[0] != "salary" {
		t.Errorf("got %v, error %v", a, err)
	}
	if _, err := unseal[answer](second, toAsker, sealed); !errors.Is(err, errNotSealed) {
		t.Errorf("a recorded answer gave the error %v", err)
	}
}
