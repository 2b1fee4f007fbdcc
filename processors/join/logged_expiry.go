package join

import (
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
)

// The kinds of timer. The first two are a filed key's, by side: an outer join has one for each row, and
// an inner join one for each lane of the key. This is a stored format.
const (
	logTimer       = iota + 2 // the one timer of a log that has rows
	asideTimer                // the one timer of a key that has rows set aside
	stragglerTimer            // a straggler of an outer side that had no partner when it came
	rightLogTimer             // that of the second log
)

// logTimers is by lane.
var logTimers = [2]int{logTimer, rightLogTimer}

// expired reports whether a row is taken out by a timer. An inner join keeps it while a straggler could reach it.
func (j *logged) expired(side int, row, timer int64) bool {
	end := j.end(side, row)
	return end <= timer && (!j.inner || end < j.LateBefore())
}

// setExpiry sets the timer that follows another, for the oldest row that is left.
func (j *logged) setExpiry(timer exchange.Item, side int, oldest int64) {
	due := j.due(side, oldest)
	if due <= timer.Time() && !j.expired(side, oldest, timer.Time()) {
		due = plan.Shift(timer.Time(), 1+j.distance/4)
	}
	j.SetTimer(max(due, timer.Time()), timer.Side, timer.Key)
}

func (j *logged) Timer(it exchange.Item) {
	switch {
	case it.Side == logTimer:
		j.expireLog(it, j.log(left))
	case it.Side == rightLogTimer:
		j.expireLog(it, j.log(right))
	case it.Side == asideTimer:
		j.sweepAside(it)
	case it.Side == stragglerTimer:
		j.expireStraggler(it)
	case j.inner:
		expired := func(t int64) bool { return j.expired(it.Side, t, it.Time()) }
		if oldest, remains := j.filed.sweep(it.Key, j.sidesWith(it.Side), expired); remains {
			j.setExpiry(it, it.Side, oldest)
		}
	default:
		j.expireFiled(it)
	}
}

// takeOldest also says whether the row is owed to the output if no partner comes.
func (j *logged) takeOldest(log *rowLog) (it exchange.Item, unmatched bool) {
	it, hash, paired := log.takeOldest()
	return it, j.outer[it.Side] && !paired && !log.search(it, hash, func(exchange.Item) bool { return true })
}

func (j *logged) expireLog(timer exchange.Item, log *rowLog) {
	for !log.empty() && j.expired(log.lane, log.oldestTime(), timer.Time()) {
		old, unmatched := j.takeOldest(log)
		if j.inner {
			continue
		}
		if j.settle(old, unmatched); j.Full() {
			break
		}
	}
	if !log.empty() {
		j.setExpiry(timer, log.lane, log.oldestTime())
	}
}

// file moves a row out of the log. It is unmatched if it is owed to the output unless a partner is still to come.
func (j *logged) file(it exchange.Item, unmatched bool) {
	j.filed.load(it.Key)
	if !j.inner || j.filed.empty(j.sidesWith(it.Side)) {
		j.SetTimer(j.due(it.Side, it.Time()), it.Side, it.Key)
	}
	if own := &j.filed.sides[it.Side]; j.outer[it.Side] && !unmatched {
		own.pairedUpTo = max(own.pairedUpTo, it.Time())
	}
	j.filed.add(it)
}

// expireFiled takes out the oldest row of an outer join's side.
func (j *logged) expireFiled(timer exchange.Item) {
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
func (j *logged) settle(it exchange.Item, unmatched bool) {
	alone := unmatched && (!j.nearStragglers(it.Time()) || !j.findStored(&j.aside, it, nil))
	if alone {
		j.give.single(it, j.reach(it.Time()), false)
	}
	// A straggler of this row's time expires at this moment too, and may have yet to look for its partners.
	if j.reach(it.Time()) >= j.LateBefore() || it.Time() <= j.newestStraggler {
		j.setAside(it, alone)
	}
}
