package join

import (
	"encoding/binary"
	"time"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// A symmetric join holds a row in one of three places:
//
//   - The log has the newest rows. It is indexed in memory, so a key costs the store nothing.
//   - Rows that outgrow the log's share of memory are filed by key for the rest of their time.
//   - Stragglers, and the expired rows that a straggler could still reach, are set aside by key.
type symmetric struct {
	*ordered.Sequencer
	give     writer
	distance time.Duration
	outer    [2]bool
	inner    bool

	recent          *rowLog // nil until it is needed
	filed, aside    rowsByKey
	newestStraggler int64 // no straggler that is set aside is later
}

func openSymmetric(o *Operator, c *operator.Context) *symmetric {
	j := &symmetric{distance: o.spec.Reach[left], outer: o.spec.Outer, inner: o.spec.Outer == [2]bool{}, newestStraggler: shuffle.Never}
	j.filed, j.aside = rowsByKey{context: c, headKind: filedKind, blockKind: filedBlockKind}, rowsByKey{context: c, headKind: asideKind, blockKind: asideBlockKind}
	if c.State.First([]byte{asideKind}, []byte{asideKind + 1}) != nil {
		j.newestStraggler = c.Frontier
	}
	j.Sequencer = ordered.NewSequencer(&o.Keyed, c, j)
	j.give = newWriter(o, &j.Receiver)
	return j
}

// reach is the latest time of a partner of a row of time t.
func (j *symmetric) reach(t int64) int64 { return plan.Shift(t, j.distance) }

func (j *symmetric) log() *rowLog {
	if j.recent == nil {
		j.recent = openLog(j.Context)
	}
	return j.recent
}

// within reports whether rows of those times pair.
func (j *symmetric) within(a, b int64) bool { return j.reach(min(a, b)) >= max(a, b) }

func (j *symmetric) Horizon() int64 {
	if j.inner || j.Last == shuffle.Never {
		return j.Last
	}
	return j.reach(j.Last)
}

func (j *symmetric) Flush() {
	if j.recent != nil {
		j.recent.save()
	}
	j.Sequencer.Flush()
}

func (j *symmetric) Row(it exchange.Item) operator.Status {
	log, now := j.log(), it.Time()
	hash := log.hash(it.Key)
	paired, status := j.pairAll(it, hash, false)
	if status == operator.Again {
		return status
	}
	if log.empty() {
		j.SetTimer(j.due(now), logTimer, nil)
	}
	log.add(it, hash, paired)
	// A log that was opened with less memory than it had shrinks a little with each row. The queue counts too,
	// since a straggler may have joined it while this row had yielded.
	for least := log.size - 2*(it.Size()+logRowOverhead); log.overfull() && log.size > least; {
		if old, unmatched := j.takeOldest(); j.reach(old.Time()) >= min(now, j.LateBefore(), j.Next()) {
			log.newestFiled = old.Time()
			j.file(old, unmatched)
		}
	}
	return operator.Done
}

// A position is how far a row has come among its partners. While the row is unfinished, it is the cursor.
type position struct {
	place  byte
	paired bool
	bookmark
}

func readPosition(cursor []byte) position {
	r := wire.NewReader(cursor)
	return position{r.Byte(), r.Byte() != 0, bookmark{r.Uvarint(), r.Uvarint()}}
}

func (p position) encode() []byte {
	cursor := []byte{p.place, 0}
	if p.paired {
		cursor[1] = 1
	}
	return binary.AppendUvarint(binary.AppendUvarint(cursor, p.block), p.offset)
}

// The places of partners, in the order in which they are visited.
const (
	inFiled = iota
	inLog
	inAside
)

// pairAll gives a row with each of its partners. Nothing else is handled while it has yielded, so those stay the same.
func (j *symmetric) pairAll(it exchange.Item, hash uint64, straggler bool) (paired bool, _ operator.Status) {
	var at position
	if j.Cursor != nil {
		at, j.Cursor = readPosition(j.Cursor), nil
	}
	if j.visitPartners(it, hash, straggler, &at) {
		return at.paired, operator.Done
	}
	j.Cursor = at.encode()
	return false, operator.Again
}

func (j *symmetric) visitPartners(it exchange.Item, hash uint64, straggler bool, at *position) (done bool) {
	log, other := j.log(), 1-it.Side
	stored := func(sortKey, row []byte) bool {
		at.paired = j.pair(it, sortKey, row, true) || at.paired
		return !j.Full()
	}
	if at.place == inFiled {
		if straggler || j.reach(log.newestFiled) >= it.Time() {
			j.filed.load(it.Key)
			if !j.filed.visit(it.Key, other, &at.bookmark, stored) {
				return false
			}
			if at.paired && j.outer[other] && !straggler {
				j.filed.sides[other].pairedUpTo = it.Time()
				j.filed.save(it.Key)
			}
		}
		at.place, at.bookmark = inLog, bookmark{}
	}
	if at.place == inLog {
		partners := log.partners(it, hash)
		for _, partner := range partners[at.offset:] {
			at.paired = j.pair(it, partner.SortKey, partner.Row, false) || at.paired
			at.offset++
			if int(at.offset) < len(partners) && j.Full() {
				return false
			}
		}
		at.place, at.bookmark = inAside, bookmark{}
	}
	if !straggler && !j.nearStragglers(it.Time()) {
		return true
	}
	j.aside.load(it.Key)
	return j.aside.visit(it.Key, other, &at.bookmark, stored)
}

// pair gives a row with one of the other side, if that is within reach. borrowed says that the other's bytes will not last.
func (j *symmetric) pair(it exchange.Item, sortKey, fields []byte, borrowed bool) bool {
	if !j.within(keyspace.Time(sortKey), it.Time()) {
		j.Charge(1)
		return false
	}
	j.give.pair(it, sortKey, fields, borrowed)
	return true
}
