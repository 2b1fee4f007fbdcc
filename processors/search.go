package processors

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/vec"
	"github.com/weir/weir/internal/wire"
)

// maxExamined keys of a shard are looked at for one page, however few of them match.
const maxExamined = 100_000

// A search is one Query at work on one shard.
type search struct {
	*Query
	Page
	from     []byte
	limit    int
	prefix   []byte // the first fields, as far as they are all given
	examined int

	emitter   *emitter
	positions [][]byte // of the emitter's batch
	field     vec.Vector
}

// room reports whether the search goes on to a position, and else notes that as the next.
func (r *search) room(position []byte) bool {
	if r.emitter != nil && len(r.Rows)+len(r.positions) >= r.limit || len(r.positions) == emitRows {
		r.evaluate()
	}
	if r.examined++; r.Next == nil && (len(r.Rows) >= r.limit || r.examined > maxExamined) {
		r.Next = bytes.Clone(position)
	}
	return r.Next == nil
}

func (r *search) consider(g *groups, position []byte, found group) {
	fields := wire.NewReader(found.fields)
	for i, by := range g.report.By {
		before := fields.Rest()
		r.field.Reset(by.Expr.Type(), 1)
		if readKeyField(&fields, &r.field, 0); r.filter[i] != nil && !bytes.Equal(before[:len(before)-len(fields.Rest())], r.filter[i]) {
			return
		}
	}
	r.emitter, r.positions = g.emitter(), append(r.positions, bytes.Clone(position))
	r.emitter.batched = append(r.emitter.batched, r.emitter.copyOf(found))
}

func (r *search) evaluate() {
	if len(r.positions) == 0 {
		return
	}
	e := r.emitter
	e.compute()
	for _, row := range e.rows {
		r.Rows = append(r.Rows, Found{r.positions[row], bytes.Clone(e.valueWriter.write(row))})
	}
	e.clearBatch()
	r.positions = r.positions[:0]
}

// bounds returns the fields to look at in the window whose positions start with head.
func (r *search) bounds(head []byte) (from, to []byte) {
	from, to = r.prefix, afterFields(r.prefix)
	if rest, ok := bytes.CutPrefix(r.from, head); ok && bytes.Compare(rest, from) > 0 {
		from = rest
	}
	return from, to
}

// stored looks at the groups whose keys start with head, and go on with their fields.
func (r *search) stored(g *groups, reader groupReader, head []byte) {
	from, to := r.bounds(head[tablePrefixBytes:])
	g.shard.scan(slices.Concat(head, from), slices.Concat(head, to), func(key, value []byte) bool {
		position := key[tablePrefixBytes:]
		if r.room(position) {
			r.consider(g, position, reader.group(position, value))
		}
		return r.Next == nil
	})
}

func (r *search) windows(w wholeWindows) {
	table := tablePrefix(nil, w.Table)
	if !w.report.Window.Fixed() {
		r.stored(w.groups, w, table)
		return
	}
	from := slices.Concat(table, r.from[:min(len(r.from), windowKeyBytes)])
	for head := w.seek(from, windowKeyBytes); head != nil && r.Next == nil; head = w.seek(afterFields(head), windowKeyBytes) {
		r.stored(w.groups, w, head)
	}
}

func (r *search) panes(p *panes) {
	start := p.firstOpen()
	if len(r.from) >= windowKeyBytes {
		start = max(start, windowOfKey(r.from))
	}
	for r.Next == nil {
		window, first := p.windowFrom(start)
		head := appendWindowKey(nil, window.start)
		from, to := r.bounds(head)
		if first == nil || !r.room(slices.Concat(head, from)) {
			return
		}
		for more := true; more && r.Next == nil; {
			rest := p.visitSlice(window, first, from, to, func(number uint32) {
				position := append(head[:windowKeyBytes], p.fields.At(number)...)
				if r.room(position) && !missed(p.Begun, window.start) {
					r.consider(p.groups, position, p.merged(window, number))
				}
			})
			from, more = rest, rest != nil
		}
		start = p.report.Window.Next(window.start)
	}
}

// ranks has a ranking and a rank as its positions.
func (r *search) ranks(k *ranking) {
	table, writer := append(tablePrefix(nil, k.Table), indexKind), k.shard.program.newRowWriter(r.fields())
	from := slices.Concat(table, r.from[:max(len(r.from)-8, 0)])
	for r.Next == nil && k.shard.err == nil {
		var ranking []byte
		var rank uint64
		k.shard.scan(from, append(tablePrefix(nil, k.Table), indexKind+1), func(key, row []byte) bool {
			if own := k.rankingOf(key[len(table):]); ranking == nil {
				ranking = bytes.Clone(own)
			} else if !bytes.Equal(own, ranking) {
				return false
			}
			rank++
			position := binary.BigEndian.AppendUint64(slices.Clip(ranking), rank)
			if bytes.Compare(position, r.from) >= 0 && r.room(position) {
				k.readers[0].read(row, k.scratch.reset().Columns, 0)
				if k.scratch.Columns[k.Slot].Ints[0] = int64(rank); r.matches(k) {
					r.Rows = append(r.Rows, Found{position, bytes.Clone(writer.use(&k.scratch.Batch).write(0))})
				}
			}
			return r.Next == nil && rank != uint64(k.Limit)
		})
		if ranking == nil {
			return
		}
		from = afterFields(slices.Concat(table, ranking))
	}
}

func (r *search) matches(k *ranking) bool {
	for i, by := range k.node.keyed.Report.By {
		if r.filter[i] != nil && !bytes.Equal(appendKeyField(nil, k.scratch.Columns[by.Slot], 0), r.filter[i]) {
			return false
		}
	}
	return true
}
