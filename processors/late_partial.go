package processors

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/expr"
	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
)

// A latePartial is the value of a reject whose records were folded before their lateness showed.
type latePartial struct {
	Group    json.RawMessage `json:"group"`
	Partials json.RawMessage `json:"partials"`
	Records  uint64          `json:"records"`
	Offsets  []offsetRange   `json:"offsets"` // the records are among these
}

type offsetRange struct {
	Partition int32 `json:"partition"`
	First     int64 `json:"first"`
	Last      int64 `json:"last"`
}

func (g *groups) rejectPartial(p shuffle.Partial, window span) {
	if p.Records == 0 { // more distinct values of a partial that has been rejected
		return
	}
	s, e := g.shard, g.emitter()
	var fields []expr.Field
	var stateOf []int
	for i, a := range g.report.Aggregates {
		sent := -1
		if place := g.placeOf[i]; place >= 0 {
			sent = g.Places[place].sent
		}
		fields, stateOf = append(fields, expr.Field{Name: a.Text(), Slot: a.Slot}), append(stateOf, sent)
	}
	e.startBatch(1)
	e.states = splitStates(e.states, p.States)
	e.readKey(0, group{window: window, fields: p.Key[g.header:]})
	e.finish(0, stateOf)

	late := latePartial{Group: bytes.Clone(e.keyWriter.write(0)), Partials: s.program.newRowWriter(fields).of(g.node.stage).use(&e.batch).write(0), Records: p.Records}
	spans, err := shuffle.ReadSpans(s.spans)
	s.fail(err)
	for _, span := range spans {
		if slices.ContainsFunc(g.node.senders, func(sender *plan.Stage) bool { return sender.ID == span.Source }) {
			late.Offsets = append(late.Offsets, offsetRange{span.Partition, span.First, span.Last})
		}
	}
	value, err := json.Marshal(late)
	s.fail(err)
	s.results.AddReject(record.Reject{
		Reason: record.Late, Node: g.report.Name, Records: int64(p.Records), Partition: -1, Offset: -1, Key: late.Group, Value: value,
		Error: fmt.Sprintf("%d records are late: their window, which ends at %s, had been closed by a drain or while their partition was idle or new",
			p.Records, s.program.timeText(window.end)),
	})
}
