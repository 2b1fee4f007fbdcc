package watch

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/internal/service/query"
	"github.com/weir/weir/internal/service/sift"
)

const (
	rowsWait = time.Second
	// What fires and what is rejected are looked at this often at least, while that takes few rows.
	troubleLasts, fewRows = 2 * time.Second, 10_000
	// A window's rows come from several shards, each in commits of its own. It is whole once none has come for this long.
	leastSettleTime = 1500 * time.Millisecond
)

// Rows are one page of a node's rows, and all that is known of what they lack.
type Rows struct {
	AsOf    int64    `json:"asOf"` // 0 while the first search is under way
	Fields  []string `json:"fields"`
	Rows    []row    `json:"rows"`
	Written []int64  `json:"written,omitempty"` // beside Rows
	Deleted []bool   `json:"deleted,omitempty"`

	Order    []sift.Order `json:"order,omitempty"`
	Before   int64        `json:"before"` // matching rows that come before these
	Matched  int64        `json:"matched"`
	Previous string       `json:"previous,omitempty"`
	Next     string       `json:"next,omitempty"`
	Chart    *Chart       `json:"chart,omitempty"`

	Error       string  `json:"error,omitempty"`
	CatchingUp  bool    `json:"catchingUp,omitempty"`
	Unavailable []int32 `json:"unavailable,omitempty"` // shards
	Window      *int64  `json:"window,omitempty"`      // the start of the last, if only that was asked for
	Settling    bool    `json:"settling,omitempty"`    // that window is still being written
	Reach
}

// Rows answers from the last search for the same rows, and starts another if that is due.
func (w *Watcher) Rows(r *Request) Rows {
	s, outage := w.look()
	if outage != nil {
		return Rows{AsOf: time.Now().UnixMilli(), Error: outage.Error()}
	}
	return w.askFor(w.rows, s, r, rowsWait)()
}

func (w *Watcher) askFor(c *cache[Rows], s *snapshot, r *Request, wait time.Duration) (await func() Rows) {
	d := demand{key: r.key, changed: s.changed[w.group+plan.StateSuffix], now: r.now, wait: wait}
	if r.written {
		d.changed = s.changed[r.node.Writes]
	}
	answer := c.get(d, func(ctx context.Context) outcome[Rows] {
		f, err := w.find(ctx, s, r)
		if err == nil && r.chart != nil {
			err = f.addChart(ctx, s, r)
		}
		rows := f.rows(r, err)
		// A walk that is cut short has learned which segments to pass over, so the next gets further.
		goesOn := rows.Partial && (r.latest || r.to != forever)
		made := outcome[Rows]{value: rows, cost: f.work, large: f.page.Total >= manyRows, settled: err == nil && rows.Unavailable == nil && !f.unsettled && !goesOn, least: backoff(err)}
		if r.node.Kind == plan.AlertNode && !r.written && f.page.Total <= fewRows {
			made.most = troubleLasts
		}
		return made
	})
	return func() Rows {
		rows, asOf := answer()
		if !asOf.IsZero() {
			rows.AsOf = asOf.UnixMilli()
		}
		return rows
	}
}

// A finding is a page whose rows are still whole.
type finding struct {
	Rows
	page      sift.Page
	work      time.Duration
	unsettled bool // it will be another without a change to the topic
}

func (w *Watcher) find(ctx context.Context, s *snapshot, r *Request) (f *finding, err error) {
	if !r.written {
		survey, err := w.options.Queries.Sift(ctx, r.node.Name, r.wanted, r.question)
		return &finding{Rows: Rows{Unavailable: survey.Unavailable}, page: survey.Page, work: survey.Work}, err
	}
	f = new(finding)
	lastWritten, err := f.search(ctx, s, r, r.to)
	if age := s.at.Sub(time.UnixMilli(lastWritten)); err == nil && f.Window != nil && age >= -time.Minute && age < max(leastSettleTime, 3*w.options.CommitInterval) {
		before := finding{work: f.work, unsettled: true}
		if _, err = before.search(ctx, s, r, *f.Window); before.Window != nil {
			return &before, err
		}
		f.Settling, f.unsettled, f.work = true, true, before.work
	}
	return f, err
}

// search walks a node's topic. It returns when the newest of the rows was written.
func (f *finding) search(ctx context.Context, s *snapshot, r *Request, to int64) (lastWritten int64, _ error) {
	sieve, walk := sift.NewSieve(&r.question), &walk{from: r.from, to: to, depth: r.depth}
	walk.visit = func(at int64, row sift.Row) {
		if r.latest && (f.Window == nil || at > *f.Window) {
			f.Window, walk.from, sieve, lastWritten = &at, at, sift.NewSieve(&r.question), 0
		}
		sieve.Add(row)
		lastWritten = max(lastWritten, row.Written)
	}
	err := f.walk(ctx, s, r.node, walk)
	f.page, f.Reach = sieve.Page(), walk.Reach
	return lastWritten, err
}

func (f *finding) walk(ctx context.Context, s *snapshot, n *Node, w *walk) (err error) {
	if w.decoder, err = n.newDecoder(); err != nil {
		return err
	}
	if w.reading, err = s.connection.readers.borrow(); err != nil {
		return err
	}
	defer s.connection.readers.giveBack(w.reading)
	w.snapshot = s
	err = w.run(ctx)
	if f.work += w.work; err != nil {
		return fmt.Errorf("cannot read %s: %w", n.Writes, err)
	}
	return nil
}

func (f *finding) rows(r *Request, err error) Rows {
	if errors.Is(err, query.ErrCatchingUp) {
		return Rows{CatchingUp: true}
	} else if err != nil {
		return Rows{Error: err.Error()}
	}
	out := f.Rows
	page, before := r.question.InOrder(f.page)
	out.Fields, out.Order, out.Before, out.Matched = r.names(), r.question.Order, before, f.page.Matched
	for _, found := range page {
		if out.Rows = append(out.Rows, shown(cellsOf(found.JSON, out.Fields))); r.written {
			out.Written, out.Deleted = append(out.Written, found.Written), append(out.Deleted, found.Deleted)
		}
	}
	if len(page) > 0 && before > 0 {
		out.Previous = base64.RawURLEncoding.EncodeToString(page[0].Key)
	}
	if len(page) > 0 && before+int64(len(page)) < out.Matched {
		out.Next = base64.RawURLEncoding.EncodeToString(page[len(page)-1].Key)
	}
	return out
}
