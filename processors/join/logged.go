package join

import (
	"encoding/binary"

	"github.com/weir/weir/internal/data/prefetch"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// A logged join holds a row in one of three places:
//
//   - The log has the newest rows. It is indexed in memory, so a key costs the store nothing.
//   - Rows that outgrow the log's share of memory are filed by key for the rest of their time. Rows that
//     never expire would all come to that, so they are filed at once.
//   - Stragglers, and the expired rows that a straggler could still reach, are set aside by key.
//
// A log's rows expire in the order in which they came. So sides of equal reach share one, and others have one each.
type logged struct {
	*ordered.Sequencer
	reaches
	give writer

	recent          [2]*rowLog // by lane; nil until it is needed
	filed, aside    rowsByKey
	newestStraggler int64 // no straggler that is set aside is later
}

func openLogged(o *Operator, c *operator.Context) *logged {
	j := &logged{reaches: reachesOf(&o.spec), newestStraggler: shuffle.Never}
	j.filed, j.aside = rowsByKey{context: c, headKind: filedKind, blockKind: filedBlockKind}, rowsByKey{context: c, headKind: asideKind, blockKind: asideBlockKind}
	if c.State.First([]byte{asideKind}, []byte{asideKind + 1}) != nil {
		j.newestStraggler = c.Frontier
	}
	j.Sequencer = ordered.NewSequencer(&o.Keyed, c, j)
	j.give, j.Upcoming = newWriter(o, &j.Receiver), j.prefetch
	return j
}

func (j *logged) prefetch(it exchange.Item) {
	switch log := j.recent[j.laneOf(1-it.Side&1)]; {
	case j.distance == Forever:
		j.State.Prefetch([]byte{filedKind}, it.Key)
	case log != nil:
		prefetch.At(log.bucket(hashOf(it.Key)))
	}
}

// log returns the one that has a side's rows.
func (j *logged) log(side int) *rowLog {
	lane := j.laneOf(side)
	if j.recent[lane] == nil {
		j.recent[lane] = openLog(j.Context, lane, j.lanes)
	}
	return j.recent[lane]
}

func (j *logged) Horizon() int64 {
	if j.inner || j.Last == shuffle.Never {
		return j.Last
	}
	return j.reach(j.Last)
}

func (j *logged) Flush() {
	for _, log := range j.recent {
		if log != nil {
			log.save()
		}
	}
	j.Sequencer.Flush()
}

func (j *logged) Row(it exchange.Item) operator.Status {
	log, now, hash := j.log(it.Side), it.Time(), hashOf(it.Key)
	resumed := j.Cursor != nil
	paired, status := j.pairAll(it, hash, false)
	if status == operator.Again {
		return status
	}
	if j.distance == Forever {
		if resumed { // or the search for partners has just loaded it
			j.filed.load(it.Key)
		}
		j.filed.add(it)
		return operator.Done
	}
	if log.empty() {
		j.SetTimer(j.due(it.Side, now), logTimers[log.lane], nil)
	}
	log.add(it, hash, paired)
	// A log that was opened with less memory than it had shrinks a little with each row. The queue counts too,
	// since a straggler may have joined it while this row had yielded.
	for least := log.size - 2*(it.Size()+logRowOverhead); log.overfull() && log.size > least; {
		if old, unmatched := j.takeOldest(log); j.end(old.Side, old.Time()) >= min(now, j.LateBefore(), j.Next()) {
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
func (j *logged) pairAll(it exchange.Item, hash uint64, straggler bool) (paired bool, _ operator.Status) {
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

func (j *logged) visitPartners(it exchange.Item, hash uint64, straggler bool, at *position) (done bool) {
	other := 1 - it.Side
	log := j.log(other)
	stored := func(sortKey, row []byte) bool {
		at.paired = j.pair(it, sortKey, row, true) || at.paired
		return !j.Full()
	}
	if at.place == inFiled {
		if straggler || j.distance == Forever || j.end(other, log.newestFiled) >= it.Time() {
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
func (j *logged) pair(it exchange.Item, sortKey, fields []byte, borrowed bool) bool {
	if !j.within(it, keyspace.Time(sortKey)) {
		j.Charge(1)
		return false
	}
	j.give.pair(it, sortKey, fields, borrowed)
	return true
}
