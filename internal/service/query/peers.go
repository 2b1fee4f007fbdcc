package query

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/processors/operator"
)

// PeerPath is where instances ask each other.
const PeerPath = "/internal/shards"

const (
	exchangeHeader = "Weir-Exchange" // has the exchange's ID

	maxQuestionBytes = 4 << 20
	maxAnswerBytes   = 256 << 20
)

// A question is a request to another instance.
type question struct {
	Group string `json:"group"` // an address may have gone to another job
	request
}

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
	all := answer{Pages: map[int32]operator.Page{}}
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
				q := question{view.Group(), r}
				q.Shards = shards
				a, err := s.ask(attempt, address, q)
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

func (s *Server) ask(ctx context.Context, address string, q question) (answer, error) {
	secret, err := s.secret()
	if err != nil {
		return answer{}, err
	}
	e := exchange{secret, rand.Text(), address}
	body, err := seal(e, toOwner, q)
	if err != nil {
		return answer{}, err
	}
	to := url.URL{Scheme: "http", Host: address, Path: PeerPath}
	if s.TLS {
		to.Scheme = "https"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header.Set(exchangeHeader, e.id)
	resp, err := s.client.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer func() { _ = resp.Body.Close() }() // only read
	if resp.StatusCode == http.StatusUnauthorized {
		return answer{}, errors.New("it has another WEIR_HTTP_TOKEN, or none, or is not the instance that advertised the address")
	} else if resp.StatusCode != http.StatusOK {
		return answer{}, fmt.Errorf("it answered %s", resp.Status)
	}
	if body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxAnswerBytes)); err != nil {
		return answer{}, fmt.Errorf("reading an answer of at most %d MiB: %w", maxAnswerBytes>>20, err)
	}
	return unseal[answer](e, toAsker, body)
}

// ServePeer answers another instance for the shards that are here, if its question proves the token.
func (s *Server) ServePeer(w http.ResponseWriter, req *http.Request) {
	sealed, err := s.answerPeer(req.Context(), req.Header.Get(exchangeHeader), http.MaxBytesReader(w, req.Body, maxQuestionBytes))
	if err != nil {
		refuse(w, err)
		return
	}
	setType(w, "application/octet-stream")
	_, _ = w.Write(sealed) // fails only if the asker has gone
}

func (s *Server) answerPeer(ctx context.Context, id string, body io.Reader) ([]byte, error) {
	secret, err := s.secret()
	if err != nil {
		return nil, err
	}
	e := exchange{secret, id, s.Address}
	sealed, readErr := io.ReadAll(body)
	asked, err := unseal[question](e, toOwner, sealed)
	if readErr != nil || err != nil || asked.Limit < 1 || asked.Limit > maxLimit || asked.Sift != nil && asked.Sift.Limit < 1 {
		return nil, refusal{http.StatusUnauthorized, errors.New("this route is for the job's own instances")}
	}
	view, q, err := s.prepare(asked.request)
	if err != nil || asked.Group != view.Group() { // the cause may quote the question, and a refusal is not sealed
		return nil, refusal{http.StatusNotFound, errors.New("that report does not run here now")}
	}
	return seal(e, toAsker, s.readOwn(ctx, view, q, asked.request))
}
