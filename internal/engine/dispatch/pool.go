// Package dispatch runs work on a fixed pool of goroutines.
//
// Tasks start in the order in which they were submitted. So a task may wait for one submitted
// before it, which is then running or done, without risk of deadlock. That is how the batches of
// one partition are decoded in parallel and still see their watermarks in order.
//
// A goroutine for each partition would be simpler, but one hot partition would then have one core.
// A goroutine for each batch would leave nothing to push back on the reader, and no place to keep
// a worker's tables between batches.
package dispatch

import (
	"sync"
	"sync/atomic"
)

// A Pool has one goroutine for each worker, and a bounded queue. One goroutine submits and waits.
type Pool[W any] struct {
	workers []W
	meter   *Meter
	queue   chan func(W)
	pending sync.WaitGroup
	running sync.WaitGroup
}

// New starts a pool. A worker is the private memory of one goroutine.
func New[W any](workers []W, meter *Meter) *Pool[W] {
	meter.workers.Store(int64(len(workers)))
	// One task in reserve for each worker keeps it busy, and keeps Wait short.
	p := &Pool[W]{workers: workers, meter: meter, queue: make(chan func(W), len(workers))}
	for _, w := range workers {
		p.running.Go(func() {
			for task := range p.queue {
				began := meter.begin()
				task(w)
				meter.end(began)
				p.pending.Done()
			}
		})
	}
	return p
}

// Submit hands a task to the next idle worker. It blocks while the queue is full.
func (p *Pool[W]) Submit(task func(W)) {
	p.pending.Add(1)
	p.meter.queued.Add(1)
	p.queue <- task
}

// Wait returns when every submitted task is done.
func (p *Pool[W]) Wait() { p.pending.Wait() }

// Workers returns the workers. They may be touched only between Wait and the next task that uses them.
func (p *Pool[W]) Workers() []W { return p.workers }

// Close finishes the submitted tasks and ends the goroutines.
func (p *Pool[W]) Close() {
	close(p.queue)
	p.running.Wait()
}

// Each runs a task once for each number below n, and waits for all submitted tasks.
func (p *Pool[W]) Each(n int, task func(worker W, i int)) {
	var next atomic.Int64
	for range min(n, len(p.workers)) {
		p.Submit(func(w W) {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				task(w, i-1)
			}
		})
	}
	p.Wait()
}
