package delta

import (
	"bytes"
	"encoding/binary"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/data/vec"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/exchange"
	"github.com/weir/weir/processors/flow"
	"github.com/weir/weir/processors/keyspace"
	"github.com/weir/weir/processors/operator"
)

// MaxChangeBytes lets a change fit a Kafka record of the default size, also as a key and a value of the changelog.
const MaxChangeBytes = 384 << 10

// A Sender holds the changes that one worker has for an operator.
type Sender struct {
	op    *Keyed
	env   *operator.Env
	graph *flow.Graph

	byShard [][]byte
	local   []byte
	size    int // of byShard

	withholding *Edge // if its changes are gathered elsewhere, until send passes them on
	send        func()
}

// NewSender returns a sender without edges.
func NewSender(op *Keyed, env *operator.Env, graph *flow.Graph) *Sender {
	s := &Sender{op: op, env: env, graph: graph}
	s.Reset()
	graph.Track(s)
	return s
}

// Bytes implements flow.Buffer. The changes are copied into messages, and those into Kafka's batches.
func (s *Sender) Bytes() int { return 3*s.size + len(s.local) }

// ChangeBytes implements operator.ChangeSender.
func (s *Sender) ChangeBytes() int { return s.Bytes() }

// Reset implements flow.Buffer.
func (s *Sender) Reset() {
	s.byShard, s.local, s.size = exchange.Reuse(s.byShard, s.env.Shards), nil, 0
}

// Flush implements operator.Sender.
func (s *Sender) Flush() shuffle.FlushedNode {
	if s.withholding != nil {
		s.send()
	}
	return shuffle.FlushedNode{ByShard: s.byShard, Last: shuffle.Never}
}

// Combine implements operator.Sender.
func (*Sender) Combine(entries [][]byte) [][]byte { return entries }

// TakeLocal implements operator.ChangeSender.
func (s *Sender) TakeLocal() []byte {
	if s.withholding != nil && s.withholding.from.Local {
		s.send()
	}
	taken := s.local
	s.local = s.local[:0]
	return taken
}

// An Address is where a change goes: its tick, its key and the key's shard.
type Address struct {
	Head  []byte
	Shard int
}

// An Edge turns the rows at one exchange into changes.
type Edge struct {
	*flow.Flow
	At     *flow.Selection
	Checks *flow.Checks
	Limit  int // of a change's bytes

	// Of the row at hand:
	Address
	Weight  int64
	HasNull bool // in its key

	from   *plan.Exchange
	sender *Sender
	key    []*flow.Value
	fields [][]byte
	body   []byte

	// The last change is held, since an update is often two that cancel out once the unused fields are gone.
	held       Address
	heldBytes  int // of its head, which its side and body follow
	heldWeight int64
}

// NewEdge starts the steps of one exchange.
func (s *Sender) NewEdge(side int) *Edge {
	from := s.op.From[side]
	f, at := s.graph.At(from.Input)
	e := &Edge{Flow: f, At: at, Checks: f.NewChecks(s.env.Stage.Node), Limit: MaxChangeBytes, from: from, sender: s}
	for _, key := range from.Key {
		e.key = append(e.key, e.Checks.Need(at, key, "key"))
	}
	return e
}

// Each adds the step that calls send with each row that is meant for the operator, after Start.
func (e *Edge) Each(send func(row int32)) { e.each(send, e.Release) }

func (e *Edge) each(send func(row int32), after func()) {
	e.Effect(func() {
		e.Checks.FindFailed()
		for _, row := range e.Checks.Passed(e.At.Rows) {
			if e.Start(row) {
				send(row)
			}
		}
		after()
		e.Checks.Reject()
	})
}

// Start sets a row's address and weight, and reports whether it is meant for the operator.
func (e *Edge) Start(row int32) bool {
	var tick int64
	if tick, e.Weight = e.From.Change(row, e.sender.env.Stage.ID); e.Weight == 0 {
		return false
	}
	op, head := e.sender.op, exchange.AppendMoment(e.Head[:0], tick, keyPhase)
	if e.Head = head; e.from.Broadcast {
		e.ToAll()
		return true
	}
	if op.ByRow {
		head = e.appendKeyRow(head, row)
	}
	e.HasNull, e.fields = false, e.fields[:0]
	for _, v := range e.key {
		start := len(head)
		head = keyspace.AppendField(head, v.Vector, row)
		e.HasNull, e.fields = e.HasNull || v.IsNull(row), append(e.fields, head[start:])
	}
	if e.Head = head; !e.from.Local {
		e.Shard = op.shardOf(head[exchange.MomentBytes:], e.fields, e.Shards)
	}
	return true
}

const allShards = -1

// ToAll makes the row at hand a broadcast.
func (e *Edge) ToAll() {
	e.Head, e.Shard = append(e.Head[:keyspace.TimeBytes], broadcastPhase), allShards
}

// SetKey gives the row at hand another key.
func (e *Edge) SetKey(key []byte) {
	e.Head, e.Shard = append(e.Head[:exchange.MomentBytes], key...), e.sender.op.ShardOf(key, e.Shards)
}

// Withhold is for a sender's only edge, if its changes are gathered first. The sender calls send when it needs them.
func (e *Edge) Withhold(send func()) { e.sender.withholding, e.sender.send = e, send }

// Body returns an empty buffer for Send.
func (e *Edge) Body() []byte { return e.body[:0] }

// AppendRow encodes the fields that the exchange carries, unless they are the key.
func (e *Edge) AppendRow(dst []byte, row int32) []byte {
	if e.sender.op.ByRow {
		return dst
	}
	for i := range e.from.Fields {
		dst = batch.AppendValue(dst, e.Batch.Columns[e.from.Fields[i].Slot], row)
	}
	return dst
}

var zero = &vec.Vector{Type: vec.Float, Floats: []float64{0}}

// appendKeyRow encodes both zeros of a float alike, as they are equal.
func (e *Edge) appendKeyRow(dst []byte, row int32) []byte {
	for _, field := range e.from.Fields {
		if v := e.Batch.Columns[field.Slot]; v.Type == vec.Float && !v.IsNull(row) && v.Floats[row] == 0 {
			dst = batch.AppendValue(dst, zero, 0)
		} else {
			dst = batch.AppendValue(dst, v, row)
		}
	}
	return dst
}

// Fits rejects the row at hand if its key and that many more bytes are too many.
func (e *Edge) Fits(row int32, bytes int) bool { return e.fits(row, len(e.Head)+bytes) }

func (e *Edge) fits(row int32, size int) bool {
	if size > e.Limit {
		e.Checks.Failures.Add(row, batch.Refuse(record.TooLarge, "the row takes %d bytes with its key, and %q holds rows of up to %d", size, e.sender.op.Text, e.Limit))
	}
	return size <= e.Limit
}

// fitsEasily reports, without encoding them, that a row's fields and that many more bytes take less than half of the limit.
func (e *Edge) fitsEasily(row int32, size int) bool {
	for i := range e.from.Fields {
		if v := e.Batch.Columns[e.from.Fields[i].Slot]; v.Type.IsList() {
			return false
		} else if v.Type.InStrings() && !v.IsNull(row) {
			size += len(v.Strings[row])
		}
	}
	return size+len(e.from.Fields)*(1+binary.MaxVarintLen64) < e.Limit/2
}

// Send sends a change of the row at hand.
func (e *Edge) Send(row int32, side int, body []byte) {
	if e.body = body; e.Fits(row, len(body)) {
		e.SendTo(e.Address, Change{side, body, e.Weight})
	}
}

// SendTo sends any change. Release has to follow the last.
func (e *Edge) SendTo(to Address, c Change) {
	held := e.held.Head
	if n := e.heldBytes; n == len(to.Head) && n > 0 && bytes.Equal(held[n+1:], c.Body) && held[n] == byte(MaxSides-c.Side) && bytes.Equal(held[:n], to.Head) {
		e.heldWeight += c.Weight
		return
	}
	e.Release()
	e.held = Address{append(appendSide(append(held[:0], to.Head...), c.Side), c.Body...), to.Shard}
	e.heldBytes, e.heldWeight = len(to.Head), c.Weight
}

// Release hands the last change to the sender.
func (e *Edge) Release() {
	var weight [binary.MaxVarintLen64]byte
	s, it := e.sender, exchange.Item{SortKey: e.held.Head, Side: e.heldBytes - exchange.MomentBytes, Row: binary.AppendVarint(weight[:0], e.heldWeight)}
	first, end := e.held.Shard, e.held.Shard+1
	switch {
	case e.heldWeight == 0:
		end = first
	case e.from.Local:
		s.local, end = it.Append(s.local), first
	case first == allShards:
		first, end = 0, len(s.byShard)
	}
	for shard := first; shard < end; shard++ {
		before := len(s.byShard[shard])
		s.byShard[shard] = it.Append(s.byShard[shard])
		s.size += len(s.byShard[shard]) - before
	}
	e.heldBytes, e.heldWeight = 0, 0
}
