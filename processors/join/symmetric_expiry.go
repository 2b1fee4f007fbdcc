package join

import (
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
)

// The kinds of timer. The first two are a filed key's, by side: an outer join has one for each row, and
// an inner join one for the key. This is a stored format.
const (
	logTimer       = iota + 2 // the one timer of a log that has rows
	asideTimer                // the one timer of a key that has rows set aside
	stragglerTimer            // a straggler of an outer side that had no partner when it came
)

// due is when a row is to be taken out. An inner join owes nothing then, so it waits and takes many at once.
func (j *symmetric) due(time int64) int64 {
	if j.inner {
		time = plan.Shift(time, j.distance/4)
	}
	return j.reach(time)
}

// expired reports whether a row is taken out by a timer. An inner join keeps it while a straggler could reach it.
func (j *symmetric) expired(row, timer int64) bool {
	end := j.reach(row)
	return end <= timer && (!j.inner || end < j.LateBefore())
}

// setExpiry sets the timer that follows another, for the oldest row that is left.
func (j *symmetric) setExpiry(timer exchange.Item, oldest int64) {
	due := j.due(oldest)
	if due <= timer.Time() && !j.expired(oldest, timer.Time()) {
		due = plan.Shift(timer.Time(), 1+j.distance/4)
	}
	j.SetTimer(max(due, timer.Time()), timer.Side, timer.Key)
}

func (j *symmetric) Timer(it exchange.Item) {
	switch {
	case it.Side == logTimer:
		j.expireLog(it)
	case it.Side == asideTimer:
		j.sweepAside(it)
	case it.Side == stragglerTimer:
		j.expireStraggler(it)
	case j.inner:
		if oldest, remains := j.filed.sweep(it.Key, func(t int64) bool { return j.expired(t, it.Time()) }); remains {
			j.setExpiry(it, oldest)
		}
	default:
		j.expireFiled(it)
	}
}

// takeOldest also says whether the row is owed to the output if no partner comes.
func (j *symmetric) takeOldest() (it exchange.Item, unmatched bool) {
	it, hash, paired := j.recent.takeOldest()
	return it, j.outer[it.Side] && !paired && !j.recent.search(it, hash, func(exchange.Item) bool { return true })
}

func (j *symmetric) expireLog(timer exchange.Item) {
	log := j.log()
	for !log.empty() && j.expired(log.oldestTime(), timer.Time()) {
		old, unmatched := j.takeOldest()
		if j.inner {
			continue
		}
		if j.settle(old, unmatched); j.Full() {
			break
		}
	}
	if !log.empty() {
		j.setExpiry(timer, log.oldestTime())
	}
}

// file moves a row out of the log. It is unmatched if it is owed to the output unless a partner is still to come.
func (j *symmetric) file(it exchange.Item, unmatched bool) {
	j.filed.load(it.Key)
	if !j.inner || j.filed.empty() {
		j.SetTimer(j.due(it.Time()), it.Side, it.Key)
	}
	if own := &j.filed.sides[it.Side]; j.outer[it.Side] && !unmatched {
		own.pairedUpTo = max(own.pairedUpTo, it.Time())
	}
	j.filed.add(it)
}

// expireFiled takes out the oldest row of an outer join's side.
func (j *symmetric) expireFiled(timer exchange.Item) {
	j.filed.load(timer.Key)
	old := j.filed.oldest(timer.Key, timer.Side)
	if j.Failed() {
		return
	}
	unmatched := j.outer[old.Side] && old.Time() > j.filed.sides[old.Side].pairedUpTo
	j.filed.dropOldest(old)
	j.filed.save(timer.Key)
	j.settle(old, unmatched)
}

// settle ends the time of an outer join's row.
func (j *symmetric) settle(it exchange.Item, unmatched bool) {
	alone := unmatched && (!j.nearStragglers(it.Time()) || !j.findStored(&j.aside, it, nil))
	if alone {
		j.give.single(it, j.reach(it.Time()), false)
	}
	// A straggler of this row's time expires at this moment too, and may have yet to look for its partners.
	if j.reach(it.Time()) >= j.LateBefore() || it.Time() <= j.newestStraggler {
		j.setAside(it, alone)
	}
}
