package state

// A generation ends when a share of the cache has been used in it, so an entry's age in generations
// approximates its place in a least-recently-used list, at the cost of one comparison per use.
const (
	generationsPerCache = 16
	oldestAge           = 63
)

// budget decides when a shard's cache is swept, and what is old in it.
type budget struct {
	limit      int64
	sweepAt    int64 // above limit while pinned entries crowd the cache, so that sweeps stay rare
	generation uint16
	touched    int64 // bytes used in this generation
}

func newBudget(limit int64) budget { return budget{limit: limit, sweepAt: limit, generation: 1} }

// target is the size that a sweep or a preload leaves.
func (b *budget) target() int64 { return b.limit / 4 * 3 }

func (b *budget) touch(e *entry) {
	if e.generation == b.generation {
		return
	}
	e.generation = b.generation
	if b.touched += e.size(); b.touched > b.limit/generationsPerCache {
		b.generation++
		b.touched = 0
	}
}

func (b *budget) age(e *entry) uint16 { return min(b.generation-e.generation, oldestAge) }

// makeRoom sweeps a full cache. It reports false if it is full and cannot be swept now.
func (s *Shard) makeRoom() bool {
	if s.table.size() <= s.budget.sweepAt {
		return true
	}
	if s.visiting > 0 {
		return false
	}
	s.sweep()
	return true
}

// fewDeleted entries are not worth a sweep.
const fewDeleted = 1024

// release lets go of what was held only until it was saved. It does not wait for deleted keys to
// fill the cache, so memory follows the open windows and not how long the job has run.
func (s *Shard) release() {
	dead := s.table.count - s.table.liveCount
	if s.table.size() > s.budget.limit || dead > max(s.table.liveCount, 2*s.deadPinned, fewDeleted) {
		s.sweep()
	} else if saved := s.progress.saved.Load(); saved != s.unsaved.pruned {
		s.unsaved.prune(&s.table, saved)
	}
}

// sweep keeps the pinned entries, and as many of the youngest live ones as fit the target.
func (s *Shard) sweep() {
	saved := s.progress.saved.Load()
	s.unsaved.prune(&s.table, saved)

	room := s.budget.target()
	var quota [oldestAge + 1]int64 // bytes to keep of each age
	for id := range uint32(s.table.count) {
		if e := s.table.entry(id); e.epoch > saved {
			room -= e.size()
		} else if e.live() {
			quota[s.budget.age(e)] += e.size()
		}
	}
	for age := range quota {
		quota[age] = min(quota[age], max(room, 0))
		room -= quota[age]
	}

	moved := s.table.compact(func(e *entry, key []byte) bool {
		if pinned := e.epoch > saved; pinned || !e.live() {
			return pinned
		}
		left := &quota[s.budget.age(e)]
		*left -= e.size()
		if *left < 0 {
			s.noteEvicted(key)
		}
		return *left >= 0
	})
	s.deadPinned = s.table.count - s.table.liveCount
	renumber(s.changed, moved)
	s.unsaved.renumber(moved)
	s.budget.sweepAt = max(s.budget.limit, s.table.size()/3*4)
}

func renumber(ids, moved []uint32) {
	for i, id := range ids {
		ids[i] = moved[id]
	}
}
