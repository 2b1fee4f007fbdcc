package processors

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/internal/format"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/shuffle"
	"github.com/weir/weir/internal/vec"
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

func (s *Shard) rejectPartial(t *groupTable, p shuffle.Partial) error {
	r, e := t.report, s.emitterOf(t)
	var names []string
	var columns []*vec.Vector
	var stateOf []int
	for i, a := range r.Aggregates {
		sent := -1
		if place := t.placeOf[i]; place >= 0 {
			sent = t.Places[place].sent
		}
		names, columns, stateOf = append(names, a.Text()), append(columns, e.batch.Columns[a.Slot]), append(stateOf, sent)
	}
	e.startBatch(1)
	e.states = splitStates(e.states, p.States)
	e.readGroup(0, p.Key, stateOf)

	late := latePartial{
		Group:    bytes.Clone(e.key.write(0)),
		Partials: format.NewRowWriter(names, s.program.job.Zone).Append(nil, columns, 0),
		Records:  p.Records,
	}
	spans, err := shuffle.ReadSpans(s.spans)
	if err != nil {
		return err
	}
	for _, span := range spans {
		if span.Source == r.source {
			late.Offsets = append(late.Offsets, offsetRange{span.Partition, span.First, span.Last})
		}
	}
	value, err := json.Marshal(late)
	if err != nil {
		return err
	}
	s.results.AddReject(record.Reject{
		Reason: record.Late, Node: r.Name, Records: int64(p.Records), Partition: -1, Offset: -1, Key: late.Group, Value: value,
		Error: fmt.Sprintf("%d records are late: their window, which ends at %s, had been closed by a drain or while their partition was idle or new",
			p.Records, s.program.timeText(e.window.end)),
	})
	return nil
}
