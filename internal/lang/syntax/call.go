package syntax

func (p *parser) call() *Node {
	n := p.leaf(Call)
	p.expect("(")
	switch {
	case p.accept("distinct"):
		n.Distinct, n.Args = true, p.list()
	case p.at("*"):
		n.Args = []*Node{p.leaf(Star)}
	case !p.at(")"):
		n.Args = p.keywordArguments(n)
	}
	if p.accept("order", "by") {
		n.Order = p.orderItems()
	}
	if n.IgnoreNulls = p.accept("ignore", "nulls"); !n.IgnoreNulls {
		p.accept("respect", "nulls")
	}
	p.expect(")")
	if p.accept("within", "group", "(", "order", "by") {
		n.Order = p.orderItems()
		p.expect(")")
	}
	if p.at("filter", "(") || !p.isQuery && p.at("filter") {
		p.take()
		p.expect("(")
		p.accept("where")
		n.Filter = p.expression()
		p.expect(")")
	}
	if p.at("over") {
		n.Over = p.over()
	}
	n.End = p.taken
	return n
}

func (p *parser) orderItems() (items []OrderItem) {
	for more := true; more; more = p.accept(",") {
		items = append(items, p.direction(p.expression()))
	}
	return items
}

func (p *parser) direction(e *Node) OrderItem {
	item := OrderItem{Expr: e, Descending: p.accept("desc")}
	if !item.Descending {
		p.accept("asc")
	}
	if item.NullsFirst = p.accept("nulls", "first"); !item.NullsFirst {
		p.accept("nulls", "last")
	}
	return item
}

func (p *parser) over() *Window {
	start := p.take().start
	if p.isQuery && !p.at("(") {
		return &Window{Start: p.next().start, Name: p.identifier("a window's name or \"(\"")}
	}
	w := p.window()
	w.Start = start
	return w
}

func (p *parser) window() *Window {
	w := &Window{Start: p.next().start}
	p.expect("(")
	if p.isQuery && !p.atAny("partition", "order", "rows", "range", "groups", ")") {
		w.Name = p.identifier("partition by, order by or a frame")
	}
	if p.accept("partition") {
		p.expect("by")
		w.Partition = p.list()
	}
	if !p.isQuery && p.atAny("order", "rows", "range") {
		p.fail(p.next().start, "over takes only partition by; to rank groups, give the report an order")
	}
	if p.accept("order") {
		p.expect("by")
		w.Order = p.orderItems()
	}
	if p.atAny("rows", "range", "groups") {
		w.Frame = &Frame{Unit: p.take().value, End: FrameBound{Side: "current"}}
		between := p.accept("between")
		w.Frame.Start = p.frameBound()
		if between {
			p.expect("and")
			w.Frame.End = p.frameBound()
		}
		if !p.accept("exclude", "no", "others") && p.at("exclude") {
			p.fail(p.next().start, "a frame cannot exclude rows; end it at \"1 preceding\" instead")
		}
	}
	p.expect(")")
	return w
}

func (p *parser) frameBound() (b FrameBound) {
	if p.accept("current", "row") {
		return FrameBound{Side: "current"}
	}
	if !p.accept("unbounded") {
		b.Offset = p.concatenation()
	}
	if !p.atAny("preceding", "following") {
		p.expected("preceding or following")
	}
	b.Side = p.take().value
	return b
}
