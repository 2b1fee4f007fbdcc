package processors

import (
	"slices"

	"github.com/weir/weir/internal/plan"
)

// A join keeps the rows of the last while. A row pairs with all that the other side has when it comes.
//
// The newest rows are in a log that is indexed in memory, where a key costs the store nothing. Those
// that outgrow the log's share of memory are filed by key for the rest of their time.
type join struct {
	*sequencer
	*plan.Join
	absent [2][]int // by side: the slots that only the other side fills

	recent *recentRows // nil until it is needed
	filed  filedRows
}

// recentTimer is the side of the one timer that a log with rows has. Any other timer is a filed key's.
const recentTimer = 2

func newJoin(s *sequencer, op *plan.Join) *join {
	j := &join{sequencer: s, Join: op}
	j.filed.join = j
	for side, exchange := range s.node.keyed.From {
		for _, field := range s.node.stage.Fields {
			if !slices.ContainsFunc(exchange.Fields, func(c plan.Carried) bool { return c.To == field.Slot }) {
				j.absent[side] = append(j.absent[side], field.Slot)
			}
		}
	}
	return j
}

// recentShare is how many times larger a shard's cache is than the logs of all its joins.
const recentShare = 4

func (j *join) log() *recentRows {
	if j.recent == nil {
		joins := 0
		for _, n := range j.shard.program.nodes {
			if n.keyed == nil {
				continue
			}
			if _, ok := n.keyed.Operator.(*plan.Join); ok {
				joins++
			}
		}
		j.recent = openRecentRows(&j.keyedState, int(j.shard.store.CacheBytes()/recentShare)/joins)
	}
	return j.recent
}

func (j *join) inner() bool { return j.Lone == [2]bool{} }

// reaches reports whether a row of one time pairs with a row of a later one.
func (j *join) reaches(earlier, later int64) bool { return plan.Shift(earlier, j.Within) >= later }

// due is when a row is to be taken out. An inner join owes nothing then, so it waits and takes many at once.
func (j *join) due(time int64) int64 {
	if j.inner() {
		time = plan.Shift(time, j.Within/4)
	}
	return plan.Shift(time, j.Within)
}

func (j *join) row(it item) {
	log, now := j.log(), it.time()
	if log.empty() {
		j.queue.setTimer(j.due(now), recentTimer, nil)
	}
	paired := j.reaches(log.newestFiled, now) && j.filed.pair(it)
	hash := log.hash(it.key)
	for _, partner := range log.partners(it, hash) {
		paired = j.pair(it, partner.place, partner.row) || paired
	}
	log.add(it, hash, paired)
	// A log that was opened with less memory than it had shrinks a little with each row.
	for least := log.size - 2*(it.size()+recentRowOverhead); log.overfull() && log.size > least; {
		if old, lone := j.takeOldest(); j.reaches(old.time(), now) {
			log.newestFiled = old.time()
			j.filed.add(old, lone)
		}
	}
}

// takeOldest also says whether the row is owed to the output if no partner comes.
func (j *join) takeOldest() (it item, lone bool) {
	it, paired := j.recent.takeOldest()
	return it, j.Lone[it.side] && !paired && !j.recent.hasPartner(it)
}

func (j *join) timer(it item) {
	if it.side != recentTimer {
		j.filed.timer(it)
		return
	}
	log := j.log()
	for !log.empty() && plan.Shift(log.oldestTime(), j.Within) <= it.time() {
		old, lone := j.takeOldest()
		if !lone {
			continue
		}
		if j.writeLone(it.time(), old.side, old.place, old.row); j.shard.budget <= 0 {
			break
		}
	}
	if !log.empty() {
		j.queue.setTimer(j.due(log.oldestTime()), recentTimer, nil)
	}
}

func (j *join) save() {
	if j.recent != nil {
		j.recent.save()
	}
}

// pair writes a row with an earlier one of the other side, if that is within reach.
func (j *join) pair(it item, place, fields []byte) bool {
	j.shard.budget -= 1 + (len(place)+len(fields))/16 // pairs take time, even if nothing is kept of them
	if !j.reaches(windowOfKey(place), it.time()) {
		return false
	}
	row := j.out.add(it.time(), it.order(), place)
	j.readers[1-it.side].read(j.out.keep(fields), j.out.batch.Columns, row)
	j.readers[it.side].read(it.row, j.out.batch.Columns, row)
	return true
}

func (j *join) writeLone(time int64, side int, place, fields []byte) {
	row := j.out.add(time, place[momentBytes:])
	j.readers[side].read(j.out.keep(fields), j.out.batch.Columns, row)
	for _, slot := range j.absent[side] {
		j.out.batch.Columns[slot].SetNull(row)
	}
}
