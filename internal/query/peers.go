package query

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/processors"
)

// PeerPath is where instances ask each other.
const PeerPath = "/internal/shards"

// owners remembers where the shards are, until one is not found there.
type owners struct {
	mu        sync.Mutex
	addresses map[int32]string
	asked     time.Time
}

// leastAge keeps a flood of queries for a missing shard from becoming one at the brokers.
const leastAge = 200 * time.Millisecond

func (o *owners) get(ctx context.Context, view *engine.View, afresh bool) (_ map[int32]string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if afresh && time.Since(o.asked) > leastAge {
		o.addresses, err = view.Owners(ctx)
		o.asked = time.Now()
	}
	return o.addresses, err
}

// askOthers asks for the shards that are not here where they last were, and then where Kafka says they are.
func (s *Server) askOthers(ctx context.Context, view *engine.View, r request) answer {
	all := answer{Pages: map[int32]processors.Page{}}
	for _, afresh := range []bool{false, true} {
		missing := slices.DeleteFunc(slices.Clone(r.Shards), func(shard int32) bool {
			_, found := all.Pages[shard]
			return found || slices.Contains(view.Own, shard)
		})
		if len(missing) == 0 {
			break
		}
		addresses, err := s.owners.get(ctx, view, afresh)
		if err != nil {
			s.note(err)
		}
		byOwner := map[string][]int32{}
		for _, shard := range missing {
			if address, known := addresses[shard]; known {
				byOwner[address] = append(byOwner[address], shard)
			}
		}
		// An address that has gone silent must leave time to ask the new one.
		attempt, cancel := context.WithTimeout(ctx, timeout/2)
		var mu sync.Mutex
		var asking sync.WaitGroup
		for address, shards := range byOwner {
			asking.Go(func() {
				a, err := s.ask(attempt, address, view.Group(), request{r.Report, r.Wanted, r.From, r.Limit, shards})
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					all.Fields = a.Fields
					all.add(a)
				} else if afresh {
					s.note(fmt.Errorf("asking %s, as that instance's WEIR_HTTP_ADVERTISE has it: %w", address, err))
				}
			})
		}
		asking.Wait()
		cancel()
	}
	return all
}

func (s *Server) ask(ctx context.Context, address, group string, r request) (a answer, _ error) {
	body, err := json.Marshal(r)
	if err != nil {
		return a, err
	}
	to := url.URL{Scheme: "http", Host: address, Path: PeerPath, RawQuery: url.Values{"group": {group}}.Encode()}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return a, err
	}
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return a, err
	}
	defer func() { _ = resp.Body.Close() }() // only read
	if resp.StatusCode != http.StatusOK {
		return a, fmt.Errorf("it answered %s", resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&a)
	return a, err
}

// ServePeer answers another instance for the shards that are here.
func (s *Server) ServePeer(w http.ResponseWriter, req *http.Request) {
	var r request
	if err := json.NewDecoder(http.MaxBytesReader(w, req.Body, 4<<20)).Decode(&r); err != nil || r.Limit < 1 || r.Limit > maxLimit {
		refuse(w, refusal{http.StatusBadRequest, errors.New("this route is for Weir's own instances")})
		return
	}
	view, q, err := s.prepare(r)
	if err == nil && req.URL.Query().Get("group") != view.Group() { // an address may have gone to another job
		err = refusal{http.StatusNotFound, errors.New("another job runs here")}
	}
	if err != nil {
		refuse(w, err)
		return
	}
	writeJSON(w, http.StatusOK, s.readOwn(req.Context(), view, q, r))
}
