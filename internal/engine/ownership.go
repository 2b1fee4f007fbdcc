package engine

import (
	"slices"
	"sync"

	"github.com/weir/weir/kafka"
	"github.com/weir/weir/kafka/group"
)

// ownership is what the group has given this instance. It outlives sessions, and lets the group's
// callbacks wait for whichever session is at work.
type ownership struct {
	mu         sync.Mutex
	assignment *group.Assignment // nil until the first
	watcher    *watcher
}

// A watcher is a session's end of the ownership.
type watcher struct {
	assigned    chan struct{}
	revocations chan revocation
	closed      chan struct{} // once the session can commit nothing more
}

type revocation struct {
	gone []kafka.Partition
	lost bool
	done chan struct{}
}

func (o *ownership) watch() *watcher {
	w := &watcher{make(chan struct{}, 1), make(chan revocation), make(chan struct{})}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.watcher = w
	return w
}

func (o *ownership) current() *group.Assignment {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.assignment
}

func (o *ownership) assign(a group.Assignment) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.assignment = &a
	if o.watcher != nil {
		select {
		case o.watcher.assigned <- struct{}{}:
		default:
		}
	}
}

// revoke returns once no work on those partitions is left uncommitted.
func (o *ownership) revoke(gone []kafka.Partition, lost bool) {
	o.mu.Lock()
	if lost {
		o.assignment = nil
	} else if o.assignment != nil {
		kept := *o.assignment
		kept.Partitions = slices.DeleteFunc(slices.Clone(kept.Partitions), func(p kafka.Partition) bool { return slices.Contains(gone, p) })
		o.assignment = &kept
	}
	w := o.watcher
	o.mu.Unlock()
	if w == nil || len(gone) == 0 && !lost {
		return
	}
	r := revocation{gone, lost, make(chan struct{})}
	select {
	case w.revocations <- r:
	case <-w.closed:
	}
	select {
	case <-r.done:
	case <-w.closed:
	}
}
