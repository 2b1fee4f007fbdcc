// Package join pairs the rows of two inputs that have equal keys and are close in time.
//
// Rows come in the order of time, and each pairs with all that the other side holds when it comes. A row
// is held in one of three places:
//
//   - The log has the newest rows. It is indexed in memory, so a key costs the store nothing.
//   - Rows that outgrow the log's share of memory are filed by key for the rest of their time.
//   - Stragglers, and the expired rows that a straggler could still reach, are set aside by key.
package join

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// An Operator pairs the rows of its two exchanges that are at most Within apart.
type Operator struct {
	exchange.Keyed
	Within time.Duration
	Spec
}

// New returns a join. A null key matches nothing.
func New(keyed plan.Keyed, spec Spec) *Operator {
	for side, from := range keyed.From {
		from.Nulls = plan.NullsDropped
		if spec.Outer[side] {
			from.Nulls = plan.NullsApart
		}
	}
	return &Operator{exchange.Keyed{Keyed: keyed}, spec.Reach[0], spec}
}

// Reach implements plan.Operator.
func (o *Operator) Reach(t int64) int64 { return plan.Shift(t, o.Within) }

// Timing implements plan.Operator.
func (o *Operator) Timing() plan.Timing { return plan.Timing{Grace: o.Within} }

// Caches implements operator.Cacher.
func (*Operator) Caches() bool { return true }

// Open implements operator.Operator.
func (o *Operator) Open(c *operator.Context) operator.Instance {
	j := &join{op: o, inner: o.Outer == [2]bool{}, newestStraggler: shuffle.Never}
	j.filed, j.aside = rowsByKey{context: c, headKind: filedKind, blockKind: filedBlockKind}, rowsByKey{context: c, headKind: asideKind, blockKind: asideBlockKind}
	for side, from := range o.From {
		for _, field := range c.Stage.Fields {
			if !slices.ContainsFunc(from.Fields, func(c plan.Carried) bool { return c.To == field.Slot }) {
				j.absent[side] = append(j.absent[side], field.Slot)
			}
		}
	}
	if c.State.First([]byte{asideKind}, []byte{asideKind + 1}) != nil {
		j.newestStraggler = c.Frontier
	}
	j.Sequencer = ordered.NewSequencer(&o.Keyed, c, j)
	return j
}

// The kinds of key. This is a stored format.
const (
	logKind        = 'r'
	filedKind      = 'h'
	filedBlockKind = 'b'
	asideKind      = 'H'
	asideBlockKind = 'B'
)

type join struct {
	*ordered.Sequencer
	op     *Operator
	inner  bool
	absent [2][]int // by side: the slots that only the other side fills

	recent          *rowLog // nil until it is needed
	filed, aside    rowsByKey
	newestStraggler int64 // no straggler that is set aside is later
}

func (j *join) log() *rowLog {
	if j.recent == nil {
		j.recent = openLog(j.Context)
	}
	return j.recent
}

// within reports whether rows of those times pair.
func (j *join) within(a, b int64) bool { return j.op.Reach(min(a, b)) >= max(a, b) }

func (j *join) Horizon() int64 {
	if j.inner || j.Last == shuffle.Never {
		return j.Last
	}
	return j.op.Reach(j.Last)
}

func (j *join) Flush() {
	if j.recent != nil {
		j.recent.save()
	}
	j.Sequencer.Flush()
}

func (j *join) Row(it exchange.Item) operator.Status {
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
	// A log that was opened with less memory than it had shrinks a little with each row.
	for least := log.size - 2*(it.Size()+logRowOverhead); log.overfull() && log.size > least; {
		if old, unmatched := j.takeOldest(); j.op.Reach(old.Time()) >= min(now, j.LateBefore()) {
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

// The places of partners, in the order in which they are visited.
const (
	inFiled = iota
	inLog
	inAside
)

// pairAll gives a row with each of its partners. Nothing else is handled while it has yielded, so those stay the same.
func (j *join) pairAll(it exchange.Item, hash uint64, straggler bool) (paired bool, _ operator.Status) {
	var at position
	if j.Cursor != nil {
		r := wire.NewReader(j.Cursor)
		at, j.Cursor = position{r.Byte(), r.Byte() != 0, bookmark{r.Uvarint(), r.Uvarint()}}, nil
	}
	if j.visitPartners(it, hash, straggler, &at) {
		return at.paired, operator.Done
	}
	j.Cursor = []byte{at.place, 0}
	if at.paired {
		j.Cursor[1] = 1
	}
	j.Cursor = binary.AppendUvarint(binary.AppendUvarint(j.Cursor, at.block), at.offset)
	return false, operator.Again
}

func (j *join) visitPartners(it exchange.Item, hash uint64, straggler bool, at *position) (done bool) {
	log, other := j.log(), 1-it.Side
	stored := func(sortKey, row []byte) bool {
		at.paired = j.pair(it, sortKey, row, true) || at.paired
		return !j.Full()
	}
	if at.place == inFiled {
		if straggler || j.op.Reach(log.newestFiled) >= it.Time() {
			j.filed.load(it.Key)
			if !j.filed.visit(it.Key, other, &at.bookmark, stored) {
				return false
			}
			if at.paired && j.op.Outer[other] && !straggler {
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
func (j *join) pair(it exchange.Item, sortKey, fields []byte, borrowed bool) bool {
	t := keyspace.Time(sortKey)
	if !j.within(t, it.Time()) {
		j.Charge(1)
		return false
	}
	earlier, later := sortKey, it.SortKey
	if t > it.Time() {
		earlier, later = later, earlier
	}
	row := j.Out.Add(keyspace.Time(later), len(fields)+len(it.Row), later[exchange.MomentBytes:], earlier)
	if borrowed {
		fields = j.Out.Keep(fields)
	}
	j.Read(1-it.Side, fields, j.Out.Columns, row)
	j.Read(it.Side, it.Row, j.Out.Columns, row)
	return true
}
