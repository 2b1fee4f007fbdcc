package processors

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/plan"
	"github.com/weir/weir/internal/shuffle"
)

// A catalog says what a shard's stored keys mean. It changes only when the job does, and is stored as JSON.
//
// Keys are grouped in numbered tables. A number is never used again.
type catalog struct {
	Sender  shuffle.Layout `json:"sender"` // how to read the messages that come next
	Nodes   []*nodeState   `json:"nodes"`
	Dropped []uint32       `json:"dropped"` // tables whose keys are still to be deleted
	Made    uint32         `json:"made"`    // tables ever
}

// A nodeState is one shard's share of a report or keyed stage.
type nodeState struct {
	ID    uint64 `json:"id"`
	Table uint32 `json:"table"`
	Queue uint32 `json:"queue"`
	// Begun is how far rows may have come before the node existed. It skips the windows that those could have been in.
	Begun   int64            `json:"begun"`
	Places  []place          `json:"places,omitempty"`
	Schemas []shuffle.Schema `json:"schemas,omitempty"` // of all the rows that it was ever sent

	progress

	shard    *Shard
	node     *node
	operator operator
	placeOf  []int            // by the report's aggregate; -1 if it has none yet
	sent     shuffle.Progress // last
}

// progress is stored by every commit.
type progress struct {
	open   int64  // all before then is closed: windows that end by then, and earlier rows
	last   int64  // see shuffle.Latest
	drain  uint64 // the last one that closed it
	ending span   // what that drain closed beyond the end of the input, for the operators that care
	cursor []byte // where writing what is closed goes on; nil if that is done
}

// A place is an aggregate's place in the groups' values. It is never used for another.
//
// A group's value has one state for each place, behind its length. An empty or absent state is
// unknown: the aggregate missed some of the group's rows, and so is null for good.
type place struct {
	Aggregate uint64 `json:"aggregate"` // 0 once it is dropped
	Begun     int64  `json:"begun"`
	Sets      uint32 `json:"sets,omitempty"` // the table of its distinct values

	function int // among the report's
	sent     int // among the sender's states
}

func tablePrefix(dst []byte, number uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, tableKeys), number)
}

const tablePrefixBytes = 5

func find(layout shuffle.Layout, id uint64) int {
	return slices.IndexFunc(layout, func(n shuffle.NodeLayout) bool { return n.ID == id })
}

func (t *nodeState) findPlace(aggregate uint64) int {
	return slices.IndexFunc(t.Places, func(p place) bool { return p.Aggregate == aggregate })
}

func (c *catalog) stateOf(id uint64) *nodeState {
	if i := slices.IndexFunc(c.Nodes, func(t *nodeState) bool { return t.ID == id }); i >= 0 {
		return c.Nodes[i]
	}
	return nil
}

func (c *catalog) newTable() uint32 {
	c.Made++
	return c.Made
}

// keepOnly drops the nodes and aggregates that a layout lacks. They are about to miss rows, so
// if they come back, they come back as new.
func (s *Shard) keepOnly(layout shuffle.Layout) {
	c := &s.catalog
	c.Nodes = slices.DeleteFunc(c.Nodes, func(t *nodeState) bool {
		i := find(layout, t.ID)
		for j, p := range t.Places {
			if i >= 0 && slices.Contains(layout[i].Aggregates, p.Aggregate) {
				continue
			}
			if t.Places[j] = (place{}); p.Sets != 0 {
				c.Dropped = append(c.Dropped, p.Sets)
			}
		}
		if i < 0 {
			c.Dropped = append(c.Dropped, t.Table, t.Queue)
			delete(s.clocks, t.ID)
		}
		return i < 0
	})
}

// adopt takes a sender's layout, and adds what is new in it and known to the program.
func (s *Shard) adopt(sender shuffle.Layout) {
	c := &s.catalog
	c.Sender = sender
	s.keepOnly(sender)
	reach := s.program.job.Reach(s.newest)
	for i, n := range s.program.nodes {
		sent := find(sender, n.stage.ID)
		if sent < 0 {
			continue
		}
		begun, t := n.stage.InputReach(reach), c.stateOf(n.stage.ID)
		if t == nil {
			t = &nodeState{ID: n.stage.ID, Table: c.newTable(), Queue: c.newTable(), Begun: begun, progress: progress{open: shuffle.Never, last: shuffle.Never}}
			t.drain = s.drain // which the stages above it go on announcing
			if n.keyed != nil {
				t.Begun = s.begunOf(n.keyed)
			}
			c.Nodes = append(c.Nodes, t)
		}
		for j, id := range s.program.layout[i].Aggregates {
			if slices.Contains(sender[sent].Aggregates, id) && t.findPlace(id) < 0 {
				p := place{Aggregate: id, Begun: begun}
				if n.report.Aggregates[j].Distinct {
					p.Sets = c.newTable()
				}
				t.Places = append(t.Places, p)
			}
		}
		for _, schema := range sender[sent].Schemas {
			if !slices.ContainsFunc(t.Schemas, func(known shuffle.Schema) bool { return known.ID == schema.ID }) {
				t.Schemas = append(t.Schemas, schema)
			}
		}
	}
	s.bind()
}

// begunOf returns the time before which a new stage may have missed some of a window's rows.
func (s *Shard) begunOf(k *plan.Keyed) int64 {
	if k.From[0].ByWindow && k.Report != nil && k.Report.Window.Fixed() {
		if report := s.catalog.stateOf(k.Report.Stage.ID); report != nil {
			return report.open
		}
	}
	return shuffle.Never
}

// bind connects the stored nodes with the program.
func (s *Shard) bind() {
	c, p := &s.catalog, s.program
	s.bySender, s.catalogChanged = make([]*nodeState, len(c.Sender)), true
	for _, t := range c.Nodes {
		own, sent := find(p.layout, t.ID), find(c.Sender, t.ID)
		t.shard, t.node, s.bySender[sent], t.placeOf = s, p.nodes[own], t, t.placeOf[:0]
		for _, id := range p.layout[own].Aggregates {
			t.placeOf = append(t.placeOf, t.findPlace(id))
		}
		for i := range t.Places {
			place := &t.Places[i]
			place.function = slices.Index(p.layout[own].Aggregates, place.Aggregate)
			place.sent = slices.Index(c.Sender[sent].Aggregates, place.Aggregate)
		}
		if t.operator == nil {
			t.operator = t.newOperator()
		}
	}
}
