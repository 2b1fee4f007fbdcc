// Package query answers for the current rows of a node, from all the instances of a job.
package query

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/lang/suggest"
	"github.com/weir/weir/internal/service/sift"
	"github.com/weir/weir/processors"
	"github.com/weir/weir/processors/operator"
)

const (
	// maxReads of shards run at once, so that queries cannot crowd out the job.
	maxReads = 4
	// timeout is how long a shard has to answer before it counts as unavailable.
	timeout = 3 * time.Second
)

// Options say how an instance and the job's others reach each other.
type Options struct {
	Token   string
	Address string // that this instance advertises
	TLS     bool   // the instances serve HTTPS
	Logger  *slog.Logger
}

// A Server has the routes.
type Server struct {
	Options
	current func() (*plan.Job, *engine.View)
	secret  func() ([]byte, error)
	logged  rate.Sometimes
	reads   chan struct{}
	client  *http.Client
	owners  owners
}

// NewServer takes a function that returns the running job and its view, which is nil while there is none.
func NewServer(current func() (*plan.Job, *engine.View), o Options) *Server {
	return &Server{
		Options: o, current: current, logged: rate.Sometimes{Interval: time.Minute}, reads: make(chan struct{}, maxReads),
		secret: sync.OnceValues(func() ([]byte, error) { return stretch(o.Token) }),
		client: &http.Client{ // without a proxy or redirects
			Transport: &http.Transport{
				MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
				// Certificates rarely name an instance's own address. The sealed messages prove who answers.
				TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
			},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// A request is what a user wants, and what one instance asks another.
type request struct {
	Report string             `json:"report"`
	Wanted map[string]*string `json:"wanted"`
	From   []byte             `json:"from"`
	Limit  int                `json:"limit"`
	Shards []int32            `json:"shards"`

	// A request without a report only finds out which shards are there, and perhaps the sizes of their nodes.
	Sizes bool `json:"sizes,omitempty"`
	// With Sift, each shard takes a step from its cursor, and the pages have only the next ones.
	Sift    *sift.Question   `json:"sift,omitempty"`
	Cursors map[int32][]byte `json:"cursors,omitempty"`

	partial bool // the user would rather have some shards' rows than none
}

// An answer lacks the shards that could not be read.
type answer struct {
	Fields []string                `json:"fields"`
	Pages  map[int32]operator.Page `json:"pages"`

	Sifted []sift.Page      `json:"sifted,omitempty"` // by instance
	Sizes  map[string]int64 `json:"sizes,omitempty"`
	Work   time.Duration    `json:"work"`
}

// A refusal is an error with its HTTP status.
type refusal struct {
	status int
	error
}

func (r refusal) Unwrap() error { return r.error }

func (s *Server) prepare(r request) (*engine.View, *processors.Query, error) {
	job, view := s.current()
	if stage, _ := operator.Holder(job, r.Report); stage == nil && r.Report != "" {
		return nil, nil, refusal{http.StatusNotFound, whyNoRows(job, r.Report)}
	}
	if view == nil {
		return nil, nil, refusal{http.StatusServiceUnavailable, errors.New("this instance is starting or recovering")}
	}
	if r.Report == "" {
		return view, nil, nil
	}
	q, err := view.NewQuery(r.Report, r.Wanted)
	if err != nil {
		return nil, nil, refusal{http.StatusBadRequest, err}
	}
	return view, q, nil
}

func whyNoRows(job *plan.Job, node string) error {
	var names []string
	for _, n := range job.Nodes {
		if stage, _ := operator.Holder(job, n.Name); stage != nil {
			names = append(names, n.Name)
		}
	}
	if job.View(node) != nil {
		return fmt.Errorf("the view %q only appends, and its last step is no group by, so it keeps no rows to ask for; the nodes that do are %q", node, names)
	}
	for _, out := range job.Outputs {
		if out.Node == node {
			return fmt.Errorf("%q is not a report, and its rows are only in its topic, %s; the nodes that keep rows are %q", node, out.Topic, names)
		}
	}
	if slices.ContainsFunc(job.Nodes, func(n plan.Node) bool { return n.Name == node }) {
		return fmt.Errorf("%q keeps no rows to ask for; the nodes that do are %q", node, names)
	}
	if meant, ok := suggest.Closest(node, names); ok {
		return fmt.Errorf("the job has no report %q; did you mean %q?", node, meant)
	}
	return fmt.Errorf("the job has no report %.100q; it has %q", node, names)
}

// readOwn reads those of the shards that are here.
func (s *Server) readOwn(ctx context.Context, view *engine.View, q *processors.Query, r request) answer {
	a := answer{Pages: map[int32]operator.Page{}}
	if q != nil {
		a.Fields = q.Fields()
	}
	for _, shard := range view.Own {
		if !slices.Contains(r.Shards, shard) {
			continue
		}
		if q == nil && !r.Sizes {
			a.Pages[shard] = operator.Page{}
			continue
		}
		select {
		case s.reads <- struct{}{}:
		case <-ctx.Done():
			return a
		}
		began := time.Now()
		page, err := a.read(view, q, shard, r)
		a.Work += time.Since(began)
		if <-s.reads; err != nil {
			s.note(err)
		} else {
			a.Pages[shard] = page
		}
	}
	return a
}

func (a *answer) read(view *engine.View, q *processors.Query, shard int32, r request) (operator.Page, error) {
	switch {
	case q == nil:
		sizes, err := view.Sizes(shard)
		a.addSizes(sizes)
		return operator.Page{}, err
	case r.Sift != nil:
		return a.siftShard(view, q, shard, r)
	}
	return view.Read(q, shard, operator.Search{From: r.From, Limit: r.Limit})
}

func (s *Server) note(err error) {
	s.logged.Do(func() {
		s.Logger.Warn("a query could not read a shard; this is logged at most once a minute", "error", err)
	})
}

// A result is one page of all the shards' rows.
type result struct {
	fields      []string
	rows        []operator.Found
	next        []byte
	unavailable []int32
}

func (s *Server) gather(ctx context.Context, r request) (result, error) {
	view, q, err := s.prepare(r)
	if err != nil {
		return result{}, err
	}
	r.Shards = shardsOf(view, q)
	all := s.askAll(ctx, view, q, r)
	for _, page := range all.Pages {
		if page.CatchingUp {
			return result{}, catchingUp(r.Report)
		}
	}
	out := merge(all, r)
	if missing := len(out.unavailable); missing == len(r.Shards) || missing > 0 && !r.partial {
		return out, unavailable(out.unavailable)
	}
	return out, nil
}

// shardsOf returns the shards that a query needs. Without one, that is all.
func shardsOf(view *engine.View, q *processors.Query) (shards []int32) {
	if q != nil && !view.Inactive {
		if shard, only := q.Shard(); only {
			return []int32{shard}
		}
	}
	for shard := range int32(view.Shards) {
		shards = append(shards, shard)
	}
	return shards
}

func (s *Server) askAll(ctx context.Context, view *engine.View, q *processors.Query, r request) answer {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var others answer
	var asking sync.WaitGroup
	asking.Go(func() { others = s.askOthers(ctx, view, r) })
	all := s.readOwn(ctx, view, q, r)
	asking.Wait()
	if all.add(others); view.Inactive && others.Fields != nil {
		all.Fields = others.Fields
	}
	return all
}

// ErrCatchingUp is why a node that is still being built shows no rows.
var ErrCatchingUp = errors.New("is catching up")

func catchingUp(node string) error {
	return refusal{http.StatusServiceUnavailable, fmt.Errorf("%s %w: it is new or was edited, and has no true rows until it has taken in all its input", node, ErrCatchingUp)}
}

func unavailable(shards []int32) error {
	return refusal{http.StatusServiceUnavailable, fmt.Errorf("shards %v are unavailable: they are moving or being restored, or their instance cannot be reached", shards)}
}

func (a *answer) add(other answer) {
	maps.Copy(a.Pages, other.Pages)
	a.Sifted, a.Work = append(a.Sifted, other.Sifted...), a.Work+other.Work
	a.addSizes(other.Sizes)
}

// merge takes the first rows of all, as far as every shard has looked.
func merge(a answer, r request) result {
	out := result{fields: a.Fields, unavailable: []int32{}}
	for _, shard := range r.Shards {
		page, ok := a.Pages[shard]
		if out.rows = append(out.rows, page.Rows...); !ok {
			out.unavailable = append(out.unavailable, shard)
		}
		if page.Next != nil && (out.next == nil || bytes.Compare(page.Next, out.next) < 0) {
			out.next = page.Next
		}
	}
	slices.SortFunc(out.rows, func(a, b operator.Found) int { return bytes.Compare(a.Position, b.Position) })
	for i, row := range out.rows {
		if out.next != nil && bytes.Compare(row.Position, out.next) >= 0 {
			out.rows = out.rows[:i]
			break
		} else if i == r.Limit {
			out.rows, out.next = out.rows[:i], row.Position
			break
		}
	}
	return out
}
