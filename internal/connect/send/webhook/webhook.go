// Package webhook posts rows to a URL, at least once and in order by key.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/connect/relay"
	"github.com/weir/weir/internal/connect/send"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/format/jsontext"
	"github.com/weir/weir/internal/lang/plan"
)

const (
	// commitEvery bounds what a new owner sends again.
	commitEvery = time.Second
	// batchBytes of rows end a batch early. Many servers take no more than 1 MiB.
	batchBytes = 512 << 10
)

type webhook struct {
	*send.Link
	*send.Client
	body *send.Content // nil for the row itself
}

// Open implements send.Opener.
func Open(_ context.Context, l *send.Link) (send.Target, error) {
	body, err := l.NewContent()
	return &webhook{l, l.NewClient(), body}, err
}

// Send works on several lanes at once, and on each in order. After a failure, the others finish the request that they have begun.
func (w *webhook) Send(ctx context.Context, run *send.Run) error {
	lanes := make([][]*send.Row, max(send.Connections, len(w.Term.Cursors)))
	for _, row := range run.Rows {
		lane := int(row.Partition)
		if row.Key != nil && w.Target.Batch == 0 {
			lane = int(xxh3.Hash(row.Key) % uint64(len(lanes)))
		}
		lanes[lane] = append(lanes[lane], row)
	}
	var failed atomic.Bool
	failures := make([]error, len(lanes))
	var working errgroup.Group
	working.SetLimit(send.Connections)
	for i := range lanes {
		working.Go(func() error {
			for began := time.Now(); len(lanes[i]) > 0 && !failed.Load() && time.Since(began) < commitEvery; {
				rows := w.nextRequest(lanes[i])
				if failures[i] = w.deliver(ctx, rows); failures[i] != nil {
					failed.Store(true)
					break
				}
				lanes[i] = lanes[i][len(rows):]
			}
			return nil
		})
	}
	_ = working.Wait()
	run.Rows = slices.Concat(lanes...)
	return slices.MaxFunc(failures, func(a, b error) int { return cmp.Compare(delayOf(a), delayOf(b)) })
}

// delayOf is how long the server has asked to be left alone, and negative for no failure.
func delayOf(err error) time.Duration {
	if delay, ok := errors.AsType[*relay.Delay](err); ok {
		return delay.After
	}
	return -1
}

// nextRequest depends only on the rows, so that a second try has the same batches, and the same keys for them.
func (w *webhook) nextRequest(lane []*send.Row) []*send.Row {
	n, size := 1, len(lane[0].Value)
	for ; n < min(len(lane), w.Target.Batch) && size+len(lane[n].Value) <= batchBytes; n++ {
		size += len(lane[n].Value)
	}
	return lane[:n]
}

type item struct {
	*send.Row
	body []byte
}

func (w *webhook) deliver(ctx context.Context, rows []*send.Row) error {
	var items []item
	for _, row := range rows {
		switch body, ok, err := w.bodyOf(row); {
		case err != nil:
			w.Refuse(row, err)
		case ok:
			items = append(items, item{row, body})
		}
	}
	return send.Isolate(items, func(items []item) error { return w.post(ctx, items) }, func(it item, err error) { w.Refuse(it.Row, err) })
}

func (w *webhook) bodyOf(row *send.Row) (body []byte, ok bool, _ error) {
	switch {
	case w.body != nil:
		return w.body.Text(row)
	case row.Value != nil:
		return row.Value, true, nil
	}
	members := bytes.TrimSpace(row.Key)
	if members = bytes.TrimSpace(members[1 : len(members)-1]); len(members) > 0 {
		members = append(slices.Clip(members), ',')
	}
	return fmt.Appendf(nil, "{%s%q:true}", members, plan.DeletedField), true, nil
}

// isJSON is also true of a text that holds an object or an array, since people build those with format.
func (w *webhook) isJSON(body []byte) bool {
	if w.body == nil {
		return true
	}
	t := w.Target.Content.Type()
	return t == vec.JSON || t == vec.Bool || t.IsNumber() || t.IsList() || gjson.ValidBytes(body) && gjson.ParseBytes(body).Type == gjson.JSON
}

func (w *webhook) post(ctx context.Context, items []item) error {
	first, header := items[0], http.Header{}
	key, body := w.ID(first.Row), first.body
	if w.Target.Batch > 0 {
		key, body = fmt.Sprintf("%s-%d", key, items[len(items)-1].Offset), w.array(items)
	} else if !w.isJSON(body) {
		header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	header.Set("Idempotency-Key", key+"-"+w.Target.Name)
	err := w.Post(ctx, w.Target.URL, header, body)
	if err == nil {
		w.Sent(len(items))
	}
	return err
}

func (w *webhook) array(items []item) []byte {
	array := []byte{'['}
	for _, it := range items {
		if w.isJSON(it.body) {
			array = append(array, it.body...)
		} else {
			array = jsontext.AppendString(array, vec.AsString(it.body))
		}
		array = append(array, ',')
	}
	return append(array[:len(array)-1], ']')
}
