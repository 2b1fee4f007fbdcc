package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// workShare of one core is what keeping all answers fresh may take, for all viewers together.
	workShare = 0.02
	// Searches of manyRows also wait until the process has worked workPerSearch times as long as they take together, or
	// for longestPause. So they take their share of what the job takes, and not of a core that it hardly uses.
	manyRows, workPerSearch, longestPause = 100_000, 50, 10 * time.Minute
	// An answer that nobody has asked for in watchedFor takes no share, and after keptFor it is forgotten.
	watchedFor = 5 * time.Second
	keptFor    = 2 * time.Minute
	maxKept    = 200

	// changeDelay is how long after Kafka shows a commit its instance may take to show it too.
	changeDelay = 2 * time.Second
	workTimeout = time.Minute
)

// A pacer shares out the work of keeping answers fresh. Those that cost little are renewed at the page's own pace,
// and the others share the rest equally.
type pacer struct {
	life   context.Context
	worked func() time.Duration // the CPU time of the process
	mu     sync.Mutex           // guards its caches too
	claims map[*claim]bool
}

// A claim is an answer's need of work.
type claim struct {
	cost  time.Duration // the lesser of its last two renewals', since a busy machine makes some look far longer
	asked time.Time
	large bool // it is made from manyRows or more
}

// processTime is 0 on systems without /proc, where large searches therefore wait their longest.
func processTime() time.Duration {
	self, err := procfs.Self()
	if err != nil {
		return 0
	}
	stat, _ := self.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

// largeCost is what the large searches that are in view take together.
func (p *pacer) largeCost() (cost time.Duration) {
	for c := range p.claims {
		if c.large && time.Since(c.asked) < watchedFor {
			cost += c.cost
		}
	}
	return cost
}

// snapshotLasts is longer beside a large search, since asking Kafka every second costs more than repeating that.
func (p *pacer) snapshotLasts() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.largeCost() > 0 {
		return freshFor + 2*time.Second
	}
	return freshFor
}

// pause is how long an answer has to last.
func (p *pacer) pause(own *claim) time.Duration {
	var costs []time.Duration
	for c := range p.claims {
		if c == own || time.Since(c.asked) < watchedFor {
			costs = append(costs, c.cost)
		}
	}
	slices.Sort(costs)
	left := workShare
	for i, cost := range costs {
		share := left / float64(len(costs)-i)
		if cost >= own.cost {
			return max(time.Duration(float64(cost)/share), freshFor)
		}
		left -= min(cost.Seconds(), share)
	}
	return freshFor
}

// An outcome is one renewal of an answer.
type outcome[T any] struct {
	value   T
	cost    time.Duration
	large   bool
	settled bool          // it holds until what it was made from changes
	least   time.Duration // that it lasts
	most    time.Duration // that it lasts, whatever it cost; 0 is no limit
}

// A cache has the last answer to each question.
type cache[T any] struct {
	*pacer
	entries map[string]*cached[T]
	turns   chan struct{} // of the renewals that may run at once
}

type cached[T any] struct {
	claim
	last         outcome[T]
	began, ended time.Time     // the last renewal; zero before the first
	workedThen   time.Duration // the process's CPU time after a large one
	renewed      chan struct{} // nil unless one is under way
}

func newCache[T any](p *pacer, atOnce int) *cache[T] {
	return &cache[T]{p, map[string]*cached[T]{}, make(chan struct{}, atOnce)}
}

// A demand says how fresh an answer has to be.
type demand struct {
	key     string
	changed time.Time     // when what it is made from last changed; zero if that is not known
	now     bool          // a person has asked for a renewal
	wait    time.Duration // for a renewal, after which the last answer has to do
}

// get starts a renewal if one is due, and returns a function that waits for the answer and tells as of when it holds.
// That time is zero while there is no answer.
func (c *cache[T]) get(d demand, renew func(context.Context) outcome[T]) (await func() (T, time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[d.key]
	if e == nil {
		c.forgetOld()
		e = new(cached[T])
		c.entries[d.key], c.claims[&e.claim] = e, true
	}
	e.asked = time.Now()
	if value, now := e.last.value, e.asked; !d.now && e.last.settled && !d.changed.IsZero() && e.began.After(d.changed.Add(changeDelay)) {
		return func() (T, time.Time) { return value, now }
	}
	if e.renewed == nil && (d.now || c.isDue(e)) {
		e.renewed = make(chan struct{})
		go c.run(e, renew)
	}
	renewed, deadline := e.renewed, e.asked.Add(d.wait)
	return func() (T, time.Time) {
		if renewed != nil {
			select {
			case <-renewed:
			case <-time.After(time.Until(deadline)):
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		return e.last.value, e.began
	}
}

func (c *cache[T]) isDue(e *cached[T]) bool {
	age := time.Since(e.ended)
	if e.ended.IsZero() || e.last.most != 0 && age > e.last.most {
		return true
	}
	return age > max(c.pause(&e.claim), e.last.least) && (!e.large || age > longestPause || c.worked()-e.workedThen >= workPerSearch*c.largeCost())
}

func (c *cache[T]) run(e *cached[T], renew func(context.Context) outcome[T]) {
	c.turns <- struct{}{}
	c.mu.Lock()
	if time.Since(e.asked) < watchedFor && c.life.Err() == nil {
		c.mu.Unlock()
		ctx, cancel := context.WithTimeout(c.life, workTimeout)
		began := time.Now()
		made := renew(ctx)
		cancel()
		c.mu.Lock()
		e.last, e.cost, e.began, e.ended = made, min(made.cost, cmp.Or(e.last.cost, made.cost)), began, time.Now()
		if e.large = made.large; e.large {
			e.workedThen = c.worked()
		}
	}
	close(e.renewed)
	e.renewed = nil
	c.mu.Unlock()
	<-c.turns
}

func (c *cache[T]) forgetOld() {
	keys := slices.SortedFunc(maps.Keys(c.entries), func(a, b string) int { return c.entries[a].asked.Compare(c.entries[b].asked) })
	for _, key := range keys {
		if e := c.entries[key]; time.Since(e.asked) > keptFor || len(c.entries) > maxKept && time.Since(e.asked) > watchedFor {
			delete(c.claims, &e.claim)
			delete(c.entries, key)
		}
	}
}
