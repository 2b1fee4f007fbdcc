package processors

import (
	"cmp"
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

	Legacies map[string]legacy `json:"legacies,omitempty"` // by node

	Edition    int  `json:"edition,omitempty"` // of the sender
	KnowsFeeds bool `json:"feeds,omitempty"`   // the entries list their sinks
	backfills

	changed bool
}

// An entry is an operator's place in the catalog, and its progress.
type entry struct {
	operator.Entry
	Clocks []uint64 `json:"clocks,omitempty"` // on which it has been promised ticks
	Born   int      `json:"born,omitempty"`   // see edition.Sink
	Seed   uint64   `json:"seed,omitempty"`   // see edition.Operator; 0 is its ID
	Mail   uint32   `json:"mail,omitempty"`   // the space of what it was sent while it was dormant
	backfilling

	progress *operator.Progress
	drain    uint64 // the last one that closed it
	until    int64  // and how far
	delivery

	dormant bool
	reopens bool // its instance has to be opened anew
}

func (e *entry) seed() uint64 { return cmp.Or(e.Seed, e.ID) }

func find(layout shuffle.Layout, id uint64) int {
	return slices.IndexFunc(layout, func(n shuffle.NodeLayout) bool { return n.ID == id })
}

func (c *catalog) entry(id uint64) *entry {
	if i := slices.IndexFunc(c.Entries, func(e *entry) bool { return e.ID == id }); i >= 0 {
		return c.Entries[i]
	}
	return nil
}

// sent returns what the sender's layout says of an operator, if anything.
func (c *catalog) sent(id uint64) (node shuffle.NodeLayout) {
	if place := find(c.Sender, id); place >= 0 {
		node = c.Sender[place]
	}
	return node
}

func (c *catalog) newSpace() uint32 {
	c.Made++
	return c.Made
}

func (c *catalog) drop(e *entry, clocks progress.Clocks) {
	c.keepParts(e, shuffle.NodeLayout{})
	if e.StateSpace != e.LegacySpace {
		c.Dropped = append(c.Dropped, e.StateSpace)
	}
	c.Dropped = append(c.Dropped, e.AuxSpace)
	if e.Mail != 0 {
		c.Dropped = append(c.Dropped, e.Mail)
	}
	for _, id := range e.Clocks {
		delete(clocks, id)
	}
	if !slices.Contains(c.Clocks, e.ID) {
		delete(clocks, e.ID)
	}
	c.Entries = slices.DeleteFunc(c.Entries, func(other *entry) bool { return other == e })
}

// keepParts drops the parts that a layout lacks. They are about to miss rows, so if they come back, they come back as new.
func (c *catalog) keepParts(e *entry, node shuffle.NodeLayout) {
	for i, part := range e.Parts {
		if slices.Contains(node.Aggregates, part.ID) {
			continue
		}
		e.Parts[i] = operator.Part{}
		if part.Space != 0 {
			c.Dropped = append(c.Dropped, part.Space)
		}
	}
}

// locateParts finds each of an entry's parts in the operator's own layout and in the sender's.
func locateParts(e *entry, own, sent shuffle.NodeLayout) {
	e.SentParts = len(sent.Aggregates)
	for i := range e.Parts {
		part := &e.Parts[i]
		part.Own, part.Sent = slices.Index(own.Aggregates, part.ID), slices.Index(sent.Aggregates, part.ID)
	}
}

// adopt takes the layout of a sender of some edition, and adds what is new in it and known to the program.
func (s *Shard) adopt(section []byte, edition int) error {
	sender, err := shuffle.ReadLayout(section)
	if err != nil {
		return err
	}
	s.adoptLayout(sender, edition)
	return nil
}

func (s *Shard) adoptLayout(sender shuffle.Layout, edition int) {
	c, p := &s.catalog, s.program
	c.Sender, c.Edition = sender, edition
	for _, e := range slices.Clone(c.Entries) {
		if place := find(sender, e.ID); place >= 0 {
			c.keepParts(e, sender[place])
		} else if p.Edition == nil { // nothing will make up for the rows that it misses
			c.drop(e, s.clocks)
		}
	}
	reach := p.Job.Reach(func(source *plan.Source) int64 { return s.clocks.Sources(source).Newest })
	for place, own := range p.layout {
		o := p.at(place)
		if find(sender, o.id) < 0 || edition < o.born() || slices.Contains(c.Joined, o.id) {
			continue
		}
		begun, e := o.env.Stage.InputReach(reach), c.entry(o.id)
		if e == nil {
			e = s.addEntry(o.id, o.born(), o.env.Seed)
			if e.Begun = s.begun(o, begun); o.isBackfilled() {
				begun = shuffle.Never
			}
			for _, edge := range o.tickInputs { // what an earlier operator of this ID was promised does not hold for it
				e.Clocks = append(e.Clocks, edge.Clock)
				delete(s.clocks, edge.Clock)
			}
		}
		for _, b := range o.waits {
			if e.Phases[b.Number] == 0 && edition >= b.Edition {
				e.setPhase(b, replaying)
				if e.drain = s.drain; o.real != nil {
					e.drain = 0 // a shadow goes through its operator's last one
				}
			}
		}
		c.addParts(e, own.Aggregates, begun)
	}
	s.adoptDormant(edition)
	s.bind()
}

func (s *Shard) addEntry(id uint64, born int, seed uint64) *entry {
	c := &s.catalog
	e := &entry{
		Entry: operator.Entry{ID: id, StateSpace: c.newSpace(), AuxSpace: c.newSpace(), Begun: shuffle.Never}, Born: born,
		progress: &operator.Progress{Frontier: shuffle.Never, Floor: shuffle.Never, Last: shuffle.Never},
		drain:    s.drain, // which the operators above it go on announcing
		delivery: delivery{given: shuffle.Never, endedAt: shuffle.Forever},
	}
	if seed != id {
		e.Seed = seed
	}
	c.Entries = append(c.Entries, e)
	return e
}

// adoptDormant adds the operators that were born and dropped again before the shard had heard of them.
func (s *Shard) adoptDormant(edition int) {
	c, p := &s.catalog, s.program
	for _, sent := range c.Sender {
		if p.Edition == nil {
			return
		}
		o := p.Edition.Operator(sent.ID)
		if o == nil || o.Dropped == nil || edition < o.Born {
			continue
		}
		e := c.entry(o.ID)
		if e == nil {
			e = s.addEntry(o.ID, o.Born, o.Seed)
			if e.dormant = true; o.Start != 0 && sent.Schemas == nil {
				e.Begun = o.Start - 1
			}
		}
		c.addParts(e, sent.Aggregates, shuffle.Never)
	}
}

// addParts adds the aggregates that are both sent and wanted, and the schemas that are sent.
func (c *catalog) addParts(e *entry, wanted []uint64, begun int64) {
	sent := c.sent(e.ID)
	for _, id := range wanted {
		if slices.Contains(sent.Aggregates, id) && !slices.ContainsFunc(e.Parts, func(part operator.Part) bool { return part.ID == id }) {
			e.Parts = append(e.Parts, operator.Part{ID: id, Begun: begun, Space: c.newSpace()})
		}
	}
	for _, schema := range sent.Schemas {
		if !slices.ContainsFunc(e.Schemas, func(known shuffle.Schema) bool { return known.ID == schema.ID }) {
			e.Schemas = append(e.Schemas, schema)
		}
	}
}

// isBackfilled reports whether a new instance gets the rows that came before it.
func (o *prepared) isBackfilled() bool {
	return o.real != nil || o.stored != nil && !o.stored.Latest
}

// begun returns the time up to which a new instance misses rows. reach is how far its input has come.
func (s *Shard) begun(o *prepared, reach int64) int64 {
	if o.real != nil {
		return s.catalog.entry(o.real.id).Begun
	}
	if o.isBackfilled() {
		reach = shuffle.Never
	}
	if start, ok := s.program.Starts[o.env.Stage.Node]; ok {
		reach = max(reach, start-1)
	}
	return o.Begun(reach, func(stage *plan.Stage) int64 {
		if e := s.catalog.entry(stage.ID); e != nil && !o.isBackfilled() {
			return e.progress.Frontier
		}
		return shuffle.Never
	})
}

// bind gives each entry of the catalog its instance.
func (s *Shard) bind() {
	c, p, old := &s.catalog, s.program, s.instances
	s.instances, s.bySender, c.changed = nil, make([]*instance, len(c.Sender)), true
	for _, e := range c.Entries {
		if e.dormant {
			continue
		}
		o := p.at(find(p.layout, e.ID))
		locateParts(e, p.layout[o.place], c.sent(e.ID))
		var in *instance
		if i := slices.IndexFunc(old, func(in *instance) bool { return in.entry == e }); i >= 0 && !e.reopens {
			in = old[i]
		} else {
			in, e.reopens = &instance{entry: e, op: o, place: cmp.Or(o.real, o).place, shard: s}, false
			c.inherit(e, o)
			in.context = operator.NewContext(in.op.env, &e.Entry, e.progress, s.store, in)
			in.context.Memory = s.memory
			in.Instance = in.op.Open(in.context)
		}
		s.instances = append(s.instances, in)
		if place := find(c.Sender, e.ID); place >= 0 {
			s.bySender[place] = in
		}
	}
	for _, in := range s.instances {
		in.restrain()
	}
	s.connectInstances()
}
