package user

import (
	"encoding/binary"
	"iter"
	"time"

	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/data/wire"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/ordered"
)

// A Group shows a program all the rows of a key in each window. Its stage's fields are the window's
// bounds, the key and the result.
type Group struct {
	exchange.Keyed
	Window plan.Window
	New    func() Grouper // called once for each shard
}

// A Grouper makes one result from a key's values, by exchange. They come in the order of their event
// times, may be read any number of times, and are each valid for one turn of the loop.
type Grouper func(key string, values []iter.Seq[string]) (result string, err error)

// Reach implements plan.Operator.
func (g *Group) Reach(t int64) int64 { return g.Window.Due(t) - 1 }

// Timing implements plan.Operator.
func (g *Group) Timing() (t plan.Timing) {
	if g.Window.Session {
		t.Grace = time.Duration(g.Window.Length - 1)
	}
	return t
}

// Prune implements plan.Origin.
func (g *Group) Prune(s *plan.Stage, used plan.Usage) { keepAll(&g.Keyed, s, used) }

// Open implements operator.Operator.
func (g *Group) Open(c *operator.Context) operator.Instance {
	instance := &groups{window: g.Window, grouper: g.New()}
	instance.values = newValues(&g.Keyed, c, instance)
	return instance
}

// Move implements operator.Mover.
func (*Group) Move(m *operator.Move) {
	m.CopyState(operator.Kinds{stateKind: {}, blockKind: {After: 8}})
	m.CopyOwn()
	ordered.MoveByKey(m)
}

// groups keeps a log of each key's rows, in blocks, and shows it to the program as each window ends.
//
// Rows and timers come in the order of time, so a window's rows are then the end of the log. A row is
// stored once however many windows hold it, and a key has one timer for as long as it has a log.
type groups struct {
	values
	window  plan.Window
	grouper Grouper

	log          rowLog
	stored, head []byte
	spare        [][]byte // for the loops over a log, which may be nested
}

// A rowLog is numbered blocks, then a tail in the key's own value. Each row is its time, its side
// and its value behind its length. This is a stored format.
type rowLog struct {
	oldest, newest int64
	first, next    uint64 // blocks
	tail           []byte
}

// The kinds of timer. This is a stored format.
const (
	windowTimer  = iota
	writtenTimer // forgets the end of a written session
)

// tailBytes of a key's rows become a block.
const tailBytes = 2 << 10

// CloseBefore leaves the rows of open windows in the queue while an idle partition could still add earlier ones.
func (g *groups) CloseBefore(t int64) {
	if g.window.Fixed() && t > g.Floor {
		t = max(g.Floor, g.window.Closed(t))
	}
	g.Sequencer.CloseBefore(t)
}

func (g *groups) Horizon() int64 {
	if g.Last == shuffle.Never {
		return g.Last
	}
	return g.window.Due(g.Last - 1)
}

func (g *groups) load(key []byte) (found bool) {
	g.stored = append(g.stored[:0], g.State.Get(g.State.Key(stateKind, key))...)
	if len(g.stored) == 0 {
		return false
	}
	r := wire.NewReader(g.stored)
	g.log = rowLog{r.Varint(), r.Varint(), r.Uvarint(), r.Uvarint(), r.Rest()}
	g.Fail(r.Err())
	return !g.Failed()
}

func (g *groups) save(key []byte) {
	head := binary.AppendVarint(binary.AppendVarint(g.head[:0], g.log.oldest), g.log.newest)
	g.head = append(binary.AppendUvarint(binary.AppendUvarint(head, g.log.first), g.log.next), g.log.tail...)
	g.State.Put(g.State.Key(stateKind, key), g.head)
}

func (g *groups) blockKey(key []byte, number uint64) []byte {
	return binary.BigEndian.AppendUint64(g.State.Key(blockKind, key), number)
}

func (g *groups) Row(it exchange.Item) operator.Status {
	t, log := it.Time(), &g.log
	if !g.load(it.Key) {
		*log = rowLog{oldest: t, tail: log.tail[:0]}
		_, end := g.window.First(t)
		if g.window.Session {
			end = g.window.Due(t)
		}
		g.SetTimer(end-1, windowTimer, it.Key)
	}
	log.newest, log.tail = t, g.appendRow(log.tail, it)
	if len(log.tail) > tailBytes {
		g.State.Put(g.blockKey(it.Key, log.next), log.tail)
		log.next, log.tail = log.next+1, log.tail[:0]
	}
	g.save(it.Key)
	return operator.Done
}

func (g *groups) appendRow(dst []byte, it exchange.Item) []byte {
	return wire.AppendBytes(append(binary.AppendVarint(dst, it.Time()), byte(it.Side)), vec.AsBytes(g.valueOf(it)))
}

func (g *groups) Timer(it exchange.Item) {
	if it.Side == writtenTimer {
		g.forgetWritten(it)
		return
	}
	if !g.load(it.Key) {
		return
	}
	window, keepFrom := operator.Span{Start: g.log.oldest, End: it.Time() + 1}, int64(shuffle.Forever)
	if !g.window.Session {
		window.Start, _ = g.window.First(it.Time())
	} else if end := g.window.Due(g.log.newest); end > window.End {
		g.SetTimer(end-1, windowTimer, it.Key)
		return
	}
	g.finish(it, window)
	if g.window.Session {
		g.noteWritten(it.Key, window.End)
	} else if g.window.Hops() {
		keepFrom = g.window.Next(window.Start)
	}
	g.trim(it.Key, keepFrom)
	if g.log.newest < keepFrom {
		g.State.Delete(g.State.Key(stateKind, it.Key))
		return
	}
	g.save(it.Key)
	_, end := g.window.First(window.End)
	g.SetTimer(end-1, windowTimer, it.Key)
}

func (g *groups) finish(it exchange.Item, window operator.Span) {
	sides := make([]iter.Seq[string], len(g.from))
	for side := range sides {
		sides[side] = g.valuesOf(it.Key, side, window.Start)
	}
	key := keyspace.Text(it.Key)
	result, err := g.grouper(key, sides)
	if err != nil {
		g.RejectItem(it, err)
		return
	}
	row, columns, fields := g.Out.Add(it.Time(), len(key)+len(result), it.Key), g.Out.Columns, g.Stage.Fields
	columns[fields[0].Slot].Ints[row], columns[fields[1].Slot].Ints[row] = window.Start, window.End
	columns[fields[2].Slot].Strings[row] = vec.AsString(g.Out.Keep(vec.AsBytes(key)))
	columns[fields[3].Slot].Strings[row] = vec.AsString(g.Out.Keep(vec.AsBytes(result)))
}

func (g *groups) valuesOf(key []byte, side int, from int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		var block []byte
		if n := len(g.spare) - 1; n >= 0 {
			block, g.spare = g.spare[n], g.spare[:n]
		}
		defer func() { g.spare = append(g.spare, block) }()
		for number := g.log.first; number <= g.log.next; number++ {
			rows := g.log.tail
			if number < g.log.next {
				block = append(block[:0], g.State.Get(g.blockKey(key, number))...)
				rows = block
			}
			g.Charge(len(rows) / 16)
			for r := wire.NewReader(rows); r.More(); {
				if t, of, value := r.Varint(), r.Byte(), r.Bytes(); t >= from && int(of) == side && !yield(vec.AsString(value)) {
					return
				}
			}
		}
	}
}

// trim drops the blocks that have no row from that time on, and such rows of the tail.
func (g *groups) trim(key []byte, from int64) {
	for log := &g.log; log.first < log.next; log.first++ {
		if log.newest >= from && len(rowsFrom(g.State.Get(g.blockKey(key, log.first)), from)) > 0 {
			return
		}
		g.State.Delete(g.blockKey(key, log.first))
	}
	g.log.tail = rowsFrom(g.log.tail, from)
}

func rowsFrom(rows []byte, from int64) []byte {
	for r := wire.NewReader(rows); r.More() && r.Varint() < from; rows = r.Rest() {
		r.Byte()
		r.Bytes()
	}
	return rows
}
