package processors

// sorted has nothing to do: the queue has put the rows in the order of their places.
type sorted struct{ *sequencer }

func (s sorted) row(it item) { s.pass(it) }
func (sorted) timer(item)    {}
