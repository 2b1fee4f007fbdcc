package aggregate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/data/record"
	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/batch"
	"github.com/weir/weir/processors/operator"
)

// A latePartial is the value of a reject whose records were folded before their lateness showed.
type latePartial struct {
	Group    json.RawMessage `json:"group"`
	Partials json.RawMessage `json:"partials"`
	Records  uint64          `json:"records"`
	Offsets  []offsetRange   `json:"offsets"` // the records are among these
}

type offsetRange struct {
	Topic     string `json:"topic,omitempty"`
	Partition int32  `json:"partition"`
	First     int64  `json:"first"`
	Last      int64  `json:"last"`
}

func (g *groups) rejectPartial(p shuffle.Partial, window operator.Span) {
	if p.Records == 0 { // more values of a partial that has been rejected
		return
	}
	r := g.out()
	r.start(1)
	stateOf := slices.Clone(r.partOf)
	for i, part := range stateOf {
		if part >= 0 {
			stateOf[i] = g.Parts[part].Sent
		}
	}
	r.states = splitStates(r.states, p.States)
	r.readKey(0, group{window: window, fields: p.Key[g.header:]})
	r.finish(0, stateOf)

	late := latePartial{Group: bytes.Clone(r.keyWriter.JSON(0)), Partials: g.NewWriter(g.Stage, g.report.AggregateFields(), nil).Use(&r.batch).JSON(0), Records: p.Records}
	senders := g.Stage.Senders()
	for _, span := range g.Host().Spans() {
		if slices.ContainsFunc(senders, func(sender *plan.Stage) bool { return sender.ID == span.Source }) {
			late.Offsets = append(late.Offsets, offsetRange{span.Topic, span.Partition, span.First, span.Last})
		}
	}
	value, err := json.Marshal(late)
	g.Fail(err)
	reject := batch.Reject(g.report.Name, record.Late, fmt.Errorf(
		"%d records are late: their window, which ends at %s, had been closed by a drain or while their partition was idle or new", p.Records, g.TimeText(window.End)))
	reject.Records, reject.Key, reject.Value = int64(p.Records), late.Group, value
	g.Reject(reject)
}
