package processors

import (
	"slices"

	"github.com/weir/weir/internal/engine/shuffle"
	"github.com/weir/weir/internal/lang/plan"
	"github.com/weir/weir/processors/operator"
	"github.com/weir/weir/processors/progress"
)

// A catalog says what a shard's keys mean. It changes only when the job does, and is stored as JSON.
//
// Keys are grouped in numbered spaces. A number is never used again.
type catalog struct {
	Sender  shuffle.Layout `json:"sender"` // how to read the messages that come next
	Entries []*entry       `json:"nodes"`
	Dropped []uint32       `json:"dropped"` // spaces whose keys are still to be deleted
	Made    uint32         `json:"made"`    // spaces ever

	changed bool
}

// An entry is an operator's place in the catalog, and its progress.
type entry struct {
	operator.Entry
	Clocks []uint64 `json:"clocks,omitempty"` // on which it has been promised ticks

	progress *operator.Progress
	drain    uint64 // the last one that closed it
	until    int64  // and how far
}

func find(layout shuffle.Layout, id uint64) int {
	return slices.IndexFunc(layout, func(n shuffle.NodeLayout) bool { return n.ID == id })
}

func (c *catalog) entry(id uint64) *entry {
	if i := slices.IndexFunc(c.Entries, func(e *entry) bool { return e.ID == id }); i >= 0 {
		return c.Entries[i]
	}
	return nil
}

func (c *catalog) newSpace() uint32 {
	c.Made++
	return c.Made
}

// keepOnly drops the operators and parts that a layout lacks. They are about to miss rows, so
// if they come back, they come back as new.
func (c *catalog) keepOnly(layout shuffle.Layout, clocks progress.Clocks) {
	c.Entries = slices.DeleteFunc(c.Entries, func(e *entry) bool {
		i := find(layout, e.ID)
		for j, part := range e.Parts {
			if i >= 0 && slices.Contains(layout[i].Aggregates, part.ID) {
				continue
			}
			e.Parts[j] = operator.Part{}
			if part.Space != 0 {
				c.Dropped = append(c.Dropped, part.Space)
			}
		}
		if i < 0 {
			c.Dropped = append(c.Dropped, e.StateSpace, e.AuxSpace)
			for _, id := range append(e.Clocks, e.ID) {
				delete(clocks, id)
			}
		}
		return i < 0
	})
}

// locateParts finds each of an entry's parts in the operator's own layout and in the sender's.
func (c *catalog) locateParts(e *entry, own shuffle.NodeLayout) {
	sent := c.Sender[find(c.Sender, e.ID)]
	e.SentParts = len(sent.Aggregates)
	for i := range e.Parts {
		part := &e.Parts[i]
		part.Own, part.Sent = slices.Index(own.Aggregates, part.ID), slices.Index(sent.Aggregates, part.ID)
	}
}

// adopt takes a sender's layout, and adds what is new in it and known to the program.
func (s *Shard) adopt(section []byte) error {
	sender, err := shuffle.ReadLayout(section)
	if err != nil {
		return err
	}
	s.adoptLayout(sender)
	return nil
}

func (s *Shard) adoptLayout(sender shuffle.Layout) {
	c, p := &s.catalog, s.program
	c.Sender = sender
	c.keepOnly(sender, s.clocks)
	reach := p.Job.Reach(func(source *plan.Source) int64 { return s.clocks.Sources(source).Newest })
	frontier := func(stage *plan.Stage) int64 {
		if e := c.entry(stage.ID); e != nil {
			return e.progress.Frontier
		}
		return shuffle.Never
	}
	for i, o := range p.operators {
		stage := o.env.Stage
		place := find(sender, stage.ID)
		if place < 0 {
			continue
		}
		begun, e := stage.InputReach(reach), c.entry(stage.ID)
		if e == nil {
			e = &entry{
				Entry:    operator.Entry{ID: stage.ID, StateSpace: c.newSpace(), AuxSpace: c.newSpace(), Begun: o.Begun(begun, frontier)},
				progress: &operator.Progress{Frontier: shuffle.Never, Floor: shuffle.Never, Last: shuffle.Never},
				drain:    s.drain, // which the operators above it go on announcing
			}
			for _, edge := range o.tickInputs { // what an earlier operator of this ID was promised does not hold for it
				e.Clocks = append(e.Clocks, edge.Clock)
				delete(s.clocks, edge.Clock)
			}
			c.Entries = append(c.Entries, e)
		}
		for _, id := range p.layout[i].Aggregates {
			if slices.Contains(sender[place].Aggregates, id) && !slices.ContainsFunc(e.Parts, func(part operator.Part) bool { return part.ID == id }) {
				e.Parts = append(e.Parts, operator.Part{ID: id, Begun: begun, Space: c.newSpace()})
			}
		}
		for _, schema := range sender[place].Schemas {
			if !slices.ContainsFunc(e.Schemas, func(known shuffle.Schema) bool { return known.ID == schema.ID }) {
				e.Schemas = append(e.Schemas, schema)
			}
		}
	}
	s.bind()
}

// bind gives each entry of the catalog its instance.
func (s *Shard) bind() {
	c, p, old := &s.catalog, s.program, s.instances
	s.instances, s.bySender, c.changed = nil, make([]*instance, len(c.Sender)), true
	for _, e := range c.Entries {
		place := find(p.layout, e.ID)
		c.locateParts(e, p.layout[place])
		var in *instance
		if i := slices.IndexFunc(old, func(in *instance) bool { return in.entry == e }); i >= 0 {
			in = old[i]
		} else {
			in = &instance{entry: e, op: p.operators[place], place: place, shard: s}
			in.context = operator.NewContext(in.op.env, &e.Entry, e.progress, s.store, in)
			in.context.Memory = s.memory
			in.Instance = in.op.Open(in.context)
		}
		s.instances, s.bySender[find(c.Sender, e.ID)] = append(s.instances, in), in
	}
	s.connectInstances()
}
