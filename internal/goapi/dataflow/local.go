package dataflow

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/connect/input"
	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/goapi/guard"
)

// Files finds the files of the sources that read some.
func (g *Graph) Files(ctx context.Context) (files []engine.File, _ error) {
	for _, s := range g.sources {
		if s.isTopic() || !s.IsEncoded() {
			continue
		}
		found, err := input.Find(s.pattern)
		if err != nil {
			return nil, s.step.errorf("%w", err)
		}
		for _, f := range found {
			files = append(files, engine.File{Source: s.Source, Name: f.Name(), Open: func() (io.ReadCloser, error) { return f.Open(ctx) }})
		}
	}
	return files, nil
}

// Reject hands a reject of a local run to the program, if it wants them.
func (g *Graph) Reject(r record.Reject) (taken bool, err error) {
	if g.onReject == nil {
		return false, nil
	}
	defer guard.Recover(&err)
	g.onReject(r)
	return true, nil
}

// A tap is a source during a local run.
type tap struct {
	*Source
	pump     pump // nil once it has ended
	offset   int64
	lastRead time.Time
}

// Feed reads the sources to their ends. While any is unbounded, what is due is written at every interval.
func (g *Graph) Feed(ctx context.Context, run *engine.Local, files []engine.File, interval time.Duration) error {
	began, wake := time.Now(), make(chan struct{}, 1)
	pumping, cancel := context.WithCancel(ctx)
	var pumps sync.WaitGroup
	defer pumps.Wait()
	defer cancel()
	taps := make([]*tap, len(g.sources))
	for i, s := range g.sources {
		if taps[i] = (&tap{Source: s, lastRead: began}); s.bounded {
			s.began = began.UnixNano()
		}
		if s.newPump != nil {
			p := s.newPump(run.BatchRows(), wake)
			taps[i].pump = p
			pumps.Go(func() { p.run(pumping) })
		}
	}
	if err := run.Read(ctx, files); err != nil {
		return err
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for arrival := began.UnixMilli(); slices.ContainsFunc(taps, func(t *tap) bool { return t.pump != nil }); {
		due := false
		select {
		case <-wake:
		case <-ticker.C:
			due = !g.Bounded()
		case <-ctx.Done():
			return ctx.Err()
		}
		arrival = max(arrival, time.Now().UnixMilli())
		for _, t := range taps {
			if err := t.push(ctx, run, arrival); err != nil {
				return err
			}
		}
		if due {
			arrival++
			if err := advance(ctx, run, taps, arrival); err != nil {
				return err
			}
		}
	}
	return run.Finish(ctx)
}

func (t *tap) push(ctx context.Context, run *engine.Local, arrival int64) error {
	if t.pump == nil {
		return nil
	}
	values, ended, err := t.pump.take()
	if err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%s: %w", t.step, err))
	}
	if ended {
		t.pump = nil
	}
	if values == nil {
		return nil
	}
	first := t.offset
	t.offset, t.lastRead = first+int64(values.Len()), time.Now()
	return run.Push(ctx, t.Source.Source, func(b *record.Batch) {
		b.Objects = values
		for i := range int64(values.Len()) {
			b.Values, b.Offsets, b.Timestamps = append(b.Values, nil), append(b.Offsets, first+i), append(b.Timestamps, arrival)
		}
	})
}

// advance moves event time on. No value will arrive before that Unix millisecond.
func advance(ctx context.Context, run *engine.Local, taps []*tap, arrival int64) error {
	stillness := make([]engine.Stillness, len(taps))
	for i, t := range taps {
		switch silence := time.Since(t.lastRead); {
		case t.pump == nil:
			stillness[i] = engine.Stillness{Silence: max(silence, 1), Ended: true}
		case t.bounded:
		case !t.timed:
			run.Raise(t.Source.Source, arrival*int64(time.Millisecond))
		case t.Idle != 0 && silence >= t.Idle:
			stillness[i].Silence = silence
		}
	}
	return run.Advance(ctx, stillness)
}

// A Reject is weir.Reject.
type Reject struct {
	Reason, Cause, Step, Origin string
	Offset                      int64
	Value                       []byte
}

// RejectOf returns what users see of a reject.
func RejectOf(r record.Reject) Reject {
	return Reject{string(r.Reason), r.Error, r.Node, r.Origin, r.Offset, r.Value}
}
