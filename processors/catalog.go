package processors

import (
	"encoding/binary"
	"slices"

	"github.com/weir/weir/internal/shuffle"
)

// A catalog says what a shard's stored groups mean. It changes only when the job does, and is stored as JSON.
type catalog struct {
	Sender  shuffle.Layout `json:"sender"` // how to read the partials that come next
	Tables  []*groupTable  `json:"tables"`
	Dropped []uint32       `json:"dropped"` // tables whose groups are still to be deleted
	Made    uint32         `json:"made"`    // tables ever
}

// A groupTable is one report's groups.
//
// A group's value is a byte of flags, then one state for each place, behind its length. An empty or
// absent state is unknown: the aggregate missed some of the group's rows, and so is null for good.
type groupTable struct {
	Number uint32 `json:"number"`
	Report uint64 `json:"report"`
	// Begun is the greatest event time read before the report existed. It skips the windows that start by then.
	Begun  int64   `json:"begun"`
	Places []place `json:"places"`

	open   int64  // the start of the first window that is not closed
	last   int64  // the end of the last window that has rows, on any shard
	cursor []byte // the key from which closed groups are still to be written; nil if there are none

	report  *report
	placeOf []int // by the report's aggregate; -1 if it has none yet
	emitter *emitter
}

// A place is an aggregate's place in the groups' values. It is never used for another.
type place struct {
	Aggregate uint64 `json:"aggregate"` // 0 once it is dropped
	Begun     int64  `json:"begun"`

	function int // among the report's
	sent     int // among the sender's states
}

// flagShown is set in a group's flags while its last update in the output is a row.
const flagShown = 1

func tablePrefix(dst []byte, number uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, groupKeys), number)
}

const tablePrefixBytes = 5

func find(layout shuffle.Layout, report uint64) int {
	return slices.IndexFunc(layout, func(r shuffle.ReportLayout) bool { return r.ID == report })
}

func (t *groupTable) findPlace(aggregate uint64) int {
	return slices.IndexFunc(t.Places, func(p place) bool { return p.Aggregate == aggregate })
}

// keepOnly drops the reports and aggregates that a layout lacks. They are about to miss rows, so
// if they come back, they come back as new.
func (c *catalog) keepOnly(layout shuffle.Layout) {
	c.Tables = slices.DeleteFunc(c.Tables, func(t *groupTable) bool {
		i := find(layout, t.Report)
		if i < 0 {
			c.Dropped = append(c.Dropped, t.Number)
			return true
		}
		for j, p := range t.Places {
			if !slices.Contains(layout[i].Aggregates, p.Aggregate) {
				t.Places[j] = place{}
			}
		}
		return false
	})
}

// adopt takes a sender's layout, and adds what is new in it and known to the program.
func (c *catalog) adopt(sender shuffle.Layout, p *Program, newest func(*report) int64) {
	c.Sender = sender
	c.keepOnly(sender)
	for i, r := range p.reports {
		sent := find(sender, r.id)
		if sent < 0 {
			continue
		}
		begun := newest(r)
		at := slices.IndexFunc(c.Tables, func(t *groupTable) bool { return t.Report == r.id })
		if at < 0 {
			at, c.Made = len(c.Tables), c.Made+1
			c.Tables = append(c.Tables, &groupTable{Number: c.Made, Report: r.id, Begun: begun, open: shuffle.Never, last: shuffle.Never})
		}
		t := c.Tables[at]
		for _, id := range p.layout[i].Aggregates {
			if slices.Contains(sender[sent].Aggregates, id) && t.findPlace(id) < 0 {
				t.Places = append(t.Places, place{Aggregate: id, Begun: begun})
			}
		}
	}
}

// bind connects the tables with the program. It returns them by their place in the sender's layout.
func (c *catalog) bind(p *Program) []*groupTable {
	bySender := make([]*groupTable, len(c.Sender))
	for _, t := range c.Tables {
		own, sent := find(p.layout, t.Report), find(c.Sender, t.Report)
		t.report, bySender[sent], t.placeOf = p.reports[own], t, t.placeOf[:0]
		for _, id := range p.layout[own].Aggregates {
			t.placeOf = append(t.placeOf, t.findPlace(id))
		}
		for i := range t.Places {
			place := &t.Places[i]
			place.function = slices.Index(p.layout[own].Aggregates, place.Aggregate)
			place.sent = slices.Index(c.Sender[sent].Aggregates, place.Aggregate)
		}
	}
	return bySender
}
