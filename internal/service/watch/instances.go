package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weir/weir/internal/engine"
	"github.com/weir/weir/internal/service/query"
)

const (
	goneKeptFor = time.Hour
	sizesLast   = 5 * time.Second
)

// An Instance is a member of the job's group.
type Instance struct {
	Name     string         `json:"name"`
	Host     string         `json:"host"`
	Standbys map[int32]bool `json:"standbys,omitempty"` // whether each is warm
	Silent   int64          `json:"silent,omitempty"`   // since when it has not answered for any of its shards
}

// A Departure is an instance that has left the group, or has been taken out of it.
type Departure struct {
	Name    string  `json:"name"`
	At      int64   `json:"at"`
	Shards  []int32 `json:"shards"`            // that it last had
	Among   int     `json:"among"`             // instances, with itself
	Stopped bool    `json:"stopped,omitempty"` // it said that it was leaving
}

// A roster remembers who was in the group, which Kafka does not. So a page that is opened afterwards can say who has gone.
type roster struct {
	mu       sync.Mutex
	shards   map[string][]int32
	standbys map[string]map[int32]bool
	gone     []Departure
	silent   map[string]time.Time
}

// follow describes the group whenever this instance has had a rebalance.
func (r *roster) follow(ctx context.Context, current func() *engine.View) {
	var seen *engine.View
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		if view := current(); view != nil && view != seen && r.describe(ctx, view) {
			seen = view
		}
	}
}

func (r *roster) describe(ctx context.Context, view *engine.View) (ok bool) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	group, err := view.Roster(ctx)
	shards := group.Shards
	if err != nil || len(shards) == 0 { // a group tells nothing in a rebalance
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.gone = slices.DeleteFunc(r.gone, func(d Departure) bool {
		_, isBack := shards[d.Name]
		return isBack || time.Since(time.UnixMilli(d.At)) > goneKeptFor
	})
	for _, name := range slices.Sorted(maps.Keys(r.shards)) {
		if now, stays := shards[name]; !stays {
			r.gone = append(r.gone, Departure{name, time.Now().UnixMilli(), r.shards[name], len(r.shards), slices.Contains(group.Stopped, name)})
		} else if len(now) == 0 { // it may be handing them over
			shards[name] = r.shards[name]
		}
	}
	r.shards, r.standbys = shards, group.Standbys
	return true
}

// complete adds what the roster knows to a status, in which some shards did not answer at a time.
func (r *roster) complete(status *Status, unavailable []int32, asked time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	silent := map[string]time.Time{}
	for i := range status.Instances {
		in, owned, missing := &status.Instances[i], 0, 0
		for number, shard := range status.Shards {
			if shard.Owner == in.Name {
				if owned++; slices.Contains(unavailable, int32(number)) {
					missing++
				}
			}
		}
		if in.Standbys = r.standbys[in.Name]; owned > 0 && missing == owned {
			silent[in.Name] = cmp.Or(r.silent[in.Name], asked)
			in.Silent = silent[in.Name].UnixMilli()
		}
	}
	r.silent = silent
	status.Gone = slices.DeleteFunc(slices.Clone(r.gone), func(d Departure) bool {
		return time.Since(time.UnixMilli(d.At)) > goneKeptFor || slices.ContainsFunc(status.Instances, func(in Instance) bool { return in.Name == d.Name })
	})
}

// survey asks all shards whether they are there, and with sizes how much each node keeps.
func (w *Watcher) survey(sizes bool) (await func() (query.Survey, time.Time)) {
	return w.surveys.get(demand{key: strconv.FormatBool(sizes), wait: briefWait}, func(ctx context.Context) outcome[query.Survey] {
		survey, err := w.options.Queries.Probe(ctx, sizes) // which fails only while this instance says that it is not ready
		made := outcome[query.Survey]{value: survey, cost: survey.Work}
		if sizes && err == nil && survey.Unavailable == nil {
			made.least = sizesLast
		}
		return made
	})
}
